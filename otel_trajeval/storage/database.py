"""One SQLite connection that threads take turns on. Other processes may have the same file open."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from otel_trajeval.model import InputError
from otel_trajeval.storage import damage

_MAX_VARIABLES = 500
_TIMEOUT = 10  # seconds to wait for another process
_COLUMNS = """
SELECT m.name, c.name, c.type, c.pk FROM sqlite_master m, pragma_table_info(m.name) c WHERE m.type = 'table'
"""


class Database:
    """Its errors name the file. A damaged one still opens, and each use of it raises `Damaged`."""

    def __init__(self, path: Path | None, migrations: Sequence[str], *, is_cache: bool = False) -> None:
        """`migrations[n]` takes format n to n + 1. With no path the database is in memory.

        A cache belongs to one process. If it is damaged, it is set aside and made again.
        """
        self._path, self._migrations, self._is_cache = path, migrations, is_cache
        self._lock = threading.RLock()
        self._damage: damage.Damaged | None = None
        self._next_look = 0.0
        try:
            self._open()
            if path and is_cache and (reason := self._damage.reason if self._damage else damage.find(path)):
                self._make_again(path, reason)
        except (sqlite3.Error, OSError) as error:
            raise InputError(f"cannot open {path}: {error}") from None

    @property
    def problem(self) -> str | None:
        """The damage that this process or another has found."""
        if self._path and not self._damage and (now := time.monotonic()) >= self._next_look:
            self._next_look = now + 1
            self._damage = damage.noted(self._path) or self._damage
        return str(self._damage) if self._damage else None

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                if self.problem and self._damage:
                    if not self._is_cache:
                        raise damage.Damaged(self._damage.path, self._damage.reason)
                    self._make_again(self._damage.path, self._damage.reason)
                with self._connection:
                    yield self._connection
            except damage.Damaged:
                raise
            except (sqlite3.Error, OSError) as error:
                if self._path is None:
                    raise
                if not (damage.is_damage(error) or damage.header_forbids_writing(self._path, error)):
                    raise sqlite3.OperationalError(f"{self._path}: {error}") from error
                raise self._found(self._path, str(error)) from None

    def sync(self) -> None:
        """Makes every commit survive a loss of power. It waits for no other process."""
        with self.transaction() as sql:
            sql.execute("PRAGMA busy_timeout=0")
            try:
                [(is_busy, _, _)] = sql.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            finally:
                sql.execute(f"PRAGMA busy_timeout={_TIMEOUT * 1000}")
            if is_busy:  # a reader, such as a backup, keeps some commits in the log alone
                with Path(f"{self._path}-wal").open("rb") as log:
                    os.fsync(log.fileno())

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _open(self) -> None:
        path = self._path
        if path is not None:
            if not path.exists():
                damage.forget(path)
            path.touch(mode=0o600)
            if path.stat().st_mode & 0o077 and path.stat().st_uid == os.geteuid():
                path.chmod(0o600)  # SQLite gives its log the same mode
        self._connection = sql = sqlite3.connect(path or ":memory:", check_same_thread=False, timeout=_TIMEOUT)
        if self.problem:
            return
        try:
            _set_up(sql)
            _migrate(sql, path, self._migrations)
            if path and not _has_columns(sql, self._migrations):
                self._found(path, "its tables are not trajeval's")
        except (sqlite3.Error, UnicodeDecodeError) as error:
            # These statements are fixed, so a plain SQL error is the file's fault.
            if path is None or not (damage.is_damage(error) or damage.error_code(error) == sqlite3.SQLITE_ERROR):
                raise
            self._found(path, str(error))

    def _found(self, path: Path, reason: str) -> damage.Damaged:
        self._damage = damage.Damaged(path, reason) if self._is_cache else damage.note(path, reason)
        return self._damage

    def _make_again(self, path: Path, reason: str) -> None:
        self._connection.close()
        damage.set_aside(path, reason)
        failure, self._damage = self._damage, None
        try:
            self._open()
        except (sqlite3.Error, OSError):
            self._damage = failure  # so that the next use tries again
            raise


def _set_up(sql: sqlite3.Connection) -> None:
    deadline = time.monotonic() + _TIMEOUT
    while True:
        try:
            # NORMAL survives a crash of the process. `sync` covers a loss of power where that matters.
            sql.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA secure_delete=ON")
            return
        except sqlite3.OperationalError as error:
            # SQLite does not wait for another process that is switching a new file to WAL.
            if damage.error_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _migrate(sql: sqlite3.Connection, path: Path | None, migrations: Sequence[str]) -> None:
    while (version := _version(sql)) != len(migrations):
        if version > len(migrations):
            raise InputError(f"{path} has format {version}, from a newer trajeval; this one reads {len(migrations)}")
        try:
            sql.executescript(f"BEGIN IMMEDIATE; {migrations[version]}; PRAGMA user_version={version + 1}; COMMIT")
        except sqlite3.Error:
            sql.rollback()
            if _version(sql) == version:  # otherwise another process was first
                raise


def _version(sql: sqlite3.Connection) -> int:
    return int(sql.execute("PRAGMA user_version").fetchone()[0]) % 2**32


def _has_columns(sql: sqlite3.Connection, migrations: Sequence[str]) -> bool:
    """SQLite's own checks pass a changed letter in a column's name."""
    with closing(sqlite3.connect(":memory:")) as new:
        new.executescript(";".join(migrations))
        return set(new.execute(_COLUMNS)) <= set(sql.execute(_COLUMNS))


def insert_rows(sql: sqlite3.Connection, statement: str, rows: Sequence[Sequence[object]]) -> None:
    """`{}` marks the place of the values. `executemany` would hand the interpreter to another thread at each row."""
    done = 0
    while done < len(rows):
        # Powers of two, so that few statements are ever prepared.
        count = min(128, 1 << (len(rows) - done).bit_length() - 1)
        marks = ",".join([f"({','.join('?' * len(rows[0]))})"] * count)
        sql.execute(statement.format(marks), [value for row in rows[done : done + count] for value in row])
        done += count


def execute_in(sql: sqlite3.Connection, statement: str, values: Sequence[object]) -> list[Any]:
    """`{}` marks the place of the list after `IN`. Returns the rows of a query."""
    rows = []
    for start in range(0, len(values), _MAX_VARIABLES):
        some = values[start : start + _MAX_VARIABLES]
        rows += sql.execute(statement.format(f"({','.join('?' * len(some))})"), some).fetchall()
    return rows
