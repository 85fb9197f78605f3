"""Writes decoded JSON messages as protobuf, by OTLP's field numbers. Building protobuf's objects costs far more."""

import base64
import re
import struct
from typing import Final

from otel_trajeval.model.memo import Memo
from otel_trajeval.otlp import messages
from otel_trajeval.otlp.wire import FIXED32, FIXED64, SIZED, VARINT

_BYTES: Final = [bytes([number]) for number in range(256)]
# The tag and the size of each short field, by its number times 128 plus its size.
_HEADS: Final = [_BYTES[field << 3 | SIZED] + _BYTES[size] for field in range(16) for size in range(128)]
_KINDS: Final = [
    f"SPAN_KIND_{kind}" for kind in ("UNSPECIFIED", "INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER")
]
_CODES: Final = [f"STATUS_CODE_{code}" for code in ("UNSET", "OK", "ERROR")]
_ENUM_NUMBER: Final = re.compile(r"-?[0-9]{1,10}")
_BASE64_ID_LENGTHS: Final = (11, 12, 22, 24)  # of 8 and 16 bytes, with and without padding


def encode_request(request: messages.Traces | messages.Logs) -> bytes:
    """Raises `ValueError`."""
    parts = []
    if isinstance(request, messages.Traces):
        for traced in request.resource_spans or ():
            scopes = [_scoped(one, [_span(span) for span in one.spans or ()]) for one in traced.scope_spans or ()]
            parts.append(_resourced(traced, scopes))
    else:
        for logged in request.resource_logs or ():
            scopes = [_scoped(each, [_log(log) for log in each.log_records or ()]) for each in logged.scope_logs or ()]
            parts.append(_resourced(logged, scopes))
    return b"".join(parts)


def sized(field: int, content: bytes) -> bytes:
    return _head(field, len(content)) + content


def from_base64(text: str) -> bytes:
    """In either alphabet, with or without padding. Raises `ValueError`."""
    return base64.b64decode(text + "=" * (-len(text) % 4), b"-_", validate=True)


def _head(field: int, size: int) -> bytes:
    return _HEADS[field << 7 | size] if size < 128 and field < 16 else _varint(field << 3 | SIZED) + _varint(size)


def _varint(number: int) -> bytes:
    return _BYTES[number] if number < 128 else _BYTES[number & 127 | 128] + _varint(number >> 7)


def _number(field: int, number: int | None) -> bytes:
    return _varint(field << 3 | VARINT) + _varint(number) if number else b""


def _text(field: int, text: str | None) -> bytes:
    return sized(field, text.encode()) if text else b""


def _time(field: int, time: int | None) -> bytes:
    if time and not 0 < time < 1 << 64:
        raise ValueError(f"the time {time} is out of range")
    return _varint(field << 3 | FIXED64) + time.to_bytes(8, "little") if time else b""


def _flags(field: int, flags: int | None) -> bytes:
    return _varint(field << 3 | FIXED32) + flags.to_bytes(4, "little") if flags else b""


def _choice(field: int, choice: int | str | None, names: list[str]) -> bytes:
    if not isinstance(choice, str):
        return _number(field, (choice or 0) % (1 << 64))
    if _ENUM_NUMBER.fullmatch(choice):
        return _choice(field, int(choice), names)
    if choice not in names:
        raise ValueError(f"{choice[:40]!r} is none of {', '.join(names)}")
    return _number(field, names.index(choice))


def _id(field: int, text: str | None) -> bytes:
    if not text:
        return b""
    try:
        # protobuf's generic JSON printer writes base64.
        return sized(field, from_base64(text) if len(text) in _BASE64_ID_LENGTHS else bytes.fromhex(text))
    except ValueError:
        return sized(field, b"?" * 17)  # of the wrong length, so only this record is rejected


def _value(value: messages.Value) -> bytes:
    """A zero is written too, since it says which kind the value is."""
    if (text := value.string_value) is not None:
        return sized(1, text.encode())
    if (number := value.int_value) is not None:
        return _BYTES[3 << 3 | VARINT] + _varint(number + (1 << 64) if number < 0 else number)
    if value.bool_value is not None:
        return _BYTES[2 << 3 | VARINT] + _BYTES[value.bool_value]
    if value.double_value is not None:
        return _BYTES[4 << 3 | FIXED64] + struct.pack("<d", value.double_value)
    if value.array_value is not None:
        return sized(5, b"".join([sized(1, _value(item)) for item in value.array_value.values or ()]))
    if value.kvlist_value is not None:
        return sized(6, _pairs(1, value.kvlist_value.values))
    return b"" if value.bytes_value is None else sized(7, value.bytes_value)


def _key(name: str) -> bytes:
    return sized(1, name.encode())


_KEYS: Final = Memo(_key)


def _pairs(field: int, pairs: list[messages.Pair] | None) -> bytes:
    """Most of a trace is pairs that hold a text, so those are written with no copy between."""
    if not pairs:
        return b""
    parts: list[bytes] = []
    for pair in pairs:
        name, value = pair.key, pair.value
        key = _KEYS.of(name) if name else b""
        if value is None:
            parts.append(sized(field, key))
            continue
        text = value.string_value
        content = _value(value) if text is None else text.encode()
        inner = b"" if text is None else _head(1, len(content))
        outer = _head(2, len(inner) + len(content))
        parts.append(_head(field, len(key) + len(outer) + len(inner) + len(content)))
        parts.append(key)
        parts.append(outer)
        parts.append(inner)
        parts.append(content)
    return b"".join(parts)


def _attributes(field: int, holder: messages.Attributed) -> bytes:
    """In every message, the count of dropped ones is the next field."""
    return _pairs(field, holder.attributes) + _number(field + 1, holder.dropped_attributes_count)


def _message(field: int, parts: list[bytes]) -> bytes:
    return sized(field, b"".join(parts))


def _resourced(group: messages.Resourced, scopes: list[bytes]) -> bytes:
    resource = b"" if group.resource is None else sized(1, _attributes(1, group.resource))
    return _message(1, [resource, *scopes, _text(3, group.schema_url)])


def _scoped(group: messages.Scoped, records: list[bytes]) -> bytes:
    scope = group.scope
    head = b"" if scope is None else _message(1, [_text(1, scope.name), _text(2, scope.version), _attributes(3, scope)])
    return _message(2, [head, *records, _text(3, group.schema_url)])


def _context(link: messages.Link) -> bytes:
    return _id(1, link.trace_id) + _id(2, link.span_id) + _text(3, link.trace_state)


def _span(span: messages.Span) -> bytes:
    parts = [_context(span), _id(4, span.parent_span_id), _text(5, span.name), _choice(6, span.kind, _KINDS)]
    parts += [_time(7, span.start_time_unix_nano), _time(8, span.end_time_unix_nano), _attributes(9, span)]
    for event in span.events or ():
        parts.append(_message(11, [_time(1, event.time_unix_nano), _text(2, event.name), _attributes(3, event)]))
    parts.append(_number(12, span.dropped_events_count))
    for link in span.links or ():
        parts.append(_message(13, [_context(link), _attributes(4, link), _flags(6, link.flags)]))
    parts.append(_number(14, span.dropped_links_count))
    if (status := span.status) is not None:
        parts.append(_message(15, [_text(2, status.message), _choice(3, status.code, _CODES)]))
    parts.append(_flags(16, span.flags))
    return _message(2, parts)


def _log(log: messages.Log) -> bytes:
    parts = [_time(1, log.time_unix_nano), b"" if log.body is None else sized(5, _value(log.body))]
    parts += [_attributes(6, log), _flags(8, log.flags), _id(9, log.trace_id), _id(10, log.span_id)]
    return _message(2, [*parts, _time(11, log.observed_time_unix_nano), _text(12, log.event_name)])
