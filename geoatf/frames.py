"""Sorts Mode S frames out by their bytes, so that pyModeS decodes only what a forecast needs."""

from collections import Counter

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pyModeS.util import crc

from geoatf.reports import FRAME_BYTES, NON_ICAO, REPORT, Kind, Reports, is_time, screen
from geoatf.rows import as_rows

_UNUSED = 255


def _parity_table() -> NDArray[np.uint32]:
    """What each value of each byte adds to the remainder. A CRC is linear, so 112 of pyModeS's give them all."""
    by_bit = np.array([crc(f"{1 << bit:028x}") for bit in reversed(range(8 * FRAME_BYTES))], np.uint32)
    bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
    table: NDArray[np.uint32] = np.bitwise_xor.reduce(by_bit.reshape(FRAME_BYTES, 1, 8) * bits, axis=2)
    return table


def _kind_table() -> NDArray[np.uint8]:
    """The kind that each first byte of a payload announces: a type code, then a subtype."""
    table = np.full((32, 8), _UNUSED, np.uint8)
    table[1:5] = Kind.CALLSIGN
    table[5:9] = Kind.SURFACE
    table[9:19] = Kind.EVEN  # type codes 20-22 carry GNSS height, which is not pressure altitude
    table[19, 1:5] = Kind.VELOCITY
    table[29, 2:4] = Kind.TARGET  # subtype 1, two bits wide; subtype 0 has another layout
    return table.ravel()


_PARITY = _parity_table()
_KINDS = _kind_table()
# Rebroadcast traffic (DF18, control fields 2 and 6) flags a non-ICAO address in the payload, at a bit that
# depends on the kind.
_ADDRESS_FLAGS = np.zeros(256, np.uint64)
_ADDRESS_FLAGS[[Kind.EVEN, Kind.ODD, Kind.VELOCITY, Kind.SURFACE, Kind.TARGET]] = [
    1 << (56 - bit) for bit in (8, 8, 9, 21, 51)
]
_DF17, _DF18 = 17 << 3, 18 << 3
_IS_ADSB = np.isin(np.arange(256), [*range(_DF17, _DF17 + 8), *(_DF18 + control for control in (0, 1, 2, 5, 6))])


def remainders(frames: NDArray[np.uint8]) -> NDArray[np.uint32]:
    """The CRC remainder of each 14-byte frame: zero for an intact extended squitter."""
    remainder = np.zeros(len(frames), np.uint32)
    for table, column in zip(_PARITY, frames.T, strict=True):
        remainder ^= table.take(column)
    return remainder


def _field(frames: NDArray[np.uint8], first: int, size: int) -> NDArray[np.uint64]:
    padded = np.zeros((len(frames), 8), np.uint8)
    padded[:, 8 - size :] = frames[:, first : first + size]
    return padded.view(">u8")[:, 0].astype(np.uint64)


def from_frames(dropped: Counter[str], time_s: ArrayLike, frames: NDArray[np.uint8]) -> Reports:
    """Reports from the intact ADS-B frames among `frames[n, 14]` that a forecast can use."""
    time_s = np.asarray(time_s, np.float64)
    kinds = _KINDS.take(frames[:, 4])
    intact = remainders(frames) == 0
    keep = screen(
        {
            "not_adsb": _IS_ADSB.take(frames[:, 0]),
            "zero_parity": intact | ((frames[:, 11] | frames[:, 12] | frames[:, 13]) != 0),
            "bad_parity": intact,
            "unused_type": kinds != _UNUSED,
            "bad_time": is_time(time_s),
        },
        dropped,
    )
    frames, kinds = frames.compress(keep, axis=0), kinds[keep]
    kinds += (kinds == Kind.EVEN) & (frames[:, 6] & 4 != 0)
    addresses = _field(frames, 1, 3)
    if (df18 := np.flatnonzero(frames[:, 0] >= _DF18)).size:
        control = frames[df18, 0] & 3
        flagged = _field(frames[df18], 4, 7) & _ADDRESS_FLAGS[kinds[df18]] != 0
        addresses[df18[(control == 1) | ((control == 2) & flagged)]] |= NON_ICAO
    reports = np.zeros(len(frames), REPORT)
    reports["time_ms"] = np.rint(time_s[keep] * 1000)
    reports["address"], reports["kind"], reports["frame"] = addresses, kinds, frames
    return Reports(as_rows(reports))
