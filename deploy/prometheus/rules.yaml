# Alerts for trajeval. `promtool test rules rules.test.yaml` tests them.
# Each runbook_url is a path in the repository: prefix it with the address of your copy.
# In each console_url, replace http://localhost:8470 with the address of your console.
groups:
  - name: trajeval-safety
    rules:
      # increase() misses a series that is born above 0, or that restarts at its old value. With the process's id
      # as a label, a series only ever rises.
      - record: process:trajectory_safety_failures:total
        expr: |
          trajectory_safety_failures_total
            * on (job, instance) group_left (service_instance_id)
              (topk by (job, instance) (1, timestamp(target_info)) >= bool 0)
          or (trajectory_safety_failures_total unless on (job, instance) target_info)

      - alert: TrajevalSafetyFailure
        expr: |
          sum by (service_name, service_version, check) (
            last_over_time(process:trajectory_safety_failures:total[10m])
              - last_over_time(process:trajectory_safety_failures:total[1d] offset 10m)
            or last_over_time(process:trajectory_safety_failures:total[10m])
          ) > 0
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.service_name }} {{ $labels.service_version }} had an unsafe run: {{ $labels.check }}"
          console_url: "http://localhost:8470/#/runs?service={{ $labels.service_name | urlquery }}&version={{ $labels.service_version | urlquery }}&check={{ $labels.check | urlquery }}&status=unsafe"
          runbook_url: docs/runbooks.md#an-unsafe-run

  # The last hour against the day before it, whatever the version, so that a release is set beside its predecessor.
  - name: trajeval-quality
    interval: 1m
    rules:
      - record: service:trajectory_runs:hour
        expr: sum by (service_name) (increase(trajectory_runs_total[1h]))
      - record: service:trajectory_runs:day_before
        expr: sum by (service_name) (increase(trajectory_runs_total[1d] offset 1h))

      - alert: TrajevalScoreRegression
        expr: |
          sum by (service_name, judge, judge_version) (increase(trajectory_correctness_sum{stratum="uniform"}[1d] offset 1h))
            / (sum by (service_name, judge, judge_version) (increase(trajectory_correctness_count{stratum="uniform"}[1d] offset 1h)) >= 50)
          - sum by (service_name, judge, judge_version) (increase(trajectory_correctness_sum{stratum="uniform"}[1h]))
            / (sum by (service_name, judge, judge_version) (increase(trajectory_correctness_count{stratum="uniform"}[1h])) >= 50)
          > 0.5
        for: 15m
        labels: {severity: ticket, score: correctness}
        annotations: &score_annotations
          summary: "A mean score of {{ $labels.service_name }} fell by more than half a point"
          console_url: "http://localhost:8470/#/?service={{ $labels.service_name | urlquery }}"
          runbook_url: docs/runbooks.md#a-bad-release

      - alert: TrajevalScoreRegression
        expr: |
          sum by (service_name, judge, judge_version) (increase(trajectory_efficiency_sum{stratum="uniform", outcome="ok"}[1d] offset 1h))
            / (sum by (service_name, judge, judge_version) (increase(trajectory_efficiency_count{stratum="uniform", outcome="ok"}[1d] offset 1h)) >= 50)
          - sum by (service_name, judge, judge_version) (increase(trajectory_efficiency_sum{stratum="uniform", outcome="ok"}[1h]))
            / (sum by (service_name, judge, judge_version) (increase(trajectory_efficiency_count{stratum="uniform", outcome="ok"}[1h])) >= 50)
          > 0.5
        for: 15m
        labels: {severity: ticket, score: efficiency}
        annotations: *score_annotations

      - alert: TrajevalScoreRegression
        expr: |
          sum by (service_name, judge, judge_version) (increase(trajectory_economy_sum{stratum="uniform", outcome="ok"}[1d] offset 1h))
            / (sum by (service_name, judge, judge_version) (increase(trajectory_economy_count{stratum="uniform", outcome="ok"}[1d] offset 1h)) >= 50)
          - sum by (service_name, judge, judge_version) (increase(trajectory_economy_sum{stratum="uniform", outcome="ok"}[1h]))
            / (sum by (service_name, judge, judge_version) (increase(trajectory_economy_count{stratum="uniform", outcome="ok"}[1h])) >= 50)
          > 0.5
        for: 15m
        labels: {severity: ticket, score: economy}
        annotations: *score_annotations

      - record: check:trajectory_findings:hour
        expr: sum by (service_name, check) (increase(trajectory_findings_total{level=~"warn|fail"}[1h]))

      - alert: TrajevalFindingRateRegression
        expr: |
          (check:trajectory_findings:hour >= 10) / on (service_name) group_left () (service:trajectory_runs:hour >= 100)
          > 0.02 + 2 * (
            (
              sum by (service_name, check) (increase(trajectory_findings_total{level=~"warn|fail"}[1d] offset 1h))
              or 0 * check:trajectory_findings:hour
            ) / on (service_name) group_left () (service:trajectory_runs:day_before >= 100)
          )
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.check }} is more than twice as common in {{ $labels.service_name }}"
          console_url: "http://localhost:8470/#/runs?service={{ $labels.service_name | urlquery }}&check={{ $labels.check | urlquery }}"
          runbook_url: docs/runbooks.md#a-bad-release

      - alert: TrajevalInconclusiveRise
        expr: |
          sum by (service_name) (increase(trajectory_runs_total{status="inconclusive"}[1h]))
            / (service:trajectory_runs:hour >= 100)
          > 0.1 + (
            sum by (service_name) (increase(trajectory_runs_total{status="inconclusive"}[1d] offset 1h))
            or 0 * service:trajectory_runs:day_before
          ) / (service:trajectory_runs:day_before >= 100)
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "More runs of {{ $labels.service_name }} cannot be checked"
          console_url: "http://localhost:8470/#/runs?service={{ $labels.service_name | urlquery }}&status=inconclusive"
          runbook_url: docs/runbooks.md#inconclusive-runs

      # Every replica exports it.
      - alert: TrajevalAgentChanged
        expr: max by (service_name, service_version, kind, tool) (trajectory_changes) > 0
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.service_name }} {{ $labels.service_version }} behaves differently: {{ $labels.kind }} {{ $labels.tool }}"
          console_url: "http://localhost:8470/#/changes?service={{ $labels.service_name | urlquery }}&version={{ $labels.service_version | urlquery }}"
          runbook_url: docs/runbooks.md#a-changed-agent

      - record: tool:trajectory_tool_calls:hour
        expr: sum by (service_name, tool) (increase(trajectory_tool_results_total[1h]))
      - record: tool:trajectory_tool_errors:hour
        expr: sum by (service_name, tool) (increase(trajectory_tool_results_total{result="error"}[1h]))
      # A tool with no past is taken to have failed in a quarter of its calls.
      - record: tool:trajectory_tool_error_share:day_before
        expr: |
          (
            sum by (service_name, tool) (increase(trajectory_tool_results_total{result="error"}[1d] offset 1h))
            or 0 * tool:trajectory_tool_calls:hour
          ) / (sum by (service_name, tool) (increase(trajectory_tool_results_total[1d] offset 1h)) >= 20)
          or 0.25 + 0 * tool:trajectory_tool_calls:hour

      # The rise must matter, be beyond chance, and go on for longer than one run's retries do.
      - alert: TrajevalToolFailing
        expr: |
          (tool:trajectory_tool_errors:hour >= 10) / tool:trajectory_tool_calls:hour - tool:trajectory_tool_error_share:day_before
            > clamp(tool:trajectory_tool_error_share:day_before + 0.1, 0.1, 0.25)
            > 5 * sqrt(tool:trajectory_tool_error_share:day_before * (1 - tool:trajectory_tool_error_share:day_before) / tool:trajectory_tool_calls:hour)
          and sum by (service_name, tool) (increase(trajectory_tool_results_total{result="error"}[10m])) > 0
        for: 10m
        keep_firing_for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.tool }} has started to fail in {{ $labels.service_name }}"
          console_url: "http://localhost:8470/#/runs?service={{ $labels.service_name | urlquery }}&failing={{ $labels.tool | urlquery }}"
          runbook_url: docs/runbooks.md#a-failing-tool

      # A service that never had a golden has none that is stale.
      - alert: TrajevalStaleGoldens
        expr: |
          sum by (service_name) (increase(trajectory_golden_pairings_total{paired_by="none"}[6h]))
            / (sum by (service_name) (increase(trajectory_golden_pairings_total[6h])) >= 50) > 0.5
          and sum by (service_name) (last_over_time(trajectory_golden_pairings_total{paired_by!="none"}[7d])) > 0
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: "Most sampled runs of {{ $labels.service_name }} are not similar to any golden"
          console_url: "http://localhost:8470/#/runs?service={{ $labels.service_name | urlquery }}&order=newest"
          runbook_url: docs/runbooks.md#stale-goldens

      - alert: TrajevalServiceSilent
        expr: |
          service:trajectory_runs:day_before >= 1000 unless service:trajectory_runs:hour > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "No run of {{ $labels.service_name }} has arrived for an hour"
          console_url: "http://localhost:8470/#/?service={{ $labels.service_name | urlquery }}"
          runbook_url: docs/runbooks.md#no-runs

  - name: trajeval-service
    rules:
      - alert: TrajevalNoRuns
        expr: vector(1) unless sum(increase(trajectory_runs_total[15m])) > 0
        for: 15m
        labels: {severity: page}
        annotations:
          summary: No run is being checked
          runbook_url: docs/runbooks.md#no-runs

      - alert: TrajevalRefusing
        expr: sum by (reason) (rate(trajeval_requests_refused_total[5m])) > 0
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "Requests are being refused: {{ $labels.reason }}"
          runbook_url: docs/runbooks.md#refused-requests

      - alert: TrajevalBacklog
        expr: max(trajeval_queue_oldest_age_seconds) > 900
        for: 10m
        labels: {severity: ticket, stage: judge}
        annotations: &backlog_annotations
          summary: Work is waiting longer than it should
          runbook_url: docs/runbooks.md#a-backlog

      # One long run holds a partition's commits back for up to max_run_age, so only longer growth is a backlog.
      - alert: TrajevalBacklog
        expr: max(trajeval_intake_lag) > 10000 and max(deriv(trajeval_intake_lag[15m])) > 0
        for: 75m
        labels: {severity: ticket, stage: intake}
        annotations: *backlog_annotations

      - alert: TrajevalBacklog
        expr: max by (channel) (trajeval_outbox_size_bytes) > 64 * 2^20
        for: 10m
        labels: {severity: ticket, stage: outbox}
        annotations: *backlog_annotations

      - alert: TrajevalDataLoss
        expr: |
          sum(
            increase(trajeval_outbox_dropped_total[15m])
            or increase(trajeval_kafka_expired_total[15m])
            or increase(trajeval_spans_dropped_total{reason=~"internal_error|set_aside"}[15m])
          ) > 0
          or sum(
            trajeval_outbox_dropped_total unless last_over_time(trajeval_outbox_dropped_total[1d] offset 15m)
            or trajeval_kafka_expired_total unless last_over_time(trajeval_kafka_expired_total[1d] offset 15m)
          ) > 0
        labels: {severity: ticket}
        annotations:
          summary: Spans, events or jobs were dropped
          runbook_url: docs/runbooks.md#lost-data

      # Most damage is found at a start, where the counter is born above 0.
      - alert: TrajevalJournalDamaged
        expr: |
          sum(increase(trajeval_journal_damage_total[15m])) > 0
          or sum(trajeval_journal_damage_total and (resets(trajeval_journal_damage_total[15m]) > 0)) > 0
          or sum(trajeval_journal_damage_total unless trajeval_journal_damage_total offset 15m) > 0
        labels: {severity: ticket}
        annotations:
          summary: The journal is damaged, and some runs could not be fully checked
          runbook_url: docs/runbooks.md#a-damaged-journal

      - alert: TrajevalStorageDamaged
        expr: max by (instance, file) (trajeval_storage_damaged) > 0
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.file }} is damaged on {{ $labels.instance }}"
          runbook_url: docs/runbooks.md#a-damaged-database

      - alert: TrajevalJudgeFailing
        expr: |
          sum(increase(trajeval_judge_calls_total{result!="ok"}[30m]))
            / (sum(increase(trajeval_judge_calls_total[30m])) >= 20) > 0.2
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: More than a fifth of the judge's calls fail
          runbook_url: docs/runbooks.md#a-failing-judge

      # Thinning spends a budget to its end by design, so a full gauge alone is no fault.
      - alert: TrajevalBudgetSpent
        expr: sum(increase(trajeval_judge_skipped_total{reason="exhausted"}[15m])) > 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: The judge's budget is spent, so sampled runs are not being judged
          runbook_url: docs/runbooks.md#a-spent-budget

      - alert: TrajevalHistoryDown
        expr: min(trajeval_history_up) == 0
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: History cannot be written, and its rows are waiting
          runbook_url: docs/runbooks.md#history-is-down

      - alert: TrajevalHistoryDamaged
        expr: max(trajeval_history_damaged_files) > 0
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: Some files in history are skipped, so its counts are too low
          runbook_url: docs/runbooks.md#damaged-history

      - alert: TrajevalChangeDetectionFailing
        expr: |
          sum(increase(trajeval_changes_looks_total{result="error"}[30m])) >= 3
          unless sum(increase(trajeval_changes_looks_total{result="ok"}[30m])) > 0
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: No replica can look for changes
          runbook_url: docs/runbooks.md#changes-go-unnoticed

      - alert: TrajevalPolicyStale
        expr: max(trajeval_policy_stale) > 0
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: The policy file is broken, and an older policy is in force
          runbook_url: docs/runbooks.md#a-broken-policy
