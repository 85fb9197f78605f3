# Adds trajeval's replicas to a Collector (contrib) that has a receiver named `otlp`:
#   otelcol --config yours.yaml --config replicas.yaml
exporters:
  load_balancing/trajeval:
    routing_key: traceID
    protocol:
      otlp:
        tls: {insecure: true}
        headers: {authorization: "Bearer ${env:TRAJEVAL_TOKEN}"}
    resolver:
      dns:
        hostname: ${env:TRAJEVAL_HOST:-trajeval-receiver}
        port: "${env:TRAJEVAL_PORT:-4317}"
    # Here, and not under `protocol` alone, so that what a departed replica did not take goes to another.
    sending_queue: {enabled: true}
    retry_on_failure: {enabled: true, initial_interval: 1s, max_interval: 30s, max_elapsed_time: 0}

service:
  pipelines:
    # No sampler: trajeval checks every run.
    traces/trajeval: {receivers: [otlp], exporters: [load_balancing/trajeval]}
    # Some instrumentations send messages as log records.
    logs/trajeval: {receivers: [otlp], exporters: [load_balancing/trajeval]}
