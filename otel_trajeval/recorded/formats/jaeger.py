"""A trace from Jaeger's JSON API, rewritten as OTLP JSON."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from otel_trajeval.documents import Document
from otel_trajeval.otlp import Undecodable
from otel_trajeval.recorded.formats.export import Export, from_otlp_json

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
    return "spans" in data or listed == [] or (isinstance(listed, list) and any(map(recognises, listed)))


def read(document: Document) -> Iterator[Export]:
    for trace in [document.data] if "spans" in document.data else document.data["data"]:
        yield from_otlp_json(document, to_otlp_json(trace))


def to_otlp_json(document: Any) -> dict[str, Any]:
    """Raises `Undecodable`."""
    try:
        trace = msgspec.convert(document, _Trace)
    except msgspec.ValidationError as error:
        raise Undecodable(f"not a valid Jaeger trace: {error}") from None
    return {"resourceSpans": [_group(span, trace.processes.get(span.processID, _Process())) for span in trace.spans]}


def _group(span: _Span, process: _Process) -> dict[str, Any]:
    tags = {tag.key: tag.value for tag in span.tags or ()}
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
        "attributes": _attributes(span.tags or []),
        "events": [_event(log) for log in span.logs or ()],
        "status": {"code": 2 if failed else 0, "message": str(tags.get("otel.status_description") or "")},
    }
    resource = _attributes([_Tag("service.name", process.serviceName), *(process.tags or ())])
    scope = str(tags.get("otel.scope.name") or tags.get("otel.library.name") or "")
    return {"resource": {"attributes": resource}, "scopeSpans": [{"scope": {"name": scope}, "spans": [converted]}]}


def _event(log: _Log) -> dict[str, Any]:
    name = next((str(tag.value) for tag in log.fields if tag.key == "event"), "")
    return {"name": name, "timeUnixNano": log.timestamp * 1000, "attributes": _attributes(log.fields)}


def _attributes(tags: list[_Tag]) -> list[dict[str, Any]]:
    kinds = {bool: "boolValue", int: "intValue", float: "doubleValue"}
    return [{"key": tag.key, "value": {kinds.get(type(tag.value), "stringValue"): tag.value}} for tag in tags]
