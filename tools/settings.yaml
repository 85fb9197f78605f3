# What each setting means, for docs/settings.md. Keys, choices and defaults come from the code.
anywhere:
  endpoint: "`host:port` to listen on. Port 0 picks a free port, and logs it."
  authenticator: The name of a `bearertokenauth` extension.
  cert_file: This side's certificate chain, in PEM.
  key_file: The certificate's private key, with no passphrase.
  ca_file: The certificate authorities to trust instead of the system's.
  insecure: Connect in plain text, with no TLS.
  min_version: The lowest TLS version. `1.3` works over HTTP only.
  reload_interval: How often to check the files for changes. 0 means never.
  brokers: A list of `host:port`.
  client_id: The name that the broker sees.
  username: The SASL user name. Every mechanism except `OAUTHBEARER` needs it and a password.
  password: The password. It is treated as a secret.
  mechanism: The SASL mechanism.
  oauthbearer_token_source: For [`OAUTHBEARER`](scaling.md#oauth), the name of an `oauth2client` or `bearertokenauth` extension.
  timeout: The time limit for each call.
  session_timeout: How long a dead member of the consumer group keeps its partitions.
  headers: Headers to send with each request. Their values are treated as secrets.
  compression: How the data that is sent is compressed.

otlp:
  protocols.grpc.max_recv_msg_size_mib: The largest request, before or after decompression.
  protocols.http.max_request_body_size: The largest request, before or after decompression. Bodies are protobuf or JSON, plain or [compressed](configuration.md#receivers).
  protocols.http.traces_url_path: The URL path that accepts spans.
  protocols.http.logs_url_path: The URL path that accepts log records.

kafka:
  traces.topics: The topics that the Collector's `kafka` exporter writes to. This receiver needs `queue.redis`.
  traces.encoding: No other encoding is supported.
  group_id: The consumer group that the replicas share.
  initial_offset: No other value is supported, since `latest` would skip the records that are waiting.

trajeval:
  policy: The [policy](policy.md).
  goldens: A folder of [goldens](goldens.md).
  processes: How many processes [read and check runs](scaling.md#using-several-cores). Set it to the number of cores.
  storage: The folder for the journal, outbox, queue, ledger and, by default, history. Each process needs its own.
  journal.enabled: "If false, spans stay in memory and never reach the disk, and a crash loses the open runs."
  journal.fsync: If false, the journal still survives `kill -9`, but not a loss of power.
  journal.max_size: The size of the journal. The default is 4GiB, or 1GiB if it is in memory. Open runs may take half of it. Closed runs are removed first.
  history.enabled: Keep a row for every run, in [history](history.md). If false, no content is kept either.
  history.location: A folder, or `s3://bucket/prefix`. Replicas and workers may share it. The default is `history` within `storage`.
  history.s3.endpoint: The URL of an S3-compatible store. Leave it out for AWS.
  history.s3.region: The bucket's region.
  history.s3.access_key_id: Without it, credentials come from the `AWS_*` variables, or from the role of the pod or the instance.
  history.s3.secret_access_key: The secret access key. It is treated as a secret.
  history.flush_interval: Each process writes its rows at most this often.
  history.max_age: How long a row is kept.
  history.max_size: The total size of the rows in the location. The oldest are removed first.
  history.outbox_size: The total size of the compressed rows that wait while the location is unreachable. Beyond it, new rows are dropped and counted.
  changes.enabled: Look for [changes in the agents' behaviour](changes.md#in-the-service). It needs history.
  changes.interval: How often to look for changes. Only one of the processes that share the history does it.
  recent.enabled: Keep [the runs behind alerts](telemetry.md#from-an-alert-to-its-run), redacted.
  recent.max_size: The compressed size of the content in `history.location`, for all the processes that share it. The oldest runs are removed first, and one run may take up to a quarter of this size.
  recent.max_age: How long a run is kept.
  assembly.settle: A complete span tree [closes](concepts.md#when-a-run-is-over) when no span has arrived for this long. Keep it above your exporters' batch delay.
  assembly.idle_timeout: A run with missing spans closes when no span has arrived for this long.
  assembly.max_run_age: A run is cut at this age.
  assembly.late_window: How long a late span can still raise a finding against a closed run, or [withdraw one](telemetry.md#withdrawn-findings).
  assembly.early_check_interval: How often an open run that is still growing is checked for [early findings](telemetry.md#early-findings). `0s` turns this off.
  assembly.follow_links: Whether [span links join traces](concepts.md#runs-that-span-several-traces). With `false`, the trace of a queue's worker is checked as a separate run.
  assembly.max_spans_per_run: A run is cut at this many spans. Log records count too.
  assembly.max_run_size: A run is cut at this size.
  assembly.max_open_runs: At 90% of this, requests that only open new runs are refused.
  assembly.max_memory: The memory for tracking open runs. At 90% of this, requests that only open new runs are refused.
  sampling.percentage: The share of runs that is judged. Runs are chosen by a salted hash of the trace id, whatever the outcome.
  sampling.salt: The salt for that hash. Give every replica the same one.
  sampling.flagged: Also judge every failed run, as stratum `flagged`.
  judge.provider: Which [judge](judges.md) to use.
  judge.model: The model's name. It is required unless the provider is `reference`.
  judge.base_url: A server to use in place of the provider's own.
  judge.api_key: The provider's API key. It is treated as a secret.
  judge.headers: Headers to send with each request, as a gateway may need. They are treated as secrets.
  judge.guidance: Your own instructions, which are added to the rubric.
  judge.questions: "The built-in [questions](judges.md#questions) to ask."
  judge.custom_questions: "[Your own questions](judges.md#your-own-questions), by name."
  judge.issues: Ask the model to name the run's [issues](judges.md#issues).
  judge.cache: A folder in which commands on files [keep the model's replies](judges.md#cache). The service does not use it.
  judge.cache_size: Beyond this size, the least recently used replies are removed.
  judge.max_golden_distance: From 0 to 1. Beyond this distance, a run has no nearest golden.
  judge.score_unsafe_runs: Also send runs that already have a critical finding to the judge.
  judge.budget.tokens_per_hour: A [hard limit](judges.md#budget), shared by all workers.
  judge.budget.tokens_per_day: The same limit, per day.
  judge.budget.cost_per_hour: A hard limit on cost, shared by all workers. It needs `judge.price`.
  judge.budget.cost_per_day: The same limit, per day.
  judge.budget.thin: Lower the sampling rate so that the budget lasts for the whole period.
  judge.price.input: The price per million input tokens.
  judge.price.output: The price per million output tokens.
  judge.concurrency: The number of concurrent jobs per process.
  judge.requests_per_minute: The rate limit per process.
  judge.max_attempts: After this many attempts, the job becomes a dead letter.
  judge.retry_interval: The delay before the first retry. It doubles at each attempt.
  judge.max_output_tokens: The token limit for each reply.
  judge.max_tokens_field: What an OpenAI-compatible server calls that limit.
  judge.max_prompt_chars: The longest prompt. A run that does not fit is shortened.
  judge.temperature: The sampling temperature. It does not apply to `anthropic`.
  queue.max_size: The total size of the jobs that wait for the judge. Dead letters may take another quarter of this size, and then the oldest are removed.
  queue.outbox_size: The total size of the jobs that wait for the queue. Further jobs are dropped and counted.
  queue.dedupe_window: How long a judged run is remembered, so that it is not judged twice.
  queue.lease: How long a dead worker can block a job.
  queue.kafka.brokers: The Kafka brokers. Kafka then replaces the embedded queue, and [workers](scaling.md) do the judging. It needs `queue.redis`.
  queue.kafka.topic: The topic for jobs.
  queue.kafka.dead_letter_topic: The topic for dead letters. The default is `<topic>.dead`.
  queue.kafka.group_id: The workers' consumer group. Replays of dead letters use `<group_id>.replay`.
  queue.kafka.max_message_bytes: Set it no higher than the topic's own limit. A larger job is shortened.
  queue.redis.url: "`redis://host:6379/0`, or `rediss://` for TLS. Redis holds the leases, the ledger and the budget."
  queue.redis.key_prefix: The prefix of every key.
  hash_key: A secret for redaction placeholders and ledger keys. Without it, placeholders change at each restart.
  policy_reload_interval: How often to check the policy for changes. 0 means never. A change applies when two checks in a row find the same content.
  verdict_spans: Whether each forwarded trace gets [its verdict as a span](telemetry.md#verdicts-beside-the-trace).
  forward: Which [traces are forwarded](telemetry.md#forwarded-traces).
  events: "`all` adds an event for every run."
  metrics_flush_interval: How often metrics are sent to exporters that push.
  metrics_expiration: A service's series that is idle for this long is dropped, and frees its [label values](telemetry.md#labels).
  shutdown_timeout: How long the service may take to stop after SIGTERM.

memory_limiter:
  check_interval: How often the process's resident size is read.
  limit_mib: The [hard limit](configuration.md#memory). It takes precedence over `limit_percentage`.
  spike_limit_mib: The soft limit is this much lower. 0 means a fifth of the limit.
  limit_percentage: The hard limit, as a share of the container's or the machine's memory.
  spike_limit_percentage: The spike limit, as a share of the same memory.
  min_gc_interval_when_soft_limited: The time between attempts to free memory, above the soft limit.
  min_gc_interval_when_hard_limited: The time between attempts to free memory, above the hard limit.

prometheus:
  const_labels: Labels to add to every series.
  enable_open_metrics: Offer the OpenMetrics format, which exemplars need.

otlp_grpc:
  endpoint: "`host:port`. The type `otlp` is the same exporter."

otlp_http:
  endpoint: A base URL. The type `otlphttp` is the same exporter.
  traces_endpoint: The full URL for traces, in place of `endpoint`.
  metrics_endpoint: The full URL for metrics.
  logs_endpoint: The full URL for logs.
  encoding: The encoding of each request.

file:
  path: The file to write.
  format: The file's format, which is the same as the Collector's.
  append: If false, the file is emptied at each start.

debug:
  verbosity: How much is printed.

console:
  endpoint: "`host:port` to listen on. If the default is taken, [the console](console.md) takes a free port, and logs it."
  external_url: The address that people open. Events link to it, and its host and origin are accepted.
  allowed_hosts: Other host names that it answers to.
  anonymous: Do not ask for a token, even if the console listens beyond loopback or the receivers ask for one.
  idle_timeout: How long the console's query process keeps running after the last request.

health_check:
  path: A path that gives the same answer as [`/readyz`](scaling.md#health).
  stall_timeout: A loop that makes no progress for this long is reported as stalled. Keep it above the time that one job's retries can take.

guard:
  max_request_body_size: The largest request to [`/v1/decide`](guard.md#over-http), before or after decompression.

oauth2client:
  token_url: The issuer's token endpoint, for the client credentials grant. Only [Kafka](scaling.md#oauth) uses these tokens.
  client_id: The client's name at the issuer.
  client_secret: The client's secret. It is treated as a secret.
  client_secret_file: A file that holds it, read for each new token. It takes precedence over `client_secret`.
  scopes: The scopes to ask for.
  endpoint_params: Further fields of the request, such as `audience`.
  expiry_buffer: A token is renewed this long before it expires, but not before half of its lifetime has passed.

bearertokenauth:
  token: One token. It is treated as a secret.
  tokens: Several tokens, for a rotation. Exporters send the first.
  filename: A file with one token per line. It takes precedence over the other keys, and is read again when it changes.
  scheme: The word before the token.
  header: The header that carries it.

TLS on a listener:
  client_ca_file: Clients must present a certificate from these certificate authorities.

TLS on an exporter:
  insecure_skip_verify: It must be false. Use `ca_file` and `server_name_override` instead.
  server_name_override: The name to expect in the server's certificate.

TLS to Kafka:
  insecure: "Connect in plain text, which is also what happens without a `tls` key. `tls: {}` trusts the system's certificate authorities."

Retries:
  enabled: If false, the exporter gives up after the first failure.
  initial_interval: The delay before the first retry.
  max_interval: The longest delay between retries.
  multiplier: The factor by which the delay grows.
  randomization_factor: Each delay varies at random by up to this share of it.
  max_elapsed_time: After this long, the data is dropped and counted. 0 means no limit.

Sending queue:
  enabled: The queue is on disk, and cannot be switched off.
  sizer: What `queue_size` counts.
  queue_size: The default is 256MiB. When the queue is full, new data is dropped and counted.
