# The peer: it holds each trace as long as trajeval does, keeps errors and 2% of the rest, and exports nothing.
receivers:
  otlp:
    protocols:
      grpc: {endpoint: "${env:OTLP}", max_recv_msg_size_mib: 64}

processors:
  tail_sampling:
    decision_wait: ${env:HOLD}
    num_traces: 50000  # its default. A decided trace's spans are released at once.
    policies:
      - {name: errors, type: status_code, status_code: {status_codes: [ERROR]}}
      - {name: uniform, type: probabilistic, probabilistic: {sampling_percentage: 2}}

exporters:
  nop:

service:
  pipelines:
    traces: {receivers: [otlp], processors: [tail_sampling], exporters: [nop]}
  telemetry:
    metrics:
      readers:
        - pull: {exporter: {prometheus: {host: 127.0.0.1, port: "${env:METRICS_PORT}"}}}
