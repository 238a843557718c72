"""Publishing in batches, each key on the partition that Kafka's default partitioner gives it."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from aiokafka import AIOKafkaProducer
from aiokafka.partitioner import murmur2

Record = tuple[bytes | None, bytes]
Acks = list["asyncio.Future[object]"]


@lru_cache(maxsize=1 << 16)
def _hash(key: bytes) -> int:
    return int(murmur2(key)) & 0x7FFFFFFF


async def send_to(producer: AIOKafkaProducer, topic: str, records: dict[int, list[Record]]) -> Acks:
    """Queues each partition's records, in order. The futures end when the brokers have acknowledged them."""
    acks = []
    for partition, items in records.items():
        batch = producer.create_batch()
        for key, value in items:
            if batch.append(timestamp=None, key=key, value=value) is None:
                acks.append(await producer.send_batch(batch, topic, partition=partition))
                batch = producer.create_batch()
                batch.append(timestamp=None, key=key, value=value)
        if batch.record_count():
            acks.append(await producer.send_batch(batch, topic, partition=partition))
    return acks


async def send_keyed(producer: AIOKafkaProducer, topic: str, records: Iterable[tuple[bytes, bytes]]) -> Acks:
    """As `send_to`, with each record's partition taken from its key."""
    partitions = len(await producer.partitions_for(topic))
    grouped: dict[int, list[Record]] = defaultdict(list)
    for record in records:
        grouped[_hash(record[0]) % partitions].append(record)
    return await send_to(producer, topic, grouped)
