"""Spans from Phoenix: a page of either span route, single spans, or a data frame that pandas wrote as JSON."""

from collections.abc import Iterator
from typing import Any, Literal

import msgspec
from msgspec import Struct

from otel_trajeval.documents import Document
from otel_trajeval.recorded.formats.export import Export, as_page, from_otlp_json
from otel_trajeval.recorded.formats.spans import convert, event, flattened, group, nanoseconds, pairs

NAME = "Phoenix"
_TRACE_COLUMN = "context.trace_id"
_KIND = "openinference.span.kind"
# Phoenix parses these, and gives them back in pieces.
_JSON_ATTRIBUTES = ("metadata", "tool.parameters", "langsmith.metadata.usage_metadata")


class _Context(Struct):
    trace_id: str
    span_id: str


class _Event(Struct):
    name: str
    timestamp: str | int | float | None = None
    attributes: dict[str, Any] | None = None


class _Span(Struct):
    name: str
    context: _Context
    start_time: str | int | float
    end_time: str | int | float
    parent_id: str | None = None
    span_kind: str | None = None
    status_code: Literal["OK", "ERROR", "UNSET"] | None = None
    status_message: str | None = None
    attributes: dict[str, Any] | None = None
    events: list[_Event] | None = None


class _Pair(Struct):
    key: str
    value: dict[str, Any] | None = None


def recognises(data: Any) -> bool:
    return isinstance(data, dict) and _is_span(next(_rows(data), None))


def read(document: Document) -> Iterator[Export]:
    data = document.data
    groups = [group(_otlp_span(row) if _is_otlp(row) else _span(row), {}) for row in _rows(data)]
    export = from_otlp_json(document, {"resourceSpans": groups})
    yield as_page(export, is_last=not data["next_cursor"]) if "next_cursor" in data else export


def _is_otlp(row: Any) -> bool:
    return isinstance(row, dict) and row.keys() >= {"trace_id", "span_id", "start_time_unix_nano"}


def _is_span(row: Any) -> bool:
    return _is_otlp(row) or (isinstance(row, dict) and (_TRACE_COLUMN in row or row.keys() >= {"context", "span_kind"}))


def _rows(data: dict[str, Any]) -> Iterator[Any]:
    """`to_json` has an orientation for each way to lay out a table."""
    if isinstance(keys := data.get(_TRACE_COLUMN), dict):
        columns = {name: cells for name, cells in data.items() if isinstance(cells, dict)}
        yield from ({name: cells.get(key) for name, cells in columns.items()} for key in keys)
    elif _is_span(data):
        yield data
    elif not isinstance(rows := data.get("data"), list):
        yield from data.values() if _TRACE_COLUMN in _first(data) else ()
    elif isinstance(names := data.get("columns"), list):
        yield from (dict(zip(map(str, names), row, strict=False)) if isinstance(row, list) else row for row in rows)
    else:
        yield from rows


def _first(data: dict[str, Any]) -> dict[str, Any]:
    return first if isinstance(first := next(iter(data.values()), None), dict) else {}


def _span(row: Any) -> dict[str, Any]:
    if isinstance(row, dict) and _TRACE_COLUMN in row:
        context = {"trace_id": row[_TRACE_COLUMN], "span_id": row.get("context.span_id")}
        cells = {
            str(name).removeprefix("attributes."): row[name] for name in row if str(name).startswith("attributes.")
        }
        row = {**row, "context": context, "attributes": cells}
    span = convert(row, _Span, "Phoenix span")
    attributes = {_KIND: span.span_kind} | dict(flattened(span.attributes))
    return {
        "traceId": span.context.trace_id,
        "spanId": span.context.span_id,
        "parentSpanId": span.parent_id,
        "name": span.name,
        "startTimeUnixNano": nanoseconds(span.start_time),
        "endTimeUnixNano": nanoseconds(span.end_time),
        "attributes": pairs(_as_sent(attributes)),
        "events": [event(each.name, each.timestamp, dict(flattened(each.attributes))) for each in span.events or ()],
        "status": {"code": f"STATUS_CODE_{span.status_code or 'UNSET'}", "message": span.status_message},
    }


def _otlp_span(row: dict[str, Any]) -> dict[str, Any]:
    """The `otlpv1` route spells a span as protobuf's field names do."""
    events = convert(row.get("events") or [], list[dict[str, Any]], "list of Phoenix events")
    return {
        "traceId": row["trace_id"],
        "spanId": row["span_id"],
        "parentSpanId": row.get("parent_span_id"),
        "name": row.get("name"),
        "startTimeUnixNano": row["start_time_unix_nano"],
        "endTimeUnixNano": row.get("end_time_unix_nano"),
        "attributes": pairs(_as_sent(_plain_attributes(row))),
        "events": [
            {
                "name": one.get("name"),
                "timeUnixNano": one.get("time_unix_nano"),
                "attributes": pairs(_plain_attributes(one)),
            }
            for one in events
        ],
        "status": row.get("status"),
    }


def _plain_attributes(holder: dict[str, Any]) -> dict[str, Any]:
    listed = convert(holder.get("attributes") or [], list[_Pair], "list of Phoenix attributes")
    return {pair.key: _plain(pair.value) for pair in listed}


def _plain(value: Any) -> Any:
    held = next((item for item in value.values() if item is not None), None) if isinstance(value, dict) else None
    return (
        [_plain(item) for item in held["values"]]
        if isinstance(held, dict) and isinstance(held.get("values"), list)
        else held
    )


def _as_sent(attributes: dict[str, Any]) -> dict[str, Any]:
    # Phoenix gives every span a kind, which would hide the vocabulary that it was sent in.
    if attributes.get(_KIND) == "UNKNOWN" or any(key.startswith(("traceloop.", "langsmith.")) for key in attributes):
        attributes.pop(_KIND, None)
    for name in _JSON_ATTRIBUTES:
        whole: dict[str, Any] = {}
        for key in [key for key in attributes if key.startswith(f"{name}.")]:
            *path, leaf = key.removeprefix(f"{name}.").split(".")
            holder = whole
            for part in path:
                if not isinstance(holder.get(part), dict):
                    holder[part] = {}
                holder = holder[part]
            holder[leaf] = attributes.pop(key)
        if whole:
            attributes[name] = msgspec.json.encode(_with_lists(whole)).decode()
    return attributes


def _with_lists(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    items = {key: _with_lists(item) for key, item in value.items()}
    return list(items.values()) if items and all(key.isdecimal() for key in items) else items
