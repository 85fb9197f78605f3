"""Decides what becomes of each run that is due: it waits, joins another, or goes to a checker."""

import time
from collections import deque
from collections.abc import Iterator, Sequence

from otel_trajeval.assembly import Assembler, Joiner, OpenRun, Reason, Ref
from otel_trajeval.config.loading import Config
from otel_trajeval.model.ties import Ties
from otel_trajeval.service.checkers.messages import Fragments
from otel_trajeval.service.pipeline.committing import Committer
from otel_trajeval.service.pipeline.dispatch import Dispatcher, Task
from otel_trajeval.service.pipeline.recovery import read_blocks
from otel_trajeval.storage.journal import Journal
from otel_trajeval.storage.strikes import Strikes

_TIME_SLICE = 0.005  # seconds before waiting requests get their turn


class _TiesNeeded(Exception):
    """Of a run that only a checker may read."""


class Closer:
    def __init__(
        self,
        config: Config,
        journal: Journal,
        assembler: Assembler,
        dispatcher: Dispatcher,
        committer: Committer,
        strikes: Strikes,
    ) -> None:
        self._evaluator, self._survives_restart = config.evaluator, config.processor.journal.enabled
        self._journal, self._assembler, self._dispatcher, self._strikes = journal, assembler, dispatcher, strikes
        self._joiner = Joiner(assembler, self._read_ties, committer.closed_run)
        self._known_ties: dict[bytes, Ties] = {}
        self.retries: deque[Task] = deque()  # whose runs are still taken

    def close(self, due: Iterator[tuple[OpenRun, Reason | None]], now: float, *, joins_can_wait: bool = False) -> bool:
        """Takes as many as the checkers and one time slice have room for. Says whether it took all of them."""
        deadline = time.monotonic() + _TIME_SLICE
        try:
            while self._dispatcher.has_room and time.monotonic() <= deadline:
                if self.retries:
                    self._retry(self.retries.popleft(), now)
                elif entry := next(due, None):
                    self._take(Task(run=entry[0], reason=entry[1], joins_can_wait=joins_can_wait), now)
                else:
                    return True
            return False
        finally:
            self._dispatcher.flush()

    def _retry(self, task: Task, now: float) -> None:
        run, assembler = task.run, self._assembler
        if assembler.holds(run):
            assembler.give_back(run)
            has_grown = task.extent is not None and len(run.refs) > task.extent.fragments
            if not (has_grown and task.reason in ("settled", "idle")):
                self._take(task, now)

    def _take(self, task: Task, now: float) -> None:
        run, reason = task.run, task.reason
        task.needs_ties_of, self._known_ties = None, task.ties
        if reason is not None and (task.is_joined or self._assembler.is_linked(run)):
            was_joined, task.is_joined = task.is_joined, True
            # The part that it waits for may be among the runs that are being read.
            if reason == "idle" and not was_joined and self._dispatcher.postpone(task):
                return
            try:
                if not self._join(run, reason, now, task.joins_can_wait):
                    return
            except _TiesNeeded as needed:
                task.needs_ties_of = needed.args
        task.can_wait = reason is not None and self._can_wait(run, reason)
        task.cut = reason in (None, "run_limit", "max_age") or (
            reason == "evicted" and not self._assembler.has_settled(run, now)
        )
        if self._assembler.holds(run):
            self._dispatcher.add(task)

    def _join(self, run: OpenRun, reason: Reason, now: float, joins_can_wait: bool) -> bool:
        """Says whether it is still to be closed now."""
        can_wait = joins_can_wait or self._can_wait(run, reason)
        parts = len(run.parts)
        self._joiner.join([run], now, is_last_chance=not can_wait and reason != "idle")
        if not self._assembler.holds(run) or (reason == "settled" and len(run.parts) > parts):
            return False
        if can_wait and self._joiner.must_wait(run):
            self._assembler.keep_waiting(run)
            return False
        if reason == "idle" and self._joiner.has_open_caller(run):
            self._assembler.extend_wait(run)
            return False
        return True

    def _can_wait(self, run: OpenRun, reason: Reason) -> bool:
        return not run.is_late and (reason == "settled" or (reason == "shutdown" and self._survives_restart))

    def _read_ties(self, trace_id: bytes, refs: Sequence[Ref], size: int) -> Ties:
        if trace_id in self._known_ties:
            return self._known_ties[trace_id]
        if not self._dispatcher.is_safe_here(trace_id, size, len(refs)):
            raise _TiesNeeded(trace_id, list(refs))
        self._strikes.add([trace_id])
        try:
            return self._evaluator.ties(
                trace_id, Fragments(read_blocks(self._journal, self._assembler, trace_id, refs))
            )
        except Exception:  # reading the run meets the same error, and reports it
            return Ties()
        finally:
            self._strikes.clear([trace_id])
