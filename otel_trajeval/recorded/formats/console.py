"""What the console exporters of OpenTelemetry's Python SDK print: spans, and log records."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct, field

from otel_trajeval.documents import Document
from otel_trajeval.recorded.formats.export import Export, from_otlp_json
from otel_trajeval.recorded.formats.spans import convert, event, group, nanoseconds, pairs, typed

NAME = "the Python SDK's console exporter"
# They print among whatever else the program does, so each record is found by how it opens.
SPAN_OPENING = re.compile(r'\{\s*"name": "(?:[^"\\\n]|\\.)*",\s*"context": \{\s*"trace_id": "0x')
OPENING = re.compile(rf'{SPAN_OPENING.pattern}|\{{\r?\n    "body": |\{{"body": (?=.*"severity_number": )')


class _Context(Struct):
    trace_id: str
    span_id: str


class _Status(Struct):
    status_code: str = "UNSET"
    description: str = ""


class _Event(Struct):
    name: str
    timestamp: str
    attributes: dict[str, Any] | None = None


class _Link(Struct):
    context: _Context
    attributes: dict[str, Any] | None = None


class _Span(Struct):
    name: str
    context: _Context
    kind: str
    start_time: str | None
    end_time: str | None
    parent_id: str | None = None
    status: _Status = field(default_factory=_Status)
    attributes: dict[str, Any] | None = None
    events: list[_Event] = []
    links: list[_Link] = []
    resource: dict[str, Any] = {}


class _Log(Struct):
    body: Any
    trace_id: str
    span_id: str
    timestamp: str | None = None
    observed_timestamp: str | None = None
    event_name: str | None = None
    attributes: dict[str, Any] | None = None


def recognises(data: Any) -> bool:
    return isinstance(data, dict) and (
        data.keys() >= {"context", "kind", "start_time"} or data.keys() >= {"body", "severity_number", "span_id"}
    )


def read(document: Document) -> Iterator[Export]:
    if "context" in document.data:
        span = convert(document.data, _Span, "span of the console exporter")
        yield from_otlp_json(document, {"resourceSpans": [_group(span)]})
        return
    log = convert(document.data, _Log, "log record of the console exporter")
    if log.trace_id.strip("0x"):
        record = {
            **_ids(log),
            "timeUnixNano": nanoseconds(log.timestamp or log.observed_timestamp),
            "eventName": log.event_name,
            "body": None if log.body is None else typed(log.body),
            "attributes": pairs(log.attributes),
        }
        yield from_otlp_json(document, {"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]}, "logs")


def _group(span: _Span) -> dict[str, Any]:
    converted = {
        **_ids(span.context),
        "parentSpanId": (span.parent_id or "").removeprefix("0x"),
        "name": span.name,
        "kind": span.kind.replace("SpanKind.", "SPAN_KIND_"),
        "startTimeUnixNano": nanoseconds(span.start_time),
        "endTimeUnixNano": nanoseconds(span.end_time),
        "attributes": pairs(span.attributes),
        "events": [event(each.name, each.timestamp, each.attributes) for each in span.events],
        "links": [{**_ids(link.context), "attributes": pairs(link.attributes)} for link in span.links],
        "status": {"code": f"STATUS_CODE_{span.status.status_code}", "message": span.status.description},
    }
    nested = span.resource.get("attributes")  # older releases print them bare
    return group(converted, nested if isinstance(nested, dict) else span.resource)


def _ids(holder: _Context | _Log) -> dict[str, str]:
    return {"traceId": holder.trace_id.removeprefix("0x"), "spanId": holder.span_id.removeprefix("0x")}
