"""Decodes a trace that may hold more attributes than fit in memory. Its fragments are never joined or copied."""

from collections.abc import Iterable
from typing import Final

from xxhash import xxh3_128_digest

from otel_trajeval.otlp import tags
from otel_trajeval.otlp.allowance import Allowance
from otel_trajeval.otlp.span import LogRecord, Source, Span, attach_logs, scope_name
from otel_trajeval.otlp.wire import Fields, pair_at

# Estimates in bytes of what is held before any value is decoded.
_PER_ATTRIBUTE: Final = 220
_PER_EVENT: Final = 440
_PER_NAME_BYTE: Final = 16  # a name is copied into steps and messages
_USUAL_KEY: Final = 127


class _Record:
    """Where a span or a log record lies, and what it would take to hold it."""

    def __init__(self, fields: Fields) -> None:
        self.data, self.start, self.end = fields.data, fields.start, fields.end
        self.span_id = b""
        self.time = 0
        self.cost = 0
        self.source: Source | None = None
        self.scope = ""


class LargeTrace:
    def __init__(self, fragments: Iterable[bytes], room: int) -> None:
        """Keeps the earliest spans whose attributes, events and names fit in `room`."""
        self._room = room
        self._spans: dict[bytes, _Record] = {}
        self._logs: dict[bytes, dict[bytes, _Record]] = {}  # by span, and by digest
        self._sources: dict[bytes, tuple[Source, int]] = {}
        self._scopes: dict[str, str] = {}
        self.longest_value = 0  # in bytes, or a little more
        for fragment in fragments:
            fields = Fields(fragment, 0, len(fragment))
            while tag := fields.advance():
                if tag == tags.RESOURCE_SPANS:
                    self._note_resource(fields.inside())
                elif tag == tags.FRAGMENT_LOG:
                    self._note_log(fields)
        self._kept = self._earliest()

    def left_out_from(self) -> int | None:
        """When the first span that is left out started."""
        kept = set(self._kept)
        return min([record.time for record in self._spans.values() if record not in kept], default=None)

    def leave_out_the_later_half(self) -> None:
        del self._kept[len(self._kept) // 2 :]

    def spans(self, allowance: Allowance) -> list[Span]:
        spans: dict[bytes, Span] = {}
        logs: list[LogRecord] = []
        for record in self._kept:
            assert record.source is not None
            span = spans[record.span_id] = Span(Fields(record.data, record.start, record.end), record.source)
            span.scope = record.scope
            logs += [LogRecord(log.data, log.start, log.end) for log in self._logs.get(record.span_id, {}).values()]
        attach_logs(logs, spans)
        for span in spans.values():
            span.allowance = span.resource.allowance = allowance
            for event in span.events:
                event.allowance = allowance
        return list(spans.values())

    def _earliest(self) -> list[_Record]:
        """The order of their arrival plays no part, so that a file gives what the service gives."""
        kept, room = [], self._room
        unpaid: dict[object, int] = {scope: len(scope) * _PER_NAME_BYTE for scope in self._scopes}
        unpaid.update(self._sources.values())
        for record in sorted(self._spans.values(), key=lambda record: (record.time, record.span_id)):
            cost = record.cost + sum([log.cost for log in self._logs.get(record.span_id, {}).values()])
            cost += unpaid[record.source] + unpaid[record.scope]
            if cost <= room:
                kept.append(record)
                room -= cost
                unpaid[record.source] = unpaid[record.scope] = 0
        return kept

    def _note_resource(self, fields: Fields) -> None:
        records: list[_Record] = []
        data, start, end = fields.data, 0, 0
        while tag := fields.advance():
            if tag == tags.RESOURCE:
                start, end = fields.start, fields.end
            elif tag == tags.SCOPE_SPANS:
                records += self._note_scope(fields.inside())
        digest = xxh3_128_digest(memoryview(data)[start:end])
        if digest not in self._sources:
            source = Source(data)
            source.fields, source.raw = Fields(data, start, end), digest
            self._sources[digest] = source, self._cost(Fields(data, start, end), tags.RESOURCE_ATTRIBUTE, 0)
        for record in records:
            record.source = self._sources[digest][0]
            self._spans[record.span_id] = record

    def _note_scope(self, fields: Fields) -> list[_Record]:
        records, name = [], ""
        while tag := fields.advance():
            if tag == tags.SPAN:
                records.append(self._note_span(fields))
            elif tag == tags.SCOPE:
                name = scope_name(fields.inside())
        name = self._scopes.setdefault(name, name)
        for record in records:
            record.scope = name
        return records

    def _note_span(self, field: Fields) -> _Record:
        record, fields = _Record(field), field.inside()
        while (tag := fields.advance()) and not (record.cost > self._room and record.span_id):
            if tag == tags.ATTRIBUTE:
                record.cost += self._attribute_cost(fields)
            elif tag == tags.SPAN_ID:
                record.span_id = fields.content()
            elif tag == tags.START:
                record.time = fields.fixed()
            elif tag == tags.EVENT:
                record.cost += _PER_EVENT + self._cost(fields.inside(), tags.EVENT_ATTRIBUTE, tags.EVENT_NAME)
            elif tag in (tags.NAME, tags.STATUS, tags.LINK):
                record.cost += (fields.end - fields.start) * _PER_NAME_BYTE
        return record

    def _note_log(self, field: Fields) -> None:
        record, fields = _Record(field), field.inside()
        record.cost = _PER_EVENT + self._cost(field.inside(), tags.LOG_ATTRIBUTE, tags.LOG_NAME)
        while tag := fields.advance():
            if tag == tags.LOG_SPAN_ID:
                record.span_id = fields.content()
            elif tag == tags.LOG_BODY:
                self.longest_value = max(self.longest_value, fields.end - fields.start)
        digest = xxh3_128_digest(memoryview(record.data)[record.start : record.end])
        self._logs.setdefault(record.span_id, {})[digest] = record

    def _cost(self, fields: Fields, attribute: int, name: int) -> int:
        cost = 0
        while (tag := fields.advance()) and cost <= self._room:
            if tag == attribute:
                cost += self._attribute_cost(fields)
            elif tag == name:
                cost += (fields.end - fields.start) * _PER_NAME_BYTE
        return cost

    def _attribute_cost(self, field: Fields) -> int:
        size = field.end - field.start
        if size <= _USUAL_KEY:
            return _PER_ATTRIBUTE
        self.longest_value = max(self.longest_value, size)
        key_start, key_end, _, _ = pair_at(field.data, field.start, field.end)
        return _PER_ATTRIBUTE + max(key_end - key_start - _USUAL_KEY, 0) * _PER_NAME_BYTE
