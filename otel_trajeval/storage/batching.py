"""One trip to a thread for all the tasks that want the same work done."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class Batcher(Generic[T, R]):
    """Beside a busy thread, each trip and each SQL statement waits for the interpreter, which outweighs its work."""

    def __init__(self, work: Callable[[list[T]], Awaitable[Sequence[R] | None]]) -> None:
        """`work` returns a result for each item, or None. What it raises, every item's caller gets."""
        self._work = work
        self._waiting: list[tuple[T, asyncio.Future[R | None]]] = []
        self._flushing: asyncio.Task[None] | None = None

    async def do(self, item: T) -> R | None:
        future: asyncio.Future[R | None] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, future))
        if self._flushing is None or self._flushing.done():
            self._flushing = asyncio.create_task(self._flush())
        return await future

    async def _flush(self) -> None:
        while self._waiting:
            taken, self._waiting = self._waiting, []
            results, failure = None, None
            try:
                results = await self._work([item for item, _ in taken])
            except Exception as error:
                failure = error
            for index, (_, future) in enumerate(taken):
                if future.cancelled():
                    continue
                if failure:
                    future.set_exception(failure)
                else:
                    future.set_result(results[index] if results else None)
