"""Traces from Jaeger: those of its UI and the API behind it, and those of its v3 API, which wraps OTLP JSON."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from otel_trajeval.documents import Document
from otel_trajeval.otlp.otlp_json import signal_of
from otel_trajeval.recorded.formats.export import Export, from_otlp_json
from otel_trajeval.recorded.formats.spans import convert, group, pairs

NAME = "Jaeger"
_KINDS = {"internal": 1, "server": 2, "client": 3, "producer": 4, "consumer": 5}


class _Tag(Struct):
    key: str
    value: str | bool | int | float | None = None


class _Reference(Struct):
    refType: str
    traceID: str
    spanID: str


class _Log(Struct):
    timestamp: int = 0
    fields: list[_Tag] = []


class _Process(Struct):
    serviceName: str = ""
    tags: list[_Tag] | None = None


class _Span(Struct):
    traceID: str
    spanID: str
    startTime: int  # microseconds
    duration: int
    operationName: str = ""
    processID: str = ""
    parentSpanID: str = ""
    references: list[_Reference] | None = None
    tags: list[_Tag] | None = None
    logs: list[_Log] | None = None


class _Trace(Struct):
    spans: list[_Span]
    processes: dict[str, _Process] = {}


def recognises(data: Any) -> bool:
    if not isinstance(data, dict):
        return False
    listed = data.get("data")
    return _is_v3(data) or _is_trace(data) or listed == [] or (isinstance(listed, list) and any(map(_is_trace, listed)))


def _is_v3(data: dict[str, Any]) -> bool:
    return isinstance(data.get("result"), dict) and signal_of(data["result"]) == "traces"


def _is_trace(data: Any) -> bool:
    spans = data.get("spans") if isinstance(data, dict) else None
    return isinstance(spans, list) and (
        "processes" in data or any(isinstance(s, dict) and "spanID" in s for s in spans)
    )


def read(document: Document) -> Iterator[Export]:
    data = document.data
    if _is_v3(data):
        yield from_otlp_json(document, data["result"])
    else:
        for trace in [data] if _is_trace(data) else data["data"]:
            yield from_otlp_json(document, to_otlp_json(trace))


def to_otlp_json(document: Any) -> dict[str, Any]:
    """Raises `Undecodable`."""
    trace = convert(document, _Trace, "Jaeger trace")
    return {"resourceSpans": [_group(span, trace.processes.get(span.processID, _Process())) for span in trace.spans]}


def _group(span: _Span, process: _Process) -> dict[str, Any]:
    tags = _values(span.tags)
    failed = tags.get("otel.status_code") == "ERROR" or tags.get("error") in (True, "true")
    references = [reference for reference in span.references or () if reference.traceID == span.traceID]
    references.sort(key=lambda reference: reference.refType != "CHILD_OF")
    parent = references[0].spanID if references else span.parentSpanID
    converted = {
        # Jaeger drops leading zeros.
        "traceId": span.traceID.zfill(32),
        "spanId": span.spanID.zfill(16),
        "parentSpanId": parent.zfill(16),
        "name": span.operationName,
        "kind": _KINDS.get(str(tags.get("span.kind")), 0),
        "startTimeUnixNano": span.startTime * 1000,
        "endTimeUnixNano": (span.startTime + span.duration) * 1000,
        "attributes": pairs(tags),
        "events": [_event(log) for log in span.logs or ()],
        "links": [
            {"traceId": reference.traceID.zfill(32), "spanId": reference.spanID.zfill(16)}
            for reference in span.references or ()
            if reference.traceID != span.traceID
        ],
        "status": {"code": 2 if failed else 0, "message": str(tags.get("otel.status_description") or "")},
    }
    scope = str(tags.get("otel.scope.name") or tags.get("otel.library.name") or "")
    return group(converted, _values(process.tags) | {"service.name": process.serviceName}, scope)


def _event(log: _Log) -> dict[str, Any]:
    name = next((str(tag.value) for tag in log.fields if tag.key == "event"), "")
    return {"name": name, "timeUnixNano": log.timestamp * 1000, "attributes": pairs(_values(log.fields))}


def _values(tags: list[_Tag] | None) -> dict[str, Any]:
    return {tag.key: tag.value for tag in tags or ()}
