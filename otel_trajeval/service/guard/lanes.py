"""Where decisions are made, so that a slow one is stopped at its `time_budget` and holds up no other."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from math import inf
from queue import SimpleQueue
from typing import Any, TypeVar

from otel_trajeval.policy.time_budget import time_budgets, watch_this_thread

T = TypeVar("T")

_PATIENCE = 0.05  # seconds
_SPARE_THREADS = 16


class Lanes:
    """The main thread decides, since only there can a signal stop a check. While it is held up, spare threads do."""

    def __init__(self) -> None:
        self._waiting: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self._spare = ThreadPoolExecutor(_SPARE_THREADS, initializer=watch_this_thread)
        self._busy_since = inf

    async def run(self, job: Callable[[], T]) -> T:
        future: Future[T] = Future()
        self._waiting.put((future, job))
        result = asyncio.wrap_future(future)
        while not result.done():
            if time.monotonic() - self._busy_since >= _PATIENCE and future.cancel():
                return await asyncio.wrap_future(self._spare.submit(job))
            await asyncio.wait([result], timeout=_PATIENCE)
        return result.result()

    def work(self) -> None:
        """For the main thread. It returns after `close`."""
        with time_budgets():
            while entry := self._waiting.get():
                future, job = entry
                if future.set_running_or_notify_cancel():
                    self._busy_since = time.monotonic()
                    try:
                        future.set_result(job())
                    except Exception as error:
                        future.set_exception(error)
                    self._busy_since = inf

    def close(self) -> None:
        self._waiting.put(None)
        self._spare.shutdown(wait=False)
