"""Interrupts a check that takes too long.

Only a signal stops a sleep or a regular expression. Signals belong to the application and reach only its main thread,
so trajeval's own commands switch this on, and the library does not.
"""

import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from types import FrameType

_TICK = 0.25  # seconds
_NOT_STOPPED = (__name__, "contextlib", "otel_trajeval.storage")  # they stop the timer, or may hold a lock


class OverBudget(BaseException):
    """Not an `Exception`, so that a check's own handlers let it through."""


class Timer:
    def __init__(self) -> None:
        self._budget = inf
        self._spent: float | None = None
        self._cpu = 0.0

    def start(self, budget: float) -> None:
        self._budget, self._spent = budget, None

    def stop(self) -> None:
        self._budget = inf

    def tick(self, *_: object) -> None:
        # By ticks, so that a paused machine costs no verdict; and by CPU, as a long call into C swallows ticks.
        cpu, before = time.thread_time(), self._cpu
        self._cpu, self._spent = cpu, 0.0 if self._spent is None else self._spent + max(_TICK, cpu - before)
        if self._spent >= self._budget:
            self._spent = 0.0
            raise OverBudget


class _WatchingTimer(Timer):
    """With no signal, it looks at the clock at each call. That is slower, and cannot end one long call into C."""

    def start(self, budget: float) -> None:
        deadline = time.monotonic() + budget

        def watch(frame: FrameType, event: str, _: object) -> None:
            is_late = event in ("call", "c_call") and time.monotonic() >= deadline
            if is_late and not frame.f_globals.get("__name__", "").startswith(_NOT_STOPPED):
                raise OverBudget

        sys.setprofile(watch)

    def stop(self) -> None:
        sys.setprofile(None)


class _ThisThread(threading.local):
    timer = Timer()  # never ticks


_this_thread = _ThisThread()


def current_timer() -> Timer:
    return _this_thread.timer


def watch_this_thread() -> None:
    """Enforces them in a thread of trajeval's own, which no signal reaches."""
    _this_thread.timer = _WatchingTimer()


@contextmanager
def time_budgets() -> Iterator[None]:
    """Enforces them in this thread, if it is the main one."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    _this_thread.timer = timer = Timer()
    handler = signal.signal(signal.SIGALRM, timer.tick)
    interval = signal.setitimer(signal.ITIMER_REAL, _TICK, _TICK)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *interval)
        signal.signal(signal.SIGALRM, handler)
        del _this_thread.timer
