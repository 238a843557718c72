"""Reads an existing topic whose aircraft are spread over its partitions in any way."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack
from functools import partial

import numpy as np
import structlog
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition

from geoatf.ingest.clock import timed
from geoatf.ingest.live import TopicClock
from geoatf.ingest.parsed import OptionNeededError, Reading
from geoatf.ingest.parser import Parser
from geoatf.reports import Reports, is_time
from geoatf_stream.feed.piece import MistakeError, Piece
from geoatf_stream.kafka import clients
from geoatf_stream.kafka.merge import Merge
from geoatf_stream.kafka.rejected import dead_letter
from geoatf_stream.kafka.sending import send_keyed
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.kafka.topics import ensure_topics

log = structlog.get_logger()

_HELD_RECORDS = 20_000
_COMMIT_S = 1.0


class _Records:
    """Reads records, and keeps those with a line that cannot be read on the rejected topic."""

    def __init__(self, kafka: Kafka, reading: Reading, stack: AsyncExitStack) -> None:
        self._kafka, self._reading, self._stack = kafka, reading, stack
        self._parser, self._clock = Parser(reading), TopicClock()
        self._producer: AIOKafkaProducer | None = None
        self._any_usable = False

    async def read(self, records: list[ConsumerRecord]) -> Reports:
        parsed, rejected = self._parser.push_records([record.value for record in records])
        time_s = self._clock.times(parsed, np.array([record.timestamp for record in records]) / 1000)
        rejected |= dict.fromkeys(parsed.rows[~is_time(time_s)].tolist(), "bad_time")
        reports, cause = timed(parsed.reports, time_s, self._reading.dropped), self._reading.skipped_for
        self._any_usable |= len(reports) > 0
        if isinstance(cause, OptionNeededError) and not self._any_usable:
            raise MistakeError(str(cause))  # before any commit, so a run with the option reads these records
        if rejected:
            topic = self._kafka.topic("rejected")
            if self._producer is None:
                log.warning(
                    "records that cannot be read are kept", topic=topic, cause=str(cause or min(rejected.values()))
                )
                await ensure_topics(self._kafka, "rejected")
                self._producer = await self._stack.enter_async_context(clients.producer(self._kafka))
            letters = [dead_letter(records[index], reason) for index, reason in sorted(rejected.items())]
            await asyncio.gather(*await send_keyed(self._producer, topic, letters))
        return reports


async def connect(kafka: Kafka, topic: str, reading: Reading, start: str) -> AsyncGenerator[Piece, None]:
    """Offsets are committed only for records whose reports have been stored, so a restart loses nothing."""
    async with AsyncExitStack() as stack:
        loop, reader = asyncio.get_running_loop(), _Records(kafka, reading, stack)
        consumer = await stack.enter_async_context(
            clients.reader(kafka, topic, start, group_id=kafka.group(f"feed.{topic}"))
        )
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
                yield Piece(await reader.read(records), partial(stored.update, merge.unreleased))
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
