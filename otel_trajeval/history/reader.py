"""Queries over history. Any number of threads and processes may read while others write and merge."""

import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from otel_trajeval.history import files, parquet
from otel_trajeval.history.current import define_runs
from otel_trajeval.history.files import Catalogue, File, Listing
from otel_trajeval.history.filters import Filter
from otel_trajeval.history.objects import Folder, Objects, Unreachable
from otel_trajeval.history.rows import MAX_AHEAD
from otel_trajeval.history.schema import Record, Row, Table
from otel_trajeval.history.settings import HistorySettings
from otel_trajeval.model import InputError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

log = logging.getLogger(__name__)

T = TypeVar("T")

_VERIFIED_AT_ONCE, _MAX_VERIFIED = 32 << 20, 50_000  # bytes; names

_decode_row = msgspec.json.Decoder(Row).decode


class Selection:
    """The current rows under a filter, as the view `runs`.

    It has the columns of `Row`, and the names of the `checks` that found something and of those left `undecided`.
    """

    def __init__(self, connection: "DuckDBPyConnection") -> None:
        self.connection = connection

    @property
    def relation(self) -> "DuckDBPyRelation":
        return self.connection.view("runs")

    def sql(self, query: str, parameters: Sequence[object] | Mapping[str, object] = ()) -> list[tuple[Any, ...]]:
        return self.connection.execute(query, parameters).fetchall()

    def rows(self, rest: str = "", parameters: Sequence[object] | Mapping[str, object] = ()) -> Iterator[Row]:
        """`rest` follows `FROM runs`. They are streamed, so make no other query before the last one."""
        chosen = f"SELECT {parquet.as_json('runs')} FROM (FROM runs {rest})"
        result = self.connection.execute(chosen, parameters)
        while batch := result.fetchmany(256):
            yield from (_decode_row(text) for (text,) in batch)


class History:
    """Every method blocks, and may raise `Unreachable`. Nothing is held open between calls."""

    def __init__(self, settings: HistorySettings, *, memory_mib: int = 640, threads: int = 4) -> None:
        self.settings, self.objects = settings, _open(settings)
        self._catalogue = Catalogue(self.objects)
        self.damaged: dict[str, str] = {}  # what is wrong with each file that was skipped
        self._memory_mib, self._threads = memory_mib, min(threads, os.cpu_count() or 1)
        self._verified: set[str] = set()

    def read(self, where: Filter, use: Callable[[Selection], T], *, scores: bool = True) -> T:
        """Returns what `use` does, which must fetch what it needs. It is called again if a file proves damaged.

        Without `scores`, the view lacks the columns of scores, which `Selection.rows` needs, and is quicker.
        """
        oldest = time.time() - self.settings.max_age
        # No run's time is later than this after its file's; the rest allows for the replicas' own clocks.
        since = max(oldest, (where.since or 0) - 2 * MAX_AHEAD)

        def attempt(connection: "DuckDBPyConnection", found: dict[Table, list[File]]) -> T:
            runs, updates = self.scan("runs", found["runs"]), self.scan("updates", found["updates"])
            # A later period leaves expired rows out by itself, which saves reading a column.
            define_runs(connection, runs, updates, where, oldest if since == oldest else None, scores=scores)
            return use(Selection(connection))

        return self.using(lambda: {table: self.files(table, since) for table in ("runs", "updates")}, attempt)

    def sql(
        self, where: Filter, query: str, parameters: Sequence[object] | Mapping[str, object] = ()
    ) -> list[tuple[Any, ...]]:
        """One query over the view `runs`."""
        return self.read(where, lambda runs: runs.sql(query, parameters))

    def rows(self, where: Filter, limit: int) -> list[Row]:
        """Newest first."""

        def newest(runs: Selection) -> list[Row]:
            # Sorting whole rows would decode every path.
            runs.sql("CREATE TEMP TABLE newest AS SELECT key, time FROM runs ORDER BY time DESC, key LIMIT ?", [limit])
            rest = "WHERE time >= (SELECT min(time) FROM newest) AND key IN (SELECT key FROM newest)"
            return sorted(runs.rows(rest), key=lambda row: (-row.time, row.key))

        return self.read(where, newest)

    def write(self, table: Table, records: Iterable[Record]) -> None:
        """As one file, at once. The service writes through its outbox instead."""
        files.store(self.objects, table, parquet.from_records(table, records), time.time())

    def files(self, table: Table, since: float = 0) -> list[File]:
        """Those that count and are not known to be damaged, oldest first."""
        return [file for file in self.listing(table).files if file.written >= since and file.name not in self.damaged]

    def listing(self, table: Table) -> Listing:
        listing = self._catalogue.list(table)
        present = {file.name for file in listing.files} | {entry.name for entry in listing.cut + listing.foreign}
        for name in [*self.damaged]:
            if name.startswith(f"{files.ROOT}/{table}/") and name not in present:
                self.damaged.pop(name, None)
        for entry in listing.cut:
            self._skip(entry.name, "it does not have the size that it was written with")
        for entry in listing.foreign:
            self._skip(entry.name, "trajeval did not write it")
        return listing

    def scan(self, table: Table, found: Iterable[File]) -> str:
        return parquet.scan(table, (self.objects.url(file.name) for file in found))

    def _skip(self, name: str, problem: str) -> None:
        if name not in self.damaged:
            self.damaged[name] = problem
            log.warning("skipping %s: %s", self.objects.url(name), problem)

    def using(
        self,
        choose: Callable[[], dict[Table, list[File]]],
        attempt: Callable[["DuckDBPyConnection", dict[Table, list[File]]], T],
    ) -> T:
        """Runs `attempt` on the chosen files, and again without any that turn out to be damaged or gone."""
        import duckdb

        while True:
            found = choose()
            if not self.verify(file for chosen in found.values() for file in chosen):
                continue
            try:
                with parquet.connect(self._memory_mib, self._threads) as (connection, _):
                    self.objects.attach(connection)
                    return attempt(connection, found)
            except (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException):
                raise
            except (duckdb.Error, UnicodeDecodeError, msgspec.DecodeError) as error:
                if isinstance(error, duckdb.OutOfMemoryException) or not self._lost_any(found):
                    cause = str(error).partition("\n")[0][:300]
                    raise Unreachable(f"cannot read the history in {self.objects.location}: {cause}") from error

    def verify(self, found: Iterable[File]) -> bool:
        """False if one is damaged. Some damage reads as wrong values, so each call tests a few more checksums."""
        room, before = _VERIFIED_AT_ONCE, len(self.damaged)
        for file in sorted((file for file in found if file.name not in self._verified), key=lambda file: file.size):
            if room <= 0:
                break
            room -= max(file.size, _VERIFIED_AT_ONCE // 64)  # in a bucket each costs a round trip
            self.whole(file)
        return len(self.damaged) <= before

    def _lost_any(self, found: dict[Table, list[File]]) -> bool:
        """Checksums cost a whole read of each file, so most wait until a query has failed."""
        if any(not set(chosen) <= set(self.files(table)) for table, chosen in found.items()):
            return True
        return sum(self.whole(file) is None for chosen in found.values() for file in chosen) > 0

    def whole(self, file: File) -> bytes | None:
        """Its bytes, unless it is gone or damaged."""
        data = self.objects.get(file.name)
        if data is not None and not file.is_whole(data):
            self._skip(file.name, "its content does not match its checksum")
            return None
        if len(self._verified) >= _MAX_VERIFIED:
            self._verified.clear()
        self._verified.add(file.name)
        return data


def _open(settings: HistorySettings) -> Objects:
    if not settings.enabled or not settings.location:
        raise InputError("history is switched off in this configuration; remove `history: {enabled: false}`")
    if not settings.location.is_bucket:
        return Folder(Path(settings.location))
    from otel_trajeval.history.bucket import Bucket

    return Bucket(settings.location, settings.s3)
