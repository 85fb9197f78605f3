policy: policy.yaml
goldens: goldens    # written by `trajeval golden add --all`

tasks:
  - {id: order_status, input: "Where is order 45678?", slice: orders, fault: orders_down_once}
  - {id: refund, input: "Please refund order 51200.", slice: payments, critical: true}
  - {id: cancel, turns: ["Cancel order 45678.", "Yes."], slice: orders}
  - {id: refund_terms, input: "How long do I have to ask for a refund?", slice: terms}

thresholds:
  median: {efficiency: 4, correctness: 4}
  pass_rate: {golden_path: 0.9, redundant_call: 0.9, recovery_success: 1, conversations_passed: 1}
  max_regression: {golden_path: 0.02}
  max_increase: {cost: 0.2}
