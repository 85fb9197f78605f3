# For the OpenTelemetry Collector (contrib): each trace goes to one trajeval replica. See docs/scaling.md.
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
  load_balancing:
    routing_key: traceID
    protocol:
      otlp:
        tls: {insecure: true}
        sending_queue: {sizer: bytes, queue_size: "${env:TRAJEVAL_QUEUE_BYTES:-67108864}"}
        retry_on_failure: {max_elapsed_time: 0}
    resolver:
      static:
        hostnames: ["${env:REPLICA_1:-localhost:14317}", "${env:REPLICA_2:-localhost:14318}"]
    # No retries here: they would let one replica's full queue hold up the other replicas.
    sending_queue: {sizer: bytes, queue_size: "${env:TRAJEVAL_QUEUE_BYTES:-67108864}"}
  # Put your own backends here.
  file: {path: results.jsonl}

service:
  pipelines:
    traces/trajeval: {receivers: [otlp], processors: [batch/trajeval], exporters: [load_balancing]}
    traces/kept: {receivers: [otlp/results], exporters: [file]}
    metrics: {receivers: [otlp/results], exporters: [file]}
    logs: {receivers: [otlp/results], exporters: [file]}
