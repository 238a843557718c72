"""Publishing reports to the raw topic."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import numpy as np
from aiokafka import AIOKafkaProducer

from geoatf.ingest import lines
from geoatf.reports import Reports
from geoatf_stream.kafka import clients, outage
from geoatf_stream.kafka.partitioning import partitions_of
from geoatf_stream.kafka.sending import Acks, Record, send_to
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.kafka.topics import ensure_topics

_LINES_PER_RECORD = 2_000
_DELIVERY_S = 120  # as Kafka's own producer

Gate = Callable[[dict[int, list[Record]]], Awaitable[None]]


class RawPublisher:
    """Packs many lines into a record, and keeps each aircraft on its own partition."""

    def __init__(self, producer: AIOKafkaProducer, topic: str, gate: Gate | None) -> None:
        self._producer, self._topic, self._gate = producer, topic, gate
        self._unacknowledged: Acks = []
        self.records: Counter[int] = Counter()  # sent to each partition

    async def publish(self, reports: Reports) -> None:
        """Returns once all but the last piece is acknowledged, so a slow broker slows the caller."""
        partitions = len(await self._producer.partitions_for(self._topic))
        # Piece by piece, so that no partition gets far ahead of the others.
        piece = partitions * _LINES_PER_RECORD // 2
        for start in range(0, len(reports), piece):
            records = _pack(reports[start : start + piece], partitions)
            await self.flush()
            if self._gate:
                await self._gate(records)
            self.records.update({number: len(items) for number, items in records.items()})
            self._unacknowledged = await asyncio.shield(send_to(self._producer, self._topic, records))

    async def flush(self) -> None:
        acks, self._unacknowledged = self._unacknowledged, []
        await outage.answer(asyncio.gather(*acks), self._topic, _DELIVERY_S)


def _pack(reports: Reports, partitions: int) -> dict[int, list[Record]]:
    partition = partitions_of(reports["address"], partitions)
    records: dict[int, list[Record]] = {}
    for number in np.unique(partition).tolist():
        own = reports.compress(partition == number)
        starts = range(0, len(own), _LINES_PER_RECORD)
        records[number] = [(None, lines.encode(own[start : start + _LINES_PER_RECORD])) for start in starts]
    return records


@asynccontextmanager
async def raw_publisher(kafka: Kafka, gate: Gate | None = None) -> AsyncIterator[RawPublisher]:
    """Creates the topic if it is missing. All that was published is acknowledged when the block ends.

    `gate` is awaited with each partition's records before they are sent.
    """
    await ensure_topics(kafka, "raw")
    async with clients.producer(kafka) as producer:
        publisher = RawPublisher(producer, kafka.topic("raw"), gate)
        yield publisher
        await publisher.flush()
