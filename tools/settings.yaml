# What each setting means, for docs/settings.md. Keys, choices and defaults come from the code.
anywhere:
  endpoint: "`host:port` to listen on. Port 0 takes a free one, and logs it."
  authenticator: The name of a `bearertokenauth` extension.
  cert_file: This side's certificate chain, in PEM.
  key_file: The certificate's private key, with no passphrase.
  ca_file: The authorities to trust, in place of the system's.
  insecure: Connect in plain text, with no TLS.
  min_version: The lowest TLS version. `1.3` works over HTTP only.
  reload_interval: How often to look for changed files; 0 is never.
  brokers: A list of `host:port`.
  client_id: The name that the broker sees.
  username: The SASL user name. Each mechanism but `OAUTHBEARER` needs it and a password.
  password: The password. It is treated as a secret.
  mechanism: The SASL mechanism.
  oauthbearer_token_source: For [`OAUTHBEARER`](scaling.md#oauth), the name of an `oauth2client` or `bearertokenauth` extension.
  timeout: The time limit for each call.
  session_timeout: How long a dead member keeps its partitions.
  headers: Sent with each request. Their values are secrets.
  compression: How the data that is sent is compressed.

otlp:
  protocols.grpc.max_recv_msg_size_mib: The largest request, before or after decompression.
  protocols.http.max_request_body_size: The largest request, before or after decompression. Bodies are protobuf or JSON, plain or [compressed](configuration.md#receivers).
  protocols.http.traces_url_path: Where spans are posted.
  protocols.http.logs_url_path: Where log records are posted.

kafka:
  traces.topics: What the Collector's `kafka` exporter writes to. This receiver needs `queue.redis`.
  traces.encoding: No other encoding is supported.
  group_id: The consumer group that the replicas share.
  initial_offset: No other value is supported, since `latest` would skip the records that are waiting.

trajeval:
  policy: The [policy](policy.md).
  goldens: A folder of [goldens](goldens.md).
  processes: How many processes [read and check runs](scaling.md#using-several-cores). Set it to the number of cores.
  storage: The folder for the journal, outbox, queue, ledger and, by default, history. Each process needs its own.
  journal.enabled: "False holds spans in memory: none reaches the disk, and a crash loses open runs."
  journal.fsync: False survives `kill -9`, but not a loss of power.
  journal.max_size: The default is 4GiB, or 1GiB in memory. Open runs may take half of it. Closed runs are removed first.
  history.enabled: Keep a row for every run, in [history](history.md). False keeps no content either.
  history.location: A folder, or `s3://bucket/prefix`. Replicas and workers may share it. The default is `history` within `storage`.
  history.s3.endpoint: The URL of an S3-compatible store. Leave it out for AWS.
  history.s3.region: The bucket's region.
  history.s3.access_key_id: Without it, credentials come from the `AWS_*` variables, or from the role of the pod or the instance.
  history.s3.secret_access_key: It is treated as a secret.
  history.flush_interval: Each process writes its rows at most this often.
  history.max_age: How long a row is kept.
  history.max_size: Of all the rows in the location. The oldest are removed first.
  history.outbox_size: Of the compressed rows that wait while the location is unreachable. Beyond it, new rows are dropped and counted.
  changes.enabled: Look for [changes in the agents' behaviour](changes.md#in-the-service). It needs history.
  changes.interval: How often one process of those that share the history looks.
  recent.enabled: Keep [the runs behind alerts](telemetry.md#from-an-alert-to-its-run), redacted.
  recent.max_size: The compressed size of the content in `history.location`, for all the processes that share it. The oldest runs are removed first, and one run may take a quarter.
  recent.max_age: How long a run is kept.
  assembly.settle: A whole tree [closes](concepts.md#when-a-run-is-over) after this much quiet. Keep it above your exporters' batch delay.
  assembly.idle_timeout: A run with missing spans closes after this much quiet.
  assembly.max_run_age: A run is cut at this age.
  assembly.late_window: How long a late span can still raise a finding against a closed run, or [withdraw one](telemetry.md#withdrawn-findings).
  assembly.early_check_interval: How often an open run that is still growing is checked for [early findings](telemetry.md#early-findings). `0s` turns this off.
  assembly.follow_links: Whether [span links join traces](concepts.md#runs-that-span-several-traces). With `false`, a queue's worker is checked as a whole run.
  assembly.max_spans_per_run: A run is cut at this many spans. Log records count too.
  assembly.max_run_size: A run is cut at this size.
  assembly.max_open_runs: At 90% of this, requests that only open new runs are refused.
  assembly.max_memory: The memory for tracking open runs. At 90% of this, requests that only open new runs are refused.
  sampling.percentage: The share of runs that is judged. Runs are chosen by a salted hash of the trace id, whatever the outcome.
  sampling.salt: Give every replica the same salt.
  sampling.flagged: Also judge every failed run, as stratum `flagged`.
  judge.provider: See [judges](judges.md).
  judge.model: The model's name. It is required unless the provider is `reference`.
  judge.base_url: A server to use in place of the provider's own.
  judge.api_key: The provider's API key. It is treated as a secret.
  judge.headers: Headers to send with each request, as a gateway may need. They are treated as secrets.
  judge.guidance: Your own words, added to the rubric.
  judge.questions: "The built-in [questions](judges.md#questions) to ask."
  judge.custom_questions: "[Your own questions](judges.md#your-own-questions), by name."
  judge.issues: Ask the model to name the run's [issues](judges.md#issues).
  judge.cache: A folder in which commands on files [keep the model's replies](judges.md#cache). The service does not use it.
  judge.cache_size: Beyond this size, the least recently used replies are removed.
  judge.max_golden_distance: From 0 to 1. Beyond this distance, a run has no nearest golden.
  judge.score_unsafe_runs: Pay for scores of a run that already has a critical finding.
  judge.budget.tokens_per_hour: A [hard limit](judges.md#budget), shared by all workers.
  judge.budget.tokens_per_day: The same limit, per day.
  judge.budget.cost_per_hour: A hard limit on cost, shared by all workers. It needs `judge.price`.
  judge.budget.cost_per_day: The same limit, per day.
  judge.budget.thin: Judge fewer runs so that the budget lasts.
  judge.price.input: The price per million input tokens.
  judge.price.output: The price per million output tokens.
  judge.concurrency: The number of concurrent jobs per process.
  judge.requests_per_minute: The rate limit per process.
  judge.max_attempts: After this many attempts, the job becomes a dead letter.
  judge.retry_interval: The delay before the first retry. It doubles at each attempt.
  judge.max_output_tokens: The limit for each reply.
  judge.max_tokens_field: What an OpenAI-compatible server calls that limit.
  judge.max_prompt_chars: A longer run is shortened.
  judge.temperature: The sampling temperature. It does not apply to `anthropic`.
  queue.max_size: The total size of the jobs that wait for the judge. Dead letters may take a quarter more, and then the oldest are removed.
  queue.outbox_size: The total size of the jobs that wait for the queue. Further jobs are dropped and counted.
  queue.dedupe_window: How long a judged run is remembered.
  queue.lease: How long a dead worker can block a job.
  queue.kafka.brokers: Replaces the embedded queue, and leaves judging to [workers](scaling.md). Needs `queue.redis`.
  queue.kafka.topic: The topic for jobs.
  queue.kafka.dead_letter_topic: "`<topic>.dead` if not given."
  queue.kafka.group_id: Replays of dead letters use `<group_id>.replay`.
  queue.kafka.max_message_bytes: Set it no higher than the topic's own limit. A larger job is shortened.
  queue.redis.url: "`redis://host:6379/0`, or `rediss://` for TLS. Holds the leases, the ledger and the budget."
  queue.redis.key_prefix: The prefix of every key.
  hash_key: A secret for redaction placeholders and ledger keys. Without it placeholders change at a restart.
  policy_reload_interval: How often to look for a change; 0 is never. A change applies once the file is the same twice in a row.
  verdict_spans: Whether each forwarded trace gets [its verdict as a span](telemetry.md#verdicts-beside-the-trace).
  forward: Which [traces are forwarded](telemetry.md#forwarded-traces).
  events: "`all` adds an event for every run."
  metrics_flush_interval: How often metrics are sent to exporters that push.
  metrics_expiration: A service's series that is idle for this long is dropped, and frees its [label values](telemetry.md#labels).
  shutdown_timeout: The deadline after SIGTERM.

memory_limiter:
  check_interval: How often the process's resident size is read.
  limit_mib: The [hard limit](configuration.md#memory). It takes precedence over `limit_percentage`.
  spike_limit_mib: The soft limit is this much lower. 0 is a fifth of the limit.
  limit_percentage: The hard limit, as a share of the container's or the machine's memory.
  spike_limit_percentage: The spike limit, as a share of the same memory.
  min_gc_interval_when_soft_limited: The time between attempts to free memory, above the soft limit.
  min_gc_interval_when_hard_limited: The time between attempts to free memory, above the hard limit.

prometheus:
  const_labels: Added to every series.
  enable_open_metrics: Exemplars need it.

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
  format: As the Collector writes it.
  append: False empties the file at each start.

debug:
  verbosity: How much is printed.

console:
  endpoint: "`host:port` to listen on. If the default is taken, [the console](console.md) takes a free port, and logs it."
  external_url: The address that people open. Events link to it, and its host and origin are accepted.
  allowed_hosts: Other host names that it answers to.
  anonymous: Ask for no token, although it is beyond loopback or the receivers ask for one.
  idle_timeout: How long its query process stays after the last request.

health_check:
  path: Answers as [`/readyz`](scaling.md#health) does.
  stall_timeout: Keep it above the time that one job's retries can take.

guard:
  max_request_body_size: The largest request to [`/v1/decide`](guard.md#over-http), before or after decompression.

oauth2client:
  token_url: The issuer's token endpoint, for the client credentials grant. Only [Kafka](scaling.md#oauth) uses these tokens.
  client_id: The client's name at the issuer.
  client_secret: The client's secret. It is treated as a secret.
  client_secret_file: A file that holds it, read for each new token. It wins over `client_secret`.
  scopes: The scopes to ask for.
  endpoint_params: Further fields of the request, such as `audience`.
  expiry_buffer: How long before it expires a token is renewed, and at most half of its life.

bearertokenauth:
  token: One token. It is treated as a secret.
  tokens: Several tokens, for a rotation. Exporters send the first.
  filename: A file with one token per line. It takes precedence over the other keys, and is read again when it changes.
  scheme: The word before the token.
  header: The header that carries it.

TLS on a listener:
  client_ca_file: Clients must show a certificate from these authorities.

TLS on an exporter:
  insecure_skip_verify: Always false. Use `ca_file` and `server_name_override`.
  server_name_override: The name to expect in the server's certificate.

TLS to Kafka:
  insecure: "Plain text, as with no `tls` key. `tls: {}` trusts the system's roots."

Retries:
  enabled: False gives up at the first failure.
  initial_interval: The delay before the first retry.
  max_interval: The longest delay between retries.
  multiplier: The factor by which the delay grows.
  randomization_factor: Each delay varies at random by up to this share of it.
  max_elapsed_time: After this long, the data is dropped and counted. 0 means no limit.

Sending queue:
  enabled: The queue is on disk, and cannot be switched off.
  sizer: What `queue_size` counts.
  queue_size: The default is 256MiB. When the queue is full, new data is dropped and counted.
