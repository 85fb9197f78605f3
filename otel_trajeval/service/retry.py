import asyncio
import sqlite3
from collections.abc import Awaitable, Callable
from typing import TypeVar

from otel_trajeval.queues.queue import Unavailable
from otel_trajeval.telemetry.logs import report_outage

T = TypeVar("T")

PAUSE = 0.5


async def retry_forever(attempt: Callable[[], Awaitable[T]]) -> T:
    """Tries until the store is back."""
    while True:
        try:
            return await attempt()
        except (Unavailable, sqlite3.Error) as error:
            report_outage(error)
            await asyncio.sleep(PAUSE)
