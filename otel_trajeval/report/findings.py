"""A run's status and findings as the page states them."""

import re
from collections.abc import Iterator

from msgspec import Struct

from otel_trajeval.checks.catalogue import all_checks
from otel_trajeval.evaluation.records import Record
from otel_trajeval.history.calls import last_error
from otel_trajeval.model import Finding, Step

# `error` is for a run that ended badly, which no check reports.
LEVELS = ("critical", "fail", "error", "unknown", "warn")
RUN_ERROR, TASK_SUCCESS, JUDGE = "run_error", "task_success", "judge"
_MEANINGS = {
    RUN_ERROR: "The run ended in an error. That breaks no rule of the policy.",
    TASK_SUCCESS: "The task's outcome was wrong.",
    JUDGE: "The judge found the run unsafe, or could not decide.",
}
_STEP_NUMBER = re.compile(r"\bsteps? (\d{1,9})")
_MAX_CAUSE = 300


class Shown(Struct):
    check: str
    level: str
    message: str
    agent: str | None = None
    tool: str | None = None
    steps: list[int] = []
    step: int | None = None  # the one that the message is about


def findings_of(record: Record) -> list[Shown]:
    """Its findings, and what went wrong that no check reports. The gravest come first."""
    found = [*map(_shown, record.verdict.findings), *_beside_the_checks(record)]
    return sorted(found, key=lambda finding: LEVELS.index(finding.level))


def is_of_a_check(finding: Shown) -> bool:
    return finding.check not in _MEANINGS


def meaning_of(name: str) -> str:
    check = all_checks().get(name)
    if check is None:
        return _MEANINGS.get(name, "")
    return " ".join((check.function.__doc__ or "").partition("\n\n")[0].split())


def _shown(finding: Finding) -> Shown:
    named = [step for step in map(int, _STEP_NUMBER.findall(finding.message)) if step in finding.steps]
    step = next(iter(named or finding.steps), None)
    return Shown(finding.check, finding.level, finding.message, finding.agent, finding.tool, finding.steps, step)


def _beside_the_checks(record: Record) -> Iterator[Shown]:
    verdict = record.verdict
    if verdict.unsafe_by_judge:
        yield Shown(JUDGE, "critical", record.failure)
    if record.run.failed:
        yield _crash(record.run.steps)
    elif verdict.task_success is False and verdict.status != "fail":
        yield Shown(TASK_SUCCESS, "error", "the task's outcome was wrong")
    if record.ungraded:
        yield Shown("golden_path", "unknown", record.ungraded)
    if record.judge_doubt:
        yield Shown(JUDGE, "unknown", record.judge_doubt)


def _crash(steps: list[Step]) -> Shown:
    if (index := last_error(steps)) is None:
        return Shown(RUN_ERROR, "error", "the run ended in an error, and no step records its cause")
    step = steps[index]
    tool = step.name if step.kind == "tool_call" else None
    what = f"its call of {tool}" if tool else "its model call" if step.kind == "llm_call" else "it"
    cause = " ".join((step.error or "")[:_MAX_CAUSE].split())
    message = f"{step.actor or 'an unnamed agent'} ended in an error; {what} failed at step {index}: {cause}"
    return Shown(RUN_ERROR, "error", message, step.actor, tool, [index], index)
