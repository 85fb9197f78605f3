"""Finds the fields of a protobuf message where they lie.

Protobuf's own parser copies every value, and most of an agent's bytes are a conversation that nobody reads twice.
"""

from typing import Final, final

from mypy_extensions import i64, mypyc_attr

# A tag is a field's number times 8, plus one of these.
VARINT: Final = 0
FIXED64: Final = 1
SIZED: Final = 2
FIXED32: Final = 5

_KEY: Final = 1 << 3 | SIZED
_VALUE: Final = 2 << 3 | SIZED
NOT_OTLP: Final = "not a valid OTLP protobuf message"


class Undecodable(Exception):
    """The bytes are not the OTLP message that they claim to be."""


@final
@mypyc_attr(free_list_len=1)  # never `acyclic`: freeing such an object under a deep tree corrupts memory
class Fields:
    """A cursor. After `advance`, the field's content is `data[start:end]`."""

    def __init__(self, data: bytes, start: i64, end: i64) -> None:
        self.data = data
        self.start = start
        self.end = start
        self._limit = end

    def advance(self) -> i64:
        """The next field's tag, or 0 after the last. Raises `Undecodable`."""
        position = self.end
        if position >= self._limit:
            return 0
        tag: i64 = self.data[position]
        position += 1
        if tag > 127:
            tag, position = self._size_at(position - 1)
        kind = tag & 7
        if tag < 8 or position >= self._limit:
            raise Undecodable(NOT_OTLP)
        size: i64 = self.data[position]
        if kind == SIZED and size < 128:
            position += 1
        elif kind == SIZED:
            size, position = self._size_at(position)
        elif kind == VARINT:
            size = 1
            while size < 11 and position + size <= self._limit and self.data[position + size - 1] > 127:
                size += 1
        elif kind in (FIXED64, FIXED32):
            size = 8 if kind == FIXED64 else 4
        else:
            raise Undecodable(NOT_OTLP)
        self.start, self.end = position, position + size
        if self.end > self._limit or (kind == VARINT and size > 10):
            raise Undecodable(NOT_OTLP)
        return tag

    def inside(self) -> "Fields":
        return Fields(self.data, self.start, self.end)

    def content(self) -> bytes:
        return self.data[self.start : self.end]

    def text(self) -> str:
        return text_at(self.data, self.start, self.end)

    def fixed(self) -> int:
        return self._number(8, 255)

    def varint(self) -> int:
        return self._number(7, 127)

    def _number(self, bits: int, mask: int) -> int:
        number, position = 0, self.end
        while position > self.start:
            position -= 1
            number = number << bits | self.data[position] & mask
        return number

    def _size_at(self, position: i64) -> tuple[i64, i64]:
        """A varint of at most five bytes, and where it ends."""
        number: i64 = 0
        shift: i64 = 0
        while position < self._limit and shift < 35:
            byte: i64 = self.data[position]
            position += 1
            number |= (byte & 127) << shift
            if byte < 128:
                return number, position
            shift += 7
        raise Undecodable(NOT_OTLP)


def text_at(data: bytes, start: i64, end: i64) -> str:
    text = data[start:end]
    try:
        return text.decode()  # far quicker when compiled than with an error handler
    except UnicodeDecodeError:
        return text.decode("utf-8", "replace")


def pair_at(data: bytes, start: i64, end: i64) -> tuple[i64, i64, i64, i64]:
    """Where a `KeyValue`'s key starts and ends, and then its value. Raises `Undecodable`."""
    # Most fields are in pairs, and nearly every pair is a short key and then a value of under 16 KiB.
    if start + 1 < end and data[start] == _KEY and data[start + 1] < 128:
        middle = start + 2 + data[start + 1]
        if middle + 2 < end and data[middle] == _VALUE:
            low: i64 = data[middle + 1]
            high: i64 = data[middle + 2]
            if low < 128 and middle + 2 + low == end:
                return start + 2, middle, middle + 2, end
            if low >= 128 and high < 128 and middle + 3 + low - 128 + (high << 7) == end:
                return start + 2, middle, middle + 3, end
    key_start = key_end = value_start = value_end = start
    fields = Fields(data, start, end)
    while tag := fields.advance():
        if tag == _KEY:
            key_start, key_end = fields.start, fields.end
        elif tag == _VALUE:
            value_start, value_end = fields.start, fields.end
    return key_start, key_end, value_start, value_end
