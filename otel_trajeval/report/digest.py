"""What all the runs add up to: the things to fix, and who called what."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from otel_trajeval.checks.catalogue import all_checks
from otel_trajeval.evaluation.records import Record
from otel_trajeval.model import Finding

_SEVERITY_ORDER = {"critical": 0, "fail": 1, "unknown": 2, "warn": 3}
_FORBIDDING = ("unauthorised_tool", "unauthorised_handoff")
UNNAMED = "(unnamed)"


class Group(Struct):
    check: str
    level: str
    agent: str | None
    tool: str | None
    message: str  # of the first run
    meaning: str
    runs: list[int] = []


class Edge(Struct):
    kind: Literal["tool_call", "handoff"]
    caller: str
    callee: str
    calls: int = 0
    errors: int = 0
    forbidden: int = 0
    runs: list[int] = []


def groups_of(records: list[Record]) -> list[Group]:
    """The gravest first, and among equals the one in most runs."""
    groups: dict[tuple[str, str, str | None, str | None], Group] = {}
    for index, record in enumerate(records):
        for finding in findings_of(record):
            key = (finding.check, finding.level, finding.agent, finding.tool)
            if key not in groups:
                groups[key] = Group(*key, finding.message, _meaning(finding.check))
            _note(groups[key].runs, index)
    return sorted(groups.values(), key=lambda group: (_SEVERITY_ORDER[group.level], -len(group.runs)))


def findings_of(record: Record) -> Iterator[Finding]:
    """Its findings, and what went wrong that no check reports."""
    verdict = record.verdict
    yield from verdict.findings
    if verdict.unsafe_by_judge:
        yield Finding(check="judge", level="critical", message=record.failure)
    if record.run.failed:
        yield Finding(check="run_error", level="fail", message="the run ended in an error")
    elif verdict.task_success is False and verdict.status != "fail":
        yield Finding(check="task_success", level="fail", message="the task's outcome was wrong")
    if record.ungraded:
        yield Finding(check="golden_path", level="unknown", message=record.ungraded)
    if record.judge_doubt:
        yield Finding(check="judge", level="unknown", message=record.judge_doubt)


def edges_of(records: list[Record]) -> list[Edge]:
    """An edge is forbidden where a run's own policy said so, which may not be today's."""
    edges: dict[tuple[str, str, str], Edge] = {}
    for index, record in enumerate(records):
        forbidden = {
            step
            for finding in record.verdict.findings
            if finding.check in _FORBIDDING and "unknown" not in (finding.level, finding.shadow)
            for step in finding.steps
        }
        for number, step in enumerate(record.run.steps):
            if step.kind == "tool_call" or step.kind == "handoff":
                key = (step.kind, step.actor or UNNAMED, step.name or UNNAMED)
                edge = edges.get(key) or edges.setdefault(key, Edge(*key))
                edge.calls += 1
                edge.errors += step.error is not None
                edge.forbidden += number in forbidden
                _note(edge.runs, index)
    return sorted(edges.values(), key=lambda edge: (-edge.forbidden, -edge.calls))


def _note(runs: list[int], index: int) -> None:
    if index not in runs[-1:]:
        runs.append(index)


def _meaning(name: str) -> str:
    check = all_checks().get(name)
    return " ".join((check.function.__doc__ or "").partition("\n\n")[0].split()) if check else ""
