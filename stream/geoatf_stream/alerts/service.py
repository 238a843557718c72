"""Runs the monitor on Kafka.

Its only state is what it published. A new run reads that back, then reads the forecasts that still stood again.
"""

import asyncio
import time
from collections import Counter
from contextlib import suppress
from itertools import compress

import msgspec
import structlog
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.errors import KafkaError

from geoatf.conflicts.monitor import Monitor, compile_kernels
from geoatf.conflicts.rules import Rules
from geoatf.conflicts.timing import STANDS_S
from geoatf.errors import GeoATFError
from geoatf.messages import Alert, decode_alert, decode_forecast
from geoatf.reports import address_of
from geoatf_stream.alerts.resume import Resume
from geoatf_stream.kafka import clients
from geoatf_stream.kafka.merge import Merge
from geoatf_stream.kafka.sending import send_keyed
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.kafka.topics import ensure_topics

_COMMIT_S = 2.0
_RESTORE_RECORDS = 100_000  # an open alert is updated twice in 15 s, so its last message is a recent one

log = structlog.get_logger()


class AlertService:
    """`run` goes on until it is cancelled, which leaves open alerts to the next run, or until `finish`."""

    def __init__(self, kafka: Kafka, rules: Rules | None = None, start: str = "earliest", round_s: float = 0.2) -> None:
        self.monitor = Monitor(rules)
        self.published: Counter[str] = Counter()
        self._merge = Merge(kafka.topic("forecasts"), capacity=100_000, linger_s=2)
        self._kafka, self._start, self._round_s = kafka, start, round_s
        self._finishing, self._stopped = False, asyncio.Event()

    @property
    def open(self) -> int:
        return self.monitor.open

    @property
    def positions(self) -> dict[int, int]:
        return self._merge.positions

    async def finish(self) -> None:
        """Reads what is left, ends the open alerts, and has `run` return."""
        self._finishing = True
        await self._stopped.wait()

    async def run(self) -> None:
        kafka, group = self._kafka, self._kafka.group("alerts")
        try:
            await ensure_topics(kafka, "forecasts", "alerts")
            async with (
                clients.producer(kafka) as producer,
                clients.reader(kafka, kafka.topic("forecasts"), self._start, group_id=group) as consumer,
            ):
                for tp in consumer.assignment():
                    if (committed := await consumer.committed(tp)) is not None:
                        consumer.seek(tp, committed)
                    self._merge.open(tp.partition, await consumer.position(tp))
                await self._commit(consumer, self.positions)
                await asyncio.to_thread(compile_kernels)
                await self._publish(producer, self.monitor.restore(await self._read_back()))
                log.info("watching for conflicts", topic=kafka.topic("forecasts"), open=self.open)
                await self._watch(consumer, producer)
        except KafkaError as error:
            raise GeoATFError(f"alerts stopped, and a new run will carry on where this one was: {error}") from None
        finally:
            self._stopped.set()

    async def summarise(self) -> None:
        while True:
            await asyncio.sleep(60)
            log.info("alerts", open=self.open, published=dict(self.published), dropped=dict(self.monitor.dropped))

    async def _read_back(self) -> list[Alert]:
        alerts: list[Alert] = []
        async with clients.reader(self._kafka, self._kafka.topic("alerts"), "earliest") as consumer:
            for tp, end in (await consumer.end_offsets(list(consumer.assignment()))).items():
                consumer.seek(tp, max(await consumer.position(tp), end - _RESTORE_RECORDS))
                while await consumer.position(tp) < end:
                    records = (await consumer.getmany(tp, timeout_ms=500)).get(tp, ())
                    alerts += filter(None, (decode_alert(record.value) for record in records))
        return alerts

    async def _watch(self, consumer: AIOKafkaConsumer, producer: AIOKafkaProducer) -> None:
        merge, resume = self._merge, Resume()
        committed_at = time.monotonic()
        ends, quiet_s, done = None, 0.0, False
        while not done:
            began_at = time.monotonic()
            if self._finishing and ends is None:
                ends = await consumer.end_offsets(list(consumer.assignment()))
            # 1. Read and check.
            heard = await self._read(consumer)
            done = ends is not None and all(self.positions[tp.partition] >= end for tp, end in ends.items())
            resume.note(batch := merge.release(everything=done))
            forecasts = batch.items.tolist()
            alerts = await asyncio.to_thread(self.monitor.update, forecasts) if forecasts else []
            # 2. A stream that has stopped has no time of its own, so the wall clock ends its alerts.
            was_quiet_s, quiet_s = quiet_s, 0.0 if heard or forecasts else quiet_s + self._round_s
            if stopped := done or was_quiet_s < STANDS_S <= quiet_s:
                alerts, resume = alerts + self.monitor.close(), Resume()
            # 3. Publish, and commit only once that is acknowledged.
            await self._publish(producer, alerts)
            if stopped or began_at > committed_at + _COMMIT_S:
                await self._commit(consumer, resume.offsets(merge.unreleased))
                committed_at = began_at
            if not merge.busy:
                await asyncio.sleep(began_at + self._round_s - time.monotonic())

    async def _read(self, consumer: AIOKafkaConsumer) -> int:
        records = [record for part in (await self._merge.fetch(consumer, self._round_s)).values() for record in part]
        decoded = [decode_forecast(record.value, self.monitor.dropped) for record in records]
        forecasts = list(filter(None, decoded))
        times_ms, addresses = [1000 * f.time for f in forecasts], [address_of(f.icao24) for f in forecasts]
        self._merge.add(forecasts, list(compress(records, decoded)), times_ms, addresses)
        return len(forecasts)

    async def _publish(self, producer: AIOKafkaProducer, alerts: list[Alert]) -> None:
        if alerts:
            records = [(alert.id.encode(), msgspec.json.encode(alert)) for alert in alerts]
            await asyncio.gather(*await send_keyed(producer, self._kafka.topic("alerts"), records))
            self.published.update(alert.state for alert in alerts)

    async def _commit(self, consumer: AIOKafkaConsumer, offsets: dict[int, int]) -> None:
        by_partition = {tp: offsets[tp.partition] for tp in consumer.assignment()}
        with suppress(TimeoutError):  # an older commit only makes a new run read more
            await asyncio.wait_for(consumer.commit(by_partition), clients.CONNECT_S)
