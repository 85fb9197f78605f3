"""A run as the page's script reads it: a row for the list, and the details that are unpacked on demand."""

from typing import Any

import msgspec

from otel_trajeval.evaluation.records import Record
from otel_trajeval.gate.formatting import amount
from otel_trajeval.goldens.alignment import format_step
from otel_trajeval.model import Step
from otel_trajeval.report.digest import findings_of

MAX_TEXT = 10_000
_MAX_LINE = 200


def row_of(record: Record, slices: dict[str, str | None]) -> dict[str, Any]:
    run, verdict = record.run, record.verdict
    return {
        "id": run.trace_id,
        "status": "fail" if record.failed else "inconclusive" if record.doubt else verdict.status,
        "unsafe": verdict.safety_pass is False,
        "completed": record.safely_completed,
        "service": run.service,
        "task": run.task_id,
        "slice": slices.get(run.task_id or ""),
        "query": _line(run.query or ""),
        "calls": sum(step.kind == "tool_call" for step in run.steps),
        "tokens": run.total_tokens,
        "ms": run.total_latency_ms,
        "scores": verdict.scores,
    }


def details_of(record: Record) -> dict[str, Any]:
    run, verdict, golden = record.run, record.verdict, record.golden
    return {
        "query": _text(run.query),
        "answer": _text(run.final_answer),
        "outcome": run.outcome,
        "success": verdict.task_success,
        "cost": None if record.cost is None else amount(record.cost, "money"),
        "version": run.service_version,
        "conversation": verdict.conversation_id,
        "gaps": run.gaps,
        "history": [
            _line(f"user: {step.output}" if step.kind == "user_message" else format_step(step)) for step in run.history
        ],
        "steps": [*map(_step, run.steps)],
        "findings": [
            {"check": finding.check, "level": finding.level, "steps": finding.steps, "message": _text(finding.message)}
            for finding in findings_of(record)
        ],
        "rationale": _text(verdict.rationale),
        "judge": verdict.versions.judge,
        "answers": [
            {"question": question.replace("_", " "), "label": one.label, "why": _text(one.error or one.rationale)}
            for question, one in verdict.answers.items()
        ],
        "note": verdict.comparison and verdict.comparison.note,
        "golden": golden
        and {
            "label": golden.label,
            "match": golden.match,
            "steps": [{"actor": step.actor, "line": _line(format_step(step))} for step in golden.steps],
            "rows": golden.alignment,
        },
    }


def _step(step: Step) -> dict[str, Any]:
    fields = {
        "kind": step.kind,
        "actor": step.actor,
        "line": _line(format_step(step)),
        # As text, because JavaScript would round a long number.
        "args": _text(msgspec.json.format(msgspec.json.encode(step.args)).decode()) if step.args else None,
        "output": _text(step.output),
        "error": _text(step.error),
        "doubt": step.doubt and step.doubt.replace("_", " "),
        "tokens": step.tokens or None,
        "ms": step.latency_ms or None,
        "start": step.start,
    }
    return {name: value for name, value in fields.items() if value is not None}


def _text(text: str | None) -> str | None:
    if text is None or len(text) <= MAX_TEXT:
        return text
    return f"{text[:MAX_TEXT]}… ({len(text) - MAX_TEXT:,} more characters)"


def _line(text: str) -> str:
    short = " ".join(text[: 4 * _MAX_LINE].split())
    return short if len(short) <= _MAX_LINE else f"{short[:_MAX_LINE]}…"
