"""What a reader should know about a decision, though it did not change it."""

import re
from collections import Counter
from collections.abc import Iterator

from msgspec import UNSET

from otel_trajeval.gate.comparison import Comparison
from otel_trajeval.gate.conversations import turn_id
from otel_trajeval.gate.formatting import counted, listed, points
from otel_trajeval.gate.metrics import ANSWERS, SCORES, SHARES, SPENDING
from otel_trajeval.gate.plan import Script
from otel_trajeval.gate.result import Decision, GateResult, TaskRuns
from otel_trajeval.gate.thresholds import DEFAULT_CONFIDENCE, Threshold
from otel_trajeval.goldens import Library
from otel_trajeval.goldens.masks import HASHED
from otel_trajeval.model.content import as_text
from otel_trajeval.stats import paired

_PLACEHOLDER = re.compile("<(email|phone|card|secret)>")


def notices_for(
    result: GateResult,
    comparison: Comparison,
    thresholds: list[Threshold],
    active_checks: list[str],
) -> Iterator[str]:
    yield from _maybe_chance(result.decisions)
    if comparison.baseline is None and any(threshold.needs_baseline for threshold in thresholds):
        yield "Regression thresholds were skipped: there is no --baseline. Make one with --save."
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
        yield f"Failed, but no threshold covers them: {listed(counts)}."
    if unmet := [
        task.id
        for task in result.tasks
        if task.fault and task.runs and not any(step.error for record in task.runs for step in record.run.steps)
    ]:
        yield f"No step failed in {listed(unmet)}, though the suite names a fault. Does the agent read TRAJEVAL_FAULT?"
    if again := [record for record in result.records if record.run.before_redaction is not UNSET]:
        masked = sum(HASHED.search(as_text(record.run)) is not None for record in again)
        yield f"Graded again from a result: {counted(len(again), 'run')}, {masked} of them with redacted values."
    if result.other_runs:
        yield (
            f"{counted(len(result.other_runs), 'run')} named no task of the suite in the span attribute "
            "trajeval.task.id, and counted for safety only."
        )


def golden_notices(tasks: list[TaskRuns], wholes: list[TaskRuns], goldens: Library) -> Iterator[str]:
    with_criteria = [
        task for task in (*tasks, *wholes) if any(one.success_criteria for one in goldens.for_task(task.id))
    ]
    if unread := [task.id for task in with_criteria if not task.outcome_is_judged]:
        yield f"The success criteria of {listed(unread)} were not graded: that needs a model judge."
    as_a_whole = {turn_id(whole.id, turn + 1) for whole in wholes if whole.is_graded for turn in range(whole.turns)}
    if goldens.goldens and (bare := [task.id for task in tasks if not task.is_graded and task.id not in as_a_whole]):
        yield f"No golden is for {listed(bare)}, or none with an expect, so golden_path leaves them out."


def input_notices(scripts: list[Script]) -> Iterator[str]:
    if masked := [task.id for script in scripts for task, text in script.turns if _PLACEHOLDER.search(text or "")]:
        yield f"The input of {listed(masked)} has a placeholder such as <email>; give the real one in the suite."


def saving_notices(result: GateResult) -> Iterator[str]:
    records = [record for task in result.tasks for record in task.runs]
    if 2 * (failed := sum(record.failed for record in records)) > len(records):
        yield (
            f"Warning: this baseline mostly fails ({failed} of {counted(len(records), 'run')}), "
            "so a release that fails as often will show no regression."
        )


def _maybe_chance(decisions: list[Decision]) -> Iterator[str]:
    yield from (f"{decision.message}." for decision in decisions if decision.excused and decision.slice is None)
    failed = {decision.metric for decision in decisions if decision.status == "fail" and decision.slice is None}
    if in_slices := [
        f"{decision.metric} in {decision.slice}"
        for decision in decisions
        if decision.excused and decision.slice and decision.metric not in failed
    ]:
        yield f"Over the limit in a slice, but this may be chance: {listed(in_slices)}."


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
