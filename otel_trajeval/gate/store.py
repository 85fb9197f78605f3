"""Gate results and baselines as files."""

import os
import re
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from otel_trajeval.documents import read_text
from otel_trajeval.evaluation.records import Record
from otel_trajeval.gate.result import FORMAT, GateResult, TaskRuns
from otel_trajeval.model import InputError, Opinion
from otel_trajeval.recorded.formats.gate_result import FORMATS
from otel_trajeval.redaction.redactor import without_content

# Its first key, or the first when a formatter has sorted them.
_MARK = re.compile(rb'^\W*(kind"\s*:\s*"gate"|baseline"\s*:)')
_STEP_KEYS = ("kind", "actor", "name", "error", "tokens", "latency_ms", "decision")
_OMITTED = "(a baseline keeps no text)"


class _Head(msgspec.Struct):
    kind: Any = None
    format: Any = None


def is_result(path: Path) -> bool:
    """Without parsing what may be gigabytes of traces."""
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return _MARK.search(file.read(4096)) is not None


def read_result(path: Path) -> GateResult:
    text = read_text(path)
    try:
        head = msgspec.json.decode(text, type=_Head)
        if head.kind != "gate":
            raise InputError(f"{path}: not written by `trajeval gate`")
        if head.format not in FORMATS:
            raise InputError(f"{path}: a gate result of format {head.format!r}; this trajeval reads up to {FORMAT}")
        return msgspec.json.decode(text, type=GateResult)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path}: not a complete gate result: {error}") from None


def as_baseline(result: GateResult) -> bytes:
    """A baseline is for keeping in a repository, so it has paths and verdicts, and nothing that a run said."""

    def bare(record: Record) -> Record:
        findings = [replace(finding, message=_OMITTED, about=None) for finding in record.verdict.findings]
        answers = {
            question: Opinion(opinion.holds, version=opinion.version)
            for question, opinion in record.verdict.answers.items()
        }
        error = record.verdict.judge_error and _OMITTED
        verdict = replace(
            record.verdict,
            findings=findings,
            rationale=None,
            answers=answers,
            judge_error=error,
            conversation_id=None,
            tenant=None,
            issues=msgspec.UNSET,
        )
        run = replace(without_content(record.run), conversation_id=None, tenant=None)
        return replace(record, run=run, verdict=verdict, golden=None)

    def lines(tasks: list[TaskRuns]) -> bytes:
        """One task a line, so that a diff is by task."""
        kept = msgspec.to_builtins([replace(task, runs=[*map(bare, task.runs)]) for task in tasks])
        return b"[" + b",".join(b"\n" + msgspec.json.encode(_lean(task)) for task in kept) + b"\n]"

    decisions = [
        one if one.kind == "threshold" else replace(one, message=_OMITTED, output=None) for one in result.decisions
    ]
    data = msgspec.to_builtins(
        replace(result, decisions=decisions, changes=[], tasks=[], other_runs=[], conversations=[])
    )
    del data["changes"], data["tasks"], data["conversations"]
    ending = b',"conversations":' + lines(result.conversations) if result.conversations else b""
    return msgspec.json.encode(data)[:-1] + b',"tasks":' + lines(result.tasks) + ending + b"}\n"


def _lean(task: dict[str, Any]) -> dict[str, Any]:
    for record in task["runs"]:
        record["run"]["steps"] = [
            {key: value for key, value in step.items() if key in _STEP_KEYS and (value or key in ("actor", "name"))}
            for step in record["run"]["steps"]
        ]
    return task
