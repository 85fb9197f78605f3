"""Closed runs, and the outbox of what is still to be sent. One transaction closes a run and posts its results."""

import logging
import sqlite3
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from otel_trajeval.assembly.closed import ClosedRun, decode_record, encode_record
from otel_trajeval.storage.damage import Damaged, is_damage, read_only
from otel_trajeval.storage.database import Database, execute_in, insert_rows

log = logging.getLogger(__name__)

_MIGRATIONS = (
    """
    CREATE TABLE closed (
        seq INTEGER PRIMARY KEY, trace_id BLOB NOT NULL UNIQUE, at REAL NOT NULL, upto INTEGER NOT NULL, record BLOB
    );
    CREATE TABLE outbox (
        seq INTEGER PRIMARY KEY AUTOINCREMENT, channel TEXT NOT NULL, at REAL NOT NULL, key TEXT NOT NULL, payload BLOB
    );
    CREATE INDEX outbox_by_channel ON outbox (channel, seq);
    INSERT INTO closed VALUES (0, x'', 0, 0, NULL)
    """,
)
_MAX_CLOSED_RUNS = 2_000_000
_PAYLOAD = "CAST(payload AS BLOB)"  # one flipped bit makes it text


class OutboxItem(Struct, gc=False):
    channel: str
    payload: bytes
    key: str = ""
    at: float = 0
    seq: int = 0


class Channel(Struct):
    """One destination's share of the outbox."""

    max_size: int
    max_count: float = float("inf")
    size: int = 0
    count: int = 0
    overflowed: int = 0


def waiting_payloads(path: Path, channel: str) -> list[bytes]:
    """A look into the outbox of another process, which may be running. One that cannot be read shows nothing."""
    try:
        with closing(read_only(path)) as sql:
            return [
                payload for (payload,) in sql.execute(f"SELECT {_PAYLOAD} FROM outbox WHERE channel = ?", [channel])
            ]
    except (sqlite3.Error, UnicodeDecodeError) as error:
        if is_damage(error):
            log.warning("%s. Runs that wait in it are left out", Damaged(path, str(error)))
        return []


class State:
    def __init__(self, path: Path | None, channels: dict[str, Channel]) -> None:
        self._path, self._database = path, Database(path, _MIGRATIONS)
        self.channels = channels
        self.abandoned: dict[str, int] = {}  # items for destinations that are no longer configured
        self.is_new, totals = False, []  # a new file's only row lasts until the first `prune_closed`
        with suppress(Damaged), self._database.transaction() as sql:
            self.is_new = bool(sql.execute("SELECT 1 FROM closed WHERE seq = 0").fetchall())
            totals = sql.execute("SELECT channel, count(*), sum(length(payload)) FROM outbox GROUP BY 1").fetchall()
        for name, count, size in totals:
            if name in channels:
                channels[name].count, channels[name].size = count, size
            else:
                self.abandoned[name] = count

    @property
    def problem(self) -> str | None:
        """While the file is damaged, every method but `last_position` and `close` raises `sqlite3.Error`."""
        return self._database.problem

    def commit(
        self, items: Iterable[OutboxItem], closed: Sequence[tuple[bytes, ClosedRun]] = (), upto: int = 0
    ) -> None:
        """The closed runs' fragments before journal position `upto` were checked. Raises `sqlite3.Error`."""
        now = time.time()
        with self._database.transaction() as sql:
            after = {name: msgspec.structs.replace(channel) for name, channel in self.channels.items()}
            rows = []
            for item in items:
                channel = after[item.channel]
                if channel.size + len(item.payload) > channel.max_size or channel.count >= channel.max_count:
                    channel.overflowed += 1
                else:
                    channel.size += len(item.payload)
                    channel.count += 1
                    rows.append((item.channel, now, item.key, item.payload))
            insert_rows(sql, "INSERT INTO outbox (channel, at, key, payload) VALUES {}", rows)
            records = [(trace_id, now, upto, encode_record(record)) for trace_id, record in closed]
            insert_rows(sql, "INSERT OR REPLACE INTO closed (trace_id, at, upto, record) VALUES {}", records)
            sql.commit()
            self.channels = after

    def closed_runs(self, trace_ids: Sequence[bytes]) -> dict[bytes, tuple[int, ClosedRun]]:
        """Each with the journal position up to which it was checked."""
        with self._database.transaction() as sql:
            query = "SELECT trace_id, upto, CAST(record AS BLOB) FROM closed WHERE trace_id IN {}"
            rows = execute_in(sql, query, trace_ids)
        records = ((trace_id, upto, self._decoded(trace_id, record)) for trace_id, upto, record in rows)
        return {key: (upto if one.checked_until is None else one.checked_until, one) for key, upto, one in records}

    def runs_holding(self, trace_ids: Sequence[bytes]) -> dict[bytes, tuple[int, tuple[bytes, ClosedRun]]]:
        """As `closed_runs`, but a trace that was joined to another gives that run's id and record."""
        found = self.closed_runs(trace_ids)
        run_ids = {trace_id: record.run_id or trace_id for trace_id, (_, record) in found.items()}
        if others := set(run_ids.values()) - found.keys():
            found |= self.closed_runs(list(others))
        return {
            trace_id: (found[run_id][0], (run_id, found[run_id][1]))
            for trace_id, run_id in run_ids.items()
            if run_id in found
        }

    def last_position(self) -> int:
        with suppress(Damaged), self._database.transaction() as sql:
            return int((sql.execute("SELECT upto FROM closed ORDER BY seq DESC LIMIT 1").fetchone() or (0,))[0])
        return 0

    def prune_closed(self, older_than: float, journal_start: int, is_open: Callable[[bytes], object]) -> None:
        """A record outlives its fragments, copies included, or a restart would report their run again."""
        with self._database.transaction() as sql:
            [(first_kept,)] = sql.execute(
                """SELECT coalesce(
                    (SELECT seq FROM closed
                     WHERE upto > ? OR (at >= ? AND seq > (SELECT max(seq) FROM closed) - ?) ORDER BY seq LIMIT 1),
                    (SELECT max(seq) + 1 FROM closed))""",
                (journal_start, time.time() - older_than, _MAX_CLOSED_RUNS),
            )
            old = sql.execute("SELECT seq, trace_id FROM closed WHERE seq < ?", (first_kept,))
            needed = ", ".join([f"{seq:d}" for seq, trace_id in old if is_open(trace_id)])
            sql.execute(f"DELETE FROM closed WHERE seq < ? AND seq NOT IN ({needed})", (first_kept,))

    def oldest(self, channel: str, max_size: int) -> list[OutboxItem]:
        """As many as fit, and at least one."""
        items: list[OutboxItem] = []
        with self._database.transaction() as sql:
            query = f"SELECT channel, {_PAYLOAD}, key, at, seq FROM outbox WHERE channel = ? ORDER BY seq LIMIT 1000"
            rows = sql.execute(query, (channel,))
            for row in rows:
                max_size -= len(row[1])
                if items and max_size < 0:
                    break
                items.append(OutboxItem(*row))
            rows.close()
        return items

    def remove(self, items: Sequence[OutboxItem]) -> None:
        with self._database.transaction() as sql:
            execute_in(sql, "DELETE FROM outbox WHERE seq IN {}", [item.seq for item in items])
            sql.commit()
            for item in items:
                self.channels[item.channel].size -= len(item.payload)
                self.channels[item.channel].count -= 1

    def replace_payload(self, item: OutboxItem, payload: bytes) -> None:
        """It keeps its place in its channel."""
        with self._database.transaction() as sql:
            sql.execute("UPDATE outbox SET payload = ? WHERE seq = ?", (payload, item.seq))
            sql.commit()
            self.channels[item.channel].size += len(payload) - len(item.payload)
            item.payload = payload

    def sync(self) -> None:
        self._database.sync()

    def close(self) -> None:
        self._database.close()

    def _decoded(self, trace_id: bytes, record: bytes) -> ClosedRun:
        """SQLite does not notice damage inside a value. It costs only that run, whose late spans are read alone."""
        try:
            return decode_record(record)
        except (ValueError, TypeError, msgspec.DecodeError):
            log.error("%s: the record of trace %s is damaged", self._path, trace_id.hex())
            return ClosedRun(counted=True, cut=True)
