"""Sorts Mode S frames out by their bytes, so that only what a forecast needs is ever decoded.

An extended squitter, by bit:

    0-4     downlink format: 17 from a transponder, 18 from other equipment or a ground station
    5-7     in format 18, the control field (see `_OWN` and below)
    8-31    address
    32-87   payload: a type code of 5 bits, for most types a subtype of 3, and then the type's own fields
    88-111  parity
"""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pyModeS.util import crc

from geoatf.compiled import helper, kernel
from geoatf.reports import FRAME_BYTES, LATEST_S, NON_ICAO, REPORT, Kept, Kind, Reports, Source
from geoatf.rows import as_rows

_DF17, _DF18 = 17 << 3, 18 << 3
# The first bytes of format 18 whose payloads are laid out as ADS-B's. The last three are a ground station's.
_OWN, _OWN_NON_ICAO, _TISB, _TISB_NON_ICAO, _REBROADCAST = (_DF18 + control for control in (0, 1, 2, 5, 6))
_IS_ADSB = np.isin(np.arange(256), [*range(_DF17, _DF18), _OWN, _OWN_NON_ICAO, _TISB, _TISB_NON_ICAO, _REBROADCAST])
_ODD_BIT = 53
_NO_INTEGRITY = 18  # a type code
# In `_TISB` and `_REBROADCAST`, one bit says that the address is not an ICAO one. Which bit depends on the kind.
_NON_ICAO_BITS = np.zeros(len(Kind), int)
_NON_ICAO_BITS[[Kind.EVEN, Kind.VELOCITY, Kind.SURFACE, Kind.TARGET, Kind.STATUS]] = 39, 40, 52, 82, 87

_REASONS = "not_adsb", "zero_parity", "bad_parity", "unused_type", "bad_time"
_NOT_ADSB, _ZERO_PARITY, _BAD_PARITY, _UNUSED_TYPE, _BAD_TIME = range(len(_REASONS))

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


@helper
def _remainder(frame: NDArray[np.uint8]) -> Any:
    """Zero for an intact extended squitter. This also takes the columns of many frames."""
    remainder = _BY_BYTE[0][frame[0]]
    for place in range(1, FRAME_BYTES):
        remainder ^= _BY_BYTE[place][frame[place]]
    return remainder


def remainders(frames: NDArray[np.uint8]) -> NDArray[np.uint32]:
    """The CRC remainder of each of `frames[n, 14]`."""
    return np.asarray(_remainder(frames.T))


@helper
def _bit(frame: NDArray[np.uint8], number: int) -> bool:
    return bool(frame[number // 8] & 128 >> number % 8)


@kernel(_nrt=False, nogil=True)
def _sift(frames: Any, times_s: Any, reports: Any, rows: Any, counts: Any) -> int:
    """Writes the reports and their rows, counts the others in the order of `_REASONS`, and returns how many it kept."""
    kept = 0
    for row in range(len(frames)):
        frame, time_s = frames[row], times_s[row]
        first_byte, type_code, subtype = frame[0], frame[4] >> 3, frame[4] & 7
        kind = _KINDS[type_code, subtype]
        if not _IS_ADSB[first_byte]:
            counts[_NOT_ADSB] += 1
        elif _remainder(frame):
            counts[_BAD_PARITY if frame[11] | frame[12] | frame[13] else _ZERO_PARITY] += 1
        elif kind == _UNUSED:
            counts[_UNUSED_TYPE] += 1
        elif not 0 <= time_s < LATEST_S:
            counts[_BAD_TIME] += 1
        else:
            report = reports[kept]
            report.time_ms = np.rint(time_s * 1000)
            report.kind = Kind.ODD.value if kind == Kind.EVEN.value and _bit(frame, _ODD_BIT) else kind
            report.address = frame[1] << 16 | frame[2] << 8 | frame[3]
            if first_byte > _OWN:
                flagged = _NON_ICAO_BITS[kind] > 0 and _bit(frame, _NON_ICAO_BITS[kind])
                if flagged or first_byte in (_OWN_NON_ICAO, _TISB_NON_ICAO):
                    report.address |= NON_ICAO
            if first_byte >= _TISB:  # MLAT programs write their results as TIS-B positions of unknown integrity
                mlat = first_byte != _REBROADCAST and type_code == _NO_INTEGRITY
                report.source = Source.MLAT.value if mlat else Source.TISB.value
            for place in range(FRAME_BYTES):
                report.frame[place] = frame[place]
            rows[kept] = row
            kept += 1
    return kept


def sift_frames(dropped: Counter[str], time_s: ArrayLike, frames: NDArray[np.uint8]) -> Kept:
    """Reports from the intact ADS-B frames among `frames[n, 14]` that a forecast can use."""
    if frames.shape[1:] != (FRAME_BYTES,):
        raise ValueError(f"frames must have {FRAME_BYTES} bytes each, not the shape {frames.shape}")
    times_s = np.empty(len(frames))
    times_s[:] = time_s
    reports, rows, counts = np.zeros(len(frames), REPORT), np.empty(len(frames), int), np.zeros(len(_REASONS), int)
    kept = _sift(np.require(frames, np.uint8, ["C", "W"]), times_s, reports, rows, counts)
    if kept < len(frames):
        dropped.update({reason: count for reason, count in zip(_REASONS, counts.tolist(), strict=True) if count})
        reports.resize(kept, refcheck=False)
    return Kept(Reports(as_rows(reports)), rows[:kept])


def from_frames(dropped: Counter[str], time_s: ArrayLike, frames: NDArray[np.uint8]) -> Reports:
    """The reports of `sift_frames`."""
    return sift_frames(dropped, time_s, frames).reports
