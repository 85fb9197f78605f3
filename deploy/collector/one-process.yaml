# Adds one trajeval process to a Collector that has a receiver named `otlp`. Its own pipelines stay as they are:
#   otelcol --config yours.yaml --config one-process.yaml
processors:
  # It answers at once and passes no error back, so trajeval's queue can fill without your senders or your
  # backend noticing. What overflows is lost to trajeval: see docs/deploy.md.
  batch/trajeval: {timeout: 0s}

exporters:
  otlp_grpc/trajeval:
    endpoint: ${env:TRAJEVAL_ENDPOINT:-trajeval:4317}
    tls: {insecure: true}
    sending_queue: {sizer: bytes, queue_size: "${env:TRAJEVAL_QUEUE_BYTES:-67108864}"}
    retry_on_failure: {max_elapsed_time: 0}

service:
  pipelines:
    # No sampler: trajeval checks every run.
    traces/trajeval: {receivers: [otlp], processors: [batch/trajeval], exporters: [otlp_grpc/trajeval]}
    # Some instrumentations send messages as log records.
    logs/trajeval: {receivers: [otlp], processors: [batch/trajeval], exporters: [otlp_grpc/trajeval]}
