# Adds one trajeval process to a Collector that has a receiver named `otlp`. Its own pipelines stay as they are:
#   otelcol --config yours.yaml --config one-process.yaml
exporters:
  otlp_grpc/trajeval:
    endpoint: ${env:TRAJEVAL_ENDPOINT:-trajeval:4317}
    tls: {insecure: true}
    retry_on_failure: {max_elapsed_time: 0}

service:
  pipelines:
    # No sampler: trajeval checks every run.
    traces/trajeval: {receivers: [otlp], exporters: [otlp_grpc/trajeval]}
    # Some instrumentations send messages as log records.
    logs/trajeval: {receivers: [otlp], exporters: [otlp_grpc/trajeval]}
