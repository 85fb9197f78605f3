"""Turns the outbox's rows into Parquet files, and keeps the history small. A dead store holds up nothing else."""

import logging
import shutil
import sqlite3
import threading
import time
from pathlib import Path

from cramjam import DecompressionError

from otel_trajeval.config.settings import ProcessorSettings
from otel_trajeval.history import History, Unreachable, files, parquet
from otel_trajeval.history.items import CHANNELS, lines_of
from otel_trajeval.history.schema import Table
from otel_trajeval.history.upkeep import FAN_IN, Limits, Upkeep
from otel_trajeval.storage import recent
from otel_trajeval.storage.state import OutboxItem, State
from otel_trajeval.telemetry import metric_names as names
from otel_trajeval.telemetry.logs import ThrottledLog
from otel_trajeval.telemetry.metrics import Metrics

log = logging.getLogger(__name__)
throttled_log = ThrottledLog(__name__)

_POLL, _RETRY_EVERY, _UPKEEP_EVERY = 0.2, 2, 60  # seconds
_BATCH_SIZE = 4 << 20  # compressed


class HistoryWriter:
    """On a daemon thread of its own, so that a call to a bucket that hangs cannot hold up the process's exit."""

    def __init__(self, settings: ProcessorSettings, storage: Path, state: State, metrics: Metrics) -> None:
        self._settings, self._storage, self._state, self._metrics = settings, storage, state, metrics
        self._history, self._scratch = History(settings.history), storage / "scratch"
        rows = Limits(("runs", "updates"), settings.history.max_age, settings.history.max_size)
        content = Limits(("content",), settings.recent.max_age, settings.recent.max_size)
        self._limits = {table: limits for limits in (rows, content) for table in limits.tables}
        self._upkeep = Upkeep(self._history, [rows, content], self._scratch)
        self._thread = threading.Thread(target=self._run, name="history", daemon=True)
        self._stopping = threading.Event()
        self._unkept = 0.0  # how far the files written since the last upkeep are towards calling for another
        self.problem: str | None = None  # why the last attempt failed
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._scratch.mkdir(mode=0o700, exist_ok=True)

        def full(table: Table) -> int:
            return state.channels[CHANNELS[table]].overflowed

        metrics.observe(names.OUTBOX_SIZE, lambda: {name: state.channels[name].size for name in CHANNELS.values()})
        metrics.observe(names.OUTBOX_DROPPED, lambda: {(name, "full"): full(table) for table, name in CHANNELS.items()})
        metrics.observe(names.RECENT_DROPPED, lambda: {"storage": full("content")})
        metrics.observe(names.HISTORY_UP, lambda: int(self.problem is None))
        metrics.observe(names.HISTORY_SIZE, lambda: self._upkeep.sizes)
        metrics.observe(names.HISTORY_DAMAGED, lambda: len(self._history.damaged))

    def start(self) -> None:
        self._thread.start()

    def finish(self, deadline: float = 0) -> None:
        """Writes what is waiting, if that can be done by then. The rest stays in the outbox."""
        self._stopping.set()
        self._thread.join(max(0 if self.problem else deadline - time.monotonic(), 2 * _POLL))

    def _run(self) -> None:
        next_flush = next_upkeep = 0.0
        while True:
            is_last = self._stopping.is_set()
            try:
                if self.problem:
                    self._history.objects.list(f"{files.ROOT}/upkeep")  # cheaper than making a file in vain
                if (is_last or time.monotonic() >= next_flush) and self._is_anything_waiting():
                    next_flush = time.monotonic() + self._settings.history.flush_interval
                    if not self.flush():
                        next_flush = 0
                    self._note(None)
                if not is_last and (time.monotonic() >= next_upkeep or self._unkept >= 1):
                    self._keep_up()
                    next_upkeep = time.monotonic() + min(_UPKEEP_EVERY, *(one.period for one in self._limits.values()))
                    self._note(None)
            except Exception as error:  # whatever it was, the rows are still in the outbox
                next_flush = next_upkeep = 0
                self._note(str(error) if isinstance(error, Unreachable | sqlite3.Error | OSError) else repr(error))
            if is_last and (self.problem or not self._is_anything_waiting()):
                return
            self._stopping.wait(_RETRY_EVERY if self.problem else _POLL if next_flush else _POLL / 4)

    def _is_anything_waiting(self) -> bool:
        return any(self._state.channels[channel].count for channel in CHANNELS.values())

    def _note(self, problem: str | None) -> None:
        if problem:
            self._metrics.count(names.EXPORT_FAILURES, "history")
            throttled_log.warning("history: %s; will retry", problem)
        elif self.problem:
            log.info("history: working again")
        self.problem = problem

    def flush(self) -> bool:
        """Writes one file for each table, and says whether that was all that had been waiting."""
        is_all = True
        # Content first, so that a row which says that it was kept is right.
        for table in reversed(CHANNELS):
            if waiting := self._state.channels[CHANNELS[table]].count:
                items = self._state.oldest(CHANNELS[table], min(_BATCH_SIZE, self._limits[table].file_size))
                is_all &= len(items) >= waiting
                self._drop(table, [item for item in items if not item.payload], "too_large")
                self._write(table, [item for item in items if item.payload])
        return is_all

    def _write(self, table: Table, items: list[OutboxItem]) -> None:
        if not items:
            return
        try:
            with parquet.writing(self._scratch) as (connection, folder):
                data = parquet.from_lines(connection, folder, table, (lines_of(item.payload) for item in items))
        except (parquet.ConversionError, DecompressionError) as error:
            # One bad item must not take the others with it, or block them for ever.
            if len(items) > 1:
                self._write(table, items[: len(items) // 2])
                self._write(table, items[len(items) // 2 :])
            else:
                throttled_log.warning("history: dropping an item of %s that cannot be written: %s", table, error)
                self._drop(table, items, "rejected")
            return
        files.store(self._history.objects, table, data, time.time())
        # A crash here writes them again, and readers count each run once.
        self._state.remove(items)
        self._metrics.count(names.OUTBOX_SENT, CHANNELS[table], len(items))
        self._unkept += max(1 / (3 * FAN_IN), len(data) / max(self._limits[table].file_size, 1))

    def _drop(self, table: Table, items: list[OutboxItem], reason: str) -> None:
        if items:
            self._state.remove(items)
            if table == "content":
                self._metrics.count(names.RECENT_DROPPED, reason, len(items))
            else:
                self._metrics.count(names.OUTBOX_DROPPED, (CHANNELS[table], reason), len(items))

    def _keep_up(self) -> None:
        self._unkept = 0
        recent.prune(self._storage, self._settings.recent)
        try:
            self._upkeep.run()
        except parquet.ConversionError as error:
            throttled_log.warning("history: cannot merge some files: %s", error)
