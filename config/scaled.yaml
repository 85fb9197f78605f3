# Receivers and judge workers around Kafka and Redis, which `make services` starts. See docs/scaling.md.
#   trajeval serve --config config/scaled.yaml
#   TRAJEVAL_PROMETHEUS=localhost:9465 TRAJEVAL_HEALTH=localhost:13134 trajeval worker --config config/scaled.yaml
receivers:
  otlp:
    protocols:
      grpc: {endpoint: "${env:TRAJEVAL_GRPC:-localhost:4317}"}

processors:
  trajeval:
    policy: ${env:TRAJEVAL_POLICY:-policy.yaml}
    goldens: ${env:TRAJEVAL_GOLDENS:-../goldens}
    storage: ${env:TRAJEVAL_STORAGE:-.trajeval}
    assembly: {settle: "${env:TRAJEVAL_SETTLE:-10s}"}
    sampling: {percentage: 100}  # so that a trial shows verdicts; 1 to 5 is usual
    queue:
      kafka: {brokers: ["${env:KAFKA_BROKER:-127.0.0.1:9092}"], topic: "${env:TRAJEVAL_TOPIC:-trajeval.runs}"}
      redis: {url: "${env:REDIS_URL:-redis://127.0.0.1:6379/0}"}

exporters:
  prometheus: {endpoint: "${env:TRAJEVAL_PROMETHEUS:-localhost:9464}"}
  debug:

extensions:
  health_check: {endpoint: "${env:TRAJEVAL_HEALTH:-localhost:13133}"}

service:
  extensions: [health_check]
  pipelines:
    traces: {receivers: [otlp], processors: [trajeval]}
    metrics: {receivers: [trajeval], exporters: [prometheus]}
    logs: {receivers: [trajeval], exporters: [debug]}
