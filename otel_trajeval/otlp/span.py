"""Spans as views: an attribute is decoded only when it is asked for."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from otel_trajeval.otlp import views

_MAX_DEPTH = 32
_STATUS_ERROR = 2
KIND_SERVER = 2
REMOTENESS_KNOWN = 0x100
REMOTE_PARENT = 0x300
NO_SPAN = bytes(8)


def _plain(value: Any, depth: int = 0) -> Any:
    kind = value.WhichOneof("kind")
    if kind == "text":
        return value.text.decode("utf-8", "replace")
    if kind is None or depth > _MAX_DEPTH:
        return None
    try:
        if kind == "array":
            return [_plain(item, depth + 1) for item in views.parse(views.Array, value.array).values]
        if kind == "table":
            table = views.parse(views.Table, value.table).values
            return {key: _plain(table[key], depth + 1) for key in sorted(table, key=str) if type(key) is str}
    except views.Undecodable:
        return None
    return value.blob.decode("utf-8", "replace") if kind == "blob" else getattr(value, kind)


class Attributed(Struct, gc=False):
    attributes: Any

    def value(self, key: str) -> Any:
        return self.first((key,))

    def text(self, key: str) -> str | None:
        if key not in self.attributes:
            return None
        found = self.attributes[key]
        if text := found.text:
            return text.decode("utf-8", "replace")  # type: ignore[no-any-return]
        value = _plain(found)
        return None if value is None or value == "" else str(value)

    def first(self, keys: Iterable[str]) -> Any:
        """The value of the first of these keys that is set."""
        attributes = self.attributes
        for key in keys:
            if key in attributes:
                found = attributes[key]
                text = found.text
                return text.decode("utf-8", "replace") if text else found.integer or _plain(found)
        return None

    def first_text(self, keys: Iterable[str]) -> str | None:
        attributes = self.attributes
        for key in keys:
            if key in attributes:
                return self.text(key)
        return None

    def with_prefix(self, prefix: str) -> dict[str, Any]:
        """Scans every key, so it is for indexed attributes only."""
        attributes, length = self.attributes, len(prefix)
        return {key[length:]: _plain(attributes[key]) for key in attributes if key[:length] == prefix}


class Event(Attributed, gc=False):
    """A span event, or a log record joined to its span."""

    name: str
    body_view: Any = None

    @property
    def body(self) -> Any:
        return None if self.body_view is None else _plain(self.body_view)


class Span(Attributed, gc=False):
    span_id: bytes
    parent_id: bytes
    name: str
    start: int  # Unix nanoseconds
    end: int
    scope: str
    resource: Attributed
    view: Any
    logs: tuple[Event, ...] = ()

    @property
    def events(self) -> list[Event]:
        events = [Event(event.attributes, event.name.decode("utf-8", "replace")) for event in self.view.events[:]]
        events += self.logs
        return events

    @property
    def has_error_status(self) -> bool:
        return bool(self.view.status.code == _STATUS_ERROR)

    @property
    def status_message(self) -> str:
        return str(self.view.status.message, errors="replace")

    @property
    def lost_content(self) -> bool:
        """Whether the SDK's limits dropped some of its attributes or events."""
        return bool(self.view.dropped_attributes or self.view.dropped_events)

    @property
    def has_remote_parent(self) -> bool:
        return bool(self.view.flags & REMOTE_PARENT == REMOTE_PARENT)

    @property
    def is_unflagged_server(self) -> bool:
        """Older SDKs set no flags, and then only the kind hints that the parent is in another process."""
        return bool(self.view.kind == KIND_SERVER and not self.view.flags & REMOTENESS_KNOWN)


def log_event_name(record: Any) -> str:
    return record.name.decode("utf-8", "replace") or Attributed(record.attributes).text("event.name") or ""


def decode_spans(fragments: bytes) -> list[Span]:
    """The distinct spans in one trace's concatenated fragments."""
    message = views.parse(views.Traces, fragments)
    spans: dict[bytes, Span] = {}
    for group in message.resources[:]:
        resource = Attributed(group.resource.attributes)
        for scoped in group.scopes[:]:
            scope = scoped.scope.name.decode("utf-8", "replace")
            for view in scoped.records[:]:
                span_id, parent_id = view.span_id, view.parent_id
                spans[span_id] = Span(
                    view.attributes,
                    span_id,
                    b"" if parent_id == NO_SPAN else parent_id,
                    view.name.decode("utf-8", "replace"),
                    view.start,
                    view.end,
                    scope,
                    resource,
                    view,
                )
    if message.logs:
        _join_logs(message.logs, spans)
    return list(spans.values())


def _join_logs(records: Iterable[Any], spans: dict[bytes, Span]) -> None:
    distinct = {record.SerializeToString(deterministic=True): record for record in records}
    joined: dict[bytes, list[Event]] = {}
    for record in sorted(distinct.values(), key=lambda record: (record.time, record.observed)):
        joined.setdefault(record.span_id, []).append(Event(record.attributes, log_event_name(record), record.body))
    for span_id in joined.keys() & spans.keys():
        spans[span_id].logs = tuple(joined[span_id])
