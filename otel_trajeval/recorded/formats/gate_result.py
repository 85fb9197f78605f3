"""The runs in a gate's result. They are redacted, and are marked so."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from otel_trajeval.documents import Document
from otel_trajeval.evaluation.records import Record
from otel_trajeval.model import InputError, Trajectory

NAME = "its gate results"
FORMATS = (1, 2)


class _Task(Struct):
    runs: list[Record] = []


class _Result(Struct):
    tasks: list[_Task]
    other_runs: list[Record] = []


def recognises(data: Any) -> bool:
    return isinstance(data, dict) and data.get("kind") == "gate"


def read(document: Document) -> Iterator[Trajectory]:
    source, data = document.source, document.data
    if data.get("format") not in FORMATS:
        raise InputError(f"{source}: a gate result of format {data.get('format')!r}, which this trajeval cannot read")
    try:
        result = msgspec.convert(data, _Result)
    except msgspec.ValidationError as error:
        raise InputError(f"{source}: not a complete gate result: {error}") from None
    steps = [step for task in data["tasks"] for record in task.get("runs", ()) for step in record["run"]["steps"]]
    if any("args" not in step for step in steps):
        raise InputError(f"{source} is a baseline, which keeps no arguments or text; give the result of `gate --json`")
    for record in (*(record for task in result.tasks for record in task.runs), *result.other_runs):
        record.run.before_redaction = sorted({finding.check for finding in record.verdict.findings})
        yield record.run
