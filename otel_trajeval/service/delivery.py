"""Empties the outbox. Each destination has a channel and a task of its own, so a dead one blocks nothing."""

import asyncio
import sqlite3
import time
from collections.abc import Awaitable, Callable, Sequence

from otel_trajeval.documents import Duration
from otel_trajeval.exporters.exporter import Exporter, ExportFailed, RetrySettings, Signal
from otel_trajeval.queues.queue import Queue, Unavailable
from otel_trajeval.queues.shortening import fitted
from otel_trajeval.service import metric_names as names
from otel_trajeval.service.config import Config
from otel_trajeval.service.logs import QuietLog, report_outage
from otel_trajeval.service.metrics import Metrics
from otel_trajeval.storage.state import Channel, Parcel, State

quietly = QuietLog(__name__)

JUDGE_CHANNEL, HANDOVER_CHANNEL = "judge", "handover"
_SPOOLED: tuple[Signal, ...] = ("traces", "logs")  # metrics are cumulative, so the next export makes up for a lost one
_CHANNEL_SIZE = 256 << 20
_REQUEST_SIZE = 3 << 20  # under the 4 MiB that gRPC servers take by default
_POLL = 0.2

Send = Callable[[Sequence[Parcel]], Awaitable[int]]
Publish = Callable[[Sequence[tuple[str, bytes]]], Awaitable[int | None]]  # each returns how many items it rejected


def parcels_for(config: Config, signal: Signal, request: bytes) -> list[Parcel]:
    return [Parcel(f"{signal}:{exporter}", request) for exporter in config.routes.get(signal, ())]


def channels_of(config: Config) -> dict[str, Channel]:
    channels = {JUDGE_CHANNEL: Channel(config.processor.queue.outbox_size)}
    if config.kafka_receiver:
        channels[HANDOVER_CHANNEL] = Channel(_CHANNEL_SIZE)
    for signal in _SPOOLED:
        for exporter in config.routes.get(signal, ()):
            queue = config.exporters[exporter].sending_queue
            channel = channels[f"{signal}:{exporter}"] = Channel(_CHANNEL_SIZE)
            if queue.queue_size and queue.sizer == "bytes":
                channel.max_size = queue.queue_size
            elif queue.queue_size:
                channel.max_count = queue.queue_size
    return channels


class Courier:
    """Delivers one channel."""

    def __init__(self, channel: str, send: Send, retry: RetrySettings, state: State, metrics: Metrics) -> None:
        self._channel, self._send, self._retry, self._state, self._metrics = channel, send, retry, state, metrics
        self.problem: str | None = None  # why the last attempt failed
        metrics.observe(names.OUTBOX_SIZE, lambda: {channel: state.channels[channel].size})
        metrics.observe(names.OUTBOX_DROPPED, lambda: {(channel, "full"): state.channels[channel].overflowed})

    @property
    def is_busy(self) -> bool:
        """Whether waiting would get more delivered."""
        return self._state.channels[self._channel].count > 0 and not self.problem

    async def run(self) -> None:
        retry = self._retry
        delay: float = retry.initial_interval
        while True:
            if not self._state.channels[self._channel].count:
                await asyncio.sleep(_POLL)
                continue
            try:
                await self._deliver(await asyncio.to_thread(self._state.oldest, self._channel, _REQUEST_SIZE))
                self.problem, delay = None, retry.initial_interval
            except (ExportFailed, sqlite3.Error) as error:
                self.problem = str(error)
                if isinstance(error.__cause__, Unavailable):
                    report_outage(error)
                else:
                    quietly.warning("%s: %s; will retry", self._channel, error, about=self._channel)
                asked = error.retry_after if isinstance(error, ExportFailed) else 0
                await asyncio.sleep(max(delay, min(asked, 300), 0.01))
                delay = min(delay * retry.multiplier, retry.max_interval)

    async def _deliver(self, parcels: list[Parcel]) -> None:
        try:
            if rejected := await self._send(parcels):
                self._metrics.count(names.OUTBOX_DROPPED, (self._channel, "items_rejected"), rejected)
        except ExportFailed as error:
            self._metrics.count(names.EXPORT_FAILURES, self._channel)
            if error.retryable and self._retry.enabled:
                patience = self._retry.max_elapsed_time
                expired = [parcel for parcel in parcels if patience and time.time() - parcel.at > patience]
                await self._drop(expired, "expired", error)
                if len(expired) < len(parcels):
                    raise
            elif len(parcels) > 1 and not error.retryable:
                # One bad trace must not take the rest of the request with it.
                await self._deliver(parcels[: len(parcels) // 2])
                await self._deliver(parcels[len(parcels) // 2 :])
            else:
                await self._drop(parcels, "rejected", error)
            return
        await asyncio.to_thread(self._state.remove, parcels)
        self._metrics.count(names.OUTBOX_SENT, self._channel, len(parcels))

    async def _drop(self, parcels: list[Parcel], reason: str, error: ExportFailed) -> None:
        if parcels:
            await asyncio.to_thread(self._state.remove, parcels)
            self._metrics.count(names.OUTBOX_DROPPED, (self._channel, reason), len(parcels))
            quietly.warning("%s: %s; dropping data", self._channel, error, about=self._channel)


def export_couriers(config: Config, exporters: dict[str, Exporter], state: State, metrics: Metrics) -> list[Courier]:
    def courier(signal: Signal, name: str) -> Courier:
        async def send(parcels: Sequence[Parcel]) -> int:
            # Export requests concatenate into one.
            return await exporters[name].send(signal, b"".join(parcel.payload for parcel in parcels))

        return Courier(f"{signal}:{name}", send, config.exporters[name].retry_on_failure, state, metrics)

    return [courier(signal, name) for signal in _SPOOLED for name in config.routes.get(signal, ())]


def patient_courier(channel: str, publish: Publish, state: State, metrics: Metrics) -> Courier:
    """It never gives up. `publish` raises `Unavailable`."""

    async def send(parcels: Sequence[Parcel]) -> int:
        try:
            return await publish([(parcel.key, parcel.payload) for parcel in parcels]) or 0
        except Unavailable as error:
            raise ExportFailed(str(error), retryable=True) from error

    return Courier(channel, send, RetrySettings(max_interval=Duration(5), max_elapsed_time=Duration(0)), state, metrics)


def job_courier(queue: Queue, state: State, metrics: Metrics) -> Courier:
    async def publish(jobs: Sequence[tuple[str, bytes]]) -> int:
        limit = queue.max_payload
        if any(len(payload) > limit for _, payload in jobs):
            jobs = await asyncio.to_thread(lambda: [(key, fitted(payload, limit)) for key, payload in jobs])
        await queue.publish([(key, payload) for key, payload in jobs if len(payload) <= limit])
        too_large = [key for key, payload in jobs if len(payload) > limit]
        for key in too_large:
            quietly.warning("run %s was not judged: the names of its steps alone exceed max_message_bytes", key)
        return len(too_large)

    return patient_courier(JUDGE_CHANNEL, publish, state, metrics)


async def push_metrics(name: str, exporter: Exporter, metrics: Metrics) -> None:
    request = await asyncio.to_thread(metrics.snapshot)
    try:
        await exporter.send("metrics", request.SerializeToString())
    except ExportFailed as error:
        metrics.count(names.EXPORT_FAILURES, f"metrics:{name}")
        quietly.warning("metrics:%s: %s", name, error, about=name)
