"""Which parts of a baseline still compare, after the goldens, the judge or the tools' names have changed."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from otel_trajeval.evaluation.records import Record
from otel_trajeval.gate.formatting import listed
from otel_trajeval.gate.result import GateResult, GateVersions, TaskRuns
from otel_trajeval.gate.store import read_result
from otel_trajeval.goldens import Library
from otel_trajeval.goldens.library import version_of
from otel_trajeval.model import InputError

_REMAKE = (
    "To make a new baseline, run the gate with `--save {}` in place of --baseline, "
    "on the released agent or on the --json result of its last gate."
)


class Comparable(Struct):
    tasks: dict[str, TaskRuns]  # of the baseline, by id
    notices: list[str]


def read_baseline(path: Path, now: GateVersions) -> GateResult:
    """Under another policy, a change in any figure may say nothing about the agent."""
    remake = _REMAKE.format(path)
    try:
        baseline = read_result(path)
    except InputError as error:
        raise InputError(f"{error}. {remake}") from None
    was = baseline.versions
    if was.policy != now.policy and not _new_renames(was, now):
        change = f"policy was {was.policy or 'none'}, is {now.policy or 'none'}"
        raise InputError(f"{path}: refusing to compare with a baseline of another policy: {change}. {remake}")
    return baseline


def comparable(baseline: GateResult, tasks: list[TaskRuns], now: GateVersions, goldens: Library) -> Comparable:
    was, earlier = baseline.versions, {task.id: task for task in baseline.all_tasks}
    # The reference judge's formulas are part of trajeval, like the checks, and its scale stays the same.
    is_same_judge = was.judge == now.judge and (was.rubric == now.rubric or now.judge == "reference")
    # Format 1 has one hash of all goldens. It still proves that those of its own tasks are unchanged.
    own = version_of([golden for golden in goldens.written if golden.task_id in earlier])
    is_unknown = baseline.format == 1 and was.goldens not in (now.goldens, own)
    kept: dict[str, TaskRuns] = {}
    new, regraded = [], []
    for task in tasks:
        old = earlier.get(task.id)
        if not old or not old.runs or old.digest != task.digest:
            new.append(task.id)
        elif (old.goldens != task.goldens) if baseline.format > 1 else (is_unknown and _has_other_labels(old, goldens)):
            regraded.append(task.id)
        else:
            is_judged = old.outcome_is_judged or task.outcome_is_judged
            runs = old.runs if is_same_judge else [_unjudged(record, outcome=is_judged) for record in old.runs]
            kept[task.id] = replace(old, runs=runs, goldens=task.goldens)
    notices = []
    if new:
        notices.append(f"Left out of the comparison, as the baseline has no run with the same input: {listed(new)}.")
    if regraded:
        notices.append(f"Left out of the comparison, as their goldens are new or changed: {listed(regraded)}.")
    if gone := sorted(earlier.keys() - {task.id for task in tasks}):
        notices.append(f"In the baseline, but no longer in the suite: {listed(gone)}.")
    if is_unknown:
        notices.append("Some goldens changed, and this older baseline shows which only by their `version`.")
    if not is_same_judge:
        change = f"{was.judge} ({was.rubric}), and is {now.judge} ({now.rubric})"
        notices.append(f"Scores are left out of the comparison: the judge was {change}.")
    elif was.rubric != now.rubric:
        notices.append(f"The baseline's scores use the formulas of {was.rubric}, and these by {now.rubric}.")
    return Comparable(kept, notices + _other_changes(was, now))


def _other_changes(was: GateVersions, now: GateVersions) -> list[str]:
    notices = []
    if was.policy != now.policy:
        renames = listed([f"{old} to {new}" for old, new in _new_renames(was, now).items()])
        notices.append(f"The policy renames {renames}. Any other change to it counts here as the agent's.")
    if set(was.prompts) - set(now.prompts) and set(now.prompts) - set(was.prompts):
        notices.append("The agent's prompts changed since the baseline.")
    schemas = {now.renames.get(tool, tool): digest for tool, digest in was.tools.items()}
    if changed := [tool for tool, digest in now.tools.items() if schemas.get(tool, digest) != digest]:
        notices.append(f"The schemas of these tools changed since the baseline: {listed(changed)}.")
    if was.trajeval != now.trajeval:
        notices.append(f"The baseline was made by trajeval {was.trajeval}, whose checks may differ.")
    return notices


def _new_renames(was: GateVersions, now: GateVersions) -> dict[str, str]:
    return {old: new for old, new in now.renames.items() if was.renames.get(old) != new}


def _has_other_labels(old: TaskRuns, goldens: Library) -> bool:
    verdicts = [record.verdict for record in old.runs]
    used = {one.golden for one in verdicts if one.comparison and one.comparison.paired_by == "task"}
    labels = {golden.label for golden in goldens.for_task(old.id) if golden.describes_path}
    return not used <= labels or bool(labels and not used)


def _unjudged(record: Record, *, outcome: bool) -> Record:
    """`outcome` says that a judge decides the task's success, then or now."""
    verdict = replace(record.verdict, efficiency=None, correctness=None, economy=None)
    return replace(record, verdict=replace(verdict, task_success=None) if outcome else verdict)
