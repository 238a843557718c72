"""What happens to the forecasts topic while the service reads it, on Apache Kafka."""

import asyncio
import signal
from dataclasses import replace

import pytest
from aiokafka import TopicPartition
from aiokafka.admin import NewPartitions, RecordsToDelete
from structlog.testing import capture_logs

from geoatf_stream.kafka import clients, outage
from tests.support.alerts import SCENE, has_checked, offline, publish, published, serve, service_of, until
from tests.support.broker import delete_topic
from tests.support.flights import lives


async def administer(kafka, request, argument):
    async with clients.admin(kafka) as admin:
        return await getattr(admin, request)(argument)


def test_partitions_are_added(kafka):
    kafka = replace(kafka, partitions=1)
    service = service_of(kafka)
    asyncio.run(
        serve(
            service,
            publish(kafka, SCENE[:30], partitions=1),
            has_checked(service, 30),
            administer(kafka, "create_partitions", {kafka.topic("forecasts"): NewPartitions(3)}),
            lambda: len(service.positions) == 3,
            publish(kafka, SCENE[30:]),
            has_checked(service, len(SCENE)),
        )
    )
    assert asyncio.run(published(kafka)) == offline(SCENE)


@pytest.mark.parametrize("seen_missing", [True, False])
def test_the_topic_is_deleted_and_made_again_with_more_than_had_been_read(kafka, seen_missing):
    service = service_of(kafka, linger_s=1.5)  # a write to a partition that is still being made is tried again later

    async def remake():
        await delete_topic(kafka, "forecasts")
        if seen_missing:
            await until(lambda: "the topic" in (service.health.unready() or ""))
            await asyncio.sleep(0.5)
            async with clients.admin(kafka) as admin:
                assert kafka.topic("forecasts") not in await admin.list_topics()
            assert service.state == "behind" and not service.health.unhealthy()
        await publish(replace(kafka, partitions=3 if seen_missing else 4), SCENE[30:])

    with capture_logs() as logs:
        asyncio.run(
            serve(service, publish(kafka, SCENE[:30]), has_checked(service, 30), remake(), has_checked(service, 96))
        )
    assert asyncio.run(published(kafka)) == offline(SCENE)
    assert service.metrics.value("topic_remade_total") == 1 and any("made again" in entry["event"] for entry in logs)


def test_retention_removes_unread_records(kafka):
    first, second = service_of(kafka), service_of(kafka)
    asyncio.run(serve(first, publish(kafka, SCENE[:3], partitions=1), has_checked(first, 3)))
    asyncio.run(publish(kafka, SCENE[3:], partitions=1))
    cut = {TopicPartition(kafka.topic("forecasts"), 0): RecordsToDelete(30)}
    asyncio.run(administer(kafka, "delete_records", cut))
    with capture_logs() as logs:
        asyncio.run(serve(second))
    assert [entry["records"] for entry in logs if entry["log_level"] == "error"] == [27]
    assert second.metrics.value("lost_records_total") == 27
    assert lives(asyncio.run(published(kafka))) == lives(offline(SCENE[30:])) != []


def test_an_outage_that_outlasts_the_connections_ends_no_alert_and_loses_none(broker, kafka, monkeypatch):
    monkeypatch.setattr(outage, "SILENCE_S", 0.5)
    monkeypatch.setattr(outage.watch, "__defaults__", (None, 0.5))
    service = service_of(kafka)

    async def freeze():
        before = service.metrics.value("reconnects_total")
        broker.process.send_signal(signal.SIGSTOP)
        try:
            await until(lambda: service.metrics.value("reconnects_total") > before)
            assert (service.health.unready(), service.health.unhealthy()) == ("waiting for Kafka", None)
        finally:
            broker.process.send_signal(signal.SIGCONT)
        await publish(kafka, SCENE[30:])

    steps = publish(kafka, SCENE[:30]), has_checked(service, 30), freeze(), has_checked(service, len(SCENE))
    asyncio.run(serve(service, *steps, lambda: not service.health.unready()))
    once = {(alert.time, alert.state): alert for alert in asyncio.run(published(kafka))}
    assert list(once.values()) == offline(SCENE)
