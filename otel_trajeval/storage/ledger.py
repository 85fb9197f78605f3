"""The conversation ledger of one process."""

import sqlite3
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from otel_trajeval.checks.ledger import LedgerUnavailable
from otel_trajeval.storage.database import Database

_MIGRATIONS = (
    """
    CREATE TABLE entry (key TEXT PRIMARY KEY, value TEXT NOT NULL, expires REAL NOT NULL) WITHOUT ROWID;
    CREATE INDEX entry_by_expiry ON entry (expires)
    """,
)


class SqliteLedger:
    def __init__(self, path: Path | None) -> None:
        """With no path it is in memory."""
        self._database = Database(path, _MIGRATIONS)

    def record(self, entries: Mapping[str, str], seconds: float) -> dict[str, str]:
        now = time.time()
        try:
            with self._database.transaction() as sql:
                sql.execute("DELETE FROM entry WHERE expires <= ?", (now,))
                rows = [(key, value, now + seconds) for key, value in entries.items()]
                sql.executemany("INSERT OR IGNORE INTO entry VALUES (?, ?, ?)", rows)
                return _held(sql, entries, now)
        except sqlite3.Error as error:
            raise LedgerUnavailable(str(error)) from None

    def look_up(self, keys: Sequence[str]) -> dict[str, str]:
        try:
            with self._database.transaction() as sql:
                return _held(sql, keys, time.time())
        except sqlite3.Error as error:
            raise LedgerUnavailable(str(error)) from None

    def close(self) -> None:
        self._database.close()


def _held(sql: sqlite3.Connection, keys: Iterable[str], now: float) -> dict[str, str]:
    query = "SELECT key, value FROM entry WHERE key = ? AND expires > ?"
    return dict(row for key in keys for row in sql.execute(query, (key, now)))
