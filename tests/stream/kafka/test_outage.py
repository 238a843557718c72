import asyncio
import os
import signal

import pytest
from structlog.testing import capture_logs

from geoatf.simulator import simulate
from geoatf_stream.kafka import clients, follower, outage
from geoatf_stream.kafka.raw import raw_publisher
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.kafka.topics import ensure_topics
from tests.support.broker import Broker, free_port


def test_writers_and_readers_say_when_an_outage_begins_and_ends(broker, kafka, monkeypatch):
    monkeypatch.setattr(outage, "SILENCE_S", 0.5)

    async def run(logs):
        async def both_logged(event):
            while {e["topic"] for e in logs if event in e["event"]} != {kafka.topic("raw"), kafka.topic("alerts")}:  # noqa: ASYNC110
                await asyncio.sleep(0.05)

        await ensure_topics(kafka, "alerts")
        async with raw_publisher(kafka) as publisher, clients.reader(kafka, kafka.topic("alerts")):
            batches = simulate(3, 20, batch_s=10)
            await publisher.publish(next(batches))
            await publisher.flush()
            broker.process.send_signal(signal.SIGSTOP)
            os.waitpid(broker.process.pid, os.WUNTRACED)  # noqa: ASYNC222  its threads can run on for a moment
            try:
                await publisher.publish(next(batches))
                flushing = asyncio.create_task(publisher.flush())
                await asyncio.wait_for(both_logged("does not answer"), 30)
            finally:
                broker.process.send_signal(signal.SIGCONT)
            await asyncio.wait_for(both_logged("answers again"), 30)
            await flushing

    with capture_logs() as logs:
        asyncio.run(run(logs))


def test_a_broker_that_advertises_a_dead_address_is_named(broker, tmp_path, monkeypatch):
    monkeypatch.setattr(clients, "_RETRY_FOR_S", 1)
    port = free_port()
    misled = Broker(tmp_path, properties={"advertised.listeners": f"PLAINTEXT://127.0.0.1:{port}"})
    misled.launch()

    async def ask():
        while True:
            try:
                await ensure_topics(Kafka(misled.address), "raw")
            except clients.Unreachable as error:
                if "let us in" in str(error):
                    raise
            await asyncio.sleep(0.2)

    try:
        with pytest.raises(clients.Unreachable, match=rf"{port}.*advertised.listeners"):
            asyncio.run(asyncio.wait_for(ask(), 90))
    finally:
        misled.kill()


def test_a_follower_logs_an_outage_once_however_often_it_tries(monkeypatch):
    monkeypatch.setattr(follower, "_LOOK_EVERY_S", 0.01)
    metrics = follower.FollowerMetrics("test")

    async def run():
        reader = follower.Follower(Kafka(f"127.0.0.1:{free_port()}"), "topic", metrics, start="latest")
        running = asyncio.create_task(reader.run(None))
        while metrics.registry.get_sample_value("test_reconnects_total") < 3:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        running.cancel()

    with capture_logs() as logs:
        asyncio.run(asyncio.wait_for(run(), 30))
    assert [each["event"] for each in logs] == ["connecting again"]


def test_a_new_cause_and_a_new_outage_are_logged():
    retries = outage.RetryLog()
    with capture_logs() as logs:
        retries.connected()
        for cause in "aabb":
            retries.failed(OSError(cause))
        retries.connected()
        retries.failed(OSError("b"))
    assert [each.get("cause", each["event"]) for each in logs] == ["a", "b", "connected again", "b"]
