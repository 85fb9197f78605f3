"""The spans of open and recently closed runs, in append-only segment files.

A segment is `_MAGIC`, then records: length, checksum, trace id, and the fragment as an LZ4 block. A position is the
segment's number in the high bits and the offset in the low 32, so positions only grow. SQLite would cost twice the CPU
for these bytes.
"""

import errno
import logging
import os
import shutil
import struct
import time
from collections.abc import Callable, Iterator, Sequence
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

from cramjam import lz4
from msgspec import Struct
from xxhash import xxh3_64_intdigest

from otel_trajeval.assembly import Ref
from otel_trajeval.documents import ByteSize
from otel_trajeval.model import InputError

log = logging.getLogger(__name__)

_MAGIC = b"trajeval journal 1\n"
_HEADER = struct.Struct("<IQ16s")
_OFFSET_BITS = 32
_MAX_SEGMENT = 64 << 20


class JournalSettings(Struct, frozen=True):
    enabled: bool = True  # False keeps spans in memory, where a crash loses them
    fsync: bool = True  # False still survives a crash of the process, but not of the machine
    max_size: ByteSize | None = None

    @property
    def limit(self) -> int:
        return self.max_size or (4 << 30 if self.enabled else 1 << 30)


class _Segment(Struct):
    file: BinaryIO
    size: int
    created: float
    used: float  # when it was last written, or a run with a fragment in it closed


def _checksum(trace_id: bytes, data: bytes) -> int:
    return xxh3_64_intdigest(data) ^ xxh3_64_intdigest(trace_id)


def decompress(block: bytes) -> bytes:
    return bytes(lz4.decompress_block(block))


class Journal:
    def __init__(self, folder: Path, settings: JournalSettings, after: int, now: float) -> None:
        """New positions come after `after`, which closed runs may refer to."""
        self._folder = folder
        self._settings = settings
        self._segment_size = min(_MAX_SEGMENT, settings.limit // 16)
        self._segments: dict[int, _Segment] = {}
        self._head: _Segment | None = None
        self._paths: dict[int, Path] = {}
        if settings.enabled:
            folder.mkdir(mode=0o700, exist_ok=True)
        # What an earlier process acknowledged is read even if the journal has been switched off since.
        for path in sorted(folder.glob("[0-9]*.segment")):
            status = path.stat()
            written = now - (time.time() - status.st_mtime)
            self._segments[int(path.stem)] = _Segment(path.open("rb", buffering=0), status.st_size, written, written)
            self._paths[int(path.stem)] = path
        self._number = max(after >> _OFFSET_BITS, *self._segments, 0)
        self.size = sum(segment.size for segment in self._segments.values())

    @property
    def start(self) -> int:
        return next(iter(self._segments), self._number + 1) << _OFFSET_BITS

    @property
    def end(self) -> int:
        return self._number << _OFFSET_BITS | (self._head.size if self._head else (1 << _OFFSET_BITS) - 1)

    def append(self, fragments: Sequence[tuple[bytes, bytes]], now: float) -> list[Ref]:
        """All or nothing. When it returns they are durable. Raises `OSError`."""
        if not fragments:
            return []
        head = self._head if self._head and self._head.size < self._segment_size else self._open_segment(now)
        parts, refs = ([] if head.size else [_MAGIC]), []
        size = head.size or len(_MAGIC)
        for trace_id, fragment in fragments:
            data = bytes(lz4.compress_block(fragment))
            parts += (_HEADER.pack(len(data), _checksum(trace_id, data), trace_id), data)
            refs.append((self._number << _OFFSET_BITS | size + _HEADER.size, len(data)))
            size += _HEADER.size + len(data)
        try:
            head.file.seek(head.size)
            unwritten = memoryview(b"".join(parts))
            while unwritten:
                unwritten = unwritten[head.file.write(unwritten) :]
            if self._settings.enabled and self._settings.fsync:
                os.fsync(head.file.fileno())
        except OSError:
            head.file.truncate(head.size)
            raise
        self.size += size - head.size
        head.size, head.used = size, now
        return refs

    def ensure_room(self) -> None:
        """Raises `OSError` before the disk is full, because closing runs and removing segments need some of it."""
        reserve = 2 * self._segment_size
        if self._settings.enabled and shutil.disk_usage(self._folder).free < reserve:
            raise OSError(errno.ENOSPC, f"under {reserve / 2**20:g} MiB are free on its disk")

    def probe(self) -> None:
        """Raises `OSError` unless a request's worth can be written."""
        with TemporaryFile(dir=self._folder if self._settings.enabled else self._folder.parent) as file:
            file.write(bytes(1 << 20))
            file.flush()
            os.fsync(file.fileno())

    def read(self, ref: Ref) -> bytes | None:
        block = self.block(ref)
        return None if block is None else decompress(block)

    def block(self, ref: Ref) -> bytes | None:
        """Still compressed. None if it is damaged, or once its segment is removed."""
        position, length = ref
        record = self._bytes_at(position - _HEADER.size, _HEADER.size + length)
        if record is None or len(record) < _HEADER.size:
            return None
        _, checksum, trace_id = _HEADER.unpack_from(record)
        block = record[_HEADER.size :]
        return block if _checksum(trace_id, block) == checksum else None

    def trace_id_of(self, ref: Ref) -> bytes | None:
        header = self._bytes_at(ref[0] - _HEADER.size, _HEADER.size)
        return header and _HEADER.unpack(header)[2]

    def _bytes_at(self, position: int, length: int) -> bytes | None:
        segment = self._segments.get(position >> _OFFSET_BITS)
        if segment is None:
            return None
        file, offset = segment.file, position & (1 << _OFFSET_BITS) - 1
        if isinstance(file, BytesIO):
            file.seek(offset)
            return file.read(length)
        return os.pread(file.fileno(), length, offset)

    def touch(self, refs: Sequence[Ref], now: float) -> None:
        for position, _ in refs:
            if segment := self._segments.get(position >> _OFFSET_BITS):
                segment.used = now

    def replay(self, is_wanted: Callable[[bytes, int], bool]) -> Iterator[tuple[bytes, Ref, bytes]]:
        """The fragments that earlier processes wrote, by trace id and position."""
        for number, segment in list(self._segments.items()):
            file, path = segment.file, self._paths[number]
            magic = file.read(len(_MAGIC))
            if magic.startswith(_MAGIC[:-2]) and not _MAGIC.startswith(magic):
                raise InputError(f"{path} was written by a newer trajeval")
            offset = len(_MAGIC)
            while offset + _HEADER.size <= segment.size:
                file.seek(offset)
                length, checksum, trace_id = _HEADER.unpack(file.read(_HEADER.size))
                position = number << _OFFSET_BITS | offset + _HEADER.size
                if not length or offset + _HEADER.size + length > segment.size:
                    break
                offset += _HEADER.size + length
                if is_wanted(trace_id, position):
                    data = file.read(length)
                    if _checksum(trace_id, data) == checksum:
                        yield trace_id, (position, length), bytes(lz4.decompress_block(data))
                    else:
                        log.warning("%s: skipped a damaged record that ends at byte %d", path, offset)
            if offset < segment.size:
                log.warning("%s: ignored %d bytes of an unfinished write", path, segment.size - offset)

    def removable(self, retention: float, now: float) -> list[int]:
        """Where each segment ends that should go, for its age or for room."""
        if self._head and now - self._head.created >= retention:
            self._head = None
        ends, size = [], self.size
        for number, segment in self._segments.items():
            if segment is self._head or (size <= self._settings.limit and now - segment.used < retention):
                break
            ends.append(number + 1 << _OFFSET_BITS)
            size -= segment.size
        return ends

    def remove_until(self, position: int) -> None:
        for number in [number for number in self._segments if number < position >> _OFFSET_BITS]:
            if path := self._paths.pop(number, None):
                path.unlink(missing_ok=True)
            segment = self._segments.pop(number)
            segment.file.close()
            self.size -= segment.size

    def close(self) -> None:
        for segment in self._segments.values():
            segment.file.close()

    def _open_segment(self, now: float) -> _Segment:
        self._head = None
        self._number += 1
        file: BinaryIO = BytesIO()
        if self._settings.enabled:
            path = self._folder / f"{self._number:010d}.segment"
            file = os.fdopen(os.open(path, os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o600), "r+b", buffering=0)
            self._paths[self._number] = path
        self._head = self._segments[self._number] = _Segment(file, 0, now, now)
        if self._settings.enabled and self._settings.fsync:
            folder = os.open(self._folder, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
        return self._head
