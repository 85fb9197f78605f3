# Adds trajeval's replicas to a Collector (contrib) that has a receiver named `otlp`:
#   otelcol --config yours.yaml --config replicas.yaml
processors:
  # It answers at once and passes no error back, so trajeval's queue can fill without your senders or your
  # backend noticing. What overflows is lost to trajeval: see docs/deploy.md.
  batch/trajeval: {timeout: 0s}

exporters:
  load_balancing/trajeval:
    routing_key: traceID
    protocol:
      otlp:
        tls: {insecure: true}
        headers: {authorization: "Bearer ${env:TRAJEVAL_TOKEN}"}
        sending_queue: {sizer: bytes, queue_size: "${env:TRAJEVAL_QUEUE_BYTES:-67108864}"}
        retry_on_failure: {max_elapsed_time: 0}
    resolver:
      dns:
        hostname: ${env:TRAJEVAL_HOST:-trajeval-receiver}
        port: "${env:TRAJEVAL_PORT:-4317}"
    # What does not fit in its replica's queue waits here, and goes to another replica if that one departs.
    sending_queue: {sizer: bytes, queue_size: "${env:TRAJEVAL_QUEUE_BYTES:-67108864}"}
    retry_on_failure: {enabled: true, initial_interval: 1s, max_interval: 30s, max_elapsed_time: 0}

service:
  pipelines:
    # No sampler: trajeval checks every run.
    traces/trajeval: {receivers: [otlp], processors: [batch/trajeval], exporters: [load_balancing/trajeval]}
    # Some instrumentations send messages as log records.
    logs/trajeval: {receivers: [otlp], processors: [batch/trajeval], exporters: [load_balancing/trajeval]}
