"""Loads runs from the journal, and hands them to the checkers in batches."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from copy import deepcopy
from typing import Protocol

from msgspec import Struct

from otel_trajeval.assembly import Assembler, ClosedRun, Extent, OpenRun, Reason, Ref
from otel_trajeval.model.ties import Ties
from otel_trajeval.service.checkers.messages import Checked, Purpose, Trace
from otel_trajeval.service.pipeline.recovery import read_blocks
from otel_trajeval.storage.journal import Journal
from otel_trajeval.storage.strikes import Strikes

_BATCH_RUNS, _BATCH_SIZE = 32, 4 << 20
# A larger run is kept out of this process, where reading it would hold the interpreter's lock and the memory.
_HERE_SIZE, _HERE_SPANS = 2 << 20, 500
# A larger one goes alone even among children, so that only one of them is in memory at a time.
_SHARED_SIZE = 32 << 20
MAX_STRIKES = 2


class Checkers(Protocol):
    def submit(self, traces: list[Trace], *, alone: bool) -> Future[Checked]: ...


class Task(Struct, kw_only=True):
    """A run that has been taken from the assembler."""

    run: OpenRun
    reason: Reason | None  # None for an early look
    joins_can_wait: bool = False
    can_wait: bool = False
    cut: bool = False
    is_joined: bool = False
    ties: dict[bytes, Ties] = {}  # of the large runs that joining it has needed so far
    needs_ties_of: tuple[bytes, Sequence[Ref]] | None = None
    # These are set when it is loaded.
    trace_id: bytes = b""
    purpose: Purpose = "close"
    extent: Extent | None = None
    aliases: Sequence[bytes] = ()  # the ids of its parts and the keys of its open requests


class Dispatcher:
    def __init__(
        self, processes: int, journal: Journal, assembler: Assembler, checkers: Checkers, strikes: Strikes
    ) -> None:
        self._processes, self._journal, self._assembler = processes, journal, assembler
        self._checkers, self._strikes = checkers, strikes
        self._batch: list[tuple[Task, Trace]] = []
        self._batch_size = 0
        self._sent: list[tuple[list[Task], Future[Checked]]] = []
        self._lone: Future[Checked] | None = None
        self._waiting_alone: deque[Task] = deque()  # not loaded until their turn
        self._postponed: deque[tuple[Task, list[Future[Checked]]]] = deque()
        self.on_progress: Callable[[], None] = lambda: None  # called on any thread, when more can be done
        self._is_awaited = False

    @property
    def has_room(self) -> bool:
        """Two batches for each checker, so that none waits for its next."""
        return len(self._sent) - (self._lone is not None) < 2 * self._processes

    @property
    def has_finished(self) -> bool:
        return any(future.done() for _, future in self._sent)

    @property
    def is_busy(self) -> bool:
        return bool(self._sent or self._waiting_alone or self._postponed)

    def is_safe_here(self, trace_id: bytes, size: int, fragments: int) -> bool:
        return size <= _HERE_SIZE and fragments <= _HERE_SPANS and not self._strikes.of(trace_id)

    def add(self, task: Task) -> None:
        run = task.run
        self._assembler.take(run, to_close=task.reason is not None and task.needs_ties_of is None)
        if self._processes > 1:
            is_shared = run.size <= _SHARED_SIZE and not self._strikes.of(run.trace_id)
        else:
            is_shared = self.is_safe_here(run.trace_id, run.size, run.spans)
        if task.needs_ties_of or not is_shared:
            self._waiting_alone.append(task)
            return
        self._batch.append((task, self._load(task)))
        self._batch_size += run.size
        if len(self._batch) >= _BATCH_RUNS or self._batch_size >= _BATCH_SIZE:
            self.flush()

    def postpone(self, task: Task) -> bool:
        """Until the batches that were made before it are back. False if there are none."""
        self.flush()
        if earlier := [future for _, future in self._sent if future is not self._lone]:
            self._assembler.take(task.run, to_close=False)
            task.extent = Extent(task.run)
            self._postponed.append((task, earlier))
        return bool(earlier)

    def resumed(self) -> Iterator[Task]:
        while self._postponed and not any(future in self._postponed[0][1] for _, future in self._sent):
            yield self._postponed.popleft()[0]

    def flush(self) -> None:
        if self._batch:
            batch, self._batch, self._batch_size = self._batch, [], 0
            self._send([task for task, _ in batch], [trace for _, trace in batch], alone=False)
        while self._waiting_alone and self._lone is None:
            task = self._waiting_alone.popleft()
            if self._assembler.holds(task.run):
                self._lone = self._send([task], [self._load(task)], alone=True)
        self._is_awaited = not self.has_room or bool(self._waiting_alone)

    def finished(self) -> Iterator[tuple[list[Task], Future[Checked]]]:
        for entry in [entry for entry in self._sent if entry[1].done()]:
            self._sent = [other for other in self._sent if other is not entry]
            self._lone = None if entry[1] is self._lone else self._lone
            yield entry

    def wait(self, seconds: float) -> None:
        if self._sent:
            wait([future for _, future in self._sent], max(seconds, 0), FIRST_COMPLETED)

    def _send(self, tasks: list[Task], traces: list[Trace], *, alone: bool) -> Future[Checked]:
        future = self._checkers.submit(traces, alone=alone)
        # Otherwise the next tick collects it, which keeps batches large.
        future.add_done_callback(lambda _: self.on_progress() if self._is_awaited else None)
        self._sent.append((tasks, future))
        return future

    def _load(self, task: Task) -> Trace:
        run = task.run
        trace_id, refs = task.needs_ties_of or (run.trace_id, run.refs)
        task.trace_id, task.extent = run.trace_id, Extent(run)
        task.purpose = "ties" if task.needs_ties_of else "look" if task.reason is None else "close"
        if self._strikes.of(trace_id) >= MAX_STRIKES:
            refs, task.purpose = (), "set_aside" if task.purpose == "close" else task.purpose
        blocks = read_blocks(self._journal, self._assembler, trace_id, refs)
        if task.purpose == "close" and None in blocks:
            run.is_damaged = True
        return Trace(
            trace_id=trace_id,
            purpose=task.purpose,
            service=run.share.service,
            blocks=blocks,
            record=self._record(task, task.extent),
            earlier_fragments=len(run.earlier.refs) if run.earlier else 0,
            aged_fragments=run.aged_fragments,
            cut=task.cut or run.is_damaged,
            lacks_caller=run.lacks_caller,
            can_wait=task.can_wait,
            is_joined=task.is_joined,
        )

    def _record(self, task: Task, extent: Extent) -> ClosedRun:
        run = task.run
        record = deepcopy(run.earlier) if run.earlier else ClosedRun()
        if task.purpose in ("look", "ties"):
            record.checked_until = record.checked_until or 0
            return record
        record.checked_until = self._journal.end
        if run.is_tied:
            task.aliases = [*run.parts, *(run.ties.requests.keys() - run.ties.answered if run.ties else ())]
            record.parts = [] if task.reason == "run_limit" else list(run.parts)
            record.is_tied, record.is_own_run = True, run.is_own_run
        # Later spans are read apart from these, so that the run cannot grow for ever, or be read again.
        if task.reason == "run_limit" or task.purpose == "set_aside":
            record.refs, record.ids, record.size, record.cut = [], b"", 0, True
        else:
            record.refs, record.ids, record.size = list(run.refs), extent.ids, extent.size
            record.cut = record.cut or run.is_damaged
        return record
