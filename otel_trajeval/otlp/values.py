"""Attribute values, from their encoded `AnyValue`."""

from typing import Any, Final

from otel_trajeval.otlp import views

_TEXT_TAG: Final = 0x0A
_INTEGER_TAG: Final = 0x18
_MAX_DEPTH: Final = 32


def decoded(text: bytes) -> str:
    return text.decode("utf-8", "replace")


def plain(encoded: bytes, depth: int = 0) -> Any:
    """None when it is empty or corrupt. Text and counts, which nearly all are, are not worth a message each."""
    size = len(encoded)
    if size > 1:
        tag = encoded[0]
        number = encoded[1]
        end = 2
        if number > 127:
            number &= 127
            while end < size and end < 6 and encoded[end - 1] > 127:
                number |= (encoded[end] & 127) << 7 * (end - 1)
                end += 1
        if encoded[end - 1] < 128:
            if tag == _TEXT_TAG and end + number == size:
                return decoded(encoded[end:])
            if tag == _INTEGER_TAG and end == size:
                return number
    try:
        return _parsed(encoded, depth) if size and depth <= _MAX_DEPTH else None
    except views.Undecodable:
        return None


def _parsed(encoded: bytes, depth: int) -> Any:
    value = views.parse(views.AnyValue, encoded)
    kind = value.WhichOneof("kind")
    if kind == "array":
        return [plain(item, depth + 1) for item in views.parse(views.Array, value.array).values[:]]
    if kind == "table":
        table = views.parse(views.Table, value.table).values
        return {key: plain(table[key], depth + 1) for key in sorted(table, key=str) if type(key) is str}
    found = None if kind is None else getattr(value, kind)
    return decoded(found) if type(found) is bytes else found
