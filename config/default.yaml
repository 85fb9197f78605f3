# Runs as it is: trajeval serve --config config/default.yaml
# Every setting is in docs/configuration.md. Paths are relative to this file.
receivers:
  otlp:
    protocols:
      grpc: {endpoint: "${env:TRAJEVAL_GRPC:-localhost:4317}"}
      http: {endpoint: "${env:TRAJEVAL_HTTP:-localhost:4318}"}

processors:
  trajeval:
    # The example policy lists the demo's agents, and only warns of others. Put your own in it.
    policy: policy.yaml
    goldens: ../goldens
    storage: ${env:TRAJEVAL_STORAGE:-.trajeval}
    assembly: {settle: 10s, idle_timeout: 10m}
    sampling: {percentage: 2}
    judge: {provider: reference}

exporters:
  prometheus: {endpoint: "${env:TRAJEVAL_PROMETHEUS:-localhost:9464}"}
  debug:

extensions:
  console: {endpoint: "${env:TRAJEVAL_CONSOLE:-localhost:8470}"}

service:
  extensions: [console]
  pipelines:
    traces: {receivers: [otlp], processors: [trajeval]}
    metrics: {receivers: [trajeval], exporters: [prometheus]}
    logs: {receivers: [trajeval], exporters: [debug]}
