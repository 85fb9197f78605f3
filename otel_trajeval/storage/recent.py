"""The limits on kept content, and the `recent.db` files in which releases without history kept it."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import msgspec
from cramjam import zstd
from msgspec import Struct

from otel_trajeval.documents import ByteSize, Duration
from otel_trajeval.model import InputError, Trajectory, Verdict

FILE_NAME = "recent.db"

# Its table is kept (trace_id, at, expires, is_sampled, checked, judged, run). `run` and `checked` are the checks'
# latest, and `judged` is the judge's verdict. Each is JSON in a Zstandard frame.
_FORMAT = 1


class RecentSettings(Struct, frozen=True):
    enabled: bool = True
    max_size: ByteSize = ByteSize(256 << 20)
    max_age: Duration = Duration(7 * 24 * 3600)


def prune(folder: Path, settings: RecentSettings) -> None:
    """Deletes the expired runs of this folder's file, and the file with its last run. A damaged one is left alone."""
    path, now = folder / FILE_NAME, time.time()
    if not path.exists():
        return
    with suppress(sqlite3.Error):
        with closing(sqlite3.connect(path, timeout=10)) as sql, sql:
            if sql.execute("PRAGMA user_version").fetchone()[0] != _FORMAT:
                return
            sql.execute("PRAGMA secure_delete=ON")
            sql.execute("DELETE FROM kept WHERE expires <= ? OR at <= ?", (now, now - settings.max_age))
            if sql.execute("SELECT 1 FROM kept LIMIT 1").fetchall():
                return
        for suffix in ("", "-wal", "-shm"):
            path.with_name(FILE_NAME + suffix).unlink(missing_ok=True)


class Reader:
    """One process's file. Raises `InputError`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._sql = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, timeout=10)
            [(self._format,)] = self._sql.execute("PRAGMA user_version")
        except sqlite3.Error as error:
            raise InputError(f"cannot read {path}: {error}") from None
        if self._format > _FORMAT:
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


def _unpacked(data: bytes) -> bytes:
    return bytes(zstd.decompress(data))
