# One process in a container. It takes spans from anyone who can reach it: see docs/security.md.
receivers:
  otlp:
    protocols:
      grpc: {endpoint: "0.0.0.0:4317"}
      http: {endpoint: "0.0.0.0:4318"}

processors:
  memory_limiter: {check_interval: 200ms, limit_percentage: 80, spike_limit_percentage: 20}
  trajeval:
    policy: policy/policy.yaml
    goldens: goldens
    storage: /var/lib/trajeval/data
    sampling: {percentage: "${env:TRAJEVAL_SAMPLING:-2}"}

exporters:
  prometheus: {endpoint: "0.0.0.0:9464"}
  debug:
  otlp_grpc/traces:
    endpoint: ${env:TRAJEVAL_TRACE_BACKEND:-jaeger:4317}
    tls: {insecure: true}

extensions:
  health_check: {endpoint: "0.0.0.0:13133"}
  # It shows runs, so it stays inside the container unless you say that something else guards it, as Compose does.
  console:
    endpoint: ${env:TRAJEVAL_CONSOLE:-localhost:8470}
    anonymous: ${env:TRAJEVAL_CONSOLE_ANONYMOUS:-false}
    external_url: ${env:TRAJEVAL_CONSOLE_URL:-http://localhost:8470}

service:
  extensions: [health_check, console]
  pipelines:
    # Kept traces hold raw content, so they go nowhere unless this is set to [otlp_grpc/traces].
    traces: {receivers: [otlp], processors: [memory_limiter, trajeval], exporters: "${env:TRAJEVAL_TRACE_EXPORTERS:-[]}"}
    metrics: {receivers: [trajeval], exporters: [prometheus]}
    logs: {receivers: [trajeval], exporters: [debug]}
