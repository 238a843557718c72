"""Whether the raw topic carries live traffic, which a replay must not be mixed into."""

import time
from collections import Counter

import numpy as np
from aiokafka import ConsumerRecord

from geoatf.ingest import lines
from geoatf_stream.kafka import clients
from geoatf_stream.kafka.settings import Kafka

RECENT_S = 600
_RECORDS = 20  # looked at in each partition


def _is_live(record: ConsumerRecord) -> bool:
    """Live records are new, and tell of the moment at which they were written. One that we cannot read may be live."""
    if abs(time.time() - record.timestamp / 1000) > RECENT_S:
        return False
    decoded = lines.decode([record.value], [record.timestamp], Counter())
    near = np.abs(decoded.reports["time_ms"] - record.timestamp) < RECENT_S * 1000
    return bool(near.any() or (decoded.rejected and not len(near)))


async def carries_live_traffic(kafka: Kafka) -> bool:
    async with clients.reader(kafka, kafka.topic("raw"), "earliest") as consumer:
        ends = await consumer.end_offsets(list(consumer.assignment()))
        for partition, end in ends.items():
            consumer.seek(partition, max(end - _RECORDS, await consumer.position(partition)))
        while any([await consumer.position(partition) < end for partition, end in ends.items()]):
            for records in (await consumer.getmany(timeout_ms=500)).values():
                if any(map(_is_live, records)):
                    return True
    return False
