"""Rows of history, for people."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from otel_trajeval.cli.terminal import clipped, coloured, dim, printable
from otel_trajeval.history import PathStep, Row

_Line = dict[str, Any]
_COUNTS = ("runs", "failed")


def run_lines(runs: Sequence[_Line]) -> Iterator[str]:
    known = [key for key in ("service", "service_version", "tenant") if any(run[key] for run in runs)]
    return _table(["time", "trace_id", "status", *known, "checks"], runs)


def group_lines(keys: Sequence[str], groups: Sequence[_Line]) -> Iterator[str]:
    return _table([*keys, *_COUNTS, "first", "last"], groups)


def _table(keys: Sequence[str], lines: Sequence[_Line]) -> Iterator[str]:
    rows = [[key.replace("_", " ") for key in keys], *([_cell(key, line[key]) for key in keys] for line in lines)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for number, row in enumerate(rows):
        cells = []
        for key, cell, width in zip(keys, row, widths, strict=True):
            shown, padding = coloured(cell) if number and key == "status" else cell, " " * (width - len(cell))
            cells.append(padding + shown if key in _COUNTS else shown + padding)
        text = "  ".join(cells).rstrip()
        yield text if number else dim(text)


def _cell(key: str, value: Any) -> str:
    if key in ("time", "first", "last", "hour"):
        return f"{value[:19]}Z"
    if key in _COUNTS:
        return f"{value:,}"
    return clipped(", ".join(value) if isinstance(value, list) else "-" if value is None else str(value), 80)


def path_lines(row: Row) -> Iterator[str]:
    facts = [
        f"{datetime.fromtimestamp(row.time, UTC):%Y-%m-%dT%H:%M:%SZ}",
        " ".join(filter(None, (row.service, row.service_version))),
        row.tenant and f"tenant {row.tenant}",
        row.conversation_id and f"conversation {row.conversation_id}",
        row.total_tokens and f"{row.total_tokens:,} tokens",
        {"error": "ended in an error", "paused": "paused"}.get(row.outcome),
        row.is_open and "the steps so far; the run was still open",
    ]
    details = printable(", ".join(str(fact) for fact in facts if fact))
    yield f"{coloured(row.status.upper())} {printable(row.trace_id)}  {dim(details)}"
    for index, step in enumerate(row.path):
        yield f"{dim(f'{index:4}')}  {_step(step)}"
    for finding in row.findings:
        names = ": ".join(filter(None, (finding.agent, finding.tool)))
        steps = ", ".join(map(str, finding.steps or ()))
        place = clipped(f"{names}{f' at step {steps}' * bool(steps)}", 160)
        yield f"      ▲ {coloured(finding.level)} {printable(finding.check)} {place}".rstrip()
    if row.kept:
        yield dim("      `trajeval show --trace` prints its content, for as long as that is kept")


def _step(step: PathStep) -> str:
    verb = {
        "tool_call": "called",
        "llm_call": "asked model",
        "handoff": "handed off to",
        "approval": f"{step.decision or 'requested'} approval of",
    }.get(step.kind, step.kind.replace("_", " "))
    words = (
        (step.name, "started") if step.kind == "agent_invoke" else (step.actor and f"{step.actor}:", verb, step.name)
    )
    text = clipped(" ".join(filter(None, words)), 160)
    took = dim(f"  {step.duration_us / 1e6:.2f}s") if step.duration_us else ""
    return text + took + (f"  ✗ {step.error} error" if step.error and step.kind != "approval" else "")
