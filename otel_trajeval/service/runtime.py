"""What `serve` and `worker` share: metrics, the outbox, exporters, health, and their long-lived tasks."""

import asyncio
import logging
import os
import signal
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from otel_trajeval.config.loading import Config
from otel_trajeval.config.settings import HealthSettings
from otel_trajeval.exporters.exporter import Exporter
from otel_trajeval.exporters.prometheus import PrometheusExporter
from otel_trajeval.receivers.receiver import Receiver
from otel_trajeval.service.health import Health, HealthServer
from otel_trajeval.service.history_writer import HistoryWriter
from otel_trajeval.service.outbox import channels_of, export_senders, push_metrics
from otel_trajeval.service.storage_watch import watch_storage
from otel_trajeval.storage import damage
from otel_trajeval.storage.state import State
from otel_trajeval.telemetry.events import Events
from otel_trajeval.telemetry.metrics import Metrics, own_resource
from otel_trajeval.telemetry.run_metrics import RunMetrics

log = logging.getLogger(__name__)


class Runtime:
    """Whatever is put on `stack` is undone in reverse."""

    def __init__(self, config: Config, storage: Path, stack: AsyncExitStack, stop: asyncio.Event) -> None:
        self.config, self.storage, self.stack = config, storage, stack
        self.resource = own_resource()
        self.metrics = Metrics(self.resource, lambda: config.evaluator.policy, config.processor.metrics_expiration)
        self.run_metrics = RunMetrics(self.metrics, config.evaluator.checks.critical_checks)
        self.health = Health((config.health or HealthSettings()).stall_timeout)
        damage.check_folder(storage)
        self.state = stack.enter_context(closing(State(storage / "state.db", channels_of(config))))
        self._tasks: list[asyncio.Future[Any]] = []
        self._stop = stop
        for channel, count in self.state.abandoned.items():
            log.warning("%d items wait for %s, which is no longer configured", count, channel)
        self.start(watch_storage(storage, self.state, self.health, self.metrics))

        self._history: HistoryWriter | None = None
        if config.processor.history.enabled:
            self._history = history = HistoryWriter(config.processor, storage, self.state, self.metrics)
            self.health.check("history", lambda: history.problem)
            history.start()
            stack.callback(history.finish)

        self._exporters: dict[str, Exporter] = {}
        for name, settings in config.exporters.items():
            self._exporters[name] = settings.build()
            stack.push_async_callback(self._exporters[name].close)
        self._senders = export_senders(config, self._exporters, self.state, self.metrics)
        for sender in self._senders:
            self.start(sender.run())
        for name in config.routes.get("metrics", ()):
            self.start(self._push_metrics_regularly(name))

    def start(self, work: Awaitable[Any]) -> asyncio.Future[Any]:
        task = asyncio.ensure_future(work)
        self._tasks.append(task)
        self.stack.push_async_callback(cancel, task)
        return task

    def new_events(self) -> Events | None:
        return Events(self.resource, self.config.console_url) if self.config.routes.get("logs") else None

    async def listen(self, server: Receiver) -> None:
        self.stack.push_async_callback(server.stop)
        log.info("%s", await server.start())

    async def open_endpoints(self) -> None:
        for settings in self.config.scrape_endpoints.values():
            await self.listen(PrometheusExporter(settings, self.metrics.snapshot))
        if self.config.health:
            await self.listen(HealthServer(self.config.health, self.health))

    async def run_until_stopped(self, *vital: asyncio.Future[Any]) -> None:
        """A part that dies takes the process down with it, so that a supervisor can restart it."""
        self.health.phase = None
        log.info("ready")
        self.start(self._stop.wait())
        ended, _ = await asyncio.wait([*vital, *self._tasks], return_when=asyncio.FIRST_COMPLETED)
        for task in ended:
            task.result()
        self.health.phase = "stopping"
        log.info("stopping")
        if self.config.processor.queue.redis:
            asyncio.get_running_loop().call_later(self.config.processor.shutdown_timeout * 0.95, _exit_now)

    async def flush(self, deadline: float) -> None:
        async def is_exporting() -> bool:
            return any(sender.is_busy for sender in self._senders)

        pushes = [self._push_metrics(name) for name in self.config.routes.get("metrics", ())]
        writes = [asyncio.to_thread(self._history.finish, deadline)] if self._history else []
        with suppress(TimeoutError):
            async with asyncio.timeout(deadline - time.monotonic()):
                await asyncio.gather(wait_while(is_exporting, deadline), *pushes, *writes)

    async def _push_metrics(self, name: str) -> float:
        retry = self.config.exporters[name].retry_on_failure
        return await push_metrics(name, self._exporters[name], retry, self.metrics)

    async def _push_metrics_regularly(self, name: str) -> None:
        asked = 0.0
        while True:
            await asyncio.sleep(max(self.config.processor.metrics_flush_interval, asked, 0.1))
            asked = await self._push_metrics(name)


@contextmanager
def stop_on_signals(loop: asyncio.AbstractEventLoop) -> Iterator[asyncio.Event]:
    """Only the main thread may enter this. The loop may run on another."""
    stop, numbers = asyncio.Event(), (signal.SIGTERM, signal.SIGINT)
    for number in numbers:
        loop.add_signal_handler(number, stop.set)
    try:
        yield stop
    finally:
        # A closing loop shuts its wake-up socket before it does this, and a time budget's tick could come in between.
        for number in numbers:
            loop.remove_signal_handler(number)


def _exit_now() -> None:
    """As safe as a crash: nothing is acknowledged before it is stored."""
    log.warning("stopped at shutdown_timeout, without waiting for Kafka or Redis")
    os._exit(0)


async def cancel(task: asyncio.Future[Any]) -> None:
    """Again and again, because a client's library may swallow one."""
    while task.cancel():
        await asyncio.wait([task], timeout=0.5)


async def wait_while(condition: Callable[[], Awaitable[bool]], deadline: float) -> None:
    while time.monotonic() < deadline and await condition():
        await asyncio.sleep(0.02)
