"""One member of a consumer group. Its owner decides what is committed."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Protocol

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition, errors
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor

from otel_trajeval.backends.kafka.cluster import FAILURES, Cluster, force_close

log = logging.getLogger(__name__)

# A member that is busy keeps its partitions. One that is stuck fails its liveness check.
_NEVER_MS = 2**31 - 1
_SHORT_TIMEOUT = 2  # seconds, for calls that are repeated anyway


class Owner(Protocol):
    async def before_revoke(self) -> None:
        """Every partition is about to be given up: the last chance to commit."""

    def retain(self, partitions: Collection[TopicPartition]) -> None:
        """What is known of any other partition is out of date."""


class Membership(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, cluster: Cluster, topics: Sequence[str], group: str, owner: Owner) -> None:
        self._cluster, self._topics, self._group, self._owner = cluster, topics, group, owner
        self._consumer: Any = None
        self._committed: dict[TopicPartition, int] = {}
        self.partitions: frozenset[TopicPartition] | None = None  # None between assignments
        self.ends_at_assignment: dict[TopicPartition, int] = {}  # as first seen after it
        self.expired: Counter[str] = Counter()  # records deleted before they were read, by topic
        self.progressed_at = time.monotonic()

    async def poll(self, limit: int, wait: float) -> list[Any]:
        """Waits longer during a rebalance. Raises `Unavailable`."""
        try:
            consumer = self._consumer or await self._join()
            try:
                fetched = await consumer.getmany(timeout_ms=int(wait * 1000), max_records=limit)
            except errors.NoOffsetForPartitionError as error:
                await self._seek_to_start(error.args[0], None)
                return []
            except errors.OffsetOutOfRangeError as error:
                for partition, offset in error.args[0].items():
                    await self._seek_to_start(partition, offset)
                return []
        except FAILURES as error:
            await self.leave()
            raise await self._cluster.explain(error) from None
        if fetched:
            self.progressed_at = time.monotonic()
        return [record for records in fetched.values() for record in records]

    async def is_caught_up(self) -> bool:
        """Whether the broker confirms that every record of this member's partitions has been handed out."""
        consumer, partitions = self._consumer, self.partitions
        if partitions is None:
            return False
        try:
            async with asyncio.timeout(_SHORT_TIMEOUT):
                ends = await consumer.end_offsets(list(partitions)) if partitions else {}
                if partitions is self.partitions and not self.ends_at_assignment:
                    self.ends_at_assignment.update(ends)
                if any([await consumer.position(partition) < end for partition, end in ends.items()]):
                    return False
        except FAILURES:
            return False
        self.progressed_at = time.monotonic()
        return True

    async def commit(self, offsets: Mapping[TopicPartition, int]) -> None:
        """A failure costs only a repeat, and the next call tries again."""
        ours = self.partitions or ()
        changed = {
            each: offset for each, offset in offsets.items() if each in ours and self._committed.get(each) != offset
        }
        if changed:
            try:
                async with asyncio.timeout(_SHORT_TIMEOUT):
                    await self._consumer.commit(changed)
                self._committed |= changed
            except FAILURES as error:
                log.debug("could not commit: %r", error)

    async def leave(self) -> None:
        if self._consumer is not None:
            await self.on_partitions_revoked(())
            consumer, self._consumer = self._consumer, None
            await force_close(consumer)
            self.partitions = None

    async def on_partitions_revoked(self, revoked: object) -> None:
        try:
            await self._owner.before_revoke()
        finally:
            self.partitions, self._committed = None, {}
            self.ends_at_assignment.clear()

    async def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        if self._consumer is not None:
            self.partitions = frozenset(assigned)
            self._owner.retain(assigned)
            numbers = ", ".join(f"{each.topic}/{each.partition}" for each in sorted(assigned))
            log.info("reading %s", numbers or "nothing: the group has more members than partitions")

    async def _join(self) -> Any:
        session = int(self._cluster.settings.session_timeout * 1000)
        consumer = self._consumer = self._cluster.client(
            AIOKafkaConsumer,
            group_id=self._group,
            enable_auto_commit=False,
            auto_offset_reset="none",
            session_timeout_ms=session,
            heartbeat_interval_ms=min(session // 4, 1000),
            max_poll_interval_ms=_NEVER_MS,
            metadata_max_age_ms=30_000,
            fetch_max_wait_ms=200,
            partition_assignment_strategy=(RoundRobinPartitionAssignor,),
        )
        async with asyncio.timeout(self._cluster.settings.timeout):
            await consumer.start()
        consumer.subscribe(self._topics, listener=self)
        return consumer

    async def _seek_to_start(self, partition: TopicPartition, wanted: int | None) -> None:
        consumer = self._consumer
        async with asyncio.timeout(self._cluster.settings.timeout):
            earliest = (await consumer.beginning_offsets([partition]))[partition]
        if partition not in consumer.assignment():
            return
        consumer.seek(partition, earliest)
        self._owner.retain(consumer.assignment() - {partition})
        place = f"{partition.topic}/{partition.partition}"
        if wanted is not None and wanted < earliest:
            self.expired[partition.topic] += earliest - wanted
            log.error("%s: %d records expired unread; resuming at offset %d", place, earliest - wanted, earliest)
        elif wanted is not None:
            log.error("%s ends before offset %d; reading it again from offset %d", place, wanted, earliest)
