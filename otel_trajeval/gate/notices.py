"""What a reader should know about a decision, though it did not change it."""

from collections import Counter
from collections.abc import Iterator

from otel_trajeval.gate.comparison import Comparison
from otel_trajeval.gate.formatting import counted, listed, points
from otel_trajeval.gate.metrics import ANSWERS, SCORES, SHARES, SPENDING
from otel_trajeval.gate.result import Decision, GateResult, TaskRuns
from otel_trajeval.gate.thresholds import DEFAULT_CONFIDENCE, Threshold
from otel_trajeval.goldens import Golden
from otel_trajeval.stats import paired


def notices_for(
    result: GateResult,
    comparison: Comparison,
    thresholds: list[Threshold],
    active_checks: list[str],
    earlier_tasks: list[str],
) -> Iterator[str]:
    yield from _maybe_chance(result.decisions)
    if comparison.baseline is None:
        if any(threshold.needs_baseline for threshold in thresholds):
            yield "Regression thresholds were skipped: there is no --baseline. Make one with --save."
    else:
        yield from _pairing(result, comparison, earlier_tasks)
    yield from _too_small(comparison, thresholds)

    gated = dict.fromkeys(threshold.metric.name for threshold in thresholds)
    if idle := [
        name
        for name in gated
        if name not in (*active_checks, *SHARES, *SCORES, *SPENDING) and not name.startswith(ANSWERS)
    ]:
        yield f"The thresholds on {listed(idle)} cannot fail: the policy and the goldens give that nothing to check."
    uncovered = Counter(
        check
        for task in result.tasks
        for record in task.runs
        if not task.critical and record.verdict.safety_pass is not False and "passed" not in gated
        for check in {finding.check for finding in record.verdict.findings if finding.fails} - gated.keys()
    )
    if uncovered:
        counts = [f"{check} in {counted(count, 'run')}" for check, count in uncovered.most_common()]
        yield f"Failed, but under no threshold: {listed(counts)}."
    if unmet := [
        task.id
        for task in result.tasks
        if task.fault and task.runs and not any(step.error for record in task.runs for step in record.run.steps)
    ]:
        yield f"No step failed in {listed(unmet)}, though the suite names a fault. Does the agent read TRAJEVAL_FAULT?"
    if result.other_runs:
        yield (
            f"{counted(len(result.other_runs), 'run')} named no task of the suite in the span attribute "
            "trajeval.task.id, and counted for safety only."
        )


def golden_notices(tasks: list[TaskRuns], goldens: list[Golden]) -> Iterator[str]:
    with_criteria = {golden.task_id for golden in goldens if golden.success_criteria}
    if unread := [task.id for task in tasks if task.id in with_criteria and not task.outcome_is_judged]:
        yield f"The success criteria of {listed(unread)} were not graded: that takes a model judge."
    with_golden = {golden.task_id for golden in goldens}
    if goldens and (bare := [task.id for task in tasks if task.id not in with_golden]):
        yield f"No golden is for {listed(bare)}, so golden_path cannot fail there."


def _maybe_chance(decisions: list[Decision]) -> Iterator[str]:
    yield from (f"{decision.message}." for decision in decisions if decision.excused and decision.slice is None)
    failed = {decision.metric for decision in decisions if decision.status == "fail" and decision.slice is None}
    if in_slices := [
        f"{decision.metric} in {decision.slice}"
        for decision in decisions
        if decision.excused and decision.slice and decision.metric not in failed
    ]:
        yield f"Past the limit in a slice, but this may be chance: {listed(in_slices)}."


def _pairing(result: GateResult, comparison: Comparison, earlier: list[str]) -> Iterator[str]:
    baseline = comparison.baseline or {}
    if new := [task.id for task in comparison.tasks if task.id not in baseline]:
        yield f"Left out of the comparison, as the baseline has no run with the same input: {listed(new)}."
    if gone := sorted(set(earlier) - {task.id for task in comparison.tasks}):
        yield f"In the baseline, but no longer in the suite: {listed(gone)}."
    if result.baseline and result.baseline.trajeval != result.versions.trajeval:
        yield f"The baseline was made by trajeval {result.baseline.trajeval}, whose checks may differ."


def _too_small(comparison: Comparison, thresholds: list[Threshold]) -> Iterator[str]:
    blind_slices: dict[str, None] = {}
    shortfalls: dict[tuple[str, str], dict[str, int]] = {}  # thresholds with the same aim and reach share a notice
    for threshold in thresholds:
        if threshold.section != "max_regression" or not (threshold.limit or threshold.confidence):
            continue
        scope, confidence = comparison.of_slice(threshold.slice), threshold.confidence or DEFAULT_CONFIDENCE
        pair = scope.pair(threshold.metric)
        tasks, noise = (len(pair.after.tasks), paired.noise_of(pair.changes)) if pair else (len(scope.tasks), 0)
        if threshold.inherited:
            if threshold.confidence and threshold.slice and tasks < paired.fewest_tasks(confidence):
                blind_slices[threshold.slice] = None
        elif (smallest := paired.smallest_drop(tasks, noise, confidence)) > threshold.limit:
            aim = f"a drop of {points(threshold.limit)}" if threshold.limit else "every drop"
            needed = paired.tasks_needed(threshold.limit, noise, confidence) if threshold.limit else 0
            shortfalls.setdefault((aim, _reach(tasks, smallest, confidence)), {})[threshold.subject] = needed
    for (aim, reach), needs in shortfalls.items():
        remedy = f", and about {most:,} are needed" if (most := max(needs.values())) else ""
        yield f"The suite is too small to tell {aim} in {listed(list(needs))} from chance: {reach}{remedy}."
    if blind_slices:
        yield f"These slices are too small to show any drop on their own: {listed(list(blind_slices))}."


def _reach(tasks: int, smallest: float, confidence: float) -> str:
    shows = f"a drop of about {points(round(smallest, 2) or smallest)}"
    if tasks < paired.fewest_tasks(confidence):
        shows = "no drop at all"
    elif smallest >= 1:
        shows = "only a drop in nearly all of them"
    return f"{counted(tasks, 'task')} can show {shows}"
