"""The judge queue as a Kafka topic. A record's key is the trace id, and its value the job."""

import asyncio
import time
from collections.abc import Collection, Sequence
from typing import Any

from aiokafka import AIOKafkaProducer, TopicPartition
from msgspec import Struct

from otel_trajeval.backends.kafka.cluster import Cluster, LazyClient
from otel_trajeval.backends.kafka.membership import Membership
from otel_trajeval.backends.kafka.topic import Topic
from otel_trajeval.queues.queue import Backlog, DeadLetter, Delivery
from otel_trajeval.queues.settings import KafkaQueueSettings

_REASON = "trajeval.reason"
_MAX_REASON = 1000
_RECORD_OVERHEAD = 4096  # room for the key, the reason and Kafka's own headers
_COMMIT_EVERY = 0.5


class _Progress(Struct):
    """Of one partition."""

    next: int = 0
    unfinished: dict[int, None] = {}  # offsets, oldest first

    @property
    def committable(self) -> int:
        return next(iter(self.unfinished), self.next)


class KafkaQueue:
    """It joins the workers' group at the first `receive`, so a process that only publishes takes no partition."""

    def __init__(self, settings: KafkaQueueSettings) -> None:
        self._settings = settings
        self.max_payload = settings.max_message_bytes - _RECORD_OVERHEAD
        cluster = Cluster(settings)
        options = {
            "enable_idempotence": True,
            "compression_type": None if settings.compression == "none" else settings.compression,
            "max_request_size": settings.max_message_bytes,
            "max_batch_size": min(256 << 10, self.max_payload),
            "linger_ms": 5,
        }
        self._producer = LazyClient(cluster, lambda: cluster.client(AIOKafkaProducer, **options))
        self._jobs = Topic(cluster, settings.topic, settings.group_id)
        self._dead = Topic(cluster, settings.dead_topic, f"{settings.group_id}.replay")
        self._member = Membership(cluster, [settings.topic], settings.group_id, self)
        self._progress: dict[TopicPartition, _Progress] = {}
        self._committing: asyncio.Task[None] | None = None
        self.expired = self._member.expired

    @property
    def stalled_for(self) -> float:
        return time.monotonic() - self._member.progressed_at

    async def publish(self, jobs: Sequence[tuple[str, bytes]]) -> None:
        await self._jobs.partitions()  # the producer would wait for a missing topic, and not say so
        async with self._producer.use() as producer:
            sent = [await producer.send(self._settings.topic, payload, key.encode()) for key, payload in jobs]
            await asyncio.gather(*sent)

    async def receive(self, limit: int, wait: float) -> list[Delivery]:
        if self._committing is None:
            await self._jobs.partitions()
            self._committing = asyncio.create_task(self._commit_regularly())
        deliveries = []
        for record in await self._member.poll(limit, wait):
            progress = self._progress.setdefault(TopicPartition(record.topic, record.partition), _Progress())
            # A rebalance rewinds even the partitions that stay here.
            if record.offset >= progress.next:
                progress.next, progress.unfinished[record.offset] = record.offset + 1, None
                deliveries.append(Delivery(_key(record), record.value or b"", (progress, record.offset)))
        return deliveries

    async def acknowledge(self, delivery: Delivery) -> None:
        progress, offset = delivery.receipt
        progress.unfinished.pop(offset, None)

    async def dead_letter(self, delivery: Delivery, reason: str) -> None:
        if len(delivery.payload) > self.max_payload:
            reason = f"{reason} (only its first {self.max_payload} bytes are kept)"
        await self._dead.partitions()
        async with self._producer.use() as producer:
            await producer.send_and_wait(
                self._settings.dead_topic,
                delivery.payload[: self.max_payload],
                delivery.key.encode(),
                headers=[(_REASON, reason.encode(errors="replace")[:_MAX_REASON])],
            )
        await self.acknowledge(delivery)

    async def dead_letters(self) -> list[DeadLetter]:
        return [_dead_letter(record) async for records in self._dead.read() for record in records]

    async def replay_dead_letters(self) -> int:
        replayed = 0
        async for records in self._dead.read():
            await self.publish([(_key(record), record.value or b"") for record in records])
            await self._dead.commit_through(records[-1])
            replayed += len(records)
        return replayed

    async def backlog(self) -> Backlog:
        backlog = await self._jobs.backlog()
        await self._dead.partitions()  # better known now than at the first failure
        await self._member.is_caught_up()  # an idle member is not a stalled one
        return backlog

    async def close(self) -> None:
        if self._committing:
            self._committing.cancel()
        await asyncio.gather(self._member.leave(), self._producer.close(), self._jobs.close(), self._dead.close())

    async def before_revoke(self) -> None:
        """Jobs in flight go on. Their leases make the partition's next reader wait for them."""
        await self._commit()

    def retain(self, partitions: Collection[TopicPartition]) -> None:
        self._progress = {each: progress for each, progress in self._progress.items() if each in partitions}

    async def _commit(self) -> None:
        await self._member.commit({partition: progress.committable for partition, progress in self._progress.items()})

    async def _commit_regularly(self) -> None:
        while True:
            await asyncio.sleep(_COMMIT_EVERY)
            await self._commit()


def _key(record: Any) -> str:
    return str(record.key or b"", "utf-8", "replace")[:200]


def _dead_letter(record: Any) -> DeadLetter:
    reason = dict(record.headers).get(_REASON) or b""
    return DeadLetter(_key(record), record.value or b"", str(reason, "utf-8", "replace"))
