"""The message on `adsb.rejected`."""

import msgspec
from aiokafka import ConsumerRecord

KEPT_BYTES = 256 * 1024  # so that a dead letter is never too large itself


class Rejected(msgspec.Struct):
    """A raw record that held a bad line. Its good lines were used. `value` is its first 256 KiB, of `size` bytes."""

    v: int
    reason: str
    topic: str
    partition: int
    offset: int
    timestamp_ms: int
    size: int
    value: bytes


def dead_letter(record: ConsumerRecord, reason: str) -> tuple[bytes, bytes]:
    """Its key and value."""
    value = record.value or b""
    place = record.topic, record.partition, record.offset
    letter = Rejected(1, reason, *place, record.timestamp, len(value), value[:KEPT_BYTES])
    return "{}/{}/{}".format(*place).encode(), msgspec.json.encode(letter)
