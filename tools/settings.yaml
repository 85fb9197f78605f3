# What each setting means, for docs/settings.md. Keys, choices and defaults come from the code.
anywhere:
  endpoint: "`host:port` to listen on. Port 0 takes a free one, and logs it."
  authenticator: The name of a `bearertokenauth` extension.
  cert_file: This side's certificate chain, in PEM.
  key_file: Its key, with no passphrase.
  ca_file: The authorities to trust, in place of the system's.
  insecure: Plain text.
  min_version: Or `1.3`, over HTTP only.
  reload_interval: How often to look for changed files; 0 is never.
  brokers: A list of `host:port`.
  client_id: The name that the broker sees.
  username: For SASL.
  password: A secret.
  mechanism: For SASL.
  timeout: For each call.
  session_timeout: How long a dead member keeps its partitions.
  headers: Sent with each request. Their values are secrets.
  compression: Of what is sent.

otlp:
  protocols.grpc.max_recv_msg_size_mib: The largest request, also after inflating.
  protocols.http.max_request_body_size: The same. Bodies are protobuf or JSON, plain or gzip.
  protocols.http.traces_url_path: Where spans are posted.
  protocols.http.logs_url_path: Where log records are posted.

kafka:
  traces.topics: What the Collector's `kafka` exporter writes to. This receiver needs `queue.redis`.
  traces.encoding: The only one.
  group_id: Shared by the replicas.
  initial_offset: The only one, as `latest` would skip what is waiting.

trajeval:
  policy: The [policy](policy.md).
  goldens: A folder of [goldens](goldens.md).
  storage: The journal, outbox, queue, ledger and recent runs. One process a folder.
  journal.enabled: "False holds spans in memory: none reaches the disk, and a crash loses open runs."
  journal.fsync: False survives `kill -9`, but not a loss of power.
  journal.max_size: 4GiB, or 1GiB in memory. Open runs may take half. Closed runs give way first.
  recent.enabled: Keep [the runs behind alerts](telemetry.md#from-an-alert-to-its-run), redacted.
  recent.max_size: Compressed, for each process. The oldest runs go first, and one run may take a quarter.
  recent.max_age: How long one is kept.
  assembly.settle: A whole tree [closes](architecture.md#when-a-run-is-over) after this much quiet. Keep it above your exporters' batch delay.
  assembly.idle_timeout: A tree with a missing parent closes after this much quiet.
  assembly.max_run_age: A run is cut at this age.
  assembly.late_window: How long a late span can still raise a finding against a closed run.
  assembly.max_spans_per_run: A run is cut here. Log records count too.
  assembly.max_run_size: A run is cut here.
  assembly.max_open_runs: At 90%, requests that only open new runs are refused.
  assembly.max_memory: The same, for the bookkeeping of open runs.
  sampling.percentage: The share that is judged, by a salted hash of the trace id, whatever the outcome.
  sampling.salt: Give replicas the same one.
  sampling.flagged: Also judge every failed run, as stratum `flagged`.
  judge.provider: See [judges](judges.md).
  judge.model: Required but for `reference`.
  judge.base_url: Another server than the provider's own.
  judge.api_key: A secret.
  judge.guidance: Your own words, added to the rubric.
  judge.questions: "[Questions about the answer](judges.md#questions-about-the-answer)."
  judge.max_golden_distance: From 0 to 1. Past it, a run has no nearest golden.
  judge.score_unsafe_runs: Pay for scores of a run that already has a critical finding.
  judge.budget.tokens_per_hour: A [hard limit](judges.md#budget), shared by all workers.
  judge.budget.tokens_per_day: The same.
  judge.budget.cost_per_hour: The same. It needs `judge.price`.
  judge.budget.cost_per_day: The same.
  judge.budget.thin: Judge fewer runs so that the budget lasts.
  judge.price.input: For a million tokens.
  judge.price.output: The same.
  judge.concurrency: Jobs at once, in each process.
  judge.requests_per_minute: In each process.
  judge.max_attempts: Then the job is a dead letter.
  judge.retry_interval: It doubles at each attempt.
  judge.max_output_tokens: For each reply.
  judge.max_tokens_field: What an OpenAI-compatible server calls that limit.
  judge.max_prompt_chars: A longer run is shortened.
  judge.temperature: Not for `anthropic`.
  queue.max_size: Jobs that wait for the judge. Dead letters may take a quarter more; then the oldest go.
  queue.outbox_size: Jobs that wait for the queue. Past it they are dropped and counted.
  queue.dedupe_window: How long a judged run is remembered.
  queue.lease: How long a dead worker holds up a job.
  queue.kafka.brokers: Replaces the embedded queue, and leaves judging to [workers](scaling.md). Needs `queue.redis`.
  queue.kafka.topic: For jobs.
  queue.kafka.dead_letter_topic: "`<topic>.dead` if not given."
  queue.kafka.group_id: Replays of dead letters use `<group_id>.replay`.
  queue.kafka.max_message_bytes: No more than the topic takes. A larger job is shortened.
  queue.redis.url: "`redis://host:6379/0`, or `rediss://` for TLS. Holds the leases, the ledger and the budget."
  queue.redis.key_prefix: Starts every key.
  hash_key: A secret for redaction placeholders and ledger keys. Without it placeholders change at a restart.
  policy_reload_interval: How often to look for a change; 0 is never. A change applies once two looks agree.
  forward: Which [traces are passed on](telemetry.md#forwarded-traces).
  events: "`all` adds an event for every run."
  metrics_flush_interval: For exporters that push.
  shutdown_timeout: The deadline after SIGTERM.

memory_limiter:
  check_interval: How often the process's resident size is read.
  limit_mib: The [hard limit](configuration.md#memory). It wins over `limit_percentage`.
  spike_limit_mib: The soft limit is this much lower. 0 is a fifth of the limit.
  limit_percentage: The hard limit, as a share of the container's or the machine's memory.
  spike_limit_percentage: The spike, in the same terms.
  min_gc_interval_when_soft_limited: Between attempts to give memory back.
  min_gc_interval_when_hard_limited: The same.

prometheus:
  const_labels: Added to every series.
  enable_open_metrics: Exemplars need it.

otlp_grpc:
  endpoint: "`host:port`. The type `otlp` is the same exporter."

otlp_http:
  endpoint: A base URL. The type `otlphttp` is the same exporter.
  traces_endpoint: A whole URL, in place of `endpoint`.
  metrics_endpoint: The same.
  logs_endpoint: The same.
  encoding: Of each request.

file:
  path: The file to write.
  format: As the Collector writes it.
  append: False empties the file at each start.

debug:
  verbosity: How much is printed.

health_check:
  path: Answers as [`/readyz`](scaling.md#health) does.
  stall_timeout: Keep it above the time that one job's retries can take.

bearertokenauth:
  token: A secret.
  tokens: Several, for a rotation. Exporters send the first.
  filename: One token a line. It wins over the others, and is read again when it changes.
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
  initial_interval: The first wait.
  max_interval: The longest.
  multiplier: From one to the next.
  max_elapsed_time: Then the data is dropped and counted. 0 is for ever.

Sending queue:
  enabled: The queue is on disk, and always there.
  sizer: What `queue_size` counts.
  queue_size: 256MiB if not given. Past it, new data is dropped and counted.
