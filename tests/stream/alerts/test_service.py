import asyncio
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import msgspec
from aiokafka import TopicPartition

from geoatf.conflicts.monitor import Monitor
from geoatf.messages import decode_alert
from geoatf_stream.alerts import AlertService
from geoatf_stream.kafka import clients
from geoatf_stream.kafka.sending import send_to
from geoatf_stream.kafka.topics import ensure_topics
from tests.support.command import GEOATF, environment, wait_for
from tests.support.flights import BYSTANDER, EAST, T0, WEST, in_order, lives

SCENE = in_order(EAST.forecasts(), WEST.forecasts(), BYSTANDER.forecasts())


async def publish(kafka, forecasts, junk=()):
    """Each aircraft has a partition to itself."""
    await ensure_topics(kafka, "forecasts", "alerts")
    records = {0: [(None, value) for value in junk]}
    for forecast in forecasts:
        records.setdefault(int(forecast.icao24[-1]) % 3, []).append((None, msgspec.json.encode(forecast)))
    async with clients.producer(kafka) as producer:
        await asyncio.gather(*await send_to(producer, kafka.topic("forecasts"), records))


async def published(kafka):
    async with clients.reader(kafka, kafka.topic("alerts"), "earliest", fetch_max_wait_ms=20) as consumer:
        alerts = []
        for tp, end in (await consumer.end_offsets(list(consumer.assignment()))).items():
            while await consumer.position(tp) < end:
                record = await consumer.getone(tp)
                alerts.append(decode_alert(record.value))
                assert record.key == alerts[-1].id.encode()
        return alerts


async def serve(service, *steps):
    """Runs the service through each step, which is something to await or a condition to wait for."""
    async with asyncio.timeout(120), asyncio.TaskGroup() as tasks:
        tasks.create_task(service.run())
        for step in steps:
            while callable(step) and not step():  # noqa: ASYNC110
                await asyncio.sleep(0.02)
            if not callable(step):
                await step
        await service.finish()


def test_kafka_gives_the_alerts_that_a_file_does_and_bad_records_are_counted(kafka):
    asyncio.run(publish(kafka, SCENE, junk=[b"{", None, b'{"v": 1}']))
    service = AlertService(kafka)
    asyncio.run(serve(service))
    assert asyncio.run(published(kafka)) == Monitor().update(SCENE)
    assert service.monitor.dropped == {"malformed": 3}


def test_a_partition_that_comes_minutes_late_loses_no_alert(embedded):
    service = AlertService(embedded)
    early, late = EAST.forecasts() + BYSTANDER.forecasts(), WEST.forecasts()
    read_early = lambda: sum(service.positions.values()) == len(early)  # noqa: E731
    asyncio.run(serve(service, publish(embedded, early), read_early, publish(embedded, late)))
    (life,) = lives(asyncio.run(published(embedded)))
    assert life[0].time - T0 < 65 and life[-1].reason == "clear"


def test_alerts_end_when_the_whole_stream_stops(embedded, monkeypatch):
    monkeypatch.setattr("geoatf_stream.alerts.service.STANDS_S", 3)
    asyncio.run(publish(embedded, SCENE[:30]))
    service = AlertService(embedded)
    asyncio.run(serve(service, lambda: service.published["end"]))
    (life,) = lives(asyncio.run(published(embedded)))
    assert life[-1].reason == "lost"


async def committed(kafka):
    async with clients.admin(kafka) as admin:
        offsets = await admin.list_consumer_group_offsets(kafka.group("alerts"))
    return offsets.get(TopicPartition(kafka.topic("forecasts"), 1), (0,))[0]


def test_a_killed_service_is_carried_on_by_the_next_and_the_example_subscriber_sees_one_conflict(kafka):
    kafka = replace(kafka, partitions=3)
    asyncio.run(publish(kafka, SCENE[:45]))
    example = [sys.executable, Path(__file__).parents[3] / "examples/subscriber.py"]
    subscriber = subprocess.Popen([*example, kafka.bootstrap_servers, kafka.topic("alerts")], stdout=subprocess.PIPE)
    running = [subscriber, subprocess.Popen([*GEOATF, "alerts"], env=environment(kafka))]
    try:
        assert subscriber.stdout.readline() == b"00f001 and 00f002 lose separation in 228 s\n"
        assert wait_for(lambda: asyncio.run(committed(kafka)), "a commit") <= 15 - 3  # it trails by what still stands
        running[-1].kill()
        asyncio.run(publish(kafka, SCENE[45:]))
        running.append(subprocess.Popen([*GEOATF, "alerts"], env=environment(kafka)))
        assert subscriber.stdout.readline() == b"00f001 and 00f002: clear\n"
        running[-1].send_signal(signal.SIGTERM)
        assert running[-1].wait() == 0
    finally:
        for process in running:
            process.kill()
            process.communicate()
    assert asyncio.run(published(kafka)) == Monitor().update(SCENE)
