"""The partition that Kafka's default partitioner gives an aircraft's `icao24`, for whole columns."""

import numpy as np

from geoatf.reports import NON_ICAO
from geoatf.units import Ints

_SEED, _MIX = np.uint32(0x9747B28C), np.uint32(0x5BD1E995)
_THREE_DIGITS = np.array([int.from_bytes(b"%03x" % number, "little") for number in range(1 << 12)], np.uint64)


def partitions_of(addresses: Ints, partitions: int) -> Ints:
    """Murmur2 of a key of six or seven bytes, which is one whole word and a tail."""
    key = _THREE_DIGITS[addresses >> 12 & 0xFFF] | _THREE_DIGITS[addresses & 0xFFF] << 24
    tilde = addresses >= NON_ICAO
    key[tilde] = key[tilde] << 8 | ord("~")
    word = key.astype(np.uint32) * _MIX
    word = (word ^ word >> 24) * _MIX
    state = (_SEED ^ (tilde + np.uint32(6))) * _MIX ^ word
    state = (state ^ (key >> 32).astype(np.uint32)) * _MIX
    state = (state ^ state >> 13) * _MIX
    numbers: Ints = ((state ^ state >> 15) & 0x7FFFFFFF) % partitions
    return numbers
