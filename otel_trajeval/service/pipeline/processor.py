"""Runs the pipeline's stages in order, and handles failures of storage. One thread drives it, and supplies the time."""

import logging
import sqlite3
import time
from collections.abc import Collection, Iterator, Mapping, Sequence

from otel_trajeval.assembly import Assembler, ClosedRun, OpenRun, Reason
from otel_trajeval.config.loading import Config
from otel_trajeval.otlp import Batch
from otel_trajeval.receivers.receiver import RETRY_AFTER_SECONDS, Refused
from otel_trajeval.service.pipeline.admission import Admission
from otel_trajeval.service.pipeline.closing import Closer
from otel_trajeval.service.pipeline.collecting import Collector
from otel_trajeval.service.pipeline.committing import Committer
from otel_trajeval.service.pipeline.compaction import compact
from otel_trajeval.service.pipeline.dispatch import Checkers, Dispatcher
from otel_trajeval.service.pipeline.memory_limiter import MemoryPressure
from otel_trajeval.service.pipeline.recovery import recover
from otel_trajeval.storage.journal import Journal
from otel_trajeval.storage.state import State
from otel_trajeval.storage.strikes import Strikes
from otel_trajeval.telemetry import metric_names as names
from otel_trajeval.telemetry.logs import ThrottledLog
from otel_trajeval.telemetry.metrics import Metrics
from otel_trajeval.telemetry.run_metrics import RunMetrics

log = logging.getLogger(__name__)
throttled_log = ThrottledLog(__name__)

_COMPACT_EVERY = 1  # seconds, and so the longest wait for a commit while more runs are due


class Processor:
    def __init__(
        self,
        config: Config,
        state: State,
        checkers: Checkers,
        strikes: Strikes,
        metrics: Metrics,
        run_metrics: RunMetrics,
        now: float,
    ) -> None:
        self._settings = settings = config.processor
        self._state, self._metrics = state, metrics
        self._compacted_at = now
        self.storage_error: str | None = None
        self.memory = MemoryPressure()

        self._journal = journal = Journal(settings.storage / "journal", settings.journal, state.last_position(), now)
        # Half, so that moving open runs out of an old segment always frees room.
        self._assembler = assembler = Assembler(settings.assembly, settings.journal.limit // 2, now)
        self._admission = Admission(config, journal, assembler, state, self.memory, metrics)
        self._committer = committer = Committer(state, journal)
        self.dispatcher = Dispatcher(settings.processes, journal, assembler, checkers, strikes)
        self._closer = Closer(config, journal, assembler, self.dispatcher, committer, strikes)
        self._collector = Collector(journal, assembler, committer, strikes, metrics, run_metrics)

        metrics.observe(names.SPANS_PENDING, lambda: assembler.spans)
        metrics.observe(names.OPEN_TRACES, lambda: len(assembler))
        metrics.observe(names.JOURNAL_SIZE, lambda: journal.size)
        recover(journal, assembler, state, metrics, now)

    def accept(self, batches: Sequence[Batch], now: float) -> list[Refused | None]:
        """Journals them in one write. Each is kept whole, or refused whole."""
        refusals = [self._admission.refusal(batch, now) for batch in batches]
        admitted = [batch for batch, refusal in zip(batches, refusals, strict=True) if refusal is None]
        try:
            self._journal.ensure_room()
            # Until a closed run is committed, a late span would count it again.
            uncommitted = self._committer.records
            if self.storage_error or any(f.trace_id in uncommitted for batch in admitted for f in batch.fragments):
                self._commit()
            if self._admission.admit(admitted, now):
                self.storage_error = None
        except (OSError, sqlite3.Error) as error:
            self._storage_failed(error)
            refusals = [Refused("storage", "trajeval cannot write to its storage")] * len(batches)
        # Only closing runs frees memory, so a lasting shortage may not stop the clock for ever.
        stops_all = any(refusal and refusal.reason != "full" for refusal in refusals)
        if stops_all and not self.memory.has_lasted(self._settings.assembly.settle, now):
            self.hold_clock(now + 2 * RETRY_AFTER_SECONDS)
        return refusals

    def hold_clock(self, until: float) -> None:
        self._assembler.hold_clock(until)

    def work(self, now: float) -> bool:
        """Takes the checkers' outcomes, and gives them the runs that are due. Says whether more can be done at once."""
        try:
            if self.storage_error:
                self._commit()
            self._collect(now)
            more_due = not self._closer.close(iter(lambda: self._next_due(now), None), now)
            compacts = now - self._compacted_at >= _COMPACT_EVERY or self._journal.size > self._settings.journal.limit
            if not more_due or compacts:
                self._commit()
            if compacts:
                self._compacted_at = now
                compact(self._journal, self._assembler, self._state, self._settings.assembly.late_window, now)
                self._check_storage()
        except (OSError, sqlite3.Error) as error:
            self._storage_failed(error)
            return False
        return self.dispatcher.has_finished or (more_due and self.dispatcher.has_room)

    def drain(self, now: float, deadline: float, *, close_whole_runs: bool) -> None:
        """At shutdown. With the journal on, what stays open is taken up after the restart."""

        def due(runs: list[OpenRun]) -> Iterator[tuple[OpenRun, Reason]]:
            for run in runs:
                is_free = self._assembler.holds(run) and not run.is_taken
                if is_free and (not self._settings.journal.enabled or (close_whole_runs and not run.awaited)):
                    yield run, "shutdown"

        def finish(runs: Iterator[tuple[OpenRun, Reason]], joins_can_wait: bool) -> None:
            while (left := deadline - time.monotonic()) > 0:
                self._collect(now)
                self._commit()
                took_all = self._closer.close(runs, now, joins_can_wait=joins_can_wait)
                if took_all and not self.dispatcher.is_busy:
                    return
                if took_all or not self.dispatcher.has_room:
                    self.dispatcher.wait(min(left, 1))

        try:
            for is_first_pass in (True, False):  # in which the parts of a run find each other
                runs = [run for run in self._assembler.open_runs() if is_first_pass or run.is_tied]
                finish(due(runs), is_first_pass)
        except (OSError, sqlite3.Error) as error:
            self._storage_failed(error)
        if len(self._assembler):
            fate = "stay in the journal" if self._settings.journal.enabled else "are lost: the journal is off"
            log.info("%d open traces %s", len(self._assembler), fate)
        self._journal.close()

    # The next four are the `RunOwner` protocol, for a receiver whose source can be read again.

    @property
    def is_crowded(self) -> bool:
        return self._assembler.is_crowded

    def checkpoint(self, trace_ids: Collection[bytes]) -> set[bytes]:
        if trace_ids:
            self._commit()
            self._state.sync()
        return {trace_id for trace_id in trace_ids if self._assembler.get(trace_id)}

    def release(self, trace_ids: Collection[bytes]) -> None:
        for trace_id in trace_ids:
            if run := self._assembler.get(trace_id):
                self._assembler.close(run)
                self._metrics.count(names.SPANS_DROPPED, "handed_over", run.spans)

    def adopt(self, records: Mapping[bytes, ClosedRun]) -> None:
        self._commit()
        ours = {trace_id: record for trace_id, (_, record) in self._state.closed_runs(list(records)).items()}
        newer = [
            (trace_id, record)
            for trace_id, record in records.items()
            if trace_id not in ours or not ours[trace_id].counted or len(record.ids) > len(ours[trace_id].ids)
        ]
        self._state.commit((), newer, self._journal.end)

    def _next_due(self, now: float) -> tuple[OpenRun, Reason | None] | None:
        if due := self._assembler.next_due(now):
            return due
        return (run, None) if (run := self._assembler.next_to_look_at(now)) else None

    def _collect(self, now: float) -> None:
        self._collector.collect(self.dispatcher, self._closer.retries, now)

    def _commit(self) -> None:
        self._committer.commit()

    def _check_storage(self) -> None:
        self._journal.ensure_room()
        if self.storage_error:
            # A replica that is not ready gets no requests, so none would show that it can write again.
            self._journal.probe()
            self.storage_error = None

    def _storage_failed(self, error: Exception) -> None:
        self.storage_error = f"cannot write to {self._settings.storage}: {error}"
        throttled_log.warning("cannot write to %s, so requests are refused: %s", self._settings.storage, error)
