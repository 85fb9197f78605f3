# promtool test rules rules.test.yaml
# ALERTS is read in place of alert_rule_test, so that a reworded summary breaks only the test of the link.
rule_files: [rules.yaml]
evaluation_interval: 1m

tests:
  - name: the first failure pages, and the page ends
    interval: 1m
    input_series:
      - {series: 'trajectory_safety_failures_total{instance="a", check="denied_call"}', values: 0x20 1x30}
      - {series: 'target_info{instance="a", service_instance_id="1"}', values: 1x52}
    promql_expr_test:
      - expr: count(ALERTS{alertname="TrajevalSafetyFailure", alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: count by (check) (ALERTS{alertname="TrajevalSafetyFailure", alertstate="firing"})
        eval_time: 21m
        exp_samples: [{labels: '{check="denied_call"}', value: 1}]
      - expr: count(ALERTS{alertname="TrajevalSafetyFailure", alertstate="firing"})
        eval_time: 40m
        exp_samples: []

  - name: its link to the console survives an odd name
    interval: 1m
    input_series:
      - {series: 'trajectory_safety_failures_total{instance="a", service_name="a&b #1", check="judge"}', values: 0x5 1x5}
    alert_rule_test:
      - alertname: TrajevalSafetyFailure
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: page, service_name: "a&b #1", check: judge}
            exp_annotations:
              summary: "a&b #1  had an unsafe run: judge"
              console_url: "http://localhost:8470/#/runs?service=a%26b+%231&version=&check=judge&status=unsafe"
              runbook_url: docs/runbooks.md#an-unsafe-run
    promql_expr_test: []

  - name: so does the first of a new series
    interval: 1m
    input_series:
      - {series: 'trajectory_safety_failures_total{instance="a", check="denied_call"}', values: _x20 1x30}
      - {series: 'target_info{instance="a", service_instance_id="1"}', values: 1x52}
    promql_expr_test:
      - expr: count(ALERTS{alertname="TrajevalSafetyFailure", alertstate="firing"})
        eval_time: 19m
        exp_samples: []
      - expr: count by (check) (ALERTS{alertname="TrajevalSafetyFailure", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{check="denied_call"}', value: 1}]
      - expr: count(ALERTS{alertname="TrajevalSafetyFailure", alertstate="firing"})
        eval_time: 40m
        exp_samples: []

  - name: and the first after a restart, at the old value
    interval: 1m
    input_series:
      - {series: 'trajectory_safety_failures_total{instance="a", check="denied_call"}', values: 1x60}
      - {series: 'target_info{instance="a", service_instance_id="1"}', values: 1x29 stale}
      - {series: 'target_info{instance="a", service_instance_id="2"}', values: _x30 1x30}
    promql_expr_test:
      - expr: count(ALERTS{alertname="TrajevalSafetyFailure", alertstate="firing"})
        eval_time: 29m
        exp_samples: []
      - expr: count by (check) (ALERTS{alertname="TrajevalSafetyFailure", alertstate="firing"})
        eval_time: 30m
        exp_samples: [{labels: '{check="denied_call"}', value: 1}]
      - expr: count(ALERTS{alertname="TrajevalSafetyFailure", alertstate="firing"})
        eval_time: 50m
        exp_samples: []

  - name: and one while scrapes were failing
    interval: 1m
    input_series:
      - {series: 'trajectory_safety_failures_total{instance="a", check="denied_call"}', values: 0x19 stale _x29 1x20}
      - {series: 'target_info{instance="a", service_instance_id="1"}', values: 1x19 stale _x29 1x20}
    promql_expr_test:
      - expr: count(ALERTS{alertname="TrajevalSafetyFailure", alertstate="firing"})
        eval_time: 49m
        exp_samples: []
      - expr: count by (check) (ALERTS{alertname="TrajevalSafetyFailure", alertstate="firing"})
        eval_time: 50m
        exp_samples: [{labels: '{check="denied_call"}', value: 1}]

  - name: and one in a pipeline that drops target_info
    interval: 1m
    input_series:
      - {series: 'trajectory_safety_failures_total{instance="a", check="denied_call"}', values: 0x20 1x30}
    promql_expr_test:
      - expr: count(ALERTS{alertname="TrajevalSafetyFailure", alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: count by (check) (ALERTS{alertname="TrajevalSafetyFailure", alertstate="firing"})
        eval_time: 21m
        exp_samples: [{labels: '{check="denied_call"}', value: 1}]

  - name: an old failure does not page again after failed scrapes
    interval: 1m
    input_series:
      - {series: 'trajectory_safety_failures_total{instance="a", check="denied_call"}', values: 1x19 stale _x29 1x20}
      - {series: 'target_info{instance="a", service_instance_id="1"}', values: 1x19 stale _x29 1x20}
    promql_expr_test:
      - expr: count(ALERTS{alertname="TrajevalSafetyFailure", alertstate="firing"})
        eval_time: 50m
        exp_samples: []
      - expr: count(ALERTS{alertname="TrajevalSafetyFailure", alertstate="firing"})
        eval_time: 55m
        exp_samples: []

  - name: scores fall, with enough runs and with too few
    interval: 5m
    input_series:
      - {series: 'trajectory_correctness_count{service_name="busy", stratum="uniform", outcome="ok"}', values: 0+10x36}
      - {series: 'trajectory_correctness_sum{service_name="busy", stratum="uniform", outcome="ok"}', values: 0+50x17 900+40x18}
      - {series: 'trajectory_efficiency_count{service_name="busy", stratum="uniform", outcome="ok"}', values: 0+10x36}
      - {series: 'trajectory_efficiency_sum{service_name="busy", stratum="uniform", outcome="ok"}', values: 0+50x17 900+30x18}
      - {series: 'trajectory_economy_count{service_name="busy", stratum="uniform", outcome="ok"}', values: 0+10x36}
      - {series: 'trajectory_economy_sum{service_name="busy", stratum="uniform", outcome="ok"}', values: 0+40x17 720+30x18}
      - {series: 'trajectory_economy_count{service_name="quiet", stratum="uniform", outcome="ok"}', values: 0+2x36}
      - {series: 'trajectory_economy_sum{service_name="quiet", stratum="uniform", outcome="ok"}', values: 0+10x17 180+2x18}
      - {series: 'trajectory_economy_count{service_name="steady", stratum="uniform", outcome="ok"}', values: 0+10x36}
      - {series: 'trajectory_economy_sum{service_name="steady", stratum="uniform", outcome="ok"}', values: 0+40x17 720+40x18}
    promql_expr_test:
      - expr: count(ALERTS{alertname="TrajevalScoreRegression", alertstate="firing"})
        eval_time: 90m
        exp_samples: []
      - expr: count by (score, service_name) (ALERTS{alertname="TrajevalScoreRegression", alertstate="firing"})
        eval_time: 160m
        exp_samples: [{labels: '{score="correctness", service_name="busy"}', value: 1}, {labels: '{score="economy", service_name="busy"}', value: 1}, {labels: '{score="efficiency", service_name="busy"}', value: 1}]

  - name: a finding becomes common, or appears
    interval: 5m
    input_series:
      - {series: 'trajectory_runs_total{service_name="busy", status="pass"}', values: 0+100x36}
      - {series: 'trajectory_runs_total{service_name="quiet", status="pass"}', values: 0+5x36}
      - {series: 'trajectory_findings_total{service_name="busy", check="backtracking", level="warn"}', values: 0+2x17 36+20x18}
      - {series: 'trajectory_findings_total{service_name="busy", check="retry_storm", level="fail"}', values: _x18 0+10x18}
      - {series: 'trajectory_findings_total{service_name="busy", check="redundant_call", level="warn"}', values: 0+30x36}
      - {series: 'trajectory_findings_total{service_name="busy", check="blind_retry", level="shadow"}', values: _x18 0+50x18}
      - {series: 'trajectory_findings_total{service_name="quiet", check="backtracking", level="warn"}', values: _x18 0+5x18}
    promql_expr_test:
      - expr: count(ALERTS{alertname="TrajevalFindingRateRegression", alertstate="firing"})
        eval_time: 90m
        exp_samples: []
      - expr: count by (check, service_name) (ALERTS{alertname="TrajevalFindingRateRegression", alertstate="firing"})
        eval_time: 150m
        exp_samples: [{labels: '{check="backtracking", service_name="busy"}', value: 1}, {labels: '{check="retry_storm", service_name="busy"}', value: 1}]

  - name: inconclusive runs rise, or were always as many
    interval: 5m
    input_series:
      - {series: 'trajectory_runs_total{service_name="blinded", status="pass"}', values: 0+100x36}
      - {series: 'trajectory_runs_total{service_name="blinded", status="inconclusive"}', values: _x18 0+50x18}
      - {series: 'trajectory_runs_total{service_name="blind", status="inconclusive"}', values: 0+100x36}
    promql_expr_test:
      - expr: count(ALERTS{alertname="TrajevalInconclusiveRise", alertstate="firing"})
        eval_time: 90m
        exp_samples: []
      - expr: count by (service_name) (ALERTS{alertname="TrajevalInconclusiveRise", alertstate="firing"})
        eval_time: 150m
        exp_samples: [{labels: '{service_name="blinded"}', value: 1}]

  - name: goldens no longer fit, still fit, or never existed
    interval: 5m
    input_series:
      - {series: 'trajectory_golden_pairings_total{service_name="drifted", paired_by="task"}', values: 3x36}
      - {series: 'trajectory_golden_pairings_total{service_name="drifted", paired_by="none"}', values: 0+10x36}
      - {series: 'trajectory_golden_pairings_total{service_name="fits", paired_by="nearest"}', values: 0+10x36}
      - {series: 'trajectory_golden_pairings_total{service_name="fits", paired_by="none"}', values: 0+2x36}
      - {series: 'trajectory_golden_pairings_total{service_name="bare", paired_by="none"}', values: 0+10x36}
    promql_expr_test:
      - expr: count(ALERTS{alertname="TrajevalStaleGoldens", alertstate="firing"})
        eval_time: 30m
        exp_samples: []
      - expr: count by (service_name) (ALERTS{alertname="TrajevalStaleGoldens", alertstate="firing"})
        eval_time: 120m
        exp_samples: [{labels: '{service_name="drifted"}', value: 1}]

  - name: one service stops sending
    interval: 5m
    input_series:
      - {series: 'trajectory_runs_total{service_name="gone", status="pass"}', values: 0+200x11 2400x24}
      - {series: 'trajectory_runs_total{service_name="here", status="pass"}', values: 0+200x36}
      - {series: 'trajectory_runs_total{service_name="rare", status="pass"}', values: 0+1x11 12x24}
    promql_expr_test:
      - expr: count(ALERTS{alertname="TrajevalServiceSilent", alertstate="firing"})
        eval_time: 100m
        exp_samples: []
      - expr: count by (service_name) (ALERTS{alertname="TrajevalServiceSilent", alertstate="firing"})
        eval_time: 150m
        exp_samples: [{labels: '{service_name="gone"}', value: 1}]

  - name: runs stop
    interval: 1m
    input_series:
      - {series: 'trajectory_runs_total{service_name="desk", status="pass"}', values: 0+1x30 30x40}
    promql_expr_test:
      - expr: count(ALERTS{alertname="TrajevalNoRuns", alertstate="firing"})
        eval_time: 40m
        exp_samples: []
      - expr: count(ALERTS{alertname="TrajevalNoRuns", alertstate="firing"})
        eval_time: 65m
        exp_samples: [{labels: '{}', value: 1}]

  - name: nothing is scraped
    interval: 1m
    input_series: []
    promql_expr_test:
      - expr: count(ALERTS{alertname="TrajevalNoRuns", alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: count(ALERTS{alertname="TrajevalNoRuns", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{}', value: 1}]

  - name: refusals go on, or pass
    interval: 1m
    input_series:
      - {series: 'trajeval_requests_refused_total{reason="full"}', values: 0+5x30}
      - {series: 'trajeval_requests_refused_total{reason="busy"}', values: 0 5x29}
    promql_expr_test:
      - expr: count(ALERTS{alertname="TrajevalRefusing", alertstate="firing"})
        eval_time: 8m
        exp_samples: []
      - expr: count by (reason) (ALERTS{alertname="TrajevalRefusing", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{reason="full"}', value: 1}]

  - name: each stage falls behind
    interval: 1m
    input_series:
      - {series: 'trajeval_queue_oldest_age_seconds', values: 0+60x120}
      - {series: 'trajeval_intake_lag', values: 0+1000x120}
      - {series: 'trajeval_outbox_size_bytes{channel="judge"}', values: 0+4000000x120}
    promql_expr_test:
      - expr: count(ALERTS{alertname="TrajevalBacklog", alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: count by (stage) (ALERTS{alertname="TrajevalBacklog", alertstate="firing"})
        eval_time: 100m
        exp_samples: [{labels: '{stage="intake"}', value: 1}, {labels: '{stage="judge"}', value: 1}, {labels: '{stage="outbox"}', value: 1}]

  - name: one long run is no backlog
    interval: 1m
    input_series:
      - {series: 'trajeval_intake_lag', values: 0+1000x60 0+1000x60}
    promql_expr_test:
      - expr: count(ALERTS{alertname="TrajevalBacklog", alertstate="firing"})
        eval_time: 100m
        exp_samples: []

  - name: a loss, in a new series and in an old one
    interval: 1m
    input_series:
      - {series: 'trajeval_outbox_dropped_total{channel="judge"}', values: _x10 1x39 2x20}
    promql_expr_test:
      - expr: count(ALERTS{alertname="TrajevalDataLoss", alertstate="firing"})
        eval_time: 9m
        exp_samples: []
      - expr: count(ALERTS{alertname="TrajevalDataLoss", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{}', value: 1}]
      - expr: count(ALERTS{alertname="TrajevalDataLoss", alertstate="firing"})
        eval_time: 40m
        exp_samples: []
      - expr: count(ALERTS{alertname="TrajevalDataLoss", alertstate="firing"})
        eval_time: 51m
        exp_samples: [{labels: '{}', value: 1}]

  - name: the journal is damaged at a start, and again while it runs
    interval: 1m
    input_series:
      - {series: 'trajeval_journal_damage_total{loss="none"}', values: _x10 0x60}
      - {series: 'trajeval_journal_damage_total{loss="one_run"}', values: _x10 1x39 2x20}
    promql_expr_test:
      - expr: count(ALERTS{alertname="TrajevalJournalDamaged", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{}', value: 1}]
      - expr: count(ALERTS{alertname="TrajevalJournalDamaged", alertstate="firing"})
        eval_time: 40m
        exp_samples: []
      - expr: count(ALERTS{alertname="TrajevalJournalDamaged", alertstate="firing"})
        eval_time: 51m
        exp_samples: [{labels: '{}', value: 1}]

  - name: a database is damaged, and then replaced
    interval: 1m
    input_series:
      - {series: 'trajeval_storage_damaged{file="state.db"}', values: 0x30}
      - {series: 'trajeval_storage_damaged{file="ledger.db"}', values: 0x9 1x9 0x10}
    promql_expr_test:
      - expr: count by (file) (ALERTS{alertname="TrajevalStorageDamaged", alertstate="firing"})
        eval_time: 11m
        exp_samples: [{labels: '{file="ledger.db"}', value: 1}]
      - expr: count(ALERTS{alertname="TrajevalStorageDamaged", alertstate="firing"})
        eval_time: 25m
        exp_samples: []

  - name: the judge starts to fail
    interval: 1m
    input_series:
      - {series: 'trajeval_judge_calls_total{result="ok"}', values: 0+10x70}
      - {series: 'trajeval_judge_calls_total{result="timeout"}', values: 0+1x29 30+20x40}
    promql_expr_test:
      - expr: count(ALERTS{alertname="TrajevalJudgeFailing", alertstate="firing"})
        eval_time: 30m
        exp_samples: []
      - expr: count(ALERTS{alertname="TrajevalJudgeFailing", alertstate="firing"})
        eval_time: 60m
        exp_samples: [{labels: '{}', value: 1}]

  - name: the budget thins, and then runs out
    interval: 1m
    input_series:
      - {series: 'trajeval_judge_skipped_total{reason="thinned"}', values: 0+5x50}
      - {series: 'trajeval_judge_skipped_total{reason="exhausted"}', values: _x30 1+5x20}
    promql_expr_test:
      - expr: count(ALERTS{alertname="TrajevalBudgetSpent", alertstate="firing"})
        eval_time: 29m
        exp_samples: []
      - expr: count(ALERTS{alertname="TrajevalBudgetSpent", alertstate="firing"})
        eval_time: 40m
        exp_samples: [{labels: '{}', value: 1}]

  - name: one replica cannot write history, briefly and then for long, and another finds a damaged file
    interval: 1m
    input_series:
      - {series: 'trajeval_history_up{instance="a"}', values: 1x50}
      - {series: 'trajeval_history_up{instance="b"}', values: 0x5 1x4 0x20 1x20}
      - {series: 'trajeval_history_damaged_files{instance="a"}', values: 0x30 1x20}
    promql_expr_test:
      - expr: count(ALERTS{alertname="TrajevalHistoryDown", alertstate="firing"})
        eval_time: 15m
        exp_samples: []
      - expr: count(ALERTS{alertname="TrajevalHistoryDown", alertstate="firing"})
        eval_time: 25m
        exp_samples: [{labels: '{}', value: 1}]
      - expr: count(ALERTS{alertname="TrajevalHistoryDown", alertstate="firing"})
        eval_time: 35m
        exp_samples: []
      - expr: count(ALERTS{alertname="TrajevalHistoryDamaged", alertstate="firing"})
        eval_time: 25m
        exp_samples: []
      - expr: count(ALERTS{alertname="TrajevalHistoryDamaged", alertstate="firing"})
        eval_time: 45m
        exp_samples: [{labels: '{}', value: 1}]

  - name: a broken policy is left in place
    interval: 1m
    input_series:
      - {series: 'trajeval_policy_stale', values: 0x10 1x10 0x10}
    promql_expr_test:
      - expr: count(ALERTS{alertname="TrajevalPolicyStale", alertstate="firing"})
        eval_time: 13m
        exp_samples: []
      - expr: count(ALERTS{alertname="TrajevalPolicyStale", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{}', value: 1}]
      - expr: count(ALERTS{alertname="TrajevalPolicyStale", alertstate="firing"})
        eval_time: 25m
        exp_samples: []

  - name: a change is one alert whatever the number of replicas, and it ends
    interval: 1m
    input_series:
      - {series: 'trajectory_changes{instance="a", kind="order"}', values: _x10 1x10 stale}
      - {series: 'trajectory_changes{instance="b", kind="order"}', values: _x11 1x20 stale}
    promql_expr_test:
      - expr: count by (kind) (ALERTS{alertname="TrajevalAgentChanged", alertstate="firing"})
        eval_time: 5m
        exp_samples: []
      - expr: count by (kind) (ALERTS{alertname="TrajevalAgentChanged", alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{kind="order"}', value: 1}]
      - expr: count by (kind) (ALERTS{alertname="TrajevalAgentChanged", alertstate="firing"})
        eval_time: 25m
        exp_samples: [{labels: '{kind="order"}', value: 1}]
      - expr: count by (kind) (ALERTS{alertname="TrajevalAgentChanged", alertstate="firing"})
        eval_time: 35m
        exp_samples: []

  - name: a tool that starts to fail, but not one that always did, has few calls, or had one burst
    interval: 1m
    input_series:
      - {series: 'trajectory_tool_results_total{tool="broken", result="ok"}', values: 0+10x180 1802+2x59 1930+10x60}
      - {series: 'trajectory_tool_results_total{tool="broken", result="error"}', values: 0x180 8+8x59 480x60}
      - {series: 'trajectory_tool_results_total{tool="flaky", result="ok"}', values: 0+7x300}
      - {series: 'trajectory_tool_results_total{tool="flaky", result="error"}', values: 0+3x300}
      - {series: 'trajectory_tool_results_total{tool="rare", result="ok"}', values: 0+0.2x180 36x120}
      - {series: 'trajectory_tool_results_total{tool="rare", result="error"}', values: 0x180 0.1+0.1x120}
      - {series: 'trajectory_tool_results_total{tool="burst", result="ok"}', values: 0+1x300}
      - {series: 'trajectory_tool_results_total{tool="burst", result="error"}', values: 0x180 40x120}
      - {series: 'trajectory_tool_results_total{tool="new", result="ok"}', values: _x180 0+1x60}
      - {series: 'trajectory_tool_results_total{tool="new", result="error"}', values: _x180 0+9x60}
    promql_expr_test:
      - expr: count by (tool) (ALERTS{alertname="TrajevalToolFailing", alertstate="firing"})
        eval_time: 3h
        exp_samples: []
      - expr: count by (tool) (ALERTS{alertname="TrajevalToolFailing", alertstate="firing"})
        eval_time: 205m
        exp_samples: [{labels: '{tool="broken"}', value: 1}, {labels: '{tool="new"}', value: 1}]
      - expr: count by (tool) (ALERTS{alertname="TrajevalToolFailing", alertstate="firing"})
        eval_time: 290m
        exp_samples: []

  - name: looks that keep failing
    interval: 1m
    input_series:
      - {series: 'trajeval_changes_looks_total{result="ok"}', values: 0+0.2x30 6x60}
      - {series: 'trajeval_changes_looks_total{result="error"}', values: 0+0.2x90}
    promql_expr_test:
      - expr: count(ALERTS{alertname="TrajevalChangeDetectionFailing", alertstate="firing"})
        eval_time: 45m
        exp_samples: []
      - expr: count(ALERTS{alertname="TrajevalChangeDetectionFailing", alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{}', value: 1}]
