"""Gives batches to checkers: this process's main thread or its children, and one more child for runs that go alone."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext
from queue import Empty, SimpleQueue

from opentelemetry.sdk.resources import Resource

from otel_trajeval.config.loading import Config
from otel_trajeval.service.checkers.checker import Checker, LedgerTurn
from otel_trajeval.service.checkers.child import Child
from otel_trajeval.service.checkers.messages import Checked, CheckerDied, Trace
from otel_trajeval.storage.strikes import Strikes
from otel_trajeval.telemetry import metric_names as names
from otel_trajeval.telemetry.logs import ThrottledLog
from otel_trajeval.telemetry.metrics import Metrics

log = logging.getLogger(__name__)
throttled_log = ThrottledLog(__name__)

_Job = tuple[list[Trace], Future[Checked]]
_IDLE = 60  # seconds after which the child for runs that go alone gives its memory back
_POLL = 1
_LONGEST_TURN = 2  # seconds that a slow batch may keep later ones from the ledger


class _Turn:
    def __init__(self, earlier: list["_Turn"]) -> None:
        self._earlier, self._deadline = earlier, time.monotonic() + _LONGEST_TURN
        self.over = threading.Event()

    @contextmanager
    def take(self) -> Iterator[None]:
        for turn in self._earlier:
            turn.over.wait(turn._deadline - time.monotonic())
        yield
        self.end()

    def end(self) -> None:
        self._earlier = []
        self.over.set()


class Pool:
    def __init__(self, config: Config, resource: Resource, strikes: Strikes, metrics: Metrics) -> None:
        self._config, self._resource, self._strikes, self._metrics = config, resource, strikes, metrics
        self._shared: SimpleQueue[_Job] = SimpleQueue()
        self._alone: SimpleQueue[_Job] = SimpleQueue()
        self._taking = threading.Lock()
        self._turns: list[_Turn] = []
        self._children: set[Child] = set()
        self._problems: dict[int, str] = {}
        self._busy_since: dict[int, float] = {}
        self._closed = threading.Event()
        metrics.count(names.CHECKER_DEATHS, amount=0)

    @property
    def problem(self) -> str | None:
        return next(iter(self._problems.copy().values()), None)

    @property
    def stalled_for(self) -> float:
        return time.monotonic() - min(self._busy_since.copy().values(), default=time.monotonic())

    def process_ids(self) -> list[int]:
        return [child.process_id for child in self._children.copy()]

    def submit(self, traces: list[Trace], *, alone: bool) -> Future[Checked]:
        """The future raises `CheckerDied`."""
        future: Future[Checked] = Future()
        (self._alone if alone else self._shared).put((traces, future))
        return future

    def start_children(self) -> list[threading.Event]:
        """Each event is set once its child has started, or failed to."""
        count = self._config.processor.processes
        started = [threading.Event() for _ in range(count if count > 1 else 0)]
        threading.Thread(target=self._feed_lone_child, name="checker", daemon=True).start()
        for event in started:
            threading.Thread(target=self._feed_child, args=[event], name="checker", daemon=True).start()
        return started

    def check_here(self, checker: Checker) -> None:
        """Until `close`. For the main thread, where a signal can stop a check."""

        def check(traces: list[Trace], _: LedgerTurn) -> Checked:
            try:
                return checker.check(traces)
            except (Exception, SystemExit) as error:
                raise CheckerDied(f"it raised {type(error).__name__}") from None

        while not self._closed.is_set():
            if job := _next(self._shared):
                self._run(job, check)

    def close(self) -> None:
        """What is being checked is abandoned, and is not held against its runs."""
        self._closed.set()
        self._strikes.close()
        self._shared.put(([], Future()))
        for child in self._children.copy():
            child.kill()

    def _feed_child(self, started: threading.Event) -> None:
        while child := self._start_child(started):
            while child.is_alive and not self._closed.is_set():
                with self._taking:
                    job = _next(self._shared)
                    if job is None:
                        continue
                    self._turns = [turn for turn in self._turns if not turn.over.is_set()]
                    self._turns.append(turn := _Turn(self._turns.copy()))
                is_usable = self._hand_over(job, child, self._shared, turn.take)
                turn.end()
                if not is_usable:
                    break
            else:
                self._note_death("it was idle")
            self._stop_child(child)

    def _feed_lone_child(self) -> None:
        child, used_at = None, 0.0
        while not self._closed.is_set():
            if job := _next(self._alone):
                child = child or self._start_child(threading.Event())
                is_usable = child is not None and self._hand_over(job, child, self._alone, nullcontext)
                used_at = time.monotonic()
            else:
                is_usable = time.monotonic() - used_at < _IDLE
            if child and not is_usable:
                self._stop_child(child)
                child = None

    def _hand_over(self, job: _Job, child: Child, queue: SimpleQueue[_Job], turn: LedgerTurn) -> bool:
        """Says whether the child can take another. One that was dead already is no fault of these runs."""
        if child.is_alive:
            return self._run(job, child.check, turn)
        queue.put(job)
        self._note_death("it was idle")
        return False

    def _run(
        self, job: _Job, check: Callable[[list[Trace], LedgerTurn], Checked], turn: LedgerTurn = nullcontext
    ) -> bool:
        traces, future = job
        trace_ids = [trace.trace_id for trace in traces if trace.purpose != "set_aside"]
        self._busy_since[threading.get_ident()] = time.monotonic()
        self._strikes.add(trace_ids)
        try:
            checked = check(traces, turn)
        except CheckerDied as error:
            self._strikes.confirm(trace_ids)
            self._note_death(f"{error}, while it held {_named(trace_ids)}")
            future.set_exception(error)
            return False
        finally:
            del self._busy_since[threading.get_ident()]
        self._strikes.clear(trace_ids)
        future.set_result(checked)
        return True

    def _start_child(self, started: threading.Event) -> Child | None:
        """Tries until one starts, or the pool is closed."""
        while not self._closed.is_set():
            child = None
            try:
                self._children.add(child := Child(self._config))
                child.set_up(self._resource)
                self._problems.pop(threading.get_ident(), None)
                return child
            except (CheckerDied, OSError) as error:
                self._problems[threading.get_ident()] = problem = f"cannot start a process to check runs: {error}"
                if child:
                    self._stop_child(child)
            finally:
                started.set()
            if not self._closed.wait(_POLL):
                throttled_log.warning("%s", problem)
        return None

    def _stop_child(self, child: Child) -> None:
        child.close()
        self._children.discard(child)

    def _note_death(self, how: str) -> None:
        if not self._closed.is_set():
            self._metrics.count(names.CHECKER_DEATHS)
            log.warning("a checker died and is replaced: %s", how)


def _next(queue: SimpleQueue[_Job]) -> _Job | None:
    try:
        job = queue.get(timeout=_POLL)
    except Empty:
        return None
    return job if job[0] else None


def _named(trace_ids: list[bytes]) -> str:
    return f"trace {trace_ids[0].hex()}" if len(trace_ids) == 1 else f"{len(trace_ids)} traces"
