"""The queue and the leases of a service that runs as one process."""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from otel_trajeval.queues.queue import Backlog, Claim, DeadLetter, Delivery, Unavailable
from otel_trajeval.storage.batching import Batcher
from otel_trajeval.storage.damage import Damaged
from otel_trajeval.storage.database import Database, execute_in, insert_rows

T = TypeVar("T")

_QUEUE_MIGRATIONS = (
    """
    CREATE TABLE job (seq INTEGER PRIMARY KEY AUTOINCREMENT, at REAL NOT NULL, key TEXT NOT NULL, payload BLOB);
    CREATE TABLE dead (seq INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL, reason TEXT NOT NULL, payload BLOB)
    """,
)
_LEASE_MIGRATIONS = (
    """
    CREATE TABLE lease (key TEXT PRIMARY KEY, owner TEXT, expires REAL NOT NULL) WITHOUT ROWID;
    CREATE INDEX lease_by_expiry ON lease (expires)
    """,
)
_STORE = "INSERT OR REPLACE INTO lease VALUES {}"

_Lease = tuple[str, str | None, float]


async def _run(database: Database, work: Callable[[sqlite3.Connection], T]) -> T:
    def transact() -> T:
        with database.transaction() as sql:
            return work(sql)

    try:
        return await asyncio.to_thread(transact)
    except sqlite3.Error as error:
        raise Unavailable(str(error)) from None


class SqliteQueue:
    max_payload = 256 << 20

    def __init__(self, path: Path, max_size: int) -> None:
        """Dead letters may take a quarter of `max_size` more. Past that the oldest go."""
        self._database = Database(path, _QUEUE_MIGRATIONS)
        self._max_size = max_size
        self._handed_out = 0
        self._received_at = time.monotonic()
        self.expired: dict[str, int] = {}
        self._published = asyncio.Event()
        self._removals = Batcher[int, None](self._remove)
        self._size = 0
        with suppress(Damaged), self._database.transaction() as sql:  # each later use reports it
            self._size = sql.execute("SELECT total(length(payload)) FROM job").fetchone()[0]

    @property
    def stalled_for(self) -> float:
        return time.monotonic() - self._received_at

    async def publish(self, jobs: Sequence[tuple[str, bytes]]) -> None:
        if self._size >= self._max_size:
            raise Unavailable("the queue is full")
        rows = [(time.time(), key, payload) for key, payload in jobs]
        await _run(self._database, lambda sql: insert_rows(sql, "INSERT INTO job (at, key, payload) VALUES {}", rows))
        await asyncio.to_thread(self._database.sync)
        self._size += sum(len(payload) for _, payload in jobs)
        self._published.set()

    async def receive(self, limit: int, wait: float) -> list[Delivery]:
        self._published.clear()
        query = "SELECT key, payload, seq FROM job WHERE seq > ? ORDER BY seq LIMIT ?"
        rows = await _run(self._database, lambda sql: sql.execute(query, (self._handed_out, limit)).fetchall())
        self._received_at = time.monotonic()
        if rows:
            self._handed_out = rows[-1][2]
        elif wait:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._published.wait(), wait)
                return await self.receive(limit, 0)
        return [Delivery(*row) for row in rows]

    async def acknowledge(self, delivery: Delivery) -> None:
        await self._removals.do(delivery.receipt)
        self._size -= len(delivery.payload)

    async def _remove(self, receipts: list[int]) -> None:
        await _run(self._database, lambda sql: execute_in(sql, "DELETE FROM job WHERE seq IN {}", receipts))

    async def dead_letter(self, delivery: Delivery, reason: str) -> None:
        def insert(sql: sqlite3.Connection) -> None:
            sql.execute("INSERT INTO dead VALUES (NULL, ?, ?, ?)", (delivery.key, reason, delivery.payload))
            size = sql.execute("SELECT total(length(payload)) FROM dead").fetchone()[0]
            oldest = "DELETE FROM dead WHERE seq = (SELECT min(seq) FROM dead) RETURNING length(payload)"
            while size > self._max_size / 4 and (removed := sql.execute(oldest).fetchall()):
                size -= removed[0][0]

        await _run(self._database, insert)
        await self.acknowledge(delivery)

    async def dead_letters(self) -> list[DeadLetter]:
        query = "SELECT key, payload, reason FROM dead ORDER BY seq"
        return await _run(self._database, lambda sql: [DeadLetter(*row) for row in sql.execute(query)])

    async def replay_dead_letters(self) -> int:
        def requeue(sql: sqlite3.Connection) -> int:
            sql.execute("INSERT INTO job SELECT NULL, ?, key, payload FROM dead ORDER BY seq", (time.time(),))
            return sql.execute("DELETE FROM dead").rowcount

        return await _run(self._database, requeue)

    async def backlog(self) -> Backlog:
        # The size is read again, because another process may have replayed dead letters.
        query = "SELECT count(*), total(length(payload)), (SELECT at FROM job ORDER BY seq LIMIT 1) FROM job"
        jobs, self._size, oldest = await _run(self._database, lambda sql: sql.execute(query).fetchone())
        return Backlog(jobs, time.time() - oldest if jobs else 0)

    async def close(self) -> None:
        self._database.close()


class SqliteLeases:
    """A key with no owner is done."""

    def __init__(self, path: Path) -> None:
        self._database = Database(path, _LEASE_MIGRATIONS, is_cache=True)
        # Only one process uses the file, so whoever held a lease in it is dead.
        with self._database.transaction() as sql:
            sql.execute("DELETE FROM lease WHERE owner IS NOT NULL")
        self._claims, self._completions = Batcher(self._claim), Batcher[_Lease, None](self._store)

    async def acquire(self, key: str, owner: str, seconds: float) -> Claim:
        return await self._claims.do((key, owner, time.time() + seconds)) or "held"

    async def _claim(self, wanted: list[_Lease]) -> list[Claim]:
        def claim(sql: sqlite3.Connection) -> list[Claim]:
            sql.execute("DELETE FROM lease WHERE expires <= ?", (time.time(),))
            keys = [key for key, _, _ in wanted]
            holders = dict(execute_in(sql, "SELECT key, owner FROM lease WHERE key IN {}", keys))
            insert_rows(sql, _STORE, [lease for lease in wanted if holders.setdefault(*lease[:2]) == lease[1]])
            return [
                "granted" if holders[key] == owner else "held" if holders[key] else "done" for key, owner, _ in wanted
            ]

        return await _run(self._database, claim)

    async def _store(self, leases: list[_Lease]) -> None:
        await _run(self._database, lambda sql: insert_rows(sql, _STORE, leases))

    async def release(self, key: str, owner: str) -> None:
        await _run(
            self._database, lambda sql: sql.execute("DELETE FROM lease WHERE key = ? AND owner = ?", (key, owner))
        )

    async def complete(self, key: str, seconds: float) -> None:
        await self._completions.do((key, None, time.time() + seconds))

    async def check(self) -> None:
        await _run(self._database, lambda sql: sql.execute("DELETE FROM lease WHERE expires <= ?", (time.time(),)))

    async def close(self) -> None:
        self._database.close()
