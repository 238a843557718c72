"""What we assume of aiokafka beyond its documented interface."""

import asyncio

import pytest
from aiokafka import TopicPartition

from geoatf_stream.kafka import clients
from geoatf_stream.kafka.sending import send_to
from geoatf_stream.kafka.settings import Kafka
from geoatf_stream.kafka.topics import ensure_topics
from tests.support.broker import free_port


@pytest.mark.parametrize("connect", [clients.admin, clients.producer, clients.consumer])
def test_our_timeout_reaches_the_connections(connect):
    async def run():
        sockets = []
        async with await asyncio.start_server(lambda _, writer: sockets.append(writer), "127.0.0.1", 0) as silent:
            kafka = Kafka(f"127.0.0.1:{silent.sockets[0].getsockname()[1]}", request_timeout_ms=100)
            with pytest.raises(clients.Unreachable):
                async with asyncio.timeout(clients.CONNECT_S / 2), connect(kafka):  # aiokafka's own is 40 s
                    pass
            for socket in sockets:
                socket.close()

    asyncio.run(run())


def test_the_cause_of_a_failed_connection_is_found_in_its_log():
    async def run():
        async with clients.admin(Kafka(f"127.0.0.1:{free_port()}")):
            pass

    with pytest.raises(clients.Unreachable, match="Connect call failed"):
        asyncio.run(run())


def test_a_full_batch_is_continued_and_a_fetch_tells_where_the_partition_ends(kafka):
    values = [bytes([n]) * (clients.BATCH_BYTES // 3) for n in range(5)]
    tp = TopicPartition(kafka.topic("alerts"), 0)

    async def run():
        await ensure_topics(kafka, "alerts")
        async with clients.producer(kafka) as producer:
            acks = await send_to(producer, tp.topic, {0: [(None, value) for value in values]})
            assert len(await asyncio.gather(*acks)) == 3
        async with clients.reader(kafka, tp.topic, "earliest") as consumer:
            assert [(await consumer.getone()).value for _ in values] == values
            assert consumer.last_stable_offset(tp) == consumer.highwater(tp) == 5

    asyncio.run(run())


def test_no_client_creates_a_topic_by_asking_about_it(kafka):
    topic = kafka.topic("forecasts")

    async def run():
        async with (
            clients.admin(kafka) as admin,
            clients.producer(kafka) as producer,
            clients.consumer(kafka) as consumer,
        ):
            await admin.describe_topics([topic])
            consumer.assign([TopicPartition(topic, 0)])
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(producer.partitions_for(topic), 1)
            return await admin.list_topics()

    assert topic not in asyncio.run(run())
