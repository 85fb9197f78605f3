"""Counters that expire, for the judge's budget. `tests/storage/test_counters.py` holds both stores to this."""

import asyncio
import sqlite3
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from otel_trajeval.storage.database import Database

LIFETIME = 3 * 86_400  # seconds from a counter's last change

_MIGRATIONS = (
    "CREATE TABLE counter (key TEXT PRIMARY KEY, value INTEGER NOT NULL, expires REAL NOT NULL) WITHOUT ROWID",
)
_ADD = """
INSERT INTO counter VALUES (?, ?, ?)
ON CONFLICT DO UPDATE SET value = value + excluded.value, expires = excluded.expires
"""


class Change(NamedTuple):
    key: str
    amount: int
    limit: int | None = None


class Counters(Protocol):
    async def add(self, changes: Sequence[Change]) -> bool:
        """All of them, or none if one would pass its limit. No counter goes below 0."""

    async def read(self, keys: Sequence[str]) -> list[int]: ...

    async def close(self) -> None: ...


class SqliteCounters:
    """Every method may raise `sqlite3.Error`."""

    def __init__(self, path: Path | None) -> None:
        """With no path they are in memory."""
        self._database = Database(path, _MIGRATIONS)

    async def add(self, changes: Sequence[Change]) -> bool:
        return await asyncio.to_thread(self._add, changes)

    async def read(self, keys: Sequence[str]) -> list[int]:
        def read() -> list[int]:
            with self._database.transaction() as sql:
                return _values(sql, keys)

        return await asyncio.to_thread(read)

    def _add(self, changes: Sequence[Change]) -> bool:
        now = time.time()
        with self._database.transaction() as sql:
            sql.execute("DELETE FROM counter WHERE expires <= ?", (now,))
            pairs = list(zip(changes, _values(sql, [change.key for change in changes]), strict=True))
            if any(limit is not None and value + amount > limit for (_, amount, limit), value in pairs):
                return False
            sql.executemany(_ADD, [(key, max(amount, -value), now + LIFETIME) for (key, amount, _), value in pairs])
            return True

    async def close(self) -> None:
        self._database.close()


def _values(sql: sqlite3.Connection, keys: Sequence[str]) -> list[int]:
    found = dict(sql.execute(f"SELECT key, value FROM counter WHERE key IN ({','.join('?' * len(keys))})", keys))
    return [found.get(key, 0) for key in keys]
