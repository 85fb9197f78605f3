"""Merges small files and removes old ones.

The lease only spares the replicas the same work. If two merge at once, or one dies halfway, some rows are stored twice
until the next merge, and readers count them once.
"""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from otel_trajeval.history import files, parquet
from otel_trajeval.history.current import without_superseded
from otel_trajeval.history.files import GRACE, ROOT, File, Listing
from otel_trajeval.history.reader import History
from otel_trajeval.history.schema import Table

FAN_IN = 12  # files of one level that are merged into one of the next

_LEASE, _LEASE_SECONDS = f"{ROOT}/upkeep/lease", 300
_PASS_SECONDS = 5  # after which no further merge starts, since new rows wait meanwhile
_FILE_SIZE, _MAX_PARTS = 32 << 20, 200
_DAY, _ABANDONED = 24 * 3600, 3600


class Limits(NamedTuple):
    """Of tables that share their room."""

    tables: tuple[Table, ...]
    max_age: float
    max_size: int

    @property
    def period(self) -> float:
        """A file is removed whole, so it spans only a small part of the age and of the size."""
        return max(min(_DAY, self.max_age / 8), 1)

    @property
    def file_size(self) -> int:
        return min(_FILE_SIZE, self.max_size // 16)


class Upkeep:
    def __init__(
        self,
        history: History,
        limits: Sequence[Limits],
        scratch: Path | None = None,
        clock: Callable[[], float] | None = None,
    ) -> None:
        self._history, self._objects, self._limits, self._scratch = history, history.objects, limits, scratch
        self._owner, self._clock = os.urandom(8).hex(), clock or self._now
        self.sizes: dict[str, int] = {}  # of each table, at the last pass

    def run(self) -> None:
        """One pass, unless another process is making one. Raises `Unreachable` and `parquet.ConversionError`."""
        if not self._objects.lease(_LEASE, self._owner, _LEASE_SECONDS):
            return
        now, deadline = self._clock(), time.monotonic() + _PASS_SECONDS
        try:
            # Removing comes first, so that a merge which fails cannot lift the limits.
            remaining = [(limits, self._remove(limits, now)) for limits in self._limits]
            for limits, tables in remaining:
                for table, found in tables.items():
                    for parts in _to_merge(found, limits, now):
                        self._merge(table, parts)
                        if time.monotonic() > deadline:
                            return
        finally:
            self._objects.lease(_LEASE, self._owner, 0)

    def _now(self) -> float:
        """The store dated the lease just now, so a replica whose clock is far ahead does not expire everything."""
        return min([time.time(), *(entry.modified + 1 for entry in self._objects.list(f"{ROOT}/upkeep"))])

    def _remove(self, limits: Limits, now: float) -> dict[Table, list[File]]:
        """Returns the sound files that are left."""
        listings = {table: self._history.listing(table) for table in limits.tables}
        room, doomed = limits.max_size, set()
        for file in sorted((file for listing in listings.values() for file in listing.files), reverse=True):
            room -= file.size
            if room < 0 or file.written < now - limits.max_age:
                doomed.add(file.name)
        is_full = room < sum(listing.replaced_size for listing in listings.values())
        for listing in listings.values():
            self._tidy(listing, now - (0 if is_full else min(GRACE, limits.period)), now, limits)
        self._objects.delete(sorted(doomed))
        left = {table: [file for file in one.files if file.name not in doomed] for table, one in listings.items()}
        self.sizes = self.sizes | {table: sum(file.size for file in found) for table, found in left.items()}
        damaged = self._history.damaged
        self._history.verify(file for found in left.values() for file in found if file.name not in damaged)
        return {table: [file for file in found if file.name not in damaged] for table, found in left.items()}

    def _tidy(self, listing: Listing, merged_before: float, now: float, limits: Limits) -> None:
        notes = [note for note in listing.notes if note.entry.modified <= merged_before]
        leftovers = [entry.name for entry in listing.partial if entry.modified < now - _ABANDONED]
        leftovers += [entry.name for entry in listing.cut if entry.modified < now - limits.max_age]
        self._objects.delete([*leftovers, *(name for note in notes for name in note.replaced)])
        self._objects.delete([note.entry.name for note in notes])

    def _merge(self, table: Table, parts: list[File]) -> None:
        with parquet.writing(self._scratch) as (connection, folder):
            copies: dict[File, str] = {}
            for part in parts:
                if data := self._history.whole(part):
                    copies[part] = str(path := folder / f"{len(copies)}.parquet")
                    path.write_bytes(data)
            if len(copies) < 2:
                return
            rows = without_superseded(connection, table, parquet.scan_as_written(copies.values()))
            data = parquet.copy(connection, folder, table, f"SELECT * EXCLUDE (_file, _row) FROM {rows}")
        written, level = max(part.written for part in copies), max(part.level for part in copies) + 1
        files.note_replacement(self._objects, table, files.store(self._objects, table, data, written, level), [*copies])


def _to_merge(found: Sequence[File], limits: Limits, now: float) -> Iterator[list[File]]:
    """By levels while a period lasts, so that a row is rewritten only a few times, and all together once it is over."""
    groups: dict[tuple[float, int | None], list[File]] = {}
    for file in found:
        if file.size < limits.file_size / 2:
            period = file.written // limits.period
            is_over = (period + 1) * limits.period < now - min(GRACE, limits.period)
            groups.setdefault((period, None if is_over else file.level), []).append(file)
    for (_, level), group in groups.items():
        parts: list[File] = []
        for file in group:
            parts.append(file)
            if len(parts) == _MAX_PARTS or sum(part.size for part in parts) >= limits.file_size:
                yield parts
                parts = []
        if len(parts) >= (2 if level is None else FAN_IN):
            yield parts
