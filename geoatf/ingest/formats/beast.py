"""Beast binary: 0x1a, a type, a 48-bit clock, a signal level and a frame, with each later 0x1a doubled."""

import re
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from geoatf.compiled import kernel
from geoatf.frames import sift_frames
from geoatf.ingest.formats.scan import Bytes
from geoatf.ingest.parsed import Clock, Parsed
from geoatf.reports import FRAME_BYTES

_ESCAPE = 0x1A
_MODE_AC, _SHORT, _LONG, _STATUS, _POSITION = b"12345"
_RECEIVER_ID = 0xE3  # readsb's aggregating extension
_DATE = 0xE8  # in readsb's dumps: Unix ms in 8 unescaped little-endian bytes, which time the frames that follow
_PREAMBLE = 7  # the clock and the signal level
_SIZES = np.zeros(256, np.int64)
_SIZES[[_MODE_AC, _SHORT, _LONG, _RECEIVER_ID]] = _PREAMBLE + 2, _PREAMBLE + 7, _PREAMBLE + FRAME_BYTES, 8
_SIZES[[_STATUS, _POSITION]] = _PREAMBLE + 14, 21


@kernel(_nrt=False, nogil=True)
def _split(
    data: Bytes, bodies: Bytes, dates_ms: NDArray[np.int64], date_ms: int
) -> tuple[int, int, int, int, int, int]:
    """Fills in the long frames, unescaped, and the date of each.

    Returns their number, the bytes used, the last date, and the numbers of other frames, broken ones and stray bytes.
    """
    at = count = other = broken = stray = 0
    while at < len(data):
        if data[at] == _ESCAPE and at + 1 == len(data):
            break
        if data[at] == _ESCAPE and data[at + 1] == _DATE:
            if at + 10 > len(data):
                break
            given_ms = 0
            for i in range(at + 9, at + 1, -1):
                given_ms = given_ms << 8 | data[i]
            if 1 << 40 <= given_ms < 1 << 42:  # from 2004 to 2109; anything else is noise
                at, date_ms = at + 10, given_ms
                continue
        size = _SIZES[data[at + 1]] if data[at] == _ESCAPE else 0
        if size == 0:
            at, stray = at + 1, stray + 1
            continue
        end, filled = at + 2, 0
        while filled < size and end < len(data):
            byte = data[np.uint64(end)]
            if byte == _ESCAPE:
                if end + 1 == len(data) or data[end + 1] != _ESCAPE:
                    break
                end += 1
            bodies[np.uint64(count), np.uint64(filled)] = byte
            end, filled = end + 1, filled + 1
        if filled < size and end + 1 >= len(data):
            break  # the rest comes with the next read
        if data[at + 1] == _LONG and filled == size:
            dates_ms[count] = date_ms
            count += 1
        elif data[at + 1] <= _LONG:
            other, broken = other + (filled == size), broken + (filled < size)
        at = end
    return count, at, date_ms, other, broken, stray


class BeastParser:
    """Takes a stream in pieces cut anywhere."""

    def __init__(self, dropped: Counter[str]) -> None:
        self._dropped = dropped
        self._rest, self._date_ms = b"", 0

    def push(self, piece: bytes) -> Parsed:
        data = self._rest + piece
        most = len(data) // (2 + _PREAMBLE + FRAME_BYTES) + 1
        bodies, dates_ms = np.empty((most, _PREAMBLE + FRAME_BYTES), np.uint8), np.empty(most, np.int64)
        buffer = np.frombuffer(data, np.uint8)
        count, used, self._date_ms, other, broken, stray = _split(buffer, bodies, dates_ms, self._date_ms)
        self._rest = data[used:]
        self._dropped.update(+Counter(not_adsb=other, truncated_frame=broken, stray_byte=stray))
        reports, rows = sift_frames(self._dropped, np.zeros(count), bodies[:count, _PREAMBLE:])
        ticks = np.ascontiguousarray(bodies[:count, :8]).view(">u8")[rows, 0] >> 16
        dated = dates_ms[rows] != 0
        clock = np.where(dated, Clock.UNIX, Clock.TICKS).astype(np.uint8)
        return Parsed(reports, np.where(dated, dates_ms[rows] / 1000, ticks), clock, rows)


def recognises(head: bytes) -> bool:
    sample = head[:4096]
    starts = sum(sample.count(bytes([_ESCAPE, kind])) for kind in (_MODE_AC, _SHORT, _LONG))
    return starts > len(sample) // 100


def is_dated(head: bytes) -> bool:
    return re.search(rb"(?s)\x1a\xe8.{5}[\x01-\x03]\0\0\x1a", head[:4096]) is not None
