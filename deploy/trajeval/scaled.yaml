# For `serve`, `worker` and `console` in containers, around Kafka and Redis. See docs/deploy.md.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: 0.0.0.0:4317
        auth: {authenticator: bearertokenauth}

processors:
  memory_limiter: {check_interval: 200ms, limit_percentage: 80, spike_limit_percentage: 20}
  trajeval:
    policy: policy/policy.yaml
    goldens: goldens
    storage: /var/lib/trajeval/data
    # One place for every receiver and worker: a shared volume, or s3://bucket/prefix with the AWS_* variables.
    history: {location: "${env:TRAJEVAL_HISTORY:-/var/lib/trajeval/data/history}"}
    hash_key: ${env:TRAJEVAL_HASH_KEY}
    sampling: {percentage: "${env:TRAJEVAL_SAMPLING:-2}"}
    queue:
      kafka: {brokers: ["${env:KAFKA_BROKER:-kafka:9092}"]}
      redis: {url: "${env:REDIS_URL:-redis://redis:6379/0}"}

exporters:
  prometheus: {endpoint: "0.0.0.0:9464"}
  debug:
  otlp_grpc/traces:
    endpoint: ${env:TRAJEVAL_TRACE_BACKEND:-jaeger:4317}
    tls: {insecure: true}

extensions:
  health_check: {endpoint: "0.0.0.0:13133"}
  bearertokenauth: {token: "${env:TRAJEVAL_TOKEN:-}"}
  # Not in service.extensions, so only `trajeval console` starts it. It asks for the receiver's token.
  console:
    endpoint: 0.0.0.0:8470
    external_url: ${env:TRAJEVAL_CONSOLE_URL:-http://localhost:8470}

service:
  extensions: [health_check, bearertokenauth]
  pipelines:
    # Kept traces hold raw content, so they go nowhere unless this is set to [otlp_grpc/traces].
    traces: {receivers: [otlp], processors: [memory_limiter, trajeval], exporters: "${env:TRAJEVAL_TRACE_EXPORTERS:-[]}"}
    metrics: {receivers: [trajeval], exporters: [prometheus]}
    logs: {receivers: [trajeval], exporters: [debug]}
