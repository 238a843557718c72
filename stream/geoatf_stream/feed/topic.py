"""Reads an existing topic whose aircraft are spread over its partitions in any way."""

import asyncio
import heapq
from collections.abc import AsyncGenerator
from functools import partial
from operator import attrgetter
from statistics import median_high

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from geoatf.ingest.source import Reading
from geoatf_stream.feed.piece import Piece
from geoatf_stream.feed.records import RecordParser
from geoatf_stream.kafka import clients
from geoatf_stream.kafka.settings import Kafka

_HELD_BYTES = 1 << 20  # a partition that is this far ahead of the others waits for them
_COMMIT_S = 1.0


async def connect(kafka: Kafka, topic: str, reading: Reading, start: str) -> AsyncGenerator[Piece, None]:
    """Offsets are committed only for records whose reports have been stored, so a restart loses nothing."""
    loop, parser = asyncio.get_running_loop(), RecordParser(reading)
    async with clients.reader(kafka, topic, start, group_id=kafka.group(f"feed.{topic}")) as consumer:
        held: dict[TopicPartition, list[ConsumerRecord]] = {partition: [] for partition in consumer.assignment()}
        await _resume(consumer)
        stored: dict[TopicPartition, int] = {}
        commit_s = loop.time()
        while len(consumer.partitions_for_topic(topic) or held) == len(held):  # else connect again, to the new ones
            for partition, records in (await consumer.getmany(timeout_ms=200)).items():
                held[partition] += records
            if records := _in_order(held, await _horizon_ms(consumer, held)):
                offsets = {TopicPartition(topic, record.partition): record.offset + 1 for record in records}
                yield Piece(parser.parse(records), partial(stored.update, offsets))
            for partition, waiting in held.items():
                full = len(waiting) > 5 and sum(record.serialized_value_size for record in waiting) > _HELD_BYTES
                (consumer.pause if full else consumer.resume)(partition)
            if stored and loop.time() > commit_s:
                offsets, commit_s = stored.copy(), loop.time() + _COMMIT_S
                stored.clear()
                await consumer.commit(offsets)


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


async def _horizon_ms(consumer: AIOKafkaConsumer, held: dict[TopicPartition, list[ConsumerRecord]]) -> float:
    """How far every partition with a backlog has been read. The median ignores a wild timestamp."""
    horizon_ms = float("inf")
    for partition, records in held.items():
        end = consumer.last_stable_offset(partition)
        if end is None or await consumer.position(partition) < end:
            horizon_ms = min(horizon_ms, median_high([record.timestamp for record in records[-5:]] or [-2]))
    return horizon_ms


def _in_order(held: dict[TopicPartition, list[ConsumerRecord]], horizon_ms: float) -> list[ConsumerRecord]:
    """Takes out the records up to the horizon, and merges them by timestamp without reordering any partition."""
    runs = []
    for records in held.values():
        count = sum(record.timestamp <= horizon_ms for record in records)
        runs.append(records[:count])
        del records[:count]
    return list(heapq.merge(*runs, key=attrgetter("timestamp")))
