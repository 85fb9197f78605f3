"""Spans, their events and their log records, over the bytes that they came in."""

import re
from typing import Any, Final, final

from mypy_extensions import i64

from otel_trajeval.otlp import tags
from otel_trajeval.otlp.values import Attributed
from otel_trajeval.otlp.wire import Fields

_STATUS_ERROR: Final = 2
KIND_SERVER: Final = 2
_KIND_PRODUCER: Final = 4
KIND_CONSUMER: Final = 5
REMOTENESS_KNOWN: Final = 0x100
REMOTE_PARENT: Final = 0x300
NO_SPAN: Final = bytes(8)


class Event(Attributed):
    """A span event, or a log record joined to its span."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self.name = ""
        self.body_at = (0, 0)

    @property
    def body(self) -> Any:
        return self.decode(self.body_at[0], self.body_at[1])


@final
class LogRecord(Event):
    def __init__(self, data: bytes, start: i64, end: i64) -> None:
        super().__init__(data)
        self.trace_id = self.span_id = b""
        self.time = self.observed = 0
        fields = Fields(data, start, end)
        while tag := fields.advance():
            if tag == tags.LOG_ATTRIBUTE:
                self.add(fields)
            elif tag == tags.LOG_BODY:
                self.body_at = (fields.start, fields.end)
            elif tag == tags.LOG_NAME:
                self.name = fields.text()
            elif tag == tags.LOG_TRACE_ID:
                self.trace_id = fields.content()
            elif tag == tags.LOG_SPAN_ID:
                self.span_id = fields.content()
            elif tag == tags.LOG_TIME:
                self.time = fields.fixed()
            elif tag == tags.LOG_OBSERVED:
                self.observed = fields.fixed()
        self.name = self.name or self.text("event.name") or ""


@final
class Source:
    """A resource. Nearly every export repeats it, so it is read on demand."""

    def __init__(self, data: bytes) -> None:
        self.fields = Fields(data, 0, 0)
        self.raw = b""
        self._read: Attributed | None = None

    def read(self) -> Attributed:
        if self._read is None:
            self._read = Attributed(self.fields.data)
            while tag := self.fields.advance():
                if tag == tags.RESOURCE_ATTRIBUTE:
                    self._read.add(self.fields)
        return self._read


@final
class Span(Attributed):
    def __init__(self, fields: Fields, source: Source) -> None:
        super().__init__(fields.data)
        self.span_id = self.parent_id = b""
        self.name = self.scope = self.status_message = ""
        self.start = self.end = 0  # Unix nanoseconds
        self.status = self._kind = self._flags = 0
        self.lost_content = False  # the SDK's limits dropped some of its attributes or events
        self.lost_attributes = False
        self.events: list[Event] = []
        self.has_links = False
        self._source = source
        self._first: i64 = fields.start
        self._read(fields)
        self._last: i64 = fields.end

    def _read(self, fields: Fields) -> None:
        while tag := fields.advance():
            if tag == tags.ATTRIBUTE:
                self.add(fields)
            elif tag == tags.SPAN_ID:
                self.span_id = fields.content()
            elif tag == tags.PARENT_ID:
                parent_id = fields.content()
                self.parent_id = b"" if parent_id == NO_SPAN else parent_id
            elif tag == tags.NAME:
                self.name = fields.text()
            elif tag == tags.START:
                self.start = fields.fixed()
            elif tag == tags.END:
                self.end = fields.fixed()
            elif tag == tags.KIND:
                self._kind = fields.varint()
            elif tag == tags.FLAGS:
                self._flags = fields.fixed()
            elif tag == tags.STATUS:
                self._read_status(fields.inside())
            elif tag == tags.EVENT:
                self.events.append(_event(fields.inside()))
            elif tag == tags.LINK:
                self.has_links = True
            elif tag in (tags.DROPPED_ATTRIBUTES, tags.DROPPED_EVENTS) and fields.varint():
                self.lost_content = True
                self.lost_attributes |= tag == tags.DROPPED_ATTRIBUTES

    def _read_status(self, fields: Fields) -> None:
        while tag := fields.advance():
            if tag == tags.STATUS_CODE:
                self.status = fields.varint()
            elif tag == tags.STATUS_MESSAGE:
                self.status_message = fields.text()

    def trace_id(self) -> bytes:
        return _ids(Fields(self.data, self._first, self._last))[0]

    def holds(self, pattern: re.Pattern[bytes]) -> bool:
        """Anywhere in its bytes, none of which are decoded."""
        return pattern.search(self.data, self._first, self._last) is not None

    def all_links(self) -> list[bytes]:
        """Each is a trace id and then a span id."""
        return links_of(Fields(self.data, self._first, self._last)) if self.has_links else []

    def links(self) -> list[bytes]:
        """Those to other traces, from a span that may take up their work: a root or a consumer."""
        own = self.trace_id()
        return [link for link in self.all_links() if link[:16] != own] if self.is_consumer or not self.parent_id else []

    @property
    def resource(self) -> Attributed:
        return self._source.read()

    @property
    def process(self) -> bytes:
        """Equal for the spans of one process, which share a clock."""
        return self._source.raw

    @property
    def has_error_status(self) -> bool:
        return self.status == _STATUS_ERROR

    def fail(self, message: str) -> None:
        """For an emitter that keeps a failure in an attribute, and leaves the status alone."""
        self.status, self.status_message = _STATUS_ERROR, self.status_message or message

    @property
    def has_remote_parent(self) -> bool:
        return self._flags & REMOTE_PARENT == REMOTE_PARENT

    @property
    def is_server(self) -> bool:
        return self._kind == KIND_SERVER

    @property
    def is_producer(self) -> bool:
        return self._kind == _KIND_PRODUCER

    @property
    def is_consumer(self) -> bool:
        return self._kind == KIND_CONSUMER

    @property
    def is_unflagged_server(self) -> bool:
        """Older SDKs set no flags, and then only the kind hints that the parent is in another process."""
        return self._kind == KIND_SERVER and not self._flags & REMOTENESS_KNOWN


def links_of(span: Fields) -> list[bytes]:
    links = []
    while tag := span.advance():
        if tag == tags.LINK:
            trace_id, span_id = _ids(span.inside())
            if len(trace_id) == 16 and len(span_id) == 8 and span_id != NO_SPAN:
                links.append(trace_id + span_id)
    return list(dict.fromkeys(links))


def _ids(fields: Fields) -> tuple[bytes, bytes]:
    trace_id = span_id = b""
    while tag := fields.advance():
        if tag == tags.TRACE_ID:
            trace_id = fields.content()
        elif tag == tags.SPAN_ID:
            span_id = fields.content()
    return trace_id, span_id


def _event(fields: Fields) -> Event:
    event = Event(fields.data)
    while tag := fields.advance():
        if tag == tags.EVENT_ATTRIBUTE:
            event.add(fields)
        elif tag == tags.EVENT_NAME:
            event.name = fields.text()
    return event


def scope_name(scope: Fields) -> str:
    name = ""
    while tag := scope.advance():
        if tag == tags.SCOPE_NAME:
            name = scope.text()
    return name


def decode_spans(fragments: bytes) -> list[Span]:
    """The distinct spans in one trace's concatenated fragments."""
    spans: dict[bytes, Span] = {}
    logs: list[bytes] = []
    fields = Fields(fragments, 0, len(fragments))
    while tag := fields.advance():
        if tag == tags.RESOURCE_SPANS:
            _read_resource(fields.inside(), spans)
        elif tag == tags.FRAGMENT_LOG:
            logs.append(fields.content())
    if logs:
        attach_logs([LogRecord(data, 0, len(data)) for data in dict.fromkeys(logs)], spans)
    return list(spans.values())


def _read_resource(fields: Fields, spans: dict[bytes, Span]) -> None:
    source = Source(fields.data)
    while tag := fields.advance():
        if tag == tags.RESOURCE:
            source.fields, source.raw = fields.inside(), fields.content()
        elif tag == tags.SCOPE_SPANS:
            for span in _read_scope(fields.inside(), source):
                spans[span.span_id] = span


def _read_scope(fields: Fields, source: Source) -> list[Span]:
    spans, name = [], ""
    while tag := fields.advance():
        if tag == tags.SPAN:
            spans.append(Span(fields.inside(), source))
        elif tag == tags.SCOPE:
            name = scope_name(fields.inside())
    for span in spans:  # the scope may come after them
        span.scope = name
    return spans


def attach_logs(records: list[LogRecord], spans: dict[bytes, Span]) -> None:
    for record in sorted(records, key=lambda record: (record.time, record.observed)):
        if span := spans.get(record.span_id):
            span.events.append(record)
