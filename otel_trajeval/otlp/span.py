"""Spans as views: an attribute is decoded only when it is asked for."""

from collections.abc import Iterable
from typing import Any, Final

from otel_trajeval.otlp import views
from otel_trajeval.otlp.values import decoded, plain

_STATUS_ERROR: Final = 2
KIND_SERVER: Final = 2
REMOTENESS_KNOWN: Final = 0x100
REMOTE_PARENT: Final = 0x300
NO_SPAN: Final = bytes(8)


class Attributed:
    def __init__(self, attributes: Any) -> None:
        self.attributes = attributes

    def value(self, key: str) -> Any:
        return plain(self.attributes[key]) if key in self.attributes else None

    def text(self, key: str) -> str | None:
        return _as_text(self.value(key))

    def first(self, keys: tuple[str, ...]) -> Any:
        """The value of the first of these keys that is set."""
        attributes = self.attributes
        for key in keys:
            if key in attributes:
                return plain(attributes[key])
        return None

    def first_text(self, keys: tuple[str, ...]) -> str | None:
        return _as_text(self.first(keys))

    def with_prefix(self, prefix: str) -> dict[str, Any]:
        """Scans every key, so it is for indexed attributes only."""
        attributes = self.attributes
        return {
            key.removeprefix(prefix): plain(attributes[key])
            for key in attributes
            if isinstance(key, str) and key.startswith(prefix)
        }


def _as_text(value: Any) -> str | None:
    return value or None if isinstance(value, str) else None if value is None else str(value)


class Event(Attributed):
    """A span event, or a log record joined to its span."""

    def __init__(self, attributes: Any, name: str, body: bytes = b"") -> None:
        self.attributes, self.name, self._body = attributes, name, body

    @property
    def body(self) -> Any:
        return plain(self._body)


class Span(Attributed):
    def __init__(self, view: Any, scope: str, resource: Attributed) -> None:
        parent_id: bytes = view.parent_id
        self.attributes = view.attributes
        self.span_id: bytes = view.span_id
        self.parent_id = b"" if parent_id == NO_SPAN else parent_id
        self.name = decoded(view.name)
        self.start: int = view.start  # Unix nanoseconds
        self.end: int = view.end
        self.view, self.scope, self.resource = view, scope, resource
        self.logs: tuple[Event, ...] = ()
        self._events: list[Event] | None = None
        self._status = -1

    @property
    def events(self) -> list[Event]:
        if self._events is None:
            self._events = [Event(event.attributes, decoded(event.name)) for event in self.view.events[:]]
            self._events += self.logs
        return self._events

    @property
    def status(self) -> int:
        if self._status < 0:
            self._status = self.view.status.code
        return self._status

    @property
    def has_error_status(self) -> bool:
        return self.status == _STATUS_ERROR

    @property
    def status_message(self) -> str:
        return decoded(self.view.status.message)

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
    return decoded(record.name) or Attributed(record.attributes).text("event.name") or ""


def decode_spans(fragments: bytes) -> list[Span]:
    """The distinct spans in one trace's concatenated fragments."""
    message = views.parse(views.Traces, fragments)
    spans: dict[bytes, Span] = {}
    for group in message.resources[:]:
        resource = Attributed(group.resource.attributes)
        for scoped in group.scopes[:]:
            scope = decoded(scoped.scope.name)
            for view in scoped.records[:]:
                span = Span(view, scope, resource)
                spans[span.span_id] = span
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
