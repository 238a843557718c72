"""The partition that Kafka's default partitioner gives an aircraft's `icao24`, for whole columns."""

import numpy as np

from geoatf.compiled import kernel
from geoatf.reports import NON_ICAO
from geoatf.units import Ints

_SEED, _MIX, _WORD = 0x9747B28C, 0x5BD1E995, 0xFFFFFFFF
_THREE_DIGITS = np.array([int.from_bytes(b"%03x" % number, "little") for number in range(1 << 12)], np.int64)
_TILDE = ord("~")


@kernel(nogil=True)
def _murmur2(addresses: Ints, partitions: int, numbers: Ints) -> None:
    """A key has six or seven bytes, which is one whole word and a tail."""
    for row in range(len(addresses)):
        address = addresses[row]
        key, size = _THREE_DIGITS[address >> 12 & 0xFFF] | _THREE_DIGITS[address & 0xFFF] << 24, 6
        if address >= NON_ICAO:
            key, size = key << 8 | _TILDE, 7
        word = key * _MIX & _WORD
        state = ((_SEED ^ size) * _MIX ^ (word ^ word >> 24) * _MIX ^ key >> 32) * _MIX & _WORD
        state = (state ^ state >> 13) * _MIX & _WORD
        numbers[row] = ((state ^ state >> 15) & 0x7FFFFFFF) % partitions


def partitions_of(addresses: Ints, partitions: int) -> Ints:
    numbers = np.empty(len(addresses), np.int64)
    _murmur2(addresses.astype(np.int64), partitions, numbers)
    return numbers
