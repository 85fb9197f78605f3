"""The gate from end to end."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from otel_trajeval.checks.runner import INCOMPLETE
from otel_trajeval.evaluation import Checked, Evaluator
from otel_trajeval.evaluation.records import Record, record_of
from otel_trajeval.gate.baseline import comparable, read_baseline
from otel_trajeval.gate.changes import changes_since
from otel_trajeval.gate.comparison import Comparison
from otel_trajeval.gate.conversations import turn_id, whole_records
from otel_trajeval.gate.decision import TrialError, decide, status_of
from otel_trajeval.gate.formatting import listed
from otel_trajeval.gate.metrics import SCORES, SHARES, SPENDING, check_metric, metric_named, pass_hat_k
from otel_trajeval.gate.notices import golden_notices, input_notices, notices_for
from otel_trajeval.gate.plan import Plan, plan_of
from otel_trajeval.gate.questions import answered, drop_changed_answers
from otel_trajeval.gate.result import GateResult, GateVersions, Row
from otel_trajeval.gate.suite import Suite
from otel_trajeval.gate.thresholds import DEFAULT_CONFIDENCE, Threshold, expand_thresholds
from otel_trajeval.gate.versions import add_agent_versions, grader_versions
from otel_trajeval.judges.batch import judge_all
from otel_trajeval.judges.settings import JudgeSettings
from otel_trajeval.model import InputError, Trajectory
from otel_trajeval.recorded.runs import Progress, check_all, check_runs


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
    versions = grader_versions(evaluator, judge)
    baseline = read_baseline(baseline_file, versions) if baseline_file else None
    changed_questions = drop_changed_answers(baseline, judge)
    checked: list[Checked] = list(check_runs(files, evaluator, progress)) if files else []
    plan = plan_of(suite, dict.fromkeys(run.task_id for run, _ in checked if run.task_id))
    if not plan.tasks:
        raise InputError(f"{suite.path}: no task is listed, and no recorded run is of {listed(suite.globs)}")
    trial_errors: list[TrialError] = []
    if command is not None:
        from otel_trajeval.gate.trials import run_trials

        trials, trial_errors = run_trials(suite, plan.scripts, command, progress)
        # Each with a ledger of its own: a task's second trial repeats the writes of its first, and rightly.
        checked += [pair for runs in trials for pair in check_all(runs, evaluator)]
    judged = _counting(judge_all(checked, judge, evaluator), len(checked), progress)
    pairs = [(run, record_of(run, verdict, evaluator)) for run, verdict in judged]
    add_agent_versions(versions, pairs, files, agent_version)
    other_runs = _assign(plan, pairs, evaluator, judge)
    result = _build_result(suite, plan, other_runs, trial_errors, versions, baseline)
    result.notices += changed_questions
    result.notices += golden_notices(plan.tasks, plan.conversations, evaluator.goldens)
    if command is not None:
        result.notices += input_notices(plan.scripts)
    return result


def _assign(
    plan: Plan, pairs: list[tuple[Trajectory, Record]], evaluator: Evaluator, judge: JudgeSettings
) -> list[Record]:
    """Gives each task its runs, and returns those that are of none."""
    by_task: dict[str | None, list[tuple[Trajectory, Record]]] = {}
    for run, record in pairs:
        record.run.task_id = run.task_id  # unredacted: the result names its tasks, and is graded again by them
        by_task.setdefault(run.task_id, []).append((run, record))
    reads_criteria = judge.provider != "reference" and "success_criteria" in judge.questions
    for task in plan.all_tasks:
        task.outcome_is_judged = reads_criteria and any(
            one.success_criteria for one in evaluator.goldens.for_task(task.id)
        )
    for whole in plan.conversations:
        turns = [by_task.get(turn_id(whole.id, at + 1), []) for at in range(whole.turns)]
        whole.runs = whole_records(whole, turns, evaluator, judge)
    for task in plan.tasks:
        task.runs = [record for _, record in by_task.pop(task.id, [])]
    return [record for run, record in pairs if run.task_id in by_task]


def _build_result(
    suite: Suite,
    plan: Plan,
    other_runs: list[Record],
    trial_errors: list[TrialError],
    versions: GateVersions,
    baseline: GateResult | None,
) -> GateResult:
    earlier = comparable(baseline, plan.all_tasks, versions, suite.evaluator.goldens) if baseline else None
    comparison = Comparison(plan.all_tasks, earlier.tasks if earlier else None)
    thresholds = expand_thresholds(suite.thresholds, comparison.slices)
    decisions = decide(comparison, thresholds, other_runs, trial_errors)
    confidence = suite.thresholds.confidence or DEFAULT_CONFIDENCE
    checks = _active_checks(suite.evaluator, [*(record for task in plan.tasks for record in task.runs), *other_runs])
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
        notices=earlier.notices if earlier else [],
        table=list(_table(comparison, checks, thresholds, confidence)),
        flips=comparison.flips([*flipping, SHARES["passed"]]),
        changes=changes_since(earlier.tasks, plan.all_tasks, suite.evaluator) if earlier else [],
        tasks=plan.tasks,
        other_runs=other_runs,
        conversations=plan.conversations,
    )
    result.notices += notices_for(result, comparison, thresholds, [*checks, INCOMPLETE])
    return result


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


def _counting(judged: Iterable[Checked], total: int, progress: Progress | None) -> Iterator[Checked]:
    for done, pair in enumerate(judged, 1):
        if progress:
            progress("runs judged", done, total)
        yield pair
