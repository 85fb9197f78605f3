"""The redacted runs behind recent alerts and scores. Each process writes a file of its own, and readers merge them."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
from cramjam import zstd
from msgspec import Struct

from otel_trajeval.documents import ByteSize, Duration
from otel_trajeval.model import InputError, Trajectory, Verdict
from otel_trajeval.storage.database import Database, insert_rows

FILE_NAME = "recent.db"

# `run` and `checked` are the checks' latest, and `judged` is the judge's verdict. Each is JSON in a Zstandard frame.
_MIGRATIONS = (
    """
    CREATE TABLE kept (
        trace_id TEXT PRIMARY KEY, at REAL NOT NULL, expires REAL NOT NULL, is_sampled INTEGER NOT NULL,
        checked BLOB, judged BLOB, run BLOB NOT NULL
    );
    CREATE INDEX kept_by_age ON kept (at, expires, is_sampled, trace_id)
    """,
)
_KEEP_CHECKED = """
INSERT INTO kept (trace_id, at, expires, is_sampled, checked, run) VALUES {}
ON CONFLICT DO UPDATE SET at = excluded.at, expires = excluded.expires, checked = excluded.checked, run = excluded.run
"""
_KEEP_JUDGED = """
INSERT INTO kept (trace_id, at, expires, is_sampled, judged, run) VALUES {}
ON CONFLICT DO UPDATE SET judged = excluded.judged
"""
_USED = (
    "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
)


class RecentSettings(Struct, frozen=True):
    enabled: bool = True
    max_size: ByteSize = ByteSize(256 << 20)
    max_age: Duration = Duration(7 * 24 * 3600)


class RecentEntry(Struct):
    run: Trajectory
    verdict: Verdict
    is_sampled: bool  # it is in the uniform sample
    is_judged: bool = False


class RecentRuns:
    """Every method may raise `sqlite3.Error`."""

    def __init__(self, folder: Path, settings: RecentSettings) -> None:
        self._database = Database(folder / FILE_NAME, _MIGRATIONS)
        self._settings = settings

    def keep(self, entries: Sequence[RecentEntry], now: float) -> int:
        """Says how many were too large: one run may take a quarter of the room."""
        rows: dict[str, list[tuple[object, ...]]] = {_KEEP_CHECKED: [], _KEEP_JUDGED: []}
        for entry in entries:
            verdict, run = _packed(entry.verdict), _packed(entry.run)
            if len(verdict) + len(run) <= self._settings.max_size / 4:
                row = (entry.run.trace_id, now, now + self._settings.max_age, entry.is_sampled, verdict, run)
                rows[_KEEP_JUDGED if entry.is_judged else _KEEP_CHECKED].append(row)
        with self._database.transaction() as sql:
            for statement, some in rows.items():
                insert_rows(sql, statement, some)
            self._prune(sql, now)
        return len(entries) - sum(map(len, rows.values()))

    def _prune(self, sql: sqlite3.Connection, now: float) -> None:
        sql.execute("DELETE FROM kept WHERE at <= ?", (now - self._settings.max_age,))
        oldest = "DELETE FROM kept WHERE rowid = (SELECT rowid FROM kept ORDER BY at LIMIT 1)"
        while sql.execute(_USED).fetchone()[0] > self._settings.max_size and sql.execute(oldest).rowcount:
            pass

    def close(self) -> None:
        self._database.close()


class Reader:
    """One process's file, which that process may be writing. Raises `InputError`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._sql = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, timeout=10)
            [(self._format,)] = self._sql.execute("PRAGMA user_version")
        except sqlite3.Error as error:
            raise InputError(f"cannot read {path}: {error}") from None
        if self._format > len(_MIGRATIONS):
            raise InputError(f"{path} has format {self._format}, from a newer trajeval")

    def index(self) -> Iterator[tuple[float, str, bool]]:
        """When each run was kept, its trace id, and whether it is in the uniform sample."""
        return self._rows("SELECT at, trace_id, is_sampled FROM kept WHERE expires > ?")

    def read(self, trace_id: str) -> tuple[Trajectory, Verdict | None, Verdict | None] | None:
        """The run, the checks' verdict and the judge's."""
        query = "SELECT run, checked, judged FROM kept WHERE expires > ? AND trace_id = ?"
        for run, *verdicts in self._rows(query, trace_id):
            checked, judged = (data and msgspec.json.decode(_unpacked(data), type=Verdict) for data in verdicts)
            return msgspec.json.decode(_unpacked(run), type=Trajectory), checked, judged
        return None

    def _rows(self, query: str, *values: str) -> Iterator[Any]:
        try:
            # All at once, because an open cursor would keep the writer's log from shrinking.
            return iter(self._sql.execute(query, (time.time(), *values)).fetchall() if self._format else ())
        except sqlite3.Error as error:
            raise InputError(f"cannot read {self._path}: {error}") from None

    def close(self) -> None:
        self._sql.close()


def _packed(value: Struct) -> bytes:
    return bytes(zstd.compress(msgspec.json.encode(value), 1))


def _unpacked(data: bytes) -> bytes:
    return bytes(zstd.decompress(data))
