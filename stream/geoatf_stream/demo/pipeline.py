"""Reports through the embedded broker and a worker to a subscriber.

That broker drops a partition's oldest records, read or not, so each writer here waits for its readers.
"""

import asyncio
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Callable
from typing import BinaryIO

from aiokafka import AIOKafkaConsumer

from geoatf.errors import GeoATFError
from geoatf.reports import Reports
from geoatf_stream.kafka import clients
from geoatf_stream.kafka.embedded import PARTITION_BYTES
from geoatf_stream.kafka.raw import RawPublisher, raw_publisher
from geoatf_stream.kafka.sending import Record
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.tasks import after, until_first
from geoatf_stream.worker.group import Group
from geoatf_stream.worker.settings import Settings
from geoatf_stream.worker.worker import Worker

_DRAIN_S = 3.0  # after Ctrl-C, for what is on its way
_UNREAD_BYTES = PARTITION_BYTES // 2
_UNREAD_FORECASTS = PARTITION_BYTES // 1_300  # should they all be on one partition


async def _until(condition: Callable[[], bool]) -> None:
    while not condition():  # noqa: ASYNC110  the conditions are counts that several tasks move
        await asyncio.sleep(0.005)


class _LoneWorker(Worker):
    """The only worker on its broker. `read` gives how many forecasts its slowest subscriber has read."""

    shares_memory = False

    def __init__(self, kafka: Kafka, settings: Settings, read: Callable[[], float]) -> None:
        super().__init__(kafka, settings)
        self.sent, self._read = 0, read

    def join(self, consumer: AIOKafkaConsumer, group: Group, partitions: int) -> None:
        """Takes every partition, since this broker needs three seconds to form a group."""
        consumer.assign(list(map(group.tp, range(partitions))))
        group.on_partitions_assigned(consumer.assignment())

    async def make_room(self, forecasts: int) -> None:
        await _until(lambda: self.sent - self._read() <= max(_UNREAD_FORECASTS - forecasts, 0))
        self.sent += forecasts


class Pipeline:
    """`others_read` gives how many forecasts the slowest of any other subscribers has read."""

    def __init__(
        self, kafka: Kafka, settings: Settings, file: BinaryIO | None, others_read: Callable[[], float]
    ) -> None:
        self.worker = _LoneWorker(kafka, settings, lambda: min(self.forecasts, others_read()))
        self.reports = self.forecasts = 0
        self.time_ms: int | None = None
        self._kafka, self._file = kafka, file
        self._unread_sizes: defaultdict[int, deque[int]] = defaultdict(deque)
        self._publisher: RawPublisher | None = None

    async def run(self, batches: AsyncIterator[Reports], stop: asyncio.Event) -> None:
        """Returns when the input ends or `stop` is set, and every forecast has been read back from its topic."""
        await until_first(self._play(batches, stop), self.worker.run(), self._subscribe(), after(stop, _DRAIN_S))

    async def _play(self, batches: AsyncIterator[Reports], stop: asyncio.Event) -> None:
        worker = self.worker
        await _until(lambda: not worker.health.unready() or stop.is_set())
        async with raw_publisher(self._kafka, self._room_for_records) as self._publisher:
            await until_first(self._publish(self._publisher, batches), stop.wait())
        sent = self._publisher.records
        await _until(lambda: all(worker.published.get(partition, 0) >= end for partition, end in sent.items()))
        await _until(lambda: self.forecasts >= worker.sent)

    async def _publish(self, publisher: RawPublisher, batches: AsyncIterator[Reports]) -> None:
        async for batch in batches:
            await publisher.publish(batch)
            self.reports += len(batch)
            self.time_ms = int(batch["time_ms"][-1]) if len(batch) else self.time_ms

    async def _room_for_records(self, records: dict[int, list[Record]]) -> None:
        await _until(lambda: all(self._unread_bytes(partition) < _UNREAD_BYTES for partition in records))
        for partition, items in records.items():
            self._unread_sizes[partition].extend(len(value) for _, value in items)

    def _unread_bytes(self, partition: int) -> int:
        assert self._publisher
        sizes = self._unread_sizes[partition]
        while len(sizes) > self._publisher.records[partition] - self.worker.published.get(partition, 0):
            sizes.popleft()
        return sum(sizes)

    async def _subscribe(self) -> None:
        async with clients.reader(self._kafka, self._kafka.topic("forecasts"), "earliest") as consumer:
            ends = dict.fromkeys(consumer.assignment(), 0)
            while True:
                for tp, records in (await consumer.getmany(timeout_ms=1000)).items():
                    if records[0].offset != ends[tp]:
                        raise GeoATFError("the embedded broker dropped forecasts; use `geoatf forecast` for this input")
                    if self._file:
                        self._file.write(b"".join([record.value + b"\n" for record in records]))
                    ends[tp] += len(records)
                    self.forecasts += len(records)
