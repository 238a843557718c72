"""The message on `adsb.rejected`."""

import msgspec
from aiokafka import ConsumerRecord

from geoatf.messages import Rejected

KEPT_BYTES = 256 * 1024  # so that a dead letter is never too large itself


def dead_letter(record: ConsumerRecord, reason: str) -> tuple[bytes, bytes]:
    """Its key and value."""
    value = record.value or b""
    place = record.topic, record.partition, record.offset
    letter = Rejected(1, reason, *place, record.timestamp, len(value), value[:KEPT_BYTES])
    return "{}/{}/{}".format(*place).encode(), msgspec.json.encode(letter)
