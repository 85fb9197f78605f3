"""Counts the memory that a large run's values take as they are decoded."""

from typing import Final

# Generous estimates in bytes, which allow for the copies that checks and redaction make.
_PER_ASCII_BYTE: Final = 2
_PER_OTHER_BYTE: Final = 4  # one emoji makes Python take four bytes for each character of a text
_PER_JSON_ITEM: Final = 16
_PER_JSON_CONTAINER: Final = 96
_PER_PROTOBUF_ITEM: Final = 48


class Overdrawn(Exception):
    """The values that were read take more memory than one run may."""


class Allowance:
    """What is never read, such as a conversation that each model call repeats, costs nothing."""

    def __init__(self, room: int, cut_at: int) -> None:
        self._room = room
        self.cut_at = cut_at  # characters of a value, or 0 for no limit
        self.has_cut = False
        self._paid: dict[int, set[int]] = {}  # where values start, by the identity of their fragment

    def spend(self, data: bytes, start: int, end: int, is_text: bool) -> None:
        """Raises `Overdrawn`, before the value takes any memory."""
        paid = self._paid.setdefault(id(data), set())
        if start in paid:
            return
        paid.add(start)
        self._take((end - start) * _PER_ASCII_BYTE)
        raw = data[start:end]
        is_ascii = raw.isascii() and b"\\u" not in raw
        cost = 0 if is_ascii else len(raw) * (_PER_OTHER_BYTE - _PER_ASCII_BYTE)
        # Any text may be JSON, or hold some as a string.
        cost += raw.count(b",") * _PER_JSON_ITEM + (raw.count(b"{") + raw.count(b"[")) * _PER_JSON_CONTAINER
        self._take(cost if is_text else cost + raw.count(b"\n") * _PER_PROTOBUF_ITEM)  # the tag of an item

    def _take(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise Overdrawn
