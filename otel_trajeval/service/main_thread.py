"""Runs the event loop on a second thread, which leaves the main one for checks: only there can a signal stop them."""

import asyncio
import logging
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any

from otel_trajeval.service.runtime import stop_on_signals

log = logging.getLogger(__name__)

OnMainThread = Callable[[Callable[[], None]], None]
_GRACE = 1  # seconds for the main thread's work to end, once the loop has


def run_beside(service: Callable[[asyncio.Event, OnMainThread], Coroutine[Any, Any, None]]) -> None:
    """`service` gets the event that SIGTERM and SIGINT set, and a way to give the main thread work."""
    work: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
    is_free = threading.Event()

    def end(running: Future[None]) -> None:
        error = running.exception()
        work.put(None)
        if not is_free.wait(_GRACE):
            # As safe as a crash: the runs that it holds are still in the journal.
            log.warning("exiting without waiting for a check: %s", error or "stopped")
            os._exit(2 if error else 0)

    with (
        asyncio.Runner() as runner,
        stop_on_signals(runner.get_loop()) as stop,
        ThreadPoolExecutor(2, "loop") as threads,
    ):
        running = threads.submit(runner.get_loop().run_until_complete, service(stop, work.put))
        threads.submit(end, running)
        try:
            for job in iter(work.get, None):
                job()
        finally:
            is_free.set()
        running.result()
