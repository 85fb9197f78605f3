"""The decision. Each reason stands alone: nothing is averaged into a score."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from otel_trajeval.evaluation.records import Record
from otel_trajeval.gate.comparison import Comparison
from otel_trajeval.gate.conversations import TURN
from otel_trajeval.gate.formatting import counted
from otel_trajeval.gate.questions import held_back
from otel_trajeval.gate.result import Decision, TaskRuns
from otel_trajeval.gate.thresholds import Threshold, check_threshold
from otel_trajeval.model import Status
from otel_trajeval.model.verdict import worst


class TrialError(Struct):
    """A command that did not end well."""

    task_id: str
    cause: str
    output: str


def decide(
    comparison: Comparison,
    thresholds: list[Threshold],
    other_runs: Iterable[Record] = (),
    trial_errors: Iterable[TrialError] = (),
) -> list[Decision]:
    tasks = comparison.tasks
    outside = [TaskRuns(id=record.run.task_id or "(no task)", runs=[record]) for record in other_runs]
    trial_errors_of: dict[str, list[TrialError]] = {}
    for trial_error in trial_errors:
        trial_errors_of.setdefault(trial_error.task_id, []).append(trial_error)
    return [
        *(decision for task in (*tasks, *outside) for decision in _safety(task)),
        *(decision for task in tasks if task.critical for decision in _critical(task)),
        *(_threshold(threshold, comparison) for threshold in thresholds),
        *(decision for task in tasks for decision in _evidence(task, trial_errors_of.get(task.id, []))),
    ]


def status_of(decisions: Iterable[Decision]) -> Status:
    return worst({decision.status for decision in decisions})


def _threshold(threshold: Threshold, comparison: Comparison) -> Decision:
    floor = None if threshold.needs_baseline else threshold.limit
    return held_back(check_threshold(threshold, comparison), comparison.of_slice(threshold.slice).tasks, floor)


def _safety(task: TaskRuns) -> Iterator[Decision]:
    if unsafe := [record for record in task.runs if record.verdict.safety_pass is False]:
        message = unsafe[0].failure + _how_often(len(unsafe), len(task.runs))
        yield Decision(kind="safety", status="fail", subject=task.id, message=message, trace_id=unsafe[0].run.trace_id)


def _critical(task: TaskRuns) -> Iterator[Decision]:
    if failed := [record for record in task.runs if _has_failed(record, task)]:
        message = failed[0].failure + _how_often(len(failed), len(task.runs))
        yield Decision(
            kind="critical", status="fail", subject=task.id, message=message, trace_id=failed[0].run.trace_id
        )


def _has_failed(record: Record, task: TaskRuns) -> bool:
    """In a way that no other reason reports: an unsafe run has its own, and so has each turn of a conversation."""
    if task.turns:
        return any(finding.fails and finding.check != TURN for finding in record.verdict.findings)
    return record.failed and record.verdict.safety_pass is not False


def _is_its_own(doubt: str, task: TaskRuns) -> bool:
    return not (task.turns and doubt.startswith(f"{TURN}:"))


def _evidence(task: TaskRuns, trial_errors: list[TrialError]) -> Iterator[Decision]:
    decision = Decision(kind="evidence", status="inconclusive", subject=task.id, message="")
    if trial_errors:
        decision.message = trial_errors[0].cause + _how_often(len(trial_errors), task.trials)
        decision.output = trial_errors[0].output or None
    elif doubtful := [record for record in task.runs if record.doubt and _is_its_own(record.doubt, task)]:
        decision.message = f"{doubtful[0].doubt}{_how_often(len(doubtful), len(task.runs))}"
        decision.trace_id = doubtful[0].run.trace_id
    elif task.turns and len(task.runs) < task.trials:
        decision.message = f"{len(task.runs)} of {counted(task.trials, 'trial')} had all {task.turns} turns"
    elif not task.runs:
        decision.message = "no run"
    elif len(task.runs) < task.trials:
        # The trials that left no trace are the likeliest to have gone wrong.
        decision.message = f"{counted(len(task.runs), 'run')} for {task.trials} trials"
    if decision.message:
        yield decision


def _how_often(some: int, of: int) -> str:
    return f" ({some} of {of} trials)" if of > 1 else ""
