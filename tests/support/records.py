"""Raw records made without a broker, for driving the merge and the worker's engine."""

import asyncio
from collections import defaultdict

from aiokafka import ConsumerRecord, TopicPartition

from geoatf.ingest import lines
from geoatf_stream.kafka.partitioning import partitions_of


def record(partition, offset, value=b"", stamp_ms=0):
    return ConsumerRecord("adsb.raw", partition, offset, stamp_ms, 0, None, value, None, -1, len(value), ())


def partitioned(batches, partitions, stamps_ms=None):
    """{partition: records}, with a record for each batch. Unless given, batches arrive a second apart."""
    topic = defaultdict(list)
    for number, batch in enumerate(batches):
        stamp_ms = stamps_ms[number] if stamps_ms else 1000 * number
        home = partitions_of(batch["address"], partitions)
        for partition in range(partitions):
            if len(own := batch[home == partition]):
                topic[partition].append(record(partition, len(topic[partition]), lines.encode(own), stamp_ms))
    return dict(topic)


class _Consumer:
    def __init__(self, topic, positions, counts):
        self._topic, self._positions, self._counts = topic, positions, counts

    def assignment(self):
        return {TopicPartition("adsb.raw", partition) for partition in self._topic}

    async def getmany(self, *tps, timeout_ms):
        parts = {tp: self._topic[tp.partition][self._positions[tp.partition] :] for tp in tps}
        return {tp: given for tp, part in parts.items() if (given := part[: self._counts[tp.partition]])}

    async def position(self, tp):
        return self._positions[tp.partition]

    def highwater(self, tp):
        return len(self._topic[tp.partition])

    last_stable_offset = highwater

    def last_poll_timestamp(self, tp):
        return 0


def fetch(merge, topic, counts):
    """One fetch of a merge, from a broker that gives at most so many records of each partition."""
    return asyncio.run(merge.fetch(_Consumer(topic, merge.positions, counts), 0))
