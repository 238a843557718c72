"""Raw records made without a broker, for driving the worker's engine."""

from collections import defaultdict

from aiokafka import ConsumerRecord

from geoatf.ingest import lines
from geoatf_stream.kafka.partitioning import partitions_of


def record(partition, offset, value):
    return ConsumerRecord("adsb.raw", partition, offset, 0, 0, None, value, None, -1, len(value), ())


def partitioned(batches, partitions):
    """{partition: records}, with a record for each batch."""
    topic = defaultdict(list)
    for batch in batches:
        home = partitions_of(batch["address"], partitions)
        for partition in range(partitions):
            if len(own := batch[home == partition]):
                topic[partition].append(record(partition, len(topic[partition]), lines.encode(own)))
    return dict(topic)
