"""The spans of open and recently closed runs, in append-only segment files.

A position is the segment's number in the high bits and the offset in the low 32, so positions only grow. SQLite would
cost twice the CPU for these bytes.
"""

import errno
import logging
import os
import shutil
import time
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

from msgspec import Struct

from otel_trajeval.assembly import Ref
from otel_trajeval.documents import ByteSize
from otel_trajeval.model import InputError
from otel_trajeval.storage.journal_notes import Losses, SegmentSizes
from otel_trajeval.storage.segments import HEADER, MAGIC, Damage, encode, ids_in, is_newer, is_valid, scan
from otel_trajeval.storage.segments import decompress as decompress

log = logging.getLogger(__name__)

_OFFSET_BITS = 32
_OFFSET_MASK = (1 << _OFFSET_BITS) - 1
_MAX_SEGMENT = 64 << 20
_SECTOR = 4096
_MAX_LOGGED = 100  # places of damage in one segment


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
    damaged: set[int] = set()  # the offsets that have been counted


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
        self._sizes = SegmentSizes(folder.with_suffix(".sizes"))
        self.losses = Losses(folder.with_suffix(".losses"), now)
        self.damage = {"none": 0, "one_run": 0, "unknown": 0}  # places, by what each cost
        self.in_doubt_until = 0  # replay found a loss that may be of any run with a record before this position
        self._number = max(after >> _OFFSET_BITS, *self._segments, *self._sizes.by_number, 0)
        self.size = sum(segment.size for segment in self._segments.values())

    @property
    def start(self) -> int:
        return next(iter(self._segments), self._number + 1) << _OFFSET_BITS

    @property
    def end(self) -> int:
        return self._number << _OFFSET_BITS | (self._head.size if self._head else _OFFSET_MASK)

    def append(self, fragments: Sequence[tuple[bytes, bytes]], now: float) -> list[Ref]:
        """All or nothing. When it returns they are durable. Raises `OSError`."""
        if not fragments:
            return []
        head = self._head if self._head and self._head.size < self._segment_size else self._open_segment(now)
        parts, refs = ([] if head.size else [MAGIC]), []
        size = head.size or len(MAGIC)
        for trace_id, fragment in fragments:
            header, data = encode(trace_id, fragment)
            parts += (header, data)
            refs.append((self._number << _OFFSET_BITS | size + HEADER.size, len(data)))
            size += HEADER.size + len(data)
        try:
            head.file.seek(head.size)
            unwritten = memoryview(b"".join(parts))
            while unwritten:
                unwritten = unwritten[head.file.write(unwritten) :]
            if self._settings.enabled and self._settings.fsync:
                os.fsync(head.file.fileno())
            if self._settings.enabled:
                self._sizes.by_number[self._number] = size
                self._sizes.save()
        except OSError:
            if self._settings.enabled:
                self._sizes.by_number[self._number] = head.size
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

    def block(self, ref: Ref, trace_ids: Container[bytes] | None = None) -> bytes | None:
        """Still compressed. None if it is damaged or of none of these traces, or once its segment is removed."""
        record = self.record(ref, trace_ids)
        return record and record[1]

    def record(self, ref: Ref, trace_ids: Container[bytes] | None = None) -> tuple[bytes, bytes] | None:
        """As `block`, with its trace id first."""
        number, offset = ref[0] >> _OFFSET_BITS, (ref[0] & _OFFSET_MASK) - HEADER.size
        if (segment := self._segments.get(number)) is None:
            return None
        data = _read(segment.file, offset, HEADER.size + ref[1]).ljust(HEADER.size, b"\0")
        (_, checksum, trace_id), block = HEADER.unpack_from(data), data[HEADER.size :]
        # Where bytes went missing, another run's record may have moved into its place.
        if is_valid(checksum, trace_id, block) and (trace_ids is None or trace_id in trace_ids):
            return trace_id, block
        self._report(number, Damage(offset, HEADER.size + ref[1]), "one_run", "the run that they belong to cannot pass")
        return None

    def touch(self, refs: Sequence[Ref], now: float) -> None:
        for position, _ in refs:
            if segment := self._segments.get(position >> _OFFSET_BITS):
                segment.used = now

    def replay(self, is_wanted: Callable[[bytes, int], bool]) -> Iterator[tuple[bytes, Ref, bytes]]:
        """The fragments that earlier processes wrote, by trace id and position. Damage is noted in `losses`."""
        sizes = self._sizes.by_number
        for number in sorted(sizes.keys() - self._segments.keys()):
            if size := sizes.pop(number):
                self._note_loss(number, Damage(0, size), time.time())
        for number, segment in list(self._segments.items()):
            data, shift = _read(segment.file, 0, segment.size), 0
            if is_newer(data) and number not in sizes:
                raise InputError(f"{self._paths[number]} was written by a newer trajeval")
            acknowledged, end = sizes.get(number), min(len(MAGIC), len(data))
            for found in scan(data, acknowledged):
                if isinstance(found, Damage):
                    self._note_loss(number, found, os.fstat(segment.file.fileno()).st_mtime)
                    if found.is_loss and found.trace_id:  # it may have held the only link to its caller
                        for trace_id in ids_in(data[found.offset + HEADER.size : found.offset + found.size]):
                            self.losses.add_trace(trace_id)
                    end, shift = max(end, found.offset + found.size), max((acknowledged or 0) - len(data), 0)
                    continue
                position, end = number << _OFFSET_BITS | found.offset, found.offset + len(found.block)
                if is_wanted(found.trace_id, position + shift):
                    yield found.trace_id, (position, len(found.block)), decompress(found.block)
            if end < len(data):
                log.warning("%s: ignored %d bytes of an unfinished write", self._paths[number], len(data) - end)
            # A sender's retry of a recovered record is acknowledged without another write.
            sizes[number] = max(acknowledged or 0, min(end, len(data)))
        if sizes:
            with suppress(OSError):  # the next write tries again
                self.losses.save()
                self._sizes.save()

    def doubt_oldest_runs(self) -> None:
        """For when the record of closed runs is gone. What is left of one may look like a whole run."""
        number = next(iter(self._paths), 1)
        if number > 1 and self.losses.add_unknown(self.start, self._paths[number].stat().st_mtime):
            log.warning("the state is new, so no run that had begun when %s was written can pass", self._paths[number])

    def _note_loss(self, number: int, damage: Damage, written_at: float) -> None:
        if not damage.is_loss:
            self._report(number, damage, "none", "no span is lost")
        elif damage.trace_id:
            self.losses.add_trace(damage.trace_id)
            self._report(number, damage, "one_run", f"trace {damage.trace_id.hex()} lost spans, and cannot pass")
        elif self.losses.add_unknown(number << _OFFSET_BITS | damage.offset, written_at):
            self.in_doubt_until = max(self.in_doubt_until, number + 1 << _OFFSET_BITS)
            self._report(number, damage, "unknown", "no run that had begun when it was written can pass")

    def _report(self, number: int, damage: Damage, loss: str, consequence: str) -> None:
        counted = self._segments[number].damaged if number in self._segments else set()
        if damage.offset not in counted:
            counted.add(damage.offset)
            self.damage[loss] += 1
            if len(counted) <= _MAX_LOGGED:
                where = f"{damage.size} bytes at byte {damage.offset}"
                log.error("%s: %s are damaged or missing; %s", self._path_of(number), where, consequence)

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
        """Raises `OSError`."""
        numbers = [number for number in self._segments if number < position >> _OFFSET_BITS]
        self.losses.save()
        if self._paths.keys() & numbers:
            self._sizes.by_number = {
                number: size for number, size in self._sizes.by_number.items() if number not in numbers
            }
            self._sizes.save(sync=self._settings.fsync)  # first, or a restart would take them for lost
        for number in numbers:
            if path := self._paths.pop(number, None):
                path.unlink(missing_ok=True)
            segment = self._segments.pop(number)
            segment.file.close()
            self.size -= segment.size

    def close(self) -> None:
        self._sizes.close()
        for segment in self._segments.values():
            segment.file.close()

    def _path_of(self, number: int) -> Path:
        return self._folder / f"{number:010d}.segment"

    def _open_segment(self, now: float) -> _Segment:
        self._head = None
        self._number += 1
        file: BinaryIO = BytesIO()
        if self._settings.enabled:
            path = self._path_of(self._number)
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


def _read(file: BinaryIO, offset: int, length: int) -> bytes:
    """A sector that the disk cannot read comes as zeros."""
    if isinstance(file, BytesIO):
        file.seek(offset)
        return file.read(length)
    try:
        return os.pread(file.fileno(), length, offset)
    except OSError as error:
        if error.errno not in (errno.EIO, errno.EBADMSG):
            raise
        if length <= _SECTOR:
            return bytes(length)
        half = -(-length // 2 // _SECTOR) * _SECTOR
        return _read(file, offset, half) + _read(file, offset + half, length - half)
