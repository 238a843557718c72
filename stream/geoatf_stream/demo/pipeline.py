"""Reports through the embedded broker and a worker to a subscriber.

That broker drops a partition's oldest records, read or not, so each writer here waits for its readers.
"""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable
from pathlib import Path

from geoatf.errors import GeoATFError
from geoatf.writers import ForecastWriter
from geoatf_stream.demo.traffic import Traffic
from geoatf_stream.demo.worker import DemoWorker, until
from geoatf_stream.kafka import clients
from geoatf_stream.kafka.embedded import PARTITION_BYTES
from geoatf_stream.kafka.raw import RawPublisher, raw_publisher
from geoatf_stream.kafka.sending import Record
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.tasks import after, until_first
from geoatf_stream.worker.settings import Settings

_DRAIN_S = 3.0  # after Ctrl-C, for what is on its way
_UNREAD_BYTES = PARTITION_BYTES // 2


class Pipeline:
    """`others_read` gives how many forecasts the slowest of any other subscribers has read."""

    def __init__(
        self,
        kafka: Kafka,
        settings: Settings,
        traffic: Traffic,
        memory: Path | None,
        writer: ForecastWriter | None,
        others_read: Callable[[], float],
    ) -> None:
        live = traffic.source.kind == "live"
        self.worker = DemoWorker(kafka, settings, lambda: min(self.forecasts, others_read()), memory, live)
        self.reports = self.forecasts = 0
        self.time_ms: int | None = None
        self._kafka, self._batches, self._writer = kafka, traffic.batches, writer
        self._unread_sizes: defaultdict[int, deque[int]] = defaultdict(deque)
        self._publisher: RawPublisher | None = None

    async def run(self, stop: asyncio.Event) -> None:
        """Returns when the input ends or `stop` is set, and every forecast has been read back from its topic."""
        worker = self.worker
        await until_first(
            self._play(stop), worker.run(), worker.keep_saving(), self._subscribe(), after(stop, _DRAIN_S)
        )
        await worker.save_memory()

    async def _play(self, stop: asyncio.Event) -> None:
        worker = self.worker
        await until(lambda: not worker.health.unready() or stop.is_set())
        async with raw_publisher(self._kafka, self._room_for_records) as self._publisher:
            await until_first(self._publish(self._publisher), stop.wait())
        sent = self._publisher.records
        await until(lambda: all(worker.published.get(partition, 0) >= end for partition, end in sent.items()))
        await until(lambda: self.forecasts >= worker.sent)

    async def _publish(self, publisher: RawPublisher) -> None:
        async for batch in self._batches:
            await publisher.publish(batch)
            self.reports += len(batch)
            self.time_ms = int(batch["time_ms"][-1]) if len(batch) else self.time_ms

    async def _room_for_records(self, records: dict[int, list[Record]]) -> None:
        await until(lambda: all(self._unread_bytes(partition) < _UNREAD_BYTES for partition in records))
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
                    if self._writer:
                        self._writer.write_messages([record.value for record in records])
                    ends[tp] += len(records)
                    self.forecasts += len(records)
