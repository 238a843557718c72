"""Flow memory shared over the tracks topic: each worker writes its own samples and reads everyone else's."""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable

import numpy as np
import structlog
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition

from geoatf.messages import SAMPLE, Samples, decode_samples, encode_samples
from geoatf.rows import as_rows
from geoatf_stream.kafka import clients
from geoatf_stream.kafka.sending import Acks, send_keyed
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.kafka.topics import RETENTION_H
from geoatf_stream.tasks import until_first
from geoatf_stream.worker.metrics import Metrics

log = structlog.get_logger()

_FETCH_BYTES = 256 * 1024  # forecasts wait while this much is taken in
_GATHER_S = 0.05  # no aircraft follows another this closely, so reading more often would gain nothing


class Sharing:
    """Keeps its place in the topic when the worker connects again."""

    def __init__(self, kafka: Kafka, metrics: Metrics, remember: Callable[[Samples], Awaitable[None]]) -> None:
        self._kafka, self._metrics, self._remember = kafka, metrics, remember
        self._topic = kafka.topic("tracks")
        self._key = uuid.uuid4().hex.encode()
        self._live: dict[TopicPartition, int] = {}
        self._old: dict[TopicPartition, range] = {}

    async def send(self, producer: AIOKafkaProducer, samples: Samples) -> Acks:
        return await send_keyed(producer, self._topic, [(self._key, value) for value in encode_samples(samples)])

    async def run(self) -> None:
        """Follows new samples and, beside that, reads the hours before this worker started."""
        async with self._reader() as live:
            if not self._live:
                ends = {tp: await live.position(tp) for tp in live.assignment()}
                since_ms = int(1000 * (time.time() - 3600 * RETENTION_H["tracks"]))
                starts = await live.offsets_for_times(dict.fromkeys(ends, since_ms))
                self._live, self._old = ends, {tp: range(at.offset, ends[tp]) for tp, at in starts.items() if at}
            await until_first(self._follow(live), self._refill())

    def _reader(self) -> clients.Reader:
        return clients.reader(self._kafka, self._topic, fetch_max_bytes=_FETCH_BYTES, fetch_max_wait_ms=500)

    async def _follow(self, consumer: AIOKafkaConsumer) -> None:
        for tp, offset in self._live.items():
            consumer.seek(tp, offset)
        while True:
            for tp, records in (await consumer.getmany(timeout_ms=1000)).items():
                await self._take([record for record in records if record.key != self._key], "live")
                self._live[tp] = records[-1].offset + 1
            if all((consumer.highwater(tp) or 0) <= offset for tp, offset in self._live.items()):
                await asyncio.sleep(_GATHER_S)

    async def _refill(self) -> None:
        if any(self._old.values()):
            await self._read_old()
        await asyncio.Future()  # the live reader goes on

    async def _read_old(self) -> None:
        async with self._reader() as consumer:
            consumer.pause(*consumer.assignment())
            for tp, left in self._old.items():
                consumer.seek(tp, left.start)
                consumer.resume(tp)
                while left:
                    self._metrics.refill_records.set(sum(map(len, self._old.values())))
                    records = (await consumer.getmany(timeout_ms=1000)).get(tp, [])
                    await self._take([record for record in records if record.offset < left.stop], "refill")
                    left = self._old[tp] = range(await consumer.position(tp), left.stop)
                consumer.pause(tp)
        self._metrics.refill_records.set(0)
        log.info("flow memory refilled")

    async def _take(self, records: list[ConsumerRecord], source: str) -> None:
        parts = [samples.data for record in records if (samples := decode_samples(record.value)) is not None]
        if unreadable := len(records) - len(parts):
            self._metrics.dropped.labels("bad_tracks_record").inc(unreadable)
        if parts:
            samples = Samples(as_rows(np.frombuffer(bytearray().join(parts), SAMPLE)))
            await self._remember(samples)
            self._metrics.remembered.labels(source).inc(len(samples))
