"""librdkafka's mock broker: the real protocol on loopback, for the demo. Nothing on it is durable."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import get_args

import confluent_kafka

from geoatf_stream.kafka.settings import Kafka, Role

PARTITION_BYTES = 5 << 20  # it drops whatever is older than this, read or not


@contextmanager
def embedded_broker() -> Iterator[Kafka]:
    host = confluent_kafka.Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (broker,) = host.list_topics(timeout=10).brokers.values()
    # It answers a waiting fetch only when the wait is over, and creates a topic only when asked about it by name.
    kafka = Kafka(bootstrap_servers=f"{broker.host}:{broker.port}", fetch_wait_ms=20)
    for role in get_args(Role):
        host.list_topics(kafka.topic(role), timeout=10)
    yield kafka
    del host  # the broker lives as long as this client
