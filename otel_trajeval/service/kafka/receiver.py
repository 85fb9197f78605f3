"""The `kafka` receiver: reads the Collector's `otlp_proto` topic, and commits only what has been evaluated."""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from aiokafka import TopicPartition

from otel_trajeval.assembly import ClosedRun
from otel_trajeval.backends.kafka.cluster import Cluster
from otel_trajeval.backends.kafka.membership import Membership
from otel_trajeval.backends.kafka.topic import Topic
from otel_trajeval.otlp import Batch, Undecodable, split
from otel_trajeval.queues.queue import Unavailable
from otel_trajeval.receivers.receiver import Refused
from otel_trajeval.service.kafka.closed_runs import SharedClosedRuns
from otel_trajeval.service.kafka.offsets import Offsets
from otel_trajeval.service.kafka.run_owner import RunOwner
from otel_trajeval.service.pipeline.inbox import Inbox
from otel_trajeval.service.runtime import Runtime, cancel
from otel_trajeval.telemetry import metric_names as names
from otel_trajeval.telemetry.logs import ThrottledLog, report_outage

T = TypeVar("T")
_Position = tuple[TopicPartition, int, list[bytes]]  # a record's partition, offset and traces

throttled_log = ThrottledLog(__name__)

_RECORDS, _WAIT = 500, 0.2
_CHECKPOINT_EVERY = 1
_PAUSE = 0.25


class KafkaReceiver:
    def __init__(self, runtime: Runtime, inbox: Inbox, runs: RunOwner) -> None:
        settings = runtime.config.kafka_receiver
        assert settings is not None
        self._runtime, self._inbox, self._runs = runtime, inbox, runs
        self._names, cluster = settings.traces.topics, Cluster(settings)
        self._topics = {name: Topic(cluster, name, settings.group_id) for name in self._names}
        self._member = Membership(cluster, self._names, settings.group_id, self)
        self._closed_runs = SharedClosedRuns(runtime)
        self._offsets: Offsets[TopicPartition] = Offsets(self._member.ends_at_assignment)
        self._is_blocked = False
        self._lock = asyncio.Lock()
        self._lags: dict[str, int] = {}
        self._tasks: list[asyncio.Future[None]] = []
        inbox.count_silence_until(0)

    async def start(self) -> str:
        runtime = self._runtime
        runtime.metrics.observe(names.INTAKE_LAG, lambda: self._lags)
        runtime.metrics.observe(names.RECORDS_EXPIRED, lambda: self._member.expired)
        runtime.health.expect_progress("kafka receiver", lambda: time.monotonic() - self._member.progressed_at)
        work = (self._consume(), self._checkpoint_regularly(), runtime.health.watch("kafka receiver", self._measure))
        self._tasks = [runtime.start(each) for each in work]
        return f"Reading OTLP from Kafka topic {', '.join(self._names)}"

    async def stop(self) -> None:
        await asyncio.gather(*map(cancel, self._tasks))
        await asyncio.gather(self._member.leave(), *(topic.close() for topic in self._topics.values()))

    async def before_revoke(self) -> None:
        async with self._lock:
            offsets, self._offsets = self._offsets, Offsets(self._member.ends_at_assignment)
            with suppress(sqlite3.Error, Refused):
                await self._call(lambda: self._runs.release(offsets.prune(self._runs.checkpoint)))
                await self._closed_runs.flush()
                await self._member.commit(offsets.committable())

    def retain(self, partitions: Collection[TopicPartition]) -> None:
        """Nothing outlives an assignment here. After records expire, runs that lost some close with their gaps."""

    async def _consume(self) -> None:
        while True:
            try:
                if not self._lags:
                    await self._measure()  # joining would wait for a missing topic, and not say so
                if records := await self._member.poll(_RECORDS, _WAIT):
                    await self._take(records)
            except Unavailable as error:
                report_outage(error)
                await asyncio.sleep(1)

    async def _take(self, records: Sequence[Any]) -> None:
        """Until they are admitted, or their partitions are taken away."""
        offsets, batch, is_replay = self._offsets, Batch("traces"), False
        positions: list[_Position] = []
        for record in records:
            partition, part = TopicPartition(record.topic, record.partition), self._decode(record)
            is_replay |= offsets.begin(partition, record.offset)
            batch.fragments += part.fragments
            batch.dropped.update(part.dropped)
            positions.append((partition, record.offset, [fragment.trace_id for fragment in part.fragments]))
        not_open = {
            each for partition, _, traces in positions for each in traces if not offsets.is_open(partition, each)
        }
        self._is_blocked = True
        while self._is_blocked and offsets is self._offsets:
            try:
                closed = await self._closed_runs.look_up(not_open, is_replay)
                # Shielded, because the processor admits it even if this task is cancelled meanwhile.
                self._is_blocked = not await asyncio.shield(self._admit(offsets, batch, positions, closed))
            except Unavailable as error:
                report_outage(error)
            await asyncio.sleep(_PAUSE if self._is_blocked else 0)
        self._is_blocked = False
        self._count_silence()
        # A backlog is read faster than its runs settle. Making room by force would cut them.
        while self._runs.is_crowded:
            await asyncio.sleep(_PAUSE)
            self._count_silence()

    async def _admit(
        self, offsets: Offsets[TopicPartition], batch: Batch, positions: list[_Position], closed: dict[bytes, ClosedRun]
    ) -> bool:
        async with self._lock:
            if offsets is not self._offsets:
                return False
            try:
                if closed:
                    await self._call(lambda: self._runs.adopt(closed))
                await asyncio.wrap_future(self._inbox.submit(batch))
            except (Refused, sqlite3.Error):
                return False
            for position in positions:
                offsets.admitted(*position)
            return True

    def _decode(self, record: Any) -> Batch:
        try:
            return split("traces", record.value or b"")
        except Undecodable as error:
            self._inbox.count_refused("undecodable")
            throttled_log.warning(
                "skipped %s/%d at offset %d: %s", record.topic, record.partition, record.offset, error
            )
            return Batch("traces")

    async def _checkpoint_regularly(self) -> None:
        while True:
            await asyncio.sleep(_CHECKPOINT_EVERY)
            if await self._member.is_caught_up() and not self._is_blocked:
                self._count_silence()
            with suppress(sqlite3.Error, Refused):
                async with self._lock:
                    await self._call(lambda: self._offsets.prune(self._runs.checkpoint))
                    offsets = self._offsets.committable()
                await self._member.commit(offsets)

    async def _measure(self) -> None:
        try:
            self._lags = {
                name: sum(map(len, (await each.uncommitted()).values())) for name, each in self._topics.items()
            }
        except Unavailable:
            self._lags = {}
            raise

    def _count_silence(self) -> None:
        """Silence counts only while the broker is heard from."""
        self._inbox.count_silence_until(time.monotonic() + 2 * _CHECKPOINT_EVERY)

    async def _call(self, work: Callable[[], T]) -> T:
        return await asyncio.shield(asyncio.wrap_future(self._inbox.call(work)))
