"""Runs the monitors on Kafka.

Its only state is what it published. A new run reads that back, then reads the forecasts that still stood again.
"""

import asyncio
import math
import time
import uuid
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import compress
from typing import Any, Literal, TypeVar

import msgspec
import structlog
from aiokafka import AIOKafkaProducer

from geoatf.conflicts.timing import STANDS_S
from geoatf.conflicts.zones.shapes import outlines
from geoatf.messages import Alert, Heartbeat, ZoneEvent, decode_alert, decode_forecast, decode_zone_event
from geoatf.reports import address_of
from geoatf_stream.alerts import heartbeat
from geoatf_stream.alerts.checker import Checker
from geoatf_stream.alerts.metrics import AlertMetrics
from geoatf_stream.alerts.resume import Resume
from geoatf_stream.alerts.settings import AlertSettings
from geoatf_stream.alerts.webhook import Webhook
from geoatf_stream.kafka import clients, outage
from geoatf_stream.kafka.follower import Follower
from geoatf_stream.kafka.sending import send_keyed
from geoatf_stream.kafka.settings import Kafka, Role
from geoatf_stream.kafka.topics import ensure_topics
from geoatf_stream.tasks import until_first

log = structlog.get_logger()
Message = TypeVar("Message")

_COMMIT_S, _DELIVERY_S = 2.0, 30.0
_BEHIND_S = 15.0
_RESTORE_RECORDS = 100_000  # an open alert is updated twice in 15 s, so its last message is a recent one


def _role(message: Alert | ZoneEvent) -> Role:
    return "alerts" if isinstance(message, Alert) else "zones"


class AlertService:
    """`run` goes on until it is cancelled, which leaves open alerts to the next run, or until `finish`.

    `linger_s` is how long a replayed forecast waits for earlier ones from a worker that is a little behind.
    """

    def __init__(
        self,
        kafka: Kafka,
        settings: AlertSettings | None = None,
        *,
        start: str = "earliest",
        group: str | None = None,
        round_s: float = 0.2,
        linger_s: float = 3.0,
    ) -> None:
        settings, group = settings or AlertSettings(), group or kafka.group("alerts")
        self.metrics = AlertMetrics()
        self._checker = Checker(settings, self.metrics)
        self._input = Follower(
            kafka, kafka.topic("forecasts"), self.metrics, start=start, group=group, linger_s=linger_s
        )
        self.health = self._input.health
        self._outputs: list[Role] = ["alerts", "zones"] if settings.zones else ["alerts"]
        url = settings.webhook
        self._webhooks = [Webhook(kafka, role, url, group, self.metrics) for role in self._outputs] if url else []
        self._kafka, self._round_s, self._resume = kafka, round_s, Resume()
        self._instance, self._outlines = uuid.uuid4().hex, outlines(self._checker.zone_monitor.zones)
        self._thread = ThreadPoolExecutor(1, "check")
        self._checked_at = self._heard_at = -math.inf
        self._finishing, self._stopped = False, asyncio.Event()

    @property
    def open(self) -> int:
        return self._checker.monitor.open

    @property
    def positions(self) -> dict[int, int]:
        """The next offset to be read from each partition."""
        return self._input.merge.positions

    @property
    def state(self) -> Literal["starting", "checking", "behind", "idle"]:
        if self._checked_at == -math.inf:
            return "starting"
        stalled = time.monotonic() - self._checked_at > heartbeat.VALID_S
        if stalled or self.health.unready() or self.metrics.value("lag_seconds") > _BEHIND_S:
            return "behind"
        return "idle" if time.monotonic() - self._heard_at > STANDS_S else "checking"

    async def finish(self) -> None:
        """Reads what is left, ends the open alerts, and has `run` return."""
        self._finishing = True
        await self._stopped.wait()

    async def run(self) -> None:
        """Brokers that cannot be reached at the start are an error. Later they are waited for."""
        try:
            await ensure_topics(self._kafka, "forecasts", "heartbeat", *self._outputs)
            await heartbeat.refuse_a_second_service(self._kafka)
            beating = heartbeat.beat(self._kafka, self._heartbeat)
            await until_first(self._serve(), beating, *(webhook.run() for webhook in self._webhooks))
        finally:
            self._thread.shutdown(wait=False)
            self._stopped.set()

    def _heartbeat(self) -> Heartbeat:
        return Heartbeat(
            v=1,
            instance=self._instance,
            time=round(time.time(), 3),
            valid_s=heartbeat.VALID_S,
            state=self.state,
            lag_s=round(self.metrics.value("lag_seconds"), 1),
            open=self.open,
            only=sorted(self._checker.rules.only),
            zones=self._outlines,
        )

    async def _compute(self, function: Callable[..., None], *arguments: Any) -> None:
        """A lost connection does not cancel the call, since the forecasts in it will not be read again."""
        await asyncio.shield(asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments))

    async def _serve(self) -> None:
        self._input.waiting_for = "earlier alerts to be read back"
        alerts = await self._read_back("alerts", decode_alert)
        events = await self._read_back("zones", decode_zone_event) if "zones" in self._outputs else []
        await self._compute(self._checker.restore, alerts, events)
        for webhook in self._webhooks:
            await webhook.follower.opened.wait()
        await self._input.run(self._watch)

    async def _read_back(self, role: Role, decode: Callable[[bytes | None], Message | None]) -> list[Message]:
        records = clients.last_records(self._kafka, self._kafka.topic(role), _RESTORE_RECORDS)
        messages = [decode(record.value) async for record in records]
        if unreadable := messages.count(None):
            log.warning("passed over records that are not ours", topic=self._kafka.topic(role), records=unreadable)
            self.metrics.count_drops(Counter(bad_own_record=unreadable))
        return list(filter(None, messages))

    async def _watch(self) -> None:
        await ensure_topics(self._kafka, *self._outputs)
        async with clients.producer(self._kafka) as producer:
            log.info("watching for conflicts", topic=self._kafka.topic("forecasts"), open=self.open)
            committed_at, ends, waited_s, done = time.monotonic(), None, 0.0, False
            while not done:
                began_at = time.monotonic()
                if self._finishing and ends is None:
                    ends = await self._input.ends()
                # 1. Read.
                await self._read()
                done = ends is not None and self._input.has_read(ends)
                self._resume.note(batch := self._input.release(everything=done))
                # 2. Check.
                await self._compute(self._checker.check, batch.items.tolist(), waited_s)
                if done:
                    await self._compute(self._checker.close)
                # 3. Publish, and wait until the brokers have it all.
                await self._publish(producer)
                self._checked_at = time.monotonic()
                if len(batch.tags):
                    self.metrics.latency.observe(max(time.time() - batch.tags["stamp_ms"].min() / 1000, 0))
                # 4. Only then commit.
                if done or began_at > committed_at + _COMMIT_S:
                    checked = self._input.merge.unreleased
                    await self._input.commit(checked if done else self._resume.offsets(checked))
                    committed_at = began_at
                waited_s = 0.0
                if not self._input.merge.busy:
                    await asyncio.sleep(began_at + self._round_s - time.monotonic())
                    # An aircraft counts as silent only while we would have heard it.
                    waited_s = min(time.monotonic() - began_at, heartbeat.VALID_S) * self.health.reachable

    async def _read(self) -> None:
        records, dropped = await self._input.fetch(self._round_s), Counter[str]()
        decoded = [decode_forecast(record.value, dropped) for record in records]
        self.metrics.count_drops(dropped)
        if forecasts := list(filter(None, decoded)):
            times_ms, addresses = [1000 * f.time for f in forecasts], [address_of(f.icao24) for f in forecasts]
            self._input.merge.add(forecasts, list(compress(records, decoded)), times_ms, addresses)
            self._heard_at = time.monotonic()

    async def _publish(self, producer: AIOKafkaProducer) -> None:
        """What a fault leaves unacknowledged is sent again on the next connection."""
        unsent = self._checker.unsent

        async def send(role: Role) -> None:
            records = [(each.id.encode(), msgspec.json.encode(each)) for each in unsent if _role(each) == role]
            await asyncio.gather(*await send_keyed(producer, self._kafka.topic(role), records))

        for role in set(map(_role, unsent)):
            await outage.answer(send(role), self._kafka.topic(role), _DELIVERY_S)
        for message in unsent:
            self.metrics.published.labels(_role(message), message.state).inc()
        unsent.clear()
