"""Starts the parts of `trajeval serve`, and stops them in the order that loses nothing."""

import asyncio
import logging
import signal
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack, closing, suppress
from typing import Any

from otel_trajeval.exporters.exporter import Exporter
from otel_trajeval.exporters.prometheus import PrometheusExporter
from otel_trajeval.judges.panel import Panel
from otel_trajeval.network import ensure_free
from otel_trajeval.queues.sqlite import SqliteLeases, SqliteQueue
from otel_trajeval.receivers.receiver import Receiver
from otel_trajeval.service.conclusions import Conclusions
from otel_trajeval.service.config import Config
from otel_trajeval.service.delivery import Courier, channels_of, export_couriers, job_courier, push_metrics
from otel_trajeval.service.events import Events
from otel_trajeval.service.inbox import Inbox
from otel_trajeval.service.metrics import Metrics, own_resource
from otel_trajeval.service.processor import Processor
from otel_trajeval.service.reloading import reload_policy
from otel_trajeval.service.run_metrics import RunMetrics
from otel_trajeval.service.tuning import tune_interpreter
from otel_trajeval.service.worker import Worker
from otel_trajeval.storage.folder import claim_folder
from otel_trajeval.storage.ledger import SqliteLedger
from otel_trajeval.storage.state import State

log = logging.getLogger(__name__)


def serve(config: Config) -> None:
    """Until SIGTERM or SIGINT. Raises `InputError` when it cannot start."""
    for endpoint in config.endpoints:
        ensure_free(endpoint)
    with claim_folder(config.processor.storage):
        asyncio.run(_Server(config).run())


class _Server:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._settings = config.processor
        self._resource = own_resource()
        self._metrics = Metrics(self._resource)
        self._run_metrics = RunMetrics(self._metrics, config.evaluator.rulebook.critical_checks)
        self._stack = AsyncExitStack()
        self._tasks: list[asyncio.Future[Any]] = []
        self._exporters: dict[str, Exporter] = {}

    async def run(self) -> None:
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        config, metrics = self._config, self._metrics
        async with self._stack as stack:
            state = stack.enter_context(closing(State(self._settings.storage / "state.db", channels_of(config))))
            for channel, count in state.abandoned.items():
                log.warning("%d items wait for %s, which is no longer configured", count, channel)
            couriers = self._start_exporters(state)
            worker, jobs = self._start_judging(state)
            for settings in config.scrape_endpoints.values():
                await self._listen(PrometheusExporter(settings, metrics.snapshot))

            ledger = stack.enter_context(closing(SqliteLedger(self._settings.storage / "ledger.db")))
            self._start(reload_policy(config, metrics))
            conclusions = Conclusions(config, self._run_metrics, self._new_events(), ledger)
            processor = Processor(self._settings, state, conclusions, metrics, time.monotonic())
            inbox = Inbox(processor, metrics)
            tune_interpreter()
            processing = asyncio.ensure_future(asyncio.to_thread(inbox.run))
            stack.push_async_callback(asyncio.wait, [processing])
            stack.callback(inbox.close)
            receivers = [receiver for settings in config.receivers.values() for receiver in settings.build(inbox)]
            for receiver in receivers:
                await self._listen(receiver)
            log.info("ready")

            # A part that dies takes the service down with it, so that a supervisor can restart it.
            self._start(stop.wait())
            ended, _ = await asyncio.wait([processing, *self._tasks], return_when=asyncio.FIRST_COMPLETED)
            for task in ended:
                task.result()

            log.info("stopping")
            began, timeout = time.monotonic(), self._settings.shutdown_timeout
            await asyncio.gather(*(receiver.stop() for receiver in receivers))
            inbox.close()
            await processing
            # With nowhere to push them, verdicts are better reached after the restart, when they can be scraped.
            can_report = bool(config.routes.get("logs") or config.routes.get("metrics"))
            await asyncio.to_thread(processor.drain, time.monotonic(), began + timeout / 2, close_whole_runs=can_report)

            async def is_judging() -> bool:
                return jobs.is_busy or await worker.is_busy()

            async def is_exporting() -> bool:
                return any(courier.is_busy for courier in couriers)

            await _wait_while(is_judging, min(began + timeout * 0.6, time.monotonic() + 5))
            with suppress(TimeoutError):
                async with asyncio.timeout(began + timeout * 0.9 - time.monotonic()):
                    await asyncio.gather(_wait_while(is_exporting, began + timeout), *self._metric_pushes())
        log.info("stopped")

    def _start(self, work: Coroutine[Any, Any, Any]) -> None:
        task = asyncio.create_task(work)
        self._tasks.append(task)
        self._stack.push_async_callback(asyncio.wait, [task])
        self._stack.callback(task.cancel)

    def _new_events(self) -> Events | None:
        return Events(self._resource) if self._config.routes.get("logs") else None

    async def _listen(self, server: Receiver) -> None:
        self._stack.push_async_callback(server.stop)
        log.info("%s", await server.start())

    def _start_exporters(self, state: State) -> list[Courier]:
        for name, settings in self._config.exporters.items():
            self._exporters[name] = settings.build()
            self._stack.push_async_callback(self._exporters[name].close)
        couriers = export_couriers(self._config, self._exporters, state, self._metrics)
        for courier in couriers:
            self._start(courier.run())
        for name in self._config.routes.get("metrics", ()):
            self._start(self._push_metrics_regularly(name))
        return couriers

    def _start_judging(self, state: State) -> tuple[Worker, Courier]:
        settings = self._settings
        panel = Panel(settings.judging, self._config.evaluator.goldens)
        queue = SqliteQueue(settings.storage / "queue.db", settings.queue.max_size)
        leases = SqliteLeases(settings.storage / "leases.db")
        for part in (panel, queue, leases):
            self._stack.push_async_callback(part.close)
        events = self._new_events()
        worker = Worker(self._config, queue, leases, panel, state, self._metrics, self._run_metrics, events)
        jobs = job_courier(queue, state, self._metrics)
        for work in (worker.run(), worker.watch_backlog(), jobs.run()):
            self._start(work)
        return worker, jobs

    async def _push_metrics_regularly(self, name: str) -> None:
        while True:
            await asyncio.sleep(max(self._settings.metrics_flush_interval, 0.1))
            await push_metrics(name, self._exporters[name], self._metrics)

    def _metric_pushes(self) -> list[Awaitable[None]]:
        names = self._config.routes.get("metrics", ())
        return [push_metrics(name, self._exporters[name], self._metrics) for name in names]


async def _wait_while(condition: Callable[[], Awaitable[bool]], deadline: float) -> None:
    while time.monotonic() < deadline and await condition():
        await asyncio.sleep(0.02)
