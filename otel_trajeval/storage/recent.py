"""The limits on kept content, and the `recent.db` files in which releases without history kept it."""

import logging
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec
from cramjam import DecompressionError, zstd
from msgspec import Struct

from otel_trajeval.documents import ByteSize, Duration
from otel_trajeval.model import InputError, Trajectory, Verdict
from otel_trajeval.storage import damage

log = logging.getLogger(__name__)

FILE_NAME = "recent.db"

# Its table is kept (trace_id, at, expires, is_sampled, checked, judged, run). `run` and `checked` are the checks'
# latest, and `judged` is the judge's verdict. Each is JSON in a Zstandard frame.
_FORMAT = 1


class RecentSettings(Struct, frozen=True):
    enabled: bool = True
    max_size: ByteSize = ByteSize(256 << 20)
    max_age: Duration = Duration(7 * 24 * 3600)


def prune(folder: Path, settings: RecentSettings) -> None:
    """Deletes the expired runs of this folder's file, and the file with its last run. A damaged one is set aside."""
    path, now = folder / FILE_NAME, time.time()
    for old in (folder / damage.SET_ASIDE).glob(f"{FILE_NAME}*"):
        if old.stat().st_mtime <= now - settings.max_age:
            old.unlink()
    if not path.exists():
        return
    try:
        with closing(sqlite3.connect(path, timeout=10)) as sql, sql:
            if sql.execute("PRAGMA user_version").fetchone()[0] != _FORMAT:
                return
            sql.execute("PRAGMA secure_delete=ON")
            sql.execute("DELETE FROM kept WHERE expires <= ? OR at <= ?", (now, now - settings.max_age))
            if sql.execute("SELECT 1 FROM kept LIMIT 1").fetchall():
                return
    except (sqlite3.Error, UnicodeDecodeError) as error:
        if _is_damage(error):
            damage.set_aside(path, str(error))
        return
    for suffix in ("", "-wal", "-shm"):
        path.with_name(FILE_NAME + suffix).unlink(missing_ok=True)


class Reader:
    """One process's file. What is damaged is skipped, with a warning. Raises `InputError`."""

    def __init__(self, path: Path) -> None:
        self._path, self._has_warned = path, False
        try:
            self._sql = damage.read_only(path)
        except sqlite3.Error as error:
            raise InputError(f"cannot read {path}: {error}") from None
        [(self._format,)] = self._query("PRAGMA user_version") or [(0,)]
        if self._format > _FORMAT:
            raise InputError(f"{path} has format {self._format}, from a newer trajeval")

    def index(self) -> list[tuple[float, str, bool]]:
        """When each run was kept, its trace id, and whether it is in the uniform sample."""
        return self._rows("SELECT CAST(at AS REAL), CAST(trace_id AS TEXT), is_sampled FROM kept WHERE expires > ?")

    def read(self, trace_id: str) -> tuple[Trajectory, Verdict | None, Verdict | None] | None:
        """The run, the checks' verdict and the judge's."""
        query = "SELECT run, checked, judged FROM kept WHERE expires > ? AND trace_id = ?"
        for run, *verdicts in self._rows(query, trace_id):
            try:
                checked, judged = (data and msgspec.json.decode(_unpacked(data), type=Verdict) for data in verdicts)
                return msgspec.json.decode(_unpacked(run), type=Trajectory), checked, judged
            except (DecompressionError, msgspec.DecodeError, ValueError, TypeError):
                self._warn(f"run {trace_id} cannot be decoded")
        return None

    def close(self) -> None:
        self._sql.close()

    def _rows(self, query: str, *values: str) -> list[Any]:
        return self._query(query, time.time(), *values) if self._format else []

    def _query(self, query: str, *values: object) -> list[Any]:
        try:
            # All at once, because an open cursor would keep the writer's log from shrinking.
            return self._sql.execute(query, values).fetchall()
        except (sqlite3.Error, UnicodeDecodeError) as error:
            if not _is_damage(error):
                raise InputError(f"cannot read {self._path}: {error}") from None
            self._warn(str(error))
            return []

    def _warn(self, reason: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            log.warning("%s is damaged (%s), so some of its runs are left out", self._path, reason)


def _is_damage(error: Exception) -> bool:
    return damage.is_damage(error) or damage.error_code(error) == sqlite3.SQLITE_ERROR  # such as a missing column


def _unpacked(data: bytes) -> bytes:
    return bytes(zstd.decompress(data))
