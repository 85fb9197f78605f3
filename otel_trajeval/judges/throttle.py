"""Keeps one process's calls within a provider's rate limits."""

import asyncio
import time

from otel_trajeval.judges.judge import JudgeError

_MAX_WAIT = 300  # seconds; a longer one would look like a hung worker


class Throttle:
    def __init__(self, requests_per_minute: float | None) -> None:
        self._interval = 60 / requests_per_minute if requests_per_minute else 0
        self._next = self._paused_until = 0.0
        self._lock = asyncio.Lock()

    def pause(self, seconds: float) -> None:
        """`Retry-After` is about the account, so it holds back every call, not only the one that got it."""
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    async def wait(self) -> None:
        async with self._lock:
            while (delay := max(self._next, self._paused_until) - time.monotonic()) > 0:
                if (pause := self._paused_until - time.monotonic()) > _MAX_WAIT:
                    raise JudgeError("rate_limited", f"the judge asked for no calls in the next {pause:.0f}s")
                await asyncio.sleep(delay)
            self._next = time.monotonic() + self._interval
