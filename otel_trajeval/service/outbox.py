"""Empties the outbox. Each destination has a channel and a task of its own, so a dead one blocks nothing."""

import asyncio
import sqlite3
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from otel_trajeval.config.loading import Config
from otel_trajeval.documents import Duration
from otel_trajeval.exporters.delivery import REQUEST_SIZE, Delivery
from otel_trajeval.exporters.exporter import Exporter, ExportFailed, RetrySettings, Signal
from otel_trajeval.history.items import history_channels
from otel_trajeval.otlp.pieces import pieces
from otel_trajeval.queues.queue import Queue, Unavailable
from otel_trajeval.queues.shortening import shorten_to_fit
from otel_trajeval.storage.state import Channel, OutboxItem, State
from otel_trajeval.telemetry import metric_names as names
from otel_trajeval.telemetry.logs import ThrottledLog, report_outage
from otel_trajeval.telemetry.metrics import Metrics

throttled_log = ThrottledLog(__name__)

JUDGE_CHANNEL, HANDOVER_CHANNEL = "judge", "handover"
_QUEUED_SIGNALS: tuple[Signal, ...] = (
    "traces",
    "logs",
)  # metrics are cumulative, so the next export makes up for a lost one
_CHANNEL_SIZE = 256 << 20
_POLL = 0.2

Send = Callable[[Sequence[OutboxItem]], Awaitable[int]]
Publish = Callable[[Sequence[tuple[str, bytes]]], Awaitable[int | None]]  # each returns how many items it rejected


def items_for(config: Config, signal: Signal, request: bytes) -> list[OutboxItem]:
    exporters = config.routes.get(signal, ())
    payloads = pieces(signal, request, REQUEST_SIZE) if exporters else []
    return [OutboxItem(f"{signal}:{exporter}", payload) for exporter in exporters for payload in payloads]


def channels_of(config: Config) -> dict[str, Channel]:
    channels = {JUDGE_CHANNEL: Channel(config.processor.queue.outbox_size)}
    if config.processor.history.enabled:
        channels |= history_channels(config.processor.history, config.processor.recent)
    if config.kafka_receiver:
        channels[HANDOVER_CHANNEL] = Channel(_CHANNEL_SIZE)
    for signal in _QUEUED_SIGNALS:
        for exporter in config.routes.get(signal, ()):
            queue = config.exporters[exporter].sending_queue
            channel = channels[f"{signal}:{exporter}"] = Channel(_CHANNEL_SIZE)
            if queue.queue_size and queue.sizer == "bytes":
                channel.max_size = queue.queue_size
            elif queue.queue_size:
                channel.max_count = queue.queue_size
    return channels


class Sender:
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
                await self._deliver(await asyncio.to_thread(self._state.oldest, self._channel, REQUEST_SIZE))
                self.problem, delay = None, retry.initial_interval
            except (ExportFailed, sqlite3.Error) as error:
                self.problem = str(error)
                if isinstance(error.__cause__, Unavailable):
                    report_outage(error)
                else:
                    throttled_log.warning("%s: %s; will retry", self._channel, error, about=self._channel)
                asked = error.retry_after if isinstance(error, ExportFailed) else 0
                await asyncio.sleep(max(retry.wait(delay, asked), 0.01))
                delay = min(delay * retry.multiplier, retry.max_interval)

    async def _deliver(self, items: list[OutboxItem]) -> None:
        try:
            if rejected := await self._send(items):
                self._metrics.count(names.OUTBOX_DROPPED, (self._channel, "items_rejected"), rejected)
        except ExportFailed as error:
            self._metrics.count(names.EXPORT_FAILURES, self._channel)
            if error.retryable and self._retry.enabled:
                max_elapsed = self._retry.max_elapsed_time
                expired = [item for item in items if max_elapsed and time.time() - item.at > max_elapsed]
                await self._drop(expired, "expired", error)
                if len(expired) < len(items):
                    raise
            elif len(items) > 1 and not error.retryable:
                # One bad trace must not take the rest of the request with it.
                await self._deliver(items[: len(items) // 2])
                await self._deliver(items[len(items) // 2 :])
            else:
                await self._drop(items, _reason(error), error)
            return
        await asyncio.to_thread(self._state.remove, items)
        self._metrics.count(names.OUTBOX_SENT, self._channel, len(items))

    async def _drop(self, items: list[OutboxItem], reason: str, error: ExportFailed) -> None:
        if items:
            await asyncio.to_thread(self._state.remove, items)
            _count_dropped(self._metrics, self._channel, error, reason, len(items))


def _reason(error: ExportFailed) -> str:
    return "too_large" if error.fault == "size" else "rejected"


def _count_dropped(metrics: Metrics, channel: str, error: ExportFailed, reason: str = "", count: int = 1) -> None:
    metrics.count(names.OUTBOX_DROPPED, (channel, reason or _reason(error)), count)
    throttled_log.warning("%s: %s; dropping data", channel, error, about=channel)


def export_senders(config: Config, exporters: dict[str, Exporter], state: State, metrics: Metrics) -> list[Sender]:
    def sender(signal: Signal, name: str) -> Sender:
        channel = f"{signal}:{name}"

        async def send(items: Sequence[OutboxItem]) -> int:
            if len(items) > 1:  # export requests concatenate into one
                return await exporters[name].send(signal, b"".join(item.payload for item in items))
            delivery = Delivery(signal, items[0].payload, partial(_count_dropped, metrics, channel))
            try:
                return await delivery.send(exporters[name])
            except (ExportFailed, asyncio.CancelledError):
                if delivery.has_progressed:  # so that the next attempt repeats nothing
                    await asyncio.to_thread(state.replace_payload, items[0], delivery.remainder)
                raise

        return Sender(channel, send, config.exporters[name].retry_on_failure, state, metrics)

    return [sender(signal, name) for signal in _QUEUED_SIGNALS for name in config.routes.get(signal, ())]


def retrying_sender(channel: str, publish: Publish, state: State, metrics: Metrics) -> Sender:
    """It never gives up. `publish` raises `Unavailable`."""

    async def send(items: Sequence[OutboxItem]) -> int:
        try:
            return await publish([(item.key, item.payload) for item in items]) or 0
        except Unavailable as error:
            raise ExportFailed(str(error), retryable=True) from error

    return Sender(channel, send, RetrySettings(max_interval=Duration(5), max_elapsed_time=Duration(0)), state, metrics)


def job_sender(queue: Queue, state: State, metrics: Metrics) -> Sender:
    async def publish(jobs: Sequence[tuple[str, bytes]]) -> int:
        limit = queue.max_payload
        if any(len(payload) > limit for _, payload in jobs):
            jobs = await asyncio.to_thread(lambda: [(key, shorten_to_fit(payload, limit)) for key, payload in jobs])
        await queue.publish([(key, payload) for key, payload in jobs if len(payload) <= limit])
        too_large = [key for key, payload in jobs if len(payload) > limit]
        for key in too_large:
            throttled_log.warning("run %s was not judged: the names of its steps alone exceed max_message_bytes", key)
        return len(too_large)

    return retrying_sender(JUDGE_CHANNEL, publish, state, metrics)


async def push_metrics(name: str, exporter: Exporter, retry: RetrySettings, metrics: Metrics) -> float:
    """Returns the seconds that the backend wants before the next push."""
    channel, request = f"metrics:{name}", await asyncio.to_thread(metrics.snapshot)
    try:
        await Delivery("metrics", request.SerializeToString(), partial(_count_dropped, metrics, channel)).send(exporter)
    except ExportFailed as error:
        metrics.count(names.EXPORT_FAILURES, channel)
        throttled_log.warning("%s: %s", channel, error, about=name)
        return retry.wait(0, error.retry_after)
    return 0
