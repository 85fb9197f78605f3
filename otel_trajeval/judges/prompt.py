"""Writes a run as evidence for a model, within a length."""

from collections.abc import Callable
from typing import Any

import msgspec

from otel_trajeval.judges.judge import Case
from otel_trajeval.model import Step, Trajectory
from otel_trajeval.model.content import as_text

LAYOUT = 2  # part of the prompt's version: raise it with any change to what the evidence holds

_WHOLE, _TITLES, _CODES = 1 << 30, 0, -1
_WIDTHS = (_WHOLE, 8000, 4000, 2000, 1000, 500, 250, 120, 60, _TITLES, _CODES)
_MAX_FINDINGS = 50


def path_evidence(case: Case, max_chars: int) -> tuple[str, bool]:
    """The user message, and whether content was cut to fit. Every step is named, even past `max_chars`."""
    by_severity = sorted(case.verdict.findings, key=lambda finding: (finding.level != "critical", not finding.fails))

    def build(width: int) -> dict[str, Any]:
        findings = [
            {"check": finding.check, "level": finding.level, "message": _clip(finding.message, max(width, 250))}
            for finding in by_severity[: _MAX_FINDINGS if width > _TITLES else 5]
        ]
        golden = case.golden and _outline(case.golden, width)
        return {
            "run": _outline(case.run, width),
            "findings": findings,
            "golden": golden,
            "comparison": case.verdict.comparison,
        }

    return _fitted(build, max_chars)


def question_evidence(case: Case, question: str, max_chars: int) -> tuple[str, bool]:
    """With no findings and no golden, so that the path cannot colour the reply."""
    criteria = {"success_criteria": case.success_criteria} if question == "success_criteria" else {}
    return _fitted(lambda width: {"run": _outline(case.run, width), **criteria}, max_chars)


def _fitted(build: Callable[[int], dict[str, Any]], max_chars: int) -> tuple[str, bool]:
    for width in _WIDTHS:
        # Escaped, content cannot close the tag around it.
        text = msgspec.json.encode(build(width)).decode().replace("<", "\\u003c")
        if len(text) <= max_chars:
            break
    return f"<evidence>\n{text}\n</evidence>", width != _WHOLE


def _outline(run: Trajectory, width: int) -> dict[str, Any]:
    earlier = [step for step in run.history if step.kind != "llm_call" or step.output]
    outline = {
        "instructions": [_clip(text, width) for text in run.instructions] if width > _TITLES else None,
        "earlier_turns": [_details(step, width // 2) for step in earlier] if width > _TITLES else len(earlier),
        "query": _clip(run.query, max(4 * width, 250)),
        "steps": _steps(run.steps, width),
        "final_answer": _clip(run.final_answer, max(4 * width, 250)),
        "outcome": run.outcome,
        "missing_telemetry": run.gaps,
        "tokens": run.total_tokens,
        "milliseconds": run.total_latency_ms,
    }
    return {key: value for key, value in outline.items() if value or key == "steps"}


def _steps(steps: list[Step], width: int) -> Any:
    if width > _TITLES:
        return [{"step": index, **_details(step, width)} for index, step in enumerate(steps)]
    titles = [
        f"{_name(step.actor) or '?'}:{step.kind}:{_name(step.name) or '?'}" + ":failed" * bool(step.error)
        for step in steps
    ]
    if width == _TITLES:
        return [f"{index} {title}" for index, title in enumerate(titles)]
    codes = {title: code for code, title in enumerate(dict.fromkeys(titles))}
    return {"legend": {code: title for title, code in codes.items()}, "codes_in_order": [codes[t] for t in titles]}


def _details(step: Step, width: int) -> dict[str, Any]:
    content = {"args": step.args, "output": step.output, "error": step.error}
    details = {"kind": step.kind, "actor": _name(step.actor), "name": _name(step.name), "decision": step.decision}
    details |= {"doubt": step.doubt} | {key: _clip(value, width) for key, value in content.items()}
    return {key: value for key, value in details.items() if value is not None}


def _name(name: str | None) -> Any:
    return _clip(name, 200)


def _clip(value: Any, width: int) -> Any:
    """Both ends stay: the cause of an error, or an injected order, is as often last as first."""
    text = as_text(value)
    if len(text) <= width + 30:
        return value
    head = width * 3 // 4
    return f"{text[:head]}…[{len(text) - width:,} characters cut]…{text[len(text) - (width - head) :]}"
