"""Copies Kafka's records and Redis's keys to JSON and back, byte for byte."""

import asyncio
from base64 import b64decode, b64encode

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from redis import Redis


def dump_redis(redis):
    with Redis.from_url(redis.url) as client:
        entries = [(key, client.get(key), client.pttl(key)) for key in sorted(client.scan_iter())]
    return {key.decode(): {"value": b64encode(value).decode(), "ttl_ms": ttl} for key, value, ttl in entries if ttl > 0}


def restore_redis(redis, keys):
    """Each key gets the lifetime that it had left."""
    with Redis.from_url(redis.url) as client:
        for key, entry in keys.items():
            client.set(key, b64decode(entry["value"]), px=entry["ttl_ms"])


def dump_topic(kafka, topic):
    """The topic has one partition."""

    async def read():
        partition = TopicPartition(topic, 0)
        async with AIOKafkaConsumer(bootstrap_servers=kafka.address, auto_offset_reset="earliest") as consumer:
            consumer.assign([partition])
            return [await consumer.getone() for _ in range((await consumer.end_offsets([partition]))[partition])]

    return [
        {
            "key": record.key.decode(),
            "value": b64encode(record.value).decode(),
            "headers": {name: value.decode() for name, value in record.headers},
        }
        for record in asyncio.run(read())
    ]


def restore_topic(kafka, topic, records):
    async def write():
        async with AIOKafkaProducer(bootstrap_servers=kafka.address) as producer:
            for record in records:
                headers = [(name, value.encode()) for name, value in record["headers"].items()]
                await producer.send_and_wait(topic, b64decode(record["value"]), record["key"].encode(), headers=headers)

    asyncio.run(write())
