"""A run as the page's script reads it: a row for the list, and the details that are fetched on demand."""

from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from otel_trajeval.evaluation.records import Record
from otel_trajeval.gate.formatting import amount
from otel_trajeval.goldens.alignment import format_step
from otel_trajeval.model import Step
from otel_trajeval.report.findings import findings_of
from otel_trajeval.report.turns import TurnFinder, start_of, turns_of

_MAX_LINE = 200
_CALLS = ("tool_call", "handoff", "approval")


class Row(Struct, kw_only=True, omit_defaults=True):
    id: str
    status: str
    unsafe: bool = False
    crashed: bool = False
    completed: bool = False
    time: float | None = None  # Unix seconds
    service: str | None = None
    version: str | None = None
    tenant: str | None = None
    conversation: str | None = None
    task: str | None = None
    slice: str | None = None
    title: str  # its question, or else its path
    calls: int
    tokens: int | None = None
    ms: float | None = None
    scores: dict[str, int] = {}


def row_of(record: Record) -> Row:
    run, verdict = record.run, record.verdict
    path = " → ".join(step.name or "?" for step in run.steps if step.kind in ("tool_call", "handoff"))
    return Row(
        id=run.trace_id,
        status=verdict.status,
        unsafe=verdict.safety_pass is False,
        crashed=run.failed,
        completed=record.safely_completed,
        time=start_of(run),
        service=run.service,
        version=run.service_version,
        tenant=run.tenant,
        conversation=verdict.conversation_id,
        task=run.task_id,
        title=one_line(run.query or path),
        calls=sum(step.kind == "tool_call" for step in run.steps),
        tokens=run.total_tokens,
        ms=run.total_latency_ms,
        scores=verdict.scores,
    )


def details_of(record: Record, finder: TurnFinder) -> dict[str, Any]:
    run, verdict, golden = record.run, record.verdict, record.golden
    asked = _requests(run.steps)
    return {
        "trace": run.trace_id,
        "query": run.query,
        "answer": run.final_answer,
        "outcome": run.outcome,
        "success": verdict.task_success,
        "cost": None if record.cost is None else amount(record.cost, "money"),
        "gaps": run.gaps,
        "turns": [
            {"run": finder.find(run, turn, number), "steps": [*map(_step, turn)]}
            for number, turn in enumerate(turns_of(run.history))
        ],
        "steps": [_step(step, asked.get(index)) for index, step in enumerate(run.steps)],
        "findings": findings_of(record),
        "exempted": verdict.exempted or [],
        "rationale": verdict.rationale,
        "judge": verdict.versions.judge,
        "answers": [
            {"question": question.replace("_", " "), "label": one.label, "why": one.error or one.rationale}
            for question, one in verdict.answers.items()
        ],
        "issues": verdict.issues or [],
        "note": verdict.comparison and verdict.comparison.note,
        "golden": golden
        and {
            "label": golden.label,
            "match": golden.match,
            "steps": [{"actor": step.actor, "line": one_line(format_step(step))} for step in golden.steps],
            "rows": golden.alignment,
        },
    }


def one_line(text: str) -> str:
    short = " ".join(text[: 4 * _MAX_LINE].split())
    return short if len(short) <= _MAX_LINE else f"{short[:_MAX_LINE]}…"


def _step(step: Step, asked: list[int] | None = None) -> dict[str, Any]:
    fields = {
        "kind": step.kind,
        "actor": step.actor,
        "line": "model" if step.kind == "llm_call" and not step.name else one_line(format_step(step)),
        # As text, because JavaScript would round a long number.
        "args": _indented(msgspec.json.encode(step.args).decode()) if step.args else None,
        "output": _indented(step.output),
        "error": step.error,
        "asked": asked,
        "cut": step.is_cut or None,
        "doubt": step.doubt and step.doubt.replace("_", " "),
        "tokens": step.tokens or None,
        "ms": step.latency_ms or None,
        "start": step.start,
    }
    return {name: value for name, value in fields.items() if value is not None}


def _requests(steps: list[Step]) -> dict[int, list[int]]:
    """The calls that each model step asked for: those that its agent made before it next asked a model.

    Code can make a call too. So after a reply in words, a call counts only if it has the id that a model gave it.
    """
    asked: dict[int, list[int]] = {}
    latest: dict[str | None, int] = {}
    for index, step in enumerate(steps):
        if step.kind == "user_message":
            latest.clear()
        elif step.kind == "llm_call":
            latest[step.actor] = index
        elif step.kind in _CALLS and (asker := latest.get(step.actor)) is not None:
            model = steps[asker]
            if model.error is None and (step.call_id or not model.output):
                asked.setdefault(asker, []).append(index)
    return asked


def _indented(text: str | None) -> str | None:
    if text and text.lstrip()[:1] in ("{", "["):
        with suppress(ValueError, RecursionError):
            return msgspec.json.format(text)
    return text
