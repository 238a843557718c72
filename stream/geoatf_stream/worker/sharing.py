"""Flow memory and calibration on the tracks topic: each worker writes its own and reads everyone else's."""

import asyncio
import uuid
from collections.abc import AsyncIterator

import numpy as np
import structlog
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition

from geoatf.messages import SAMPLE, Samples, decode_samples, encode_samples
from geoatf.rows import as_rows
from geoatf_stream.kafka import clients
from geoatf_stream.kafka.sending import Acks, send_keyed
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.tasks import until_first
from geoatf_stream.worker.engine import Engine
from geoatf_stream.worker.metrics import Metrics

log = structlog.get_logger()

_FETCH_BYTES = 256 * 1024  # forecasts wait while this much is taken in
_GATHER_S = 0.5  # no aircraft follows another this closely, so reading more often would gain nothing
_CALIBRATION_KEY = b"calibration"
_CALIBRATION_EVERY_S = 30


class Sharing:
    """Keeps its place in the topic when the worker connects again."""

    def __init__(self, kafka: Kafka, metrics: Metrics, engine: Engine) -> None:
        self._kafka, self._metrics, self._engine = kafka, metrics, engine
        self._topic = kafka.topic("tracks")
        self._key = uuid.uuid4().hex.encode()
        self._live: dict[TopicPartition, int] = {}
        self._old: dict[TopicPartition, range] = {}
        self._calibration_unsaved = False

    async def start(self) -> None:
        """Notes what the topic holds, and restores the latest calibration in it, before any forecast is made."""
        async with self._reader() as consumer:
            self._live = {tp: await consumer.position(tp) for tp in consumer.assignment()}
            firsts = await consumer.beginning_offsets(list(self._live))
            self._old = {tp: range(firsts[tp], end) for tp, end in self._live.items()}
            for tp, held in self._old.items():
                await self._restore_calibration(consumer, tp, held)

    async def send(self, producer: AIOKafkaProducer, samples: Samples) -> Acks:
        self._calibration_unsaved = True
        return await send_keyed(producer, self._topic, [(self._key, value) for value in encode_samples(samples)])

    async def save_calibration(self, producer: AIOKafkaProducer) -> None:
        """Only a worker that has sent samples since the last time has anything new to save."""
        if self._calibration_unsaved:
            self._calibration_unsaved = False
            record = await self._engine.call(self._engine.forecaster.calibration)
            await asyncio.gather(*await send_keyed(producer, self._topic, [(_CALIBRATION_KEY, record)]))

    async def run(self, producer: AIOKafkaProducer) -> None:
        """Follows new samples and, beside that, reads all that the topic held when this worker started."""
        await until_first(self._follow(), self._refill(), self._keep_saving(producer))

    async def _keep_saving(self, producer: AIOKafkaProducer) -> None:
        while True:
            await asyncio.sleep(_CALIBRATION_EVERY_S)
            await self.save_calibration(producer)

    async def _restore_calibration(self, consumer: AIOKafkaConsumer, tp: TopicPartition, held: range) -> None:
        """Workers save it often while they send samples, so it is among the records written last."""
        for last in [record async for part in _read(consumer, tp, held[-1:]) for record in part]:
            first = (await consumer.offsets_for_times({tp: max(last.timestamp - 3000 * _CALIBRATION_EVERY_S, 0)}))[tp]
            recent = _read(consumer, tp, range(first.offset if first else last.offset, held.stop))
            for record in [r async for part in recent for r in part if r.key == _CALIBRATION_KEY]:
                if await self._engine.call(self._engine.forecaster.restore_calibration, record.value or b""):
                    self._metrics.calibrations.inc()

    def _reader(self) -> clients.Reader:
        return clients.reader(self._kafka, self._topic, fetch_max_bytes=_FETCH_BYTES, fetch_max_wait_ms=500)

    async def _follow(self) -> None:
        async with self._reader() as consumer:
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
            async with self._reader() as consumer:
                for tp, left in self._old.items():
                    async for records in _read(consumer, tp, left):
                        self._metrics.refill_records.set(sum(map(len, self._old.values())))
                        await self._take(records, "refill")
                        self._old[tp] = range(await consumer.position(tp), left.stop)
            self._metrics.refill_records.set(0)
            log.info("flow memory refilled")
        await asyncio.Future()  # the live reader goes on

    async def _take(self, records: list[ConsumerRecord], source: str) -> None:
        values = [record.value for record in records if record.key != _CALIBRATION_KEY]
        parts = [samples.data for value in values if (samples := decode_samples(value)) is not None]
        if unreadable := len(values) - len(parts):
            self._metrics.dropped.labels("bad_tracks_record").inc(unreadable)
        if parts:
            samples = Samples(as_rows(np.frombuffer(bytearray().join(parts), SAMPLE)))
            await self._engine.call(self._engine.remember, samples)
            self._metrics.remembered.labels(source).inc(len(samples))


async def _read(consumer: AIOKafkaConsumer, tp: TopicPartition, offsets: range) -> AsyncIterator[list[ConsumerRecord]]:
    """The records at these offsets, or those of them that retention has left."""
    consumer.pause(*consumer.assignment())
    consumer.seek(tp, offsets.start)
    consumer.resume(tp)
    while await consumer.position(tp) < offsets.stop:
        records = (await consumer.getmany(tp, timeout_ms=1000)).get(tp, [])
        yield [record for record in records if record.offset < offsets.stop]
