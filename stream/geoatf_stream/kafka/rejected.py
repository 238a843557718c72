"""Dead letters, for the rejected topic."""

import msgspec
from aiokafka import ConsumerRecord

from geoatf.messages import Rejected

_KEPT_BYTES = 256 * 1024  # of a record's value, so that a dead letter is never too large itself


def dead_letter(record: ConsumerRecord, reason: str) -> tuple[bytes, bytes]:
    """Its key and value."""
    value, place = record.value or b"", (record.topic, record.partition, record.offset)
    letter = Rejected(1, reason, *place, record.timestamp, len(value), value[:_KEPT_BYTES])
    return "{}/{}/{}".format(*place).encode(), msgspec.json.encode(letter)
