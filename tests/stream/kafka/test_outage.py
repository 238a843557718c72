import asyncio
import os
import signal

import pytest
from structlog.testing import capture_logs

from geoatf.simulator import simulate
from geoatf_stream.kafka import clients, outage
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
