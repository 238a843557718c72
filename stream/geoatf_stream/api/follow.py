"""Keeps a sky up to date from Kafka. It joins no consumer group, so any number of servers may run."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from typing import TypeVar

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import KafkaError

from geoatf.errors import GeoATFError
from geoatf.messages import decode_alert, decode_forecast, decode_heartbeat, decode_zone_event
from geoatf_stream.api.sky import Sky
from geoatf_stream.api.status import is_reading
from geoatf_stream.kafka import clients, outage
from geoatf_stream.kafka.settings import Kafka, Role
from geoatf_stream.kafka.topics import ensure_topics
from geoatf_stream.tasks import until_first

Message = TypeVar("Message")

_BACKLOG = 100_000  # the server starts this many records before a topic's end, and never lags by more
_HEARTBEAT_BACKLOG = 20  # enough to hold one with the zones
_RECENT_S = 300  # what was published longer than this before the server started is not used
_ROUND_RECORDS = 2000  # after this many, requests get a turn
_ROUND_S, _FLUSH_S, _EXPIRE_S = 0.1, 0.2, 1.0
_ASK_S, _RECONNECT_S, _RETRY_S = 1.0, 30.0, 2.0


class _Follower:
    """Reads one topic, and after an outage carries on where it was."""

    def __init__(self, sky: Sky, kafka: Kafka, role: Role, take: Callable[[bytes | None, float], None]) -> None:
        self._sky, self._kafka, self._role, self._take = sky, kafka, role, take
        self._backlog = _HEARTBEAT_BACKLOG if role == "heartbeat" else _BACKLOG
        self._positions: dict[TopicPartition, int] = {}

    async def run(self) -> None:
        retries = outage.RetryLog(topic=self._kafka.topic(self._role))
        while True:
            try:
                await ensure_topics(self._kafka, self._role)
                async with clients.reader(self._kafka, self._kafka.topic(self._role), "earliest") as consumer:
                    retries.connected()
                    await until_first(self._read(consumer), self._keep_asking(consumer))
            except (KafkaError, GeoATFError, TimeoutError) as error:
                retries.failed(error)
                await asyncio.sleep(_RETRY_S)

    async def _keep_asking(self, consumer: AIOKafkaConsumer) -> None:
        """Tells a quiet topic from a dead broker. It ends in a long outage or with new partitions, so we reconnect."""
        partitions = list(consumer.assignment())
        while len(consumer.partitions_for_topic(partitions[0].topic) or ()) <= len(partitions):
            await asyncio.wait_for(consumer.end_offsets(partitions), _RECONNECT_S)
            self._sky.answered_at[self._role] = time.time()
            await asyncio.sleep(_ASK_S)

    async def _read(self, consumer: AIOKafkaConsumer) -> None:
        old_ends = await consumer.end_offsets(list(consumer.assignment()))
        for tp, position in self._positions.items():
            if position <= old_ends.get(tp, -1):  # or else the topic was made anew
                consumer.seek(tp, position)
        while True:
            await self._skip_ahead(consumer, old_ends)
            batches = await consumer.getmany(timeout_ms=1000, max_records=_ROUND_RECORDS)
            now = time.time()
            for tp, records in batches.items():
                self._take_all(records, old_ends[tp], now)
                self._positions[tp], self._sky.answered_at[self._role] = records[-1].offset + 1, now
            behind = any(self._positions[tp] < (consumer.highwater(tp) or 0) for tp in batches)
            await asyncio.sleep(0 if behind else _ROUND_S)

    async def _skip_ahead(self, consumer: AIOKafkaConsumer, old_ends: outage.Ends) -> None:
        for tp, end in old_ends.items():
            first = (consumer.highwater(tp) or end) - self._backlog // len(old_ends)
            if (missed := first - await consumer.position(tp)) <= 0:
                continue
            consumer.seek(tp, first)
            if tp in self._positions and self._role != "heartbeat":
                self._sky.dropped["skipped"] += missed
                self._sky.events.break_off()

    def _take_all(self, records: list[ConsumerRecord], old_end: int, now: float) -> None:
        for record in records:
            # One that was there before we connected is as old as its timestamp says.
            at = min(record.timestamp / 1000, now) if record.offset < old_end else now
            if now - at <= _RECENT_S:
                self._take(record.value, at)


async def _keep_time(sky: Sky) -> None:
    expired_at = 0.0
    while True:
        await asyncio.sleep(_FLUSH_S)
        sky.events.flush()
        # While Kafka is away, the last picture stays, with its age.
        if (now := time.time()) - expired_at >= _EXPIRE_S and is_reading(sky, "forecasts", now):
            sky.expire(now)
            expired_at = now


async def follow(sky: Sky, kafka: Kafka) -> None:
    """Runs until it is cancelled."""

    def follower(
        role: Role, decode: Callable[[bytes | None], Message | None], add: Callable[[Message, float], None]
    ) -> _Follower:
        def take(value: bytes | None, at: float) -> None:
            if message := decode(value):
                add(message, at)
            else:
                sky.dropped["malformed"] += 1

        return _Follower(sky, kafka, role, take)

    followers = [
        follower("forecasts", lambda value: decode_forecast(value, Counter()), sky.add),
        follower("alerts", decode_alert, sky.add_alert),
        follower("zones", decode_zone_event, sky.add_zone_event),
        follower("heartbeat", decode_heartbeat, sky.add_heartbeat),
    ]
    await until_first(_keep_time(sky), *(each.run() for each in followers))
