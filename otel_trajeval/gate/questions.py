"""The judge's questions as measures of the gate."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from otel_trajeval.gate.formatting import counted
from otel_trajeval.gate.metrics import ANSWERS
from otel_trajeval.gate.result import Decision, GateResult, TaskRuns
from otel_trajeval.judges.model import question_versions
from otel_trajeval.judges.settings import JudgeSettings

_MAX_UNKNOWN = 0.2  # of the answers, for a comparison with the baseline


def held_back(decision: Decision, tasks: list[TaskRuns], floor: float | None) -> Decision:
    """A share leaves out what the judge did not decide, so a threshold on a question must not pass for that reason."""
    if decision.status != "pass" or not (decision.metric or "").startswith(ANSWERS):
        return decision
    name = (decision.metric or "").removeprefix(ANSWERS)
    labels = [answer.label for task in tasks for run in task.runs if (answer := run.verdict.answers.get(name))]
    if errors := labels.count("error"):
        doubt = f"the judge failed on this question for {counted(errors, 'run')}"
    elif (
        labels.count("unknown") > _MAX_UNKNOWN * len(labels)
        if floor is None
        else labels.count("yes") < floor * len(labels) - 1e-9
    ):
        doubt = f"the judge answered unknown for {labels.count('unknown')} of {counted(len(labels), 'run')}"
    else:
        return decision
    return replace(decision, status="inconclusive", message=f"{decision.message}, but {doubt}")


def drop_changed_answers(baseline: GateResult | None, judge: JudgeSettings) -> list[str]:
    """In place, since answers to another wording say nothing about the agent. Returns a notice for each question."""
    versions, changed = question_versions(judge), set()
    for record in baseline.records if baseline else ():
        for name, answer in list(record.verdict.answers.items()):
            if name in versions and answer.version != versions[name]:
                del record.verdict.answers[name]
                changed.add(name)
    return [
        f"Left out of the comparison, as its wording or model changed: question {name}." for name in sorted(changed)
    ]


def answered(tasks: Iterable[TaskRuns]) -> Iterator[str]:
    """The names of the measures for what was asked. `task_success` already reports the success criteria."""
    names = {name for task in tasks for record in task.runs for name in record.verdict.answers}
    return (ANSWERS + name for name in sorted(names - {"success_criteria"}))
