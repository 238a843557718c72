"""librdkafka's mock broker: the real protocol on loopback, for the demo. Nothing on it is durable."""

from collections.abc import Iterator
from contextlib import contextmanager

import confluent_kafka

from geoatf_stream.kafka.settings import Kafka

PARTITION_BYTES = 5 << 20  # it drops whatever is older than this, read or not


@contextmanager
def embedded_broker() -> Iterator[Kafka]:
    host = confluent_kafka.Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (broker,) = host.list_topics(timeout=10).brokers.values()
    yield Kafka(bootstrap_servers=f"{broker.host}:{broker.port}", embedded=True)
    del host  # the broker lives as long as this client
