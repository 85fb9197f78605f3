"""Marking findings, each check's precision, and the marked runs as a sheet for `calibrate`."""

import io
import time
import zipfile
from collections import Counter
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from otel_trajeval.calibration import exporting
from otel_trajeval.calibration.marked import NothingMarked, marked_runs
from otel_trajeval.console.details import shown_run, subject_of
from otel_trajeval.console.problem import Problem
from otel_trajeval.console.scope import Query, Scope
from otel_trajeval.console.store import Store
from otel_trajeval.history.marks import Label, Mark, Subject
from otel_trajeval.model import Trajectory
from otel_trajeval.stats.clustered import share_interval

_MAX_LISTED = 500


class _Request(Struct, forbid_unknown_fields=True):
    id: str
    subject: Subject
    label: Label | None  # None takes the mark away
    note: Annotated[str, Meta(max_length=2000)] = ""


def mark(store: Store, body: bytes) -> Mark | None:
    try:
        request = msgspec.json.decode(body, type=_Request)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Problem(400, "The mark was not saved", f"{error}.") from None
    run = shown_run(store, request.id)
    if request.label is None:
        store.marks.remove(run["id"], request.subject)
        return None
    finding = next((one for one in run["findings"] if subject_of(one) == request.subject), None)
    if finding is None:
        raise Problem(409, "The mark was not saved", "The run has no such finding. Reload it to see those that it has.")
    saved = Mark(
        trace_id=run["id"],
        finding=request.subject,
        level=finding.level,
        label=request.label,
        note=store.evaluator.redactor(Trajectory(service=run["service"], steps=[])).text(request.note.strip()),
        marked=time.time(),
        time=run["time"] or time.time(),
        service=run["service"],
        service_version=run["version"],
        tenant=run["tenant"],
    )
    store.marks.put(saved)
    return saved


def precision(store: Store, query: Query) -> dict[str, Any]:
    every = store.marks.all()
    marks = _within(every, query)
    by_check: dict[str, dict[str, list[float]]] = {}
    for one in marks:
        by_check.setdefault(one.finding.check, {}).setdefault(one.trace_id, []).append(one.label == "right")
    counts = Counter((one.finding.check, one.label) for one in marks)
    checks = [
        {
            "check": check,
            "right": counts[check, "right"],
            "falseAlarms": counts[check, "false_alarm"],
            "interval": share_interval([*by_check[check].values()], 0.95),
        }
        for check in sorted(by_check, key=lambda check: (-counts[check, "false_alarm"], check))
    ]
    return {"checks": checks, "marks": marks[:_MAX_LISTED], "count": len(marks), "others": len(every) - len(marks)}


def sheet(store: Store, query: Query) -> bytes:
    """A zip of the files that `calibrate export --marked` writes."""
    try:
        items, filled = marked_runs(store.kept, _within(store.marks.all(), query), store.evaluator)
    except NothingMarked as error:
        raise Problem(404, "Nothing to export", f"{error}.".capitalize()) from None
    contents = exporting.contents(items, ",", store.settings.judging, filled)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in zip(("labels.csv", "labels.runs.jsonl", "labels.rubric.txt"), contents, strict=True):
            archive.writestr(name, content)
    return packed.getvalue()


def _within(marks: list[Mark], query: Query) -> list[Mark]:
    scope = Scope.of(query)
    return [one for one in marks if scope.has(one.time, one.service, one.service_version, one.tenant)]
