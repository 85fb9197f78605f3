"""Keeps the evidence for alerts. A disk that fails it stops neither checking nor judging."""

import asyncio
import sqlite3
import time
from collections.abc import Sequence

from otel_trajeval.storage.batching import Batcher
from otel_trajeval.storage.recent import RecentEntry, RecentRuns
from otel_trajeval.telemetry import metric_names as names
from otel_trajeval.telemetry.logs import ThrottledLog
from otel_trajeval.telemetry.metrics import Metrics

throttled_log = ThrottledLog(__name__)

_PRUNE_EVERY = 60


class RecentWriter:
    def __init__(self, store: RecentRuns, metrics: Metrics) -> None:
        self._store, self._metrics = store, metrics
        self.keep_batched = Batcher[RecentEntry, None](lambda entries: asyncio.to_thread(self.keep, entries)).do

    def keep(self, entries: Sequence[RecentEntry]) -> None:
        try:
            if too_large := self._store.keep(entries, time.time()):
                self._metrics.count(names.RECENT_DROPPED, "too_large", too_large)
        except sqlite3.Error as error:
            self._metrics.count(names.RECENT_DROPPED, "storage", len(entries))
            throttled_log.warning("cannot keep recent runs: %s", error)

    async def prune_regularly(self) -> None:
        """The age limit holds in an idle service too."""
        while True:
            await asyncio.to_thread(self.keep, ())
            await asyncio.sleep(_PRUNE_EVERY)
