"""Interrupts a check that takes too long.

Only a signal stops a sleep or a regular expression. Signals belong to the application and reach only its main thread,
so trajeval's own commands switch this on, and the library does not.
"""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf

_TICK = 0.25  # seconds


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


class _ThisThread(threading.local):
    timer = Timer()  # never ticks


_this_thread = _ThisThread()


def current_timer() -> Timer:
    return _this_thread.timer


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
