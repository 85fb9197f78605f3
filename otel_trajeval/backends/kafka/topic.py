"""Looks at a topic from outside its consumer group."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition, errors
from aiokafka.admin import AIOKafkaAdminClient

from otel_trajeval.backends.kafka.cluster import Cluster, LazyClient
from otel_trajeval.queues.queue import Backlog, Unavailable

_LOADING = 3  # seconds


async def group_offsets(admin: Any, group: str, partitions: list[TopicPartition] | None = None) -> Any:
    """A new cluster has no coordinator until one is first asked for, and that gives no offsets while it loads."""
    loaded_by = time.monotonic() + _LOADING
    while True:
        try:
            offsets = await admin.list_consumer_group_offsets(group, partitions=partitions)
            if offsets or not partitions or time.monotonic() > loaded_by:
                return offsets
        except errors.GroupCoordinatorNotAvailableError:
            loaded_by = time.monotonic() + _LOADING
        await asyncio.sleep(0.1)


class Topic:
    def __init__(self, cluster: Cluster, name: str, group: str) -> None:
        self._cluster, self._name, self._group = cluster, name, group
        self._admin = LazyClient(cluster, lambda: cluster.client(AIOKafkaAdminClient))
        options = {"group_id": group, "enable_auto_commit": False, "auto_offset_reset": "earliest"}
        self._reader = LazyClient(cluster, lambda: cluster.client(AIOKafkaConsumer, fetch_max_wait_ms=50, **options))
        self._lock = asyncio.Lock()
        self._published_at: dict[tuple[TopicPartition, int], float] = {}

    async def partitions(self) -> list[TopicPartition]:
        async with self._admin.use() as admin:
            (topic,) = await admin.describe_topics([self._name])
        problem = errors.for_code(topic["error_code"])
        if problem is errors.UnknownTopicOrPartitionError:
            raise Unavailable(f"{self._cluster.name} has no topic {self._name}; create it")
        if problem is not errors.NoError:
            raise Unavailable(f"{self._cluster.name} answered {problem.__name__} for topic {self._name}")
        return [TopicPartition(self._name, entry["partition"]) for entry in topic["partitions"]]

    async def uncommitted(self) -> dict[TopicPartition, range]:
        """The offsets that the group has yet to commit, in the partitions that have any."""
        partitions = await self.partitions()
        async with self._admin.use() as admin:
            committed = await group_offsets(admin, self._group, partitions)
        if committed.keys() != set(partitions):  # aiokafka hides an error that concerns the whole group
            raise Unavailable(f"{self._cluster.name} did not give the offsets of group {self._group}; check its ACLs")
        async with self._lock, self._reader.use() as reader:
            if reader.assignment() != set(partitions):
                reader.assign(partitions)
                reader.pause(*partitions)
            starts, ends = await reader.beginning_offsets(partitions), await reader.end_offsets(partitions)
        spans = {each: range(max(starts[each], committed[each].offset), ends[each]) for each in partitions}
        return {partition: span for partition, span in spans.items() if span}

    async def backlog(self) -> Backlog:
        uncommitted = await self.uncommitted()
        known, published_at = self._published_at, {}
        for partition, span in uncommitted.items():
            head = (partition, span.start)
            if head in known:
                published_at[head] = known[head]
            elif records := await self._fetch(partition, span[:1]):
                published_at[head] = records[0].timestamp / 1000
        self._published_at = published_at
        now = time.time()
        return Backlog(sum(map(len, uncommitted.values())), max(0, now - min(published_at.values(), default=now)))

    async def read(self) -> AsyncIterator[list[Any]]:
        """The records that are uncommitted now, some of one partition at a time."""
        for partition, span in (await self.uncommitted()).items():
            while span and (records := await self._fetch(partition, span)):
                yield records
                span = range(records[-1].offset + 1, span.stop)

    async def commit_through(self, record: Any) -> None:
        async with self._lock, self._reader.use() as reader:
            await reader.commit({TopicPartition(record.topic, record.partition): record.offset + 1})

    async def close(self) -> None:
        await asyncio.gather(self._admin.close(), self._reader.close())

    async def _fetch(self, partition: TopicPartition, span: range) -> list[Any]:
        records: list[Any] = []
        async with self._lock, self._reader.use() as reader:
            reader.seek(partition, span.start)
            reader.resume(partition)
            # An offset may hold a transaction's marker, and no record.
            while not records and await reader.position(partition) < span.stop:
                fetched = await reader.getmany(partition, timeout_ms=200, max_records=min(len(span), 100))
                records = fetched.get(partition, [])
            reader.pause(partition)
        return [record for record in records if record.offset in span]
