# For `serve` and `worker` behind collector-load-balancing.yaml, or with TRAJEVAL_RECEIVER=kafka behind
# collector-kafka.yaml. Metrics, events and kept traces go back to the Collector. See docs/scaling.md.
receivers:
  otlp:
    protocols:
      grpc: {endpoint: "${env:TRAJEVAL_GRPC:-localhost:14317}"}
  kafka:
    brokers: ["${env:KAFKA_BROKER:-127.0.0.1:9092}"]
    traces: {topics: ["${env:SPANS_TOPIC:-otlp_spans}"]}

processors:
  trajeval:
    policy: ${env:TRAJEVAL_POLICY:-policy.yaml}
    goldens: ${env:TRAJEVAL_GOLDENS:-../goldens}
    storage: ${env:TRAJEVAL_STORAGE:-.trajeval}
    hash_key: ${env:TRAJEVAL_HASH_KEY}  # one secret for every replica, so that they can share the ledger
    assembly: {settle: "${env:TRAJEVAL_SETTLE:-10s}"}
    sampling: {percentage: "${env:TRAJEVAL_SAMPLING:-2}"}
    queue:
      kafka: {brokers: ["${env:KAFKA_BROKER:-127.0.0.1:9092}"], topic: "${env:TRAJEVAL_TOPIC:-trajeval.runs}"}
      redis: {url: "${env:REDIS_URL:-redis://127.0.0.1:6379/0}"}

exporters:
  otlp_grpc:
    endpoint: ${env:COLLECTOR_RESULTS:-localhost:4319}
    tls: {insecure: true}
    retry_on_failure: {max_elapsed_time: 0}

extensions:
  health_check: {endpoint: "${env:TRAJEVAL_HEALTH:-localhost:13133}"}

service:
  extensions: [health_check]
  pipelines:
    traces: {receivers: ["${env:TRAJEVAL_RECEIVER:-otlp}"], processors: [trajeval], exporters: [otlp_grpc]}
    metrics: {receivers: [trajeval], exporters: [otlp_grpc]}
    logs: {receivers: [trajeval], exporters: [otlp_grpc]}
