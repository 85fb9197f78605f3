"""One SQLite connection that threads take turns on."""

import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from otel_trajeval.model import InputError

_MAX_VARIABLES = 500


class Database:
    def __init__(self, path: Path | None, migrations: Sequence[str]) -> None:
        """`migrations[n]` takes format n to n + 1. With no path the database is in memory."""
        self._lock = threading.RLock()
        try:
            if path is not None:
                path.touch(mode=0o600)
                if path.stat().st_mode & 0o077 and path.stat().st_uid == os.geteuid():
                    path.chmod(0o600)  # SQLite gives its log the same mode
            self._connection = sqlite3.connect(path or ":memory:", check_same_thread=False, timeout=10)
            version = self._connection.execute("PRAGMA user_version").fetchone()[0]
            if version > len(migrations):
                raise InputError(
                    f"{path} has format {version}, from a newer trajeval; this one reads {len(migrations)}"
                )
            # NORMAL survives a crash of the process. `sync` covers a loss of power where that matters.
            self._connection.executescript(
                "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA secure_delete=ON"
            )
            for number, script in enumerate(migrations[version:], version + 1):
                self._connection.executescript(f"BEGIN; {script}; PRAGMA user_version={number}; COMMIT")
        except (sqlite3.Error, OSError) as error:
            raise InputError(f"cannot open {path}: {error}") from None

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._connection:
            yield self._connection

    def sync(self) -> None:
        with self._lock:
            self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        with self._lock:
            self._connection.close()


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
