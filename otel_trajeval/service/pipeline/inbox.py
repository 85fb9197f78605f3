"""Hands requests from the receivers' threads to the one thread that drives the processor."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from otel_trajeval.otlp import Batch
from otel_trajeval.receivers.receiver import RETRY_AFTER_SECONDS, Refused
from otel_trajeval.service.checkers.right_of_way import RightOfWay
from otel_trajeval.service.pipeline.processor import Processor
from otel_trajeval.telemetry import metric_names as names
from otel_trajeval.telemetry.logs import ThrottledLog
from otel_trajeval.telemetry.metrics import Metrics

T = TypeVar("T")

throttled_log = ThrottledLog(__name__)

_MAX_SIZE = 128 << 20
_IDLE = 0.1  # seconds between checks for runs that are due
_BEHIND = 1  # a longer stall is not counted as the senders' silence


class Inbox:
    def __init__(self, processor: Processor, metrics: Metrics, right_of_way: RightOfWay | None = None) -> None:
        self._working = (right_of_way or RightOfWay()).lock
        self._processor = processor
        self._metrics = metrics
        self._changed = threading.Condition()
        self._waiting: list[tuple[Batch, Future[None]]] = []
        self._size = 0
        self._refused_at = float("-inf")
        self._closed = False
        self._calls: list[tuple[Callable[[], Any], Future[Any]]] = []
        self._silence_counts_until = float("inf")
        self._polled_at = time.monotonic()
        self._has_work = False
        processor.dispatcher.on_progress = self._wake

    @property
    def stalled_for(self) -> float:
        return time.monotonic() - self._polled_at

    def submit(self, batch: Batch) -> Future[None]:
        future: Future[None] = Future()
        with self._changed:
            if self._closed:
                self._refuse(batch, future, Refused("stopping", "trajeval is shutting down"))
            elif self._size >= _MAX_SIZE:
                self._refused_at = time.monotonic()
                self._refuse(batch, future, Refused("busy", "trajeval is behind"))
            else:
                self._size += sum(len(fragment.data) for fragment in batch.fragments)
                self._waiting.append((batch, future))
                self._changed.notify()
        return future

    def call(self, work: Callable[[], T]) -> Future[T]:
        """Runs it on the processor's thread."""
        future: Future[T] = Future()
        with self._changed:
            if self._closed:
                future.set_exception(Refused("stopping", "trajeval is shutting down"))
            else:
                self._calls.append((work, future))
                self._changed.notify()
        return future

    def count_silence_until(self, deadline: float) -> None:
        """For a receiver that pulls: once it stops renewing this, spans may be waiting where it cannot see them."""
        self._silence_counts_until = deadline

    def count_refused(self, reason: str) -> None:
        self._metrics.count(names.REQUESTS_REFUSED, reason)
        if reason == "busy":
            self._refused_at = time.monotonic()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def run(self) -> None:
        """Until `close`. Requests that come during a write share the next one."""
        processor = self._processor
        more_due, worked, polled = False, 0.0, float("-inf")
        taken: list[tuple[Batch, Future[None]]] = []
        try:
            while True:
                with self._changed:
                    if not (self._waiting or self._calls or self._has_work or more_due or self._closed):
                        self._changed.wait(_IDLE)
                    taken, self._waiting, self._size = self._waiting, [], 0
                    more_due, self._has_work = more_due or self._has_work, False
                    if self._closed and not taken:
                        return
                now = time.monotonic()
                is_behind = now - polled > _BEHIND or now > self._silence_counts_until
                processor.hold_clock(now if is_behind else self._refused_at + 2 * RETRY_AFTER_SECONDS)
                polled = self._polled_at = now
                with self._working:
                    self._run_calls()
                    if taken:
                        self._answer(taken, processor.accept([batch for batch, _ in taken], now))
                    if more_due or now - worked >= _IDLE:
                        more_due, worked = processor.work(now), now
        finally:
            self.close()
            self._run_calls()
            for batch, future in [*taken, *self._waiting]:
                if not future.done():
                    self._refuse(batch, future, Refused("stopping", "trajeval is shutting down"))

    def _wake(self) -> None:
        with self._changed:
            self._has_work = True
            self._changed.notify()

    def _run_calls(self) -> None:
        while self._calls:
            work, future = self._calls.pop(0)
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

    def _answer(self, taken: list[tuple[Batch, Future[None]]], refusals: list[Refused | None]) -> None:
        for (batch, future), refusal in zip(taken, refusals, strict=True):
            if refusal is None:
                future.set_result(None)
            else:
                self._refuse(batch, future, refusal)

    def _refuse(self, batch: Batch, future: Future[None], refusal: Refused) -> None:
        self._metrics.count(names.REQUESTS_REFUSED, refusal.reason)
        if batch.signal == "traces":
            self._metrics.count(names.SPANS_REFUSED, refusal.reason, sum(len(f.ids) for f in batch.fragments))
        if refusal.reason in ("full", "busy", "memory"):
            throttled_log.warning("refusing requests: %s", refusal, about=refusal.reason)
        future.set_exception(refusal)
