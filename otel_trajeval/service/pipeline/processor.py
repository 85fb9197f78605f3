"""Takes batches into the journal, and closes the runs that are over. One thread drives it, and supplies the time."""

import logging
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct

from otel_trajeval.assembly import Assembler, ClosedRun, OpenRun, Reason
from otel_trajeval.assembly.ids import as_bytes, as_set
from otel_trajeval.config.settings import ProcessorSettings
from otel_trajeval.model import Trajectory, Verdict
from otel_trajeval.otlp import Batch, Fragment, restore
from otel_trajeval.receivers.receiver import RETRY_AFTER_SECONDS, Refused
from otel_trajeval.service.pipeline.memory_limiter import MemoryPressure
from otel_trajeval.service.pipeline.outputs import Conclusions
from otel_trajeval.storage.journal import Journal
from otel_trajeval.storage.state import OutboxItem, State
from otel_trajeval.telemetry import metric_names as names
from otel_trajeval.telemetry.logs import QuietLog
from otel_trajeval.telemetry.metrics import Metrics

log = logging.getLogger(__name__)
quietly = QuietLog(__name__)

_SLICE = 0.012  # seconds of reading runs before waiting requests get their turn
_TIDY_EVERY = 1  # and so the longest wait for a commit, while more runs are due


class _Closing(Struct):
    run: OpenRun
    reason: Reason
    record: ClosedRun
    is_late: bool
    fragments: Sequence[bytes] = ()
    trajectory: Trajectory | None = None
    verdict: Verdict | None = None
    error: Exception | None = None


class Processor:
    def __init__(
        self, settings: ProcessorSettings, state: State, conclusions: Conclusions, metrics: Metrics, now: float
    ) -> None:
        self._settings = settings
        self._state = state
        self._conclusions = conclusions
        self._metrics = metrics
        self._journal = Journal(settings.storage / "journal", settings.journal, state.last_position(), now)
        # Half, so that moving open runs out of an old segment always frees room.
        self._assembler = Assembler(settings.assembly, settings.journal.limit // 2, now)
        self._closed: dict[bytes, ClosedRun] = {}
        self._items: list[OutboxItem] = []
        self._tidied = now
        self.storage_error: str | None = None
        self.memory = MemoryPressure()

        metrics.observe(names.SPANS_PENDING, lambda: self._assembler.spans)
        metrics.observe(names.OPEN_TRACES, lambda: len(self._assembler))
        metrics.observe(names.JOURNAL_SIZE, lambda: self._journal.size)
        metrics.count(names.SPANS_RECEIVED, "receiver", 0)
        metrics.count(names.SPANS_EVALUATED, amount=0)
        self._recover(now)

    def accept(self, batches: Sequence[Batch], now: float) -> list[Refused | None]:
        """Journals them in one write. Each is kept whole, or refused whole."""
        outcomes = [self._refusal(batch, now) for batch in batches]
        admitted = [batch for batch, refusal in zip(batches, outcomes, strict=True) if refusal is None]
        try:
            self._journal.ensure_room()
            # A closing that is not yet stored would let a late span count its run again.
            if self.storage_error or any(f.trace_id in self._closed for batch in admitted for f in batch.fragments):
                self._commit()
            self._admit(admitted, now)
        except (OSError, sqlite3.Error) as error:
            self._storage_failed(error)
            outcomes = [Refused("storage", "trajeval cannot write to its storage")] * len(batches)
        # Only closing runs frees memory, so a lasting shortage may not stop the clock for ever.
        if any(outcomes) and not self.memory.has_lasted(self._settings.assembly.settle, now):
            self.hold_clock(now + 2 * RETRY_AFTER_SECONDS)
        return outcomes

    def hold_clock(self, until: float) -> None:
        self._assembler.hold_clock(until)

    def work(self, now: float) -> bool:
        """Closes the runs that are due, for a moment. Says whether more are."""
        try:
            if self.storage_error:
                self._commit()
            due = self._close(iter(lambda: self._assembler.next_due(now), None), now, time.monotonic() + _SLICE)
            is_untidy = now - self._tidied >= _TIDY_EVERY or self._journal.size > self._settings.journal.limit
            if not due or is_untidy:
                self._commit()
            if is_untidy:
                self._tidy(now)
        except (OSError, sqlite3.Error) as error:
            self._storage_failed(error)
            return False
        return due

    def drain(self, now: float, deadline: float, *, close_whole_runs: bool) -> None:
        """At shutdown. With the journal on, what stays open is taken up after the restart."""
        due: Iterator[tuple[OpenRun, Reason]] = (
            (run, "shutdown")
            for run in list(self._assembler.open_runs())
            if not self._settings.journal.enabled or (close_whole_runs and not run.awaited)
        )
        try:
            while time.monotonic() <= deadline and self._close(due, now, time.monotonic() + _SLICE):
                pass
            self._commit()
        except (OSError, sqlite3.Error) as error:
            self._storage_failed(error)
        if len(self._assembler):
            fate = "stay in the journal" if self._settings.journal.enabled else "are lost: the journal is off"
            log.info("%d open traces %s", len(self._assembler), fate)
        self._journal.close()

    def _refusal(self, batch: Batch, now: float) -> Refused | None:
        assembler = self._assembler
        only_opens_runs = bool(batch.fragments) and not any(assembler.get(f.trace_id) for f in batch.fragments)
        if only_opens_runs and assembler.is_full:
            assembler.note_refusal(now)
            return Refused("full", "trajeval has too many open runs")
        if self.memory.refuses_all or (only_opens_runs and self.memory.is_short and not assembler.has_shrunk):
            self.memory.note_refusal(now)
            return Refused("memory", "trajeval is near its memory limit")
        return None

    def _admit(self, batches: list[Batch], now: float) -> None:
        fragments = [fragment for batch in batches for fragment in batch.fragments]
        strangers = list({fragment.trace_id for fragment in fragments if not self._assembler.get(fragment.trace_id)})
        closed = {trace_id: record for trace_id, (_, record) in self._state.closed_runs(strangers).items()}
        news = [fragment for fragment in fragments if self._is_news(fragment, closed)]
        refs = self._journal.append([(fragment.trace_id, fragment.data) for fragment in news], now)
        passing = [p for f in news if f.signal == "traces" for p in self._conclusions.passing_through(f.data)]
        if passing:
            self._state.commit(passing)
        if news:
            self.storage_error = None

        fresh = {"traces": 0, "logs": 0}
        for fragment, ref in zip(news, refs, strict=True):
            fresh[fragment.signal] += self._assembler.add(fragment, ref, closed.get(fragment.trace_id), now)
        for signal, kept in fresh.items():
            self._count_received([batch for batch in batches if batch.signal == signal], kept)

    def _is_news(self, fragment: Fragment, closed: dict[bytes, ClosedRun]) -> bool:
        known = self._assembler.get(fragment.trace_id) or closed.get(fragment.trace_id)
        return known is None or not as_set(known.ids).issuperset(fragment.ids)

    def _count_received(self, batches: list[Batch], kept: int) -> None:
        if not batches:
            return
        are_spans = batches[0].signal == "traces"
        valid = sum(len(fragment.ids) for batch in batches for fragment in batch.fragments)
        dropped = [("duplicate", valid - kept), *(item for batch in batches for item in batch.dropped.items())]
        total = kept + sum(count for _, count in dropped)
        self._metrics.count(
            names.SPANS_RECEIVED if are_spans else names.LOGS_RECEIVED, "receiver" if are_spans else (), total
        )
        for reason, count in dropped:
            if count:
                self._metrics.count(names.SPANS_DROPPED if are_spans else names.LOGS_DROPPED, reason, count)

    def _recover(self, now: float) -> None:
        def is_wanted(trace_id: bytes, position: int) -> bool:
            closed = None if self._assembler.get(trace_id) else self._state.closed_runs([trace_id]).get(trace_id)
            return closed is None or position >= closed[0]

        for trace_id, ref, data in self._journal.replay(is_wanted):
            closed = None if self._assembler.get(trace_id) else self._state.closed_runs([trace_id]).get(trace_id)
            self._assembler.add(restore(trace_id, data), ref, closed[1] if closed else None, now)
        if len(self._assembler):
            self._metrics.count(names.SPANS_RECEIVED, "journal", self._assembler.spans)
            log.info("recovered %d open traces from the journal", len(self._assembler))

    def _close(self, due: Iterator[tuple[OpenRun, Reason]], now: float, deadline: float) -> bool:
        """Says whether the time ran out. Each stage takes all the runs in turn, so that its code stays in the cache."""
        closings, is_cut_short = [], False
        for run, reason in due:
            closing = _Closing(run, reason, run.earlier or ClosedRun(), run.is_late)
            if self._read(closing, now):
                self._assembler.close(run)
                closings.append(closing)
            else:
                self._assembler.keep_waiting(run)
            if is_cut_short := time.monotonic() > deadline:
                break
        for stage in (self._evaluate, self._conclude):
            for closing in closings:
                try:
                    stage(closing)
                except Exception as error:  # one bad run must never stop the service
                    closing.error = error
        self._count_closed(closings)
        for closing in closings:
            self._note_closed(closing, now)
        return is_cut_short

    def _read(self, closing: _Closing, now: float) -> bool:
        """False when its spans show that it should wait for a parent."""
        run, reason = closing.run, closing.reason
        forced = reason in ("run_limit", "max_age") or (
            reason == "evicted" and not self._assembler.has_settled(run, now)
        )
        try:
            stored = [self._journal.read(ref) for ref in run.refs]
            fragments, cut = [data or b"" for data in stored], forced or closing.record.cut or None in stored
            reading = self._conclusions.read(run.trace_id, fragments, cut=cut)
        except Exception as error:
            closing.error = error
            return True
        closing.trajectory = reading.run
        if self._conclusions.forwards_kept_runs:
            closing.fragments = fragments
        can_wait = reason == "settled" or (reason == "shutdown" and self._settings.journal.enabled)
        return not (reading.awaits_spans and can_wait and not closing.is_late)

    def _evaluate(self, closing: _Closing) -> None:
        if closing.trajectory is not None:
            closing.verdict = self._conclusions.evaluate(closing.trajectory)

    def _conclude(self, closing: _Closing) -> None:
        if closing.trajectory is not None and closing.verdict is not None:
            self._conclusions.conclude(closing.trajectory, closing.verdict, closing.record, closing.fragments)

    def _count_closed(self, closings: list[_Closing]) -> None:
        for reason, count in Counter(["late" if each.is_late else each.reason for each in closings]).items():
            self._metrics.count(names.CLOSED_TRACES, reason, count)
        evaluated = 0
        for closing in closings:
            run = closing.run
            if closing.error:
                self._metrics.count(names.SPANS_DROPPED, "internal_error", run.spans)
                quietly.warning("could not evaluate trace %s: %r", run.trace_id.hex(), closing.error)
            elif closing.record.counted:
                evaluated += run.spans
            else:
                self._metrics.count(names.SPANS_DROPPED, "no_run", run.spans)
                quietly.warning(
                    "ignoring traces that have no agent, model or tool span, such as %s", run.trace_id.hex()
                )
        self._metrics.count(names.SPANS_EVALUATED, amount=evaluated)

    def _note_closed(self, closing: _Closing, now: float) -> None:
        run, record = closing.run, closing.record
        self._journal.touch(run.refs, now)
        # Spans past the limit are read apart from those before it, so that the run cannot grow for ever.
        if closing.reason == "run_limit":
            record.refs, record.ids, record.size, record.cut = [], b"", 0, True
        else:
            record.refs, record.ids, record.size = run.refs, as_bytes(run.ids), run.size
        self._remember(run.trace_id, record)

    def _remember(self, trace_id: bytes, record: ClosedRun) -> None:
        self._closed[trace_id] = record

    def _commit(self) -> None:
        if self._closed:
            self._items += self._conclusions.take_items()
            self._state.commit(self._items, list(self._closed.items()), self._journal.end)
            self._items, self._closed = [], {}

    def _tidy(self, now: float) -> None:
        self._tidied = now
        late_window = self._settings.assembly.late_window
        for until in self._journal.spent(late_window, now):  # one at a time, so that the copies need little room
            self._move_open_runs(until, now)
            self._state.sync()
            self._journal.remove_until(until)
        self._state.forget(late_window, self._journal.start)
        self._journal.ensure_room()
        if self.storage_error:
            # A replica that is not ready gets no requests, so none would show that it can write again.
            self._journal.probe()
            self.storage_error = None

    def _move_open_runs(self, until: int, now: float) -> None:
        """Copies their fragments forward, so that one long run cannot pin the journal."""
        start = self._journal.start
        places = [
            (run, index)
            for run in self._assembler.open_runs()
            if min(run.refs)[0] < until
            for index, (position, _) in enumerate(run.refs)
            if start <= position < until
        ]
        while places:
            batch, size = [], 0
            while places and size < 4 << 20:
                run, index = places.pop()
                batch.append((run, index))
                size += run.refs[index][1]
            copies = [(run.trace_id, self._journal.read(run.refs[index]) or b"") for run, index in batch]
            for (run, index), ref in zip(batch, self._journal.append(copies, now), strict=True):
                run.refs[index] = ref

    def _storage_failed(self, error: Exception) -> None:
        self.storage_error = f"cannot write to {self._settings.storage}: {error}"
        quietly.warning("cannot write to %s, so requests are refused: %s", self._settings.storage, error)
