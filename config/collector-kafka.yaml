# For the OpenTelemetry Collector (contrib): each trace goes to one partition of a topic. See docs/scaling.md.
receivers:
  otlp:
    protocols:
      grpc: {endpoint: "${env:COLLECTOR_OTLP:-localhost:4317}"}
  # What trajeval sends back has a port of its own, so that kept traces do not go round again.
  otlp/results:
    protocols:
      grpc: {endpoint: "${env:COLLECTOR_RESULTS:-localhost:4319}"}

processors:
  # It answers at once and passes no error back, so trajeval's queue can fill without your senders or your
  # backend noticing. What overflows is lost to trajeval: see docs/deploy.md.
  batch/trajeval: {timeout: 0s}

exporters:
  kafka:
    brokers: ["${env:KAFKA_BROKER:-127.0.0.1:9092}"]
    traces: {topic: "${env:SPANS_TOPIC:-otlp_spans}", encoding: otlp_proto}
    partition_traces_by_id: true
    producer: {required_acks: -1, compression: zstd}
    sending_queue: {sizer: bytes, queue_size: "${env:TRAJEVAL_QUEUE_BYTES:-67108864}"}
    retry_on_failure: {max_elapsed_time: 0}
  # Put your own backends here.
  file: {path: results.jsonl}

service:
  pipelines:
    traces/trajeval: {receivers: [otlp], processors: [batch/trajeval], exporters: [kafka]}
    traces/kept: {receivers: [otlp/results], exporters: [file]}
    metrics: {receivers: [otlp/results], exporters: [file]}
    logs: {receivers: [otlp/results], exporters: [file]}
