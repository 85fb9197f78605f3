"""Reaches the queue from outside the service, which may be running."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from otel_trajeval.backends.opening import open_queue
from otel_trajeval.config.settings import ProcessorSettings
from otel_trajeval.model import InputError
from otel_trajeval.queues.queue import DeadLetter, Queue, Unavailable

T = TypeVar("T")


def read(settings: ProcessorSettings) -> list[DeadLetter]:
    return asyncio.run(_with_queue(settings, lambda queue: queue.dead_letters()))


def replay(settings: ProcessorSettings) -> int:
    return asyncio.run(_with_queue(settings, lambda queue: queue.replay_dead_letters()))


async def _with_queue(settings: ProcessorSettings, work: Callable[[Queue], Awaitable[T]]) -> T:
    if settings.queue.kafka is None and not settings.storage.is_dir():
        raise InputError(f"{settings.storage} does not exist, so no service has run with this configuration")
    queue = open_queue(settings.queue, settings.storage)
    try:
        return await work(queue)
    except Unavailable as error:
        raise InputError(str(error)) from None
    finally:
        await queue.close()
