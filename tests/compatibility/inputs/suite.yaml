# Every key that a suite can have.
policy: policy.yaml
goldens: goldens
trials: 1
timeout: 90s
concurrency: 2
confidence: 0.9
tasks:
  - {id: status, input: "Where is order 45678?", slice: reading, critical: true, trials: 1, fault: timeout}
  - {id: refund}
thresholds:
  confidence: 0.9
  median: {efficiency: 1}
  pass_rate: {unauthorised_tool: 1}
  max_regression: {unauthorised_tool: 0}
  max_increase: {tokens: 0.5}
  slices:
    reading:
      median: {correctness: 1}
      pass_rate: {golden_path: 1}
      max_regression: {golden_path: 0}
      max_increase: {tokens: 0.5}
