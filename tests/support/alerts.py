"""Driving the alert service in this process."""

import asyncio

import msgspec

from geoatf.conflicts.monitor import Monitor
from geoatf.messages import decode_alert
from geoatf_stream.alerts.service import AlertService
from geoatf_stream.alerts.settings import AlertSettings
from geoatf_stream.kafka import clients
from geoatf_stream.kafka.sending import send_to
from geoatf_stream.kafka.topics import ensure_topics
from tests.support.flights import BYSTANDER, EAST, WEST, in_order

SCENE = in_order(EAST.forecasts(), WEST.forecasts(), BYSTANDER.forecasts())


def offline(forecasts):
    monitor = Monitor()
    return monitor.update(forecasts) + monitor.close()


def service_of(kafka, linger_s=0.2, **settings):
    return AlertService(kafka, AlertSettings(**settings), round_s=0.05, linger_s=linger_s)


async def write(kafka, role, values):
    """Takes each partition's values."""
    await ensure_topics(kafka, role)
    records = {partition: [(None, value) for value in part] for partition, part in values.items()}
    async with clients.producer(kafka) as producer:
        await asyncio.gather(*await send_to(producer, kafka.topic(role), records))


async def publish(kafka, forecasts, junk=(), partitions=3):
    """With three partitions, each aircraft of the scene has one to itself."""
    values = {0: list(junk)}
    for forecast in forecasts:
        values.setdefault(int(forecast.icao24[-1], 16) % partitions, []).append(msgspec.json.encode(forecast))
    await write(kafka, "forecasts", values)


async def published(kafka, role="alerts", decode=decode_alert):
    return [decode(record.value) async for record in clients.last_records(kafka, kafka.topic(role), 10**6)]


def has_checked(service, count):
    return lambda: service.metrics.value("forecasts_total") >= count


async def until(condition):
    while not condition():  # noqa: ASYNC110
        await asyncio.sleep(0.02)


async def serve(service, *steps, finish=True):
    """Runs the service through each step, which is something to await or a condition to wait for."""
    async with asyncio.timeout(90), asyncio.TaskGroup() as tasks:
        running = tasks.create_task(service.run())
        for step in steps:
            await (until(step) if callable(step) else step)
        await service.finish() if finish else running.cancel()
