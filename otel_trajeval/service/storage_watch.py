"""Shows a damaged database in readiness, the metrics and the log, whichever process found the damage."""

import asyncio
from collections.abc import Awaitable
from functools import partial
from pathlib import Path

from otel_trajeval.service.health import Health
from otel_trajeval.storage import damage
from otel_trajeval.storage.state import State
from otel_trajeval.telemetry import metric_names as names
from otel_trajeval.telemetry.logs import ThrottledLog
from otel_trajeval.telemetry.metrics import Metrics

throttled_log = ThrottledLog(__name__)

_PATROL_EVERY = 10  # seconds


def watch_storage(folder: Path, state: State, health: Health, metrics: Metrics) -> Awaitable[None]:
    """Returns the work of looking for damage until cancelled."""

    def problem(name: str) -> str | None:
        if found := damage.noted(folder / name):
            return str(found)
        return state.problem if name == "state.db" else None  # a full disk may have had no room for the note

    for name in damage.VITAL_FILES:
        health.check(name, partial(problem, name))
    metrics.observe(names.STORAGE_DAMAGED, lambda: {name: int(bool(problem(name))) for name in damage.VITAL_FILES})

    async def keep_looking() -> None:
        while True:
            for name in damage.VITAL_FILES:
                if found := problem(name):
                    throttled_log.warning("%s", found, about=name)
            await asyncio.sleep(_PATROL_EVERY)
            await asyncio.to_thread(damage.patrol, folder)

    return keep_looking()
