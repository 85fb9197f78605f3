"""What an operator would do to a broker with Kafka's own tools."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic, RecordsToDelete

from otel_trajeval.backends.kafka.cluster import Cluster, LazyClient
from otel_trajeval.backends.kafka.topic import group_offsets
from otel_trajeval.documents import Duration, Endpoint
from otel_trajeval.queues.settings import KafkaClientSettings


def _run(coroutine):
    """From plain code or from inside a running loop."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, asyncio.wait_for(coroutine, 60)).result()


def _as_admin(kafka, work):
    async def session():
        admin = AIOKafkaAdminClient(bootstrap_servers=kafka.address)
        try:
            await admin.start()
            return await work(admin)
        finally:
            await admin.close()

    return _run(session())


def create(kafka, *names, partitions=4):
    async def work(admin):
        await admin.create_topics([NewTopic(name, partitions, 1) for name in names])
        while any(topic["error_code"] for topic in await admin.describe_topics(list(names))):
            await asyncio.sleep(0.05)

    _as_admin(kafka, work)


def expire(kafka, topic, partition, before):
    _as_admin(kafka, lambda admin: admin.delete_records({TopicPartition(topic, partition): RecordsToDelete(before)}))


def committed(kafka, group):
    offsets = _as_admin(kafka, lambda admin: group_offsets(admin, group))
    return {partition.partition: entry.offset for partition, entry in offsets.items()}


def produce(kafka, topic, records, partition=None):
    """Raises `Unavailable`."""

    async def session():
        cluster = Cluster(KafkaClientSettings(brokers=[Endpoint(kafka.address)], timeout=Duration(30)))
        lazy_client = LazyClient(cluster, lambda: cluster.client(AIOKafkaProducer, enable_idempotence=True))
        async with lazy_client.use() as producer:
            await asyncio.gather(*[await producer.send(topic, value, key, partition) for key, value in records])
        await lazy_client.close()

    _run(session())


def is_rebalancing(kafka, group):
    [response] = _as_admin(kafka, lambda admin: admin.describe_consumer_groups([group]))
    return response.groups[0][2] == "PreparingRebalance"
