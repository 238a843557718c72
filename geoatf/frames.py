"""Sorts Mode S frames out by their bytes, so that only what a forecast needs is ever decoded.

An extended squitter, by bit:

    0-4     downlink format: 17 from a transponder, 18 from other equipment or a ground station
    5-7     in format 18, the control field (see `_OWN` and below)
    8-31    address
    32-87   payload: a type code of 5 bits, for most types a subtype of 3, and then the type's own fields
    88-111  parity
"""

from collections import Counter

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pyModeS.util import crc

from geoatf.reports import FRAME_BYTES, NON_ICAO, REPORT, Kept, Kind, Reports, Source, is_time, screen
from geoatf.rows import as_rows

_DF17, _DF18 = 17 << 3, 18 << 3
# The first bytes of format 18 whose payloads are laid out as ADS-B's. The last three are a ground station's.
_OWN, _OWN_NON_ICAO, _TISB, _TISB_NON_ICAO, _REBROADCAST = (_DF18 + control for control in (0, 1, 2, 5, 6))
_IS_ADSB = np.isin(np.arange(256), [*range(_DF17, _DF18), _OWN, _OWN_NON_ICAO, _TISB, _TISB_NON_ICAO, _REBROADCAST])
_ODD_BIT = 53
_NO_INTEGRITY = 18  # a type code
# In `_TISB` and `_REBROADCAST`, one bit says that the address is not an ICAO one. Which bit depends on the kind.
_NON_ICAO_BITS = {Kind.EVEN: 39, Kind.ODD: 39, Kind.VELOCITY: 40, Kind.SURFACE: 52, Kind.TARGET: 82, Kind.STATUS: 87}

_UNUSED = 255
_KINDS = np.full((32, 8), _UNUSED, np.uint8)  # by type code and subtype
_KINDS[1:5] = Kind.CALLSIGN
_KINDS[5:9] = Kind.SURFACE
_KINDS[9:19] = _KINDS[20:23] = Kind.EVEN  # or ODD. The first have a pressure altitude, the others a GNSS height.
_KINDS[19, 1:5] = Kind.VELOCITY
_KINDS[28, 1] = Kind.STATUS
_KINDS[29, 2:4] = Kind.TARGET  # subtype 1, two bits wide; subtype 0 has another layout

# What each value of each byte adds to the remainder. A CRC is linear, so 112 of pyModeS's give them all.
_BY_BIT = np.array([crc(f"{1 << bit:028x}") for bit in reversed(range(8 * FRAME_BYTES))], np.uint32)
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
_BY_BYTE = np.bitwise_xor.reduce(_BY_BIT.reshape(FRAME_BYTES, 1, 8) * _BITS, axis=2)


def remainders(frames: NDArray[np.uint8]) -> NDArray[np.uint32]:
    """The CRC remainder of each 14-byte frame: zero for an intact extended squitter."""
    remainder = np.zeros(len(frames), np.uint32)
    for table, column in zip(_BY_BYTE, frames.T, strict=True):
        remainder ^= table.take(column)
    return remainder


def _bit(frames: NDArray[np.uint8], number: int) -> NDArray[np.bool_]:
    return (frames[:, number // 8] & 128 >> number % 8).astype(np.bool_)


def sift_frames(dropped: Counter[str], time_s: ArrayLike, frames: NDArray[np.uint8]) -> Kept:
    """Reports from the intact ADS-B frames among `frames[n, 14]` that a forecast can use."""
    time_s = np.asarray(time_s, np.float64)
    kind = _KINDS.take(frames[:, 4])
    intact = remainders(frames) == 0
    checks = {
        "not_adsb": _IS_ADSB.take(frames[:, 0]),
        "zero_parity": intact | ((frames[:, 11] | frames[:, 12] | frames[:, 13]) != 0),
        "bad_parity": intact,
        "unused_type": kind != _UNUSED,
        "bad_time": is_time(time_s),
    }
    rows = np.flatnonzero(screen(checks, dropped))
    frames, kind = frames.take(rows, axis=0), kind[rows]
    kind[(kind == Kind.EVEN) & _bit(frames, _ODD_BIT)] = Kind.ODD
    address = np.ascontiguousarray(frames[:, :4]).view(">u4")[:, 0] & 0xFFFFFF
    first_byte = frames[:, 0]
    non_icao = (first_byte == _OWN_NON_ICAO) | (first_byte == _TISB_NON_ICAO)
    if (relayed := (first_byte == _TISB) | (first_byte == _REBROADCAST)).any():
        for each, number in _NON_ICAO_BITS.items():
            non_icao |= relayed & (kind == each) & _bit(frames, number)
    address[non_icao] |= NON_ICAO
    reports = np.zeros(len(frames), REPORT)
    reports["time_ms"] = np.rint(time_s[rows] * 1000)
    reports["address"], reports["kind"], reports["frame"] = address, kind, frames
    if (from_ground := first_byte >= _TISB).any():
        # MLAT programs write their results as TIS-B positions of unknown integrity.
        mlat = (first_byte != _REBROADCAST) & (frames[:, 4] >> 3 == _NO_INTEGRITY)
        reports["source"] = from_ground * np.where(mlat, Source.MLAT, Source.TISB)
    return Kept(Reports(as_rows(reports)), rows)


def from_frames(dropped: Counter[str], time_s: ArrayLike, frames: NDArray[np.uint8]) -> Reports:
    """The reports of `sift_frames`."""
    return sift_frames(dropped, time_s, frames).reports
