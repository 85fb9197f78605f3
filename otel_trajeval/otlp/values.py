"""Attributes, each decoded only when it is asked for."""

import struct
from typing import Any, Final, final

from mypy_extensions import i64

from otel_trajeval.otlp import tags
from otel_trajeval.otlp.allowance import Allowance
from otel_trajeval.otlp.wire import Fields, Undecodable, pair_at, text_at

_MAX_DEPTH: Final = 32
_SIEVE: Final = 0x3FFF
_FREE: Final = 32  # bytes of a value that are counted with its attribute


@final
class _Pair:
    def __init__(self, data: bytes, start: i64, end: i64) -> None:
        key_start, key_end, start, end = pair_at(data, start, end)
        self.key_start: i64 = key_start
        self.key_end: i64 = key_end
        self.start: i64 = start  # of the value
        self.end: i64 = end
        self.mark: i64 = _mark(key_end - key_start, data[key_end - 1])


def _mark(size: i64, last_byte: i64) -> i64:
    return size * (last_byte * 2 + 1)


@final
class KeyFlags:
    """Keys, each with bits of its own. However many there are, one pass over a span's attributes finds them."""

    def __init__(self, flags: dict[str, int]) -> None:
        self.flags = {key.encode(): bits for key, bits in flags.items() if key}
        marks = {int(_mark(len(key), key[-1])) & _SIEVE for key in self.flags}
        self.sieve = bytes([mark in marks for mark in range(_SIEVE + 1)])  # settles most misses


class Attributed:
    """A dict would cost a string and a hash for each key. Here only keys of the right size and last byte are read."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self._pairs: list[_Pair] = []
        self._marks: i64 = 0  # a bit for each pair's mark, which settles most misses
        self.allowance: Allowance | None = None  # only in a large trace
        self.was_cut = False  # by the allowance

    def add(self, field: Fields) -> None:
        pair = _Pair(self.data, field.start, field.end)
        self._pairs.append(pair)
        self._marks |= 1 << (pair.mark & 63)

    def has(self, key: str) -> bool:
        return self._find(key) is not None

    def has_any(self, keys: tuple[str, ...]) -> bool:
        return any(self._find(key) is not None for key in keys)

    def flags_of(self, keys: KeyFlags) -> int:
        """The bits of all those keys that are set."""
        found, sieve = 0, keys.sieve
        for pair in self._pairs:
            if sieve[pair.mark & _SIEVE]:
                found |= keys.flags.get(self.data[pair.key_start : pair.key_end], 0)
        return found

    def names(self) -> list[str]:
        return [text_at(self.data, pair.key_start, pair.key_end) for pair in self._pairs]

    def value(self, key: str) -> Any:
        pair = self._find(key)
        return None if pair is None else self.decode(pair.start, pair.end)

    def text(self, key: str) -> str | None:
        return _as_text(self.value(key))

    def first(self, keys: tuple[str, ...]) -> Any:
        """The value of the first of these keys that is set."""
        for key in keys:
            pair = self._find(key)
            if pair is not None:
                return self.decode(pair.start, pair.end)
        return None

    def first_text(self, keys: tuple[str, ...]) -> str | None:
        return _as_text(self.first(keys))

    def with_prefix(self, prefix: str) -> dict[str, Any]:
        """For indexed attributes: the prefix ends in a dot."""
        data, wanted, found = self.data, prefix.encode(), {}
        size: i64 = len(wanted)
        for pair in self._pairs:
            rest = pair.key_start + size
            if rest <= pair.key_end and data[rest - 1] == wanted[-1] and data[pair.key_start : rest] == wanted:
                found[text_at(data, rest, pair.key_end)] = self.decode(pair.start, pair.end)
        return found

    def decode(self, start: i64, end: i64) -> Any:
        """The value that lies there. Raises `Overdrawn`."""
        allowance = self.allowance
        if allowance is None or end - start < _FREE:
            return plain(self.data, start, end)
        value, is_cut = _within(allowance, self.data, start, end)
        self.was_cut |= is_cut
        return value

    def _find(self, key: str) -> _Pair | None:
        size: i64 = len(key)
        mark: i64 = 0
        if size and key.isascii():
            mark = _mark(size, ord(key[size - 1]))
        elif size:
            mark = _mark(len(key.encode()), key.encode()[-1])
        if self._marks >> (mark & 63) & 1:
            for pair in reversed(self._pairs):  # of two with one key, the last counts
                if pair.mark == mark and self.data[pair.key_start : pair.key_end] == key.encode():
                    return pair
        return None


def _as_text(value: Any) -> str | None:
    return value or None if isinstance(value, str) else None if value is None else str(value)


def _within(allowance: Allowance, data: bytes, start: i64, end: i64) -> tuple[Any, bool]:
    """The value, and whether it was cut. Of a text the beginning is left, and of a list or a table nothing."""
    fields, cut_at = Fields(data, start, end), allowance.cut_at
    try:
        is_text = fields.advance() in (tags.TEXT, tags.BLOB) and fields.end == end
    except Undecodable:
        return None, False
    if cut_at and end - start > cut_at:
        text = text_at(data, fields.start, min(end, fields.start + 4 * cut_at + 4)) if is_text else None
        if text is None or len(text) > cut_at:
            allowance.has_cut = True
            if text is not None:
                text = text[:cut_at]
                allowance.spend(data, fields.start, min(end, fields.start + len(text.encode())), True)
            return text, True
    allowance.spend(data, fields.start if is_text else start, end, is_text)
    return plain(data, start, end), False


def plain(data: bytes, start: i64, end: i64, depth: int = 0) -> Any:
    """The `AnyValue` that lies there. None when it is empty or corrupt."""
    if depth > _MAX_DEPTH:
        return None
    fields = Fields(data, start, end)
    value: Any = None
    try:
        while tag := fields.advance():
            if tag in (tags.TEXT, tags.BLOB):
                value = fields.text()
            elif tag == tags.INTEGER:
                value = _signed(fields.varint())
            elif tag == tags.BOOLEAN:
                value = fields.varint() != 0
            elif tag == tags.DOUBLE:
                value = struct.unpack("<d", fields.content())[0]
            elif tag == tags.ARRAY:
                value = _array(fields.inside(), depth + 1)
            elif tag == tags.TABLE:
                value = _table(fields.inside(), depth + 1)
    except Undecodable:
        return None
    return value


def _signed(number: int) -> int:
    return number if number < 1 << 61 else (number + 2**63) % 2**64 - 2**63


def _array(items: Fields, depth: int) -> list[Any]:
    values = []
    while tag := items.advance():
        if tag == tags.ITEM:
            values.append(plain(items.data, items.start, items.end, depth))
    return values


def _table(items: Fields, depth: int) -> dict[str, Any]:
    values = {}
    while tag := items.advance():
        if tag == tags.ITEM:
            key_start, key_end, start, end = pair_at(items.data, items.start, items.end)
            values[text_at(items.data, key_start, key_end)] = plain(items.data, start, end, depth)
    return {key: values[key] for key in sorted(values)}
