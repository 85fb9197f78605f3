"""The `memory_limiter` processor, with the Collector's keys. It watches the resident size of all our processes."""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from otel_trajeval.config.settings import MemoryLimiterSettings
from otel_trajeval.model import InputError
from otel_trajeval.service.tuning import release_memory

_SHORTAGE_GAP = 60  # seconds within which another refusal belongs to the same shortage
_CGROUP_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


class MemoryPressure:
    """What the limiter tells the processor."""

    def __init__(self) -> None:
        self.is_short = self.refuses_all = False
        self._first_refusal = self._last_refusal = float("-inf")

    def note_refusal(self, now: float) -> None:
        if now - self._last_refusal > _SHORTAGE_GAP:
            self._first_refusal = now
        self._last_refusal = now

    def has_lasted(self, seconds: float, now: float) -> bool:
        return now - self._last_refusal <= _SHORTAGE_GAP and now - self._first_refusal >= seconds


class MemoryLimiter:
    def __init__(
        self, settings: MemoryLimiterSettings, pressure: MemoryPressure, children: Callable[[], Iterable[int]] = tuple
    ) -> None:
        """`children` gives their process ids."""
        self._settings, self._pressure, self._children = settings, pressure, children
        self._soft, self._hard = settings.limits(_available_memory())
        self._process = psutil.Process()
        self._libraries: int = getattr(self._process.memory_info(), "shared", 0)
        self._released_at = float("-inf")
        if (used := self._used()) >= self._soft:
            raise InputError(
                f"memory_limiter would refuse everything: limit minus spike is {self._soft / 2**20:.0f} MiB, "
                f"and trajeval takes {used >> 20} MiB at its start"
            )

    async def run(self) -> None:
        while True:
            self.check(time.monotonic())
            await asyncio.sleep(self._settings.check_interval)

    def check(self, now: float) -> None:
        settings, pressure, used = self._settings, self._pressure, self._used()
        is_hard = used >= self._hard
        pause = settings.min_gc_interval_when_hard_limited if is_hard else settings.min_gc_interval_when_soft_limited
        if used >= self._soft and now - self._released_at >= pause:
            release_memory()
            self._released_at, used = now, self._used()
        # Halfway, so that what arrives before the next check still fits under the limit.
        pressure.refuses_all = used >= (self._soft + self._hard) / 2
        pressure.is_short = used >= self._soft

    def _used(self) -> int:
        """Libraries count once, as they were at the start. Refusing runs cannot free one that is loaded later."""
        used = self._libraries + _private_memory(self._process)
        for child in self._children():
            with suppress(psutil.NoSuchProcess):
                used += _private_memory(psutil.Process(child))
        return used


def _private_memory(process: psutil.Process) -> int:
    memory = process.memory_info()
    return int(memory.rss - getattr(memory, "shared", 0))


def _available_memory() -> int:
    """A container's limit, if it has one."""
    limits = [path.read_text().strip() for path in _CGROUP_LIMITS if path.exists()]
    return min([psutil.virtual_memory().total, *(int(limit) for limit in limits if limit.isdigit())])
