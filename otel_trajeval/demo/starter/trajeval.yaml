# trajeval serve --config trajeval.yaml
# The format is the OpenTelemetry Collector's. Paths are relative to this file.
receivers:
  otlp:
    protocols:
      # Beyond localhost, add `tls` and `auth`.
      grpc: {endpoint: "${env:TRAJEVAL_GRPC:-localhost:4317}"}
      http: {endpoint: "${env:TRAJEVAL_HTTP:-localhost:4318}"}

processors:
  trajeval:
    policy: policy.yaml  # a change applies without a restart
    storage: .trajeval
    assembly: {settle: "${env:TRAJEVAL_SETTLE:-10s}"}
    events: all  # logs a line for every run; the default, `findings`, leaves out the runs that pass
    sampling: {percentage: 5}  # of runs are scored by the judge
    judge: {provider: reference}  # this one calls no model
    forward: all

exporters:
  prometheus: {endpoint: "${env:TRAJEVAL_PROMETHEUS:-localhost:9464}"}
  debug:
  # Every span, for `trajeval doctor`, `learn` and `check`. It holds raw content and grows without limit, so take it
  # out of the traces pipeline before production.
  file/traces: {path: .trajeval/traces.jsonl}

extensions:
  console: {endpoint: "${env:TRAJEVAL_CONSOLE:-localhost:8470}"}

service:
  extensions: [console]
  pipelines:
    traces: {receivers: [otlp], processors: [trajeval], exporters: [file/traces]}
    metrics: {receivers: [trajeval], exporters: [prometheus]}
    logs: {receivers: [trajeval], exporters: [debug]}
