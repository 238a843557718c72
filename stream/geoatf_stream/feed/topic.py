"""Reads an existing topic whose aircraft are spread over its partitions in any way."""

import asyncio
from collections.abc import AsyncGenerator
from functools import partial

import numpy as np
import structlog
from aiokafka import AIOKafkaConsumer, TopicPartition

from geoatf.ingest.clock import TopicClock
from geoatf.ingest.parsed import Reading
from geoatf.ingest.parser import Parser
from geoatf_stream.feed.piece import Piece
from geoatf_stream.kafka import clients
from geoatf_stream.kafka.merge import Merge
from geoatf_stream.kafka.settings import Kafka

log = structlog.get_logger()

_HELD_RECORDS = 20_000
_COMMIT_S = 1.0


async def connect(kafka: Kafka, topic: str, reading: Reading, start: str) -> AsyncGenerator[Piece, None]:
    """Offsets are committed only for records whose reports have been stored, so a restart loses nothing."""
    loop, parser, clock, warned = asyncio.get_running_loop(), Parser(reading), TopicClock(reading.dropped), False
    async with clients.reader(kafka, topic, start, group_id=kafka.group(f"feed.{topic}")) as consumer:
        await _resume(consumer)
        merge = Merge(topic, capacity=_HELD_RECORDS)
        for partition in consumer.assignment():
            merge.open(partition.partition, await consumer.position(partition))
        stored, commit_s = dict[int, int](), loop.time()
        # When the topic gains partitions, this ends, and the next connection reads them too.
        while len(consumer.partitions_for_topic(topic) or merge.positions) == len(merge.positions):
            fetched = [record for records in (await merge.fetch(consumer, 0.2)).values() for record in records]
            merge.add(fetched, fetched)
            if records := merge.release().items.tolist():
                parsed = parser.push_records([record.value for record in records]).parsed
                written_s = np.array([record.timestamp for record in records]) / 1000
                yield Piece(clock.push(parsed, written_s), partial(stored.update, merge.unreleased))
                if not warned and (warned := "unreadable" in reading.found):
                    log.warning("skipping records that cannot be read", cause=reading.found["unreadable"])
            if stored and loop.time() > commit_s:
                offsets = {TopicPartition(topic, number): offset for number, offset in stored.items()}
                stored.clear()
                await consumer.commit(offsets)
                commit_s = loop.time() + _COMMIT_S


async def _resume(consumer: AIOKafkaConsumer) -> None:
    """Goes to the committed offsets. A first run commits where it begins, so that a second does not skip ahead."""
    committed = {partition: await consumer.committed(partition) for partition in consumer.assignment()}
    if all(offset is None for offset in committed.values()):
        await consumer.commit({partition: await consumer.position(partition) for partition in committed})
        return
    for partition, offset in committed.items():
        if offset is None:
            await consumer.seek_to_beginning(partition)
        else:
            consumer.seek(partition, offset)
