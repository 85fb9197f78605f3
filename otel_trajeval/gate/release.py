"""The gate from end to end."""

import asyncio
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from otel_trajeval import __version__
from otel_trajeval.checks.runner import INCOMPLETE
from otel_trajeval.evaluation import Checked, Evaluator
from otel_trajeval.evaluation.records import Record, records_of
from otel_trajeval.gate.comparison import Comparison
from otel_trajeval.gate.decision import TrialError, decide, status_of
from otel_trajeval.gate.metrics import SCORES, SHARES, SPENDING, check_metric, metric_named, pass_hat_k
from otel_trajeval.gate.notices import golden_notices, notices_for
from otel_trajeval.gate.questions import answered, drop_changed_answers
from otel_trajeval.gate.result import GateResult, GateVersions, Row, TaskRuns
from otel_trajeval.gate.store import read_baseline
from otel_trajeval.gate.suite import Suite
from otel_trajeval.gate.thresholds import DEFAULT_CONFIDENCE, Threshold, expand_thresholds
from otel_trajeval.judges.batch import judge_all
from otel_trajeval.judges.building import build_judge
from otel_trajeval.judges.settings import JudgeSettings
from otel_trajeval.recorded.runs import Progress, check_runs


def run_gate(
    suite: Suite,
    *,
    files: list[Path],
    command: str | None,
    judge: JudgeSettings,
    baseline_file: Path | None,
    agent_version: str | None = None,
    progress: Progress | None = None,
) -> GateResult:
    """Whatever can be refused is refused before the agent runs or the judge is paid."""
    evaluator = suite.evaluator
    versions = _grader(evaluator, judge)
    baseline = read_baseline(baseline_file, versions) if baseline_file else None
    changed_questions = drop_changed_answers(baseline, judge)
    checked: list[Checked] = list(check_runs(files, evaluator, progress)) if files else []
    trial_errors: list[TrialError] = []
    if command is not None:
        from otel_trajeval.gate.trials import run_trials

        runs, trial_errors = run_trials(suite, command, progress)
        # With no ledger: a task's second trial repeats the writes of its first, and rightly.
        checked += [(run, evaluator.evaluate(run, name_golden=True)) for run in runs]
    records = records_of(_counting(judge_all(checked, judge, evaluator), len(checked), progress), evaluator)
    versions.agent = [agent_version] if agent_version else _distinct(map(_agent_of, records))
    versions.model = _distinct(
        step.model or step.name for record in records for step in record.run.steps if step.kind == "llm_call"
    )
    with_criteria = {golden.task_id for golden in evaluator.goldens.goldens if golden.success_criteria}
    reads_criteria = judge.provider != "reference" and "success_criteria" in judge.questions
    tasks = [
        replace(task, runs=[], outcome_is_judged=reads_criteria and task.id in with_criteria) for task in suite.tasks
    ]
    result = _build_result(replace(suite, tasks=tasks), records, trial_errors, versions, baseline)
    result.notices += changed_questions
    result.notices += golden_notices(tasks, evaluator.goldens.goldens)
    return result


def _build_result(
    suite: Suite,
    records: list[Record],
    trial_errors: list[TrialError],
    versions: GateVersions,
    baseline: GateResult | None,
) -> GateResult:
    tasks = {task.id: task for task in suite.tasks}
    other_runs: list[Record] = []
    for record in records:
        (tasks[record.run.task_id].runs if record.run.task_id in tasks else other_runs).append(record)
    comparison = Comparison(list(tasks.values()), _comparable(baseline.tasks, tasks) if baseline else None)
    thresholds = expand_thresholds(suite.thresholds, comparison.slices)
    decisions = decide(comparison, thresholds, other_runs, trial_errors)
    confidence = suite.thresholds.confidence or DEFAULT_CONFIDENCE
    checks = _active_checks(suite.evaluator, records)
    gated = [*map(metric_named, suite.thresholds.metrics)]
    flipping = [metric for metric in gated if metric.unit == "share" and metric.name != "evidence_coverage"]
    result = GateResult(
        status=status_of(decisions),
        suite=suite.path.name,
        created=datetime.now(UTC).replace(microsecond=0),
        confidence=confidence,
        versions=versions,
        baseline=baseline.versions if baseline else None,
        decisions=decisions,
        table=list(_table(comparison, checks, thresholds, confidence)),
        flips=comparison.flips([*flipping, SHARES["passed"]]),
        tasks=comparison.tasks,
        other_runs=other_runs,
    )
    earlier_tasks = [task.id for task in baseline.tasks] if baseline else []
    result.notices = list(notices_for(result, comparison, thresholds, [*checks, INCOMPLETE], earlier_tasks))
    return result


def _comparable(earlier: list[TaskRuns], tasks: dict[str, TaskRuns]) -> dict[str, TaskRuns]:
    return {was.id: was for was in earlier if was.runs and was.id in tasks and was.digest == tasks[was.id].digest}


def _table(comparison: Comparison, checks: list[str], thresholds: list[Threshold], confidence: float) -> Iterator[Row]:
    success, passed, *others = SHARES.values()
    whole = [success, passed, pass_hat_k(comparison.tasks), *map(check_metric, checks), *others]
    whole += map(metric_named, answered(comparison.tasks))
    wanted = {(metric.name, None): metric for metric in (*whole, *SCORES.values(), *SPENDING.values()) if metric}
    rows = wanted | {(threshold.metric.name, threshold.slice): threshold.metric for threshold in thresholds}
    rows |= {(passed.name, name): passed for name in comparison.slices}
    # A row that is tested shows the interval that its test used.
    tested = {(one.metric.name, one.slice): one.confidence for one in thresholds if one.confidence}
    for key, metric in rows.items():
        if row := comparison.row(metric, confidence, tested.get(key, confidence), key[1]):
            yield row


def _active_checks(evaluator: Evaluator, records: list[Record]) -> list[str]:
    runners = map(evaluator.checks.for_service, {record.run.service for record in records} or {None})
    names = {check.name for runner in runners for check, _ in runner.checks}
    if not any(golden.expect or golden.regression for golden in evaluator.goldens.goldens):
        names.discard("golden_path")
    return sorted(names.union(finding.check for record in records for finding in record.verdict.findings))


def _grader(evaluator: Evaluator, settings: JudgeSettings) -> GateVersions:
    judge = build_judge(settings)
    asyncio.run(judge.close())
    return GateVersions(
        policy=evaluator.policy.version,
        goldens=evaluator.goldens.version,
        rubric=judge.rubric,
        judge=judge.name,
        trajeval=__version__,
    )


def _agent_of(record: Record) -> str:
    return " ".join(filter(None, (record.run.service, record.run.service_version)))


def _distinct(names: Iterable[str | None]) -> list[str]:
    return sorted({name for name in names if name})


def _counting(judged: Iterable[Checked], total: int, progress: Progress | None) -> Iterator[Checked]:
    for done, pair in enumerate(judged, 1):
        if progress:
            progress("runs judged", done, total)
        yield pair
