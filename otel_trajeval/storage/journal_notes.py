"""What a restart must know of the journal, and cannot learn from its segments.

Each file is a line that names its format, a length, a checksum, and MessagePack.
"""

import logging
import os
import struct
import time
from pathlib import Path
from typing import BinaryIO, TypeVar

from msgspec import Struct, msgpack
from xxhash import xxh3_64_intdigest

log = logging.getLogger(__name__)

T = TypeVar("T")

_HEADER = struct.Struct("<17sIQ")
_MAGIC = b"trajeval notes 1\n"


class SegmentSizes:
    """How much of each segment was acknowledged, which tells lost bytes from an unfinished write.

    It is written after the segment, and seldom synced: it may lag behind the truth, but is never ahead of it.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: BinaryIO | None = None
        self.by_number: dict[int, int] = {}
        try:
            self.by_number = _read(path, dict[int, int]) or {}
        except (ValueError, OSError):
            log.warning("%s is damaged, and is being rebuilt", path)

    def save(self, *, sync: bool = False) -> None:
        self._file = self._file or _open(self._path)
        os.pwrite(self._file.fileno(), _packed(self.by_number), 0)
        if sync:
            os.fsync(self._file.fileno())

    def close(self) -> None:
        if self._file:
            self._file.close()


class _Losses(Struct):
    traces: set[bytes] = set()
    before: float = 0
    positions: set[int] = set()


class Losses:
    """Which runs may have lost spans. It outlasts the damaged segment, since such a run may still be open."""

    def __init__(self, path: Path, now: float) -> None:
        self._path, self._is_saved = path, True
        self.since = now  # when they were last found to matter
        try:
            self._known = _read(path, _Losses) or _Losses()
        except (ValueError, OSError):
            log.error("%s is damaged, so no run that has already begun can pass", path)
            self._known, self._is_saved = _Losses(before=time.time()), False

    def __bool__(self) -> bool:
        return bool(self._known.traces or self._known.before)

    def __contains__(self, trace_id: bytes) -> bool:
        return trace_id in self._known.traces

    @property
    def before(self) -> float:
        """Any run that began before this Unix time may have."""
        return self._known.before

    def add_trace(self, trace_id: bytes) -> None:
        self._known.traces.add(trace_id)
        self._is_saved = False

    def add_unknown(self, position: int, written_at: float) -> bool:
        """For damage that may have been anyone's. False if an earlier process has dealt with it."""
        if position in self._known.positions:
            return False
        self._known.positions.add(position)
        self._known.before, self._is_saved = max(self._known.before, written_at), False
        return True

    def forget(self) -> None:
        self._known, self._is_saved = _Losses(), False

    def save(self) -> None:
        """Raises `OSError`."""
        if not self._is_saved:
            draft = self._path.with_suffix(".new")
            with _open(draft) as file:
                file.write(_packed(self._known))
                file.truncate()
                os.fsync(file.fileno())
            draft.replace(self._path)
            self._is_saved = True


def _open(path: Path) -> BinaryIO:
    return os.fdopen(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600), "wb")


def _packed(value: object) -> bytes:
    data = msgpack.encode(value)
    return _HEADER.pack(_MAGIC, len(data), xxh3_64_intdigest(data)) + data


def _read(path: Path, kind: type[T]) -> T | None:
    if not path.exists():
        return None
    data = path.read_bytes().ljust(_HEADER.size, b"\0")
    magic, length, checksum = _HEADER.unpack_from(data)
    data = data[_HEADER.size :][:length]
    if magic != _MAGIC or xxh3_64_intdigest(data) != checksum:
        raise ValueError("wrong checksum")
    return msgpack.decode(data, type=kind)
