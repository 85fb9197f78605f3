"""The ledger of one host. Several processes may share its file."""

import secrets
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from otel_trajeval.checks.ledger import LedgerUnavailable, Tally, TallyChange, Write
from otel_trajeval.storage.database import Database

_MIGRATIONS = (
    """
    CREATE TABLE entry (key TEXT PRIMARY KEY, value TEXT NOT NULL, expires REAL NOT NULL) WITHOUT ROWID;
    CREATE INDEX entry_by_expiry ON entry (expires)
    """,
    # A tally's version is the entry of the same key.
    """
    CREATE TABLE tally (
        key TEXT, value TEXT, at REAL NOT NULL, expires REAL NOT NULL, PRIMARY KEY (key, value)
    ) WITHOUT ROWID;
    CREATE INDEX tally_by_time ON tally (key, at);
    CREATE INDEX tally_by_expiry ON tally (expires)
    """,
)


class SqliteLedger:
    def __init__(self, path: Path | None) -> None:
        """With no path it is in memory."""
        self._database = Database(path, _MIGRATIONS)

    def record(self, entries: Mapping[str, str], seconds: float) -> dict[str, str]:
        now = time.time()
        with self._transaction() as sql:
            sql.execute("DELETE FROM entry WHERE expires <= ?", (now,))
            rows = [(key, value, now + seconds) for key, value in entries.items()]
            sql.executemany("INSERT OR IGNORE INTO entry VALUES (?, ?, ?)", rows)
            return _held(sql, entries, now)

    def look_up(self, keys: Sequence[str]) -> dict[str, str]:
        with self._transaction() as sql:
            return _held(sql, keys, time.time())

    def tally(self, key: str, since: float, until: float, most: int) -> Tally:
        now = time.time()
        with self._transaction() as sql:
            # The version is read first, so that a change between the two reads makes it stale.
            version = _held(sql, [key], now).get(key, "")
            query = "SELECT value FROM tally WHERE key = ? AND at BETWEEN ? AND ? AND expires > ? ORDER BY at DESC"
            rows = sql.execute(f"{query} LIMIT ?", (key, since, until, now, most)).fetchall()
        return Tally(version, [value for (value,) in reversed(rows)])

    def update(self, changes: Sequence[TallyChange], writes: Sequence[Write] = (), freed: Sequence[str] = ()) -> bool:
        now = time.time()
        with self._transaction() as sql:
            # Writing first takes the file's lock, so no other process changes what is read next.
            sql.execute("DELETE FROM entry WHERE expires <= ?", (now,))
            sql.execute("DELETE FROM tally WHERE expires <= ?", (now,))
            versions = _held(sql, (change.key for change in changes), now)
            if any(change.version not in (None, versions.get(change.key, "")) for change in changes):
                return False
            if _held(sql, (write.key for write in writes), now):
                return False
            sql.executemany("DELETE FROM entry WHERE key = ?", [(key,) for key in freed])
            rows = [(write.key, write.value, now + write.seconds) for write in writes]
            rows += [(change.key, secrets.token_hex(8), now + change.seconds) for change in changes]
            sql.executemany("INSERT OR REPLACE INTO entry VALUES (?, ?, ?)", rows)
            for change in changes:
                removed = [(change.key, value) for value in change.removed]
                sql.executemany("DELETE FROM tally WHERE key = ? AND value = ?", removed)
                added = [(change.key, value, at, now + change.seconds) for value, at in change.added.items()]
                sql.executemany("INSERT OR REPLACE INTO tally VALUES (?, ?, ?, ?)", added)
            return True

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._database.transaction() as sql:
                yield sql
        except sqlite3.Error as error:
            raise LedgerUnavailable(str(error)) from None


def _held(sql: sqlite3.Connection, keys: Iterable[str], now: float) -> dict[str, str]:
    query = "SELECT key, value FROM entry WHERE key = ? AND expires > ?"
    return dict(row for key in keys for row in sql.execute(query, (key, now)))
