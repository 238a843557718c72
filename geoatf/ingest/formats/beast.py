"""Beast binary: 0x1a, a type, a 48-bit clock, a signal level and a frame, with each later 0x1a doubled."""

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
_PREAMBLE = 7  # the clock and the signal level
_SIZES = np.zeros(256, np.int64)
_SIZES[[_MODE_AC, _SHORT, _LONG, _RECEIVER_ID]] = _PREAMBLE + 2, _PREAMBLE + 7, _PREAMBLE + FRAME_BYTES, 8
_SIZES[[_STATUS, _POSITION]] = _PREAMBLE + 14, 21


@kernel
def _split(data: Bytes, ticks: NDArray[np.int64], frames: Bytes) -> tuple[int, int, int, int, int]:
    """Fills in the long frames. Returns their number, the bytes used, other frames, broken ones and stray bytes."""
    body = np.empty(_PREAMBLE + FRAME_BYTES, np.uint8)
    at = count = other = broken = stray = 0
    while at < len(data):
        if data[at] == _ESCAPE and at + 1 == len(data):
            break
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
            body[np.uint64(filled)] = byte
            end, filled = end + 1, filled + 1
        if filled < size and end + 1 >= len(data):
            break  # the rest comes with the next read
        if data[at + 1] == _LONG and filled == size:
            clock = 0
            for i in range(6):
                clock = clock << 8 | body[i]
            ticks[count] = clock
            for i in range(FRAME_BYTES):
                frames[count, i] = body[_PREAMBLE + i]
            count += 1
        elif data[at + 1] <= _LONG:
            other, broken = other + (filled == size), broken + (filled < size)
        at = end
    return count, at, other, broken, stray


class BeastParser:
    """Takes a stream in pieces cut anywhere."""

    def __init__(self, dropped: Counter[str]) -> None:
        self._dropped = dropped
        self._rest = b""

    def push(self, piece: bytes) -> Parsed:
        data = self._rest + piece
        most = len(data) // (2 + _PREAMBLE + FRAME_BYTES)
        ticks, frames = np.empty(most, np.int64), np.empty((most, FRAME_BYTES), np.uint8)
        count, used, other, broken, stray = _split(np.frombuffer(data, np.uint8), ticks, frames)
        self._rest = data[used:]
        self._dropped.update(+Counter(not_adsb=other, truncated_frame=broken, stray_byte=stray))
        return Parsed.of(sift_frames(self._dropped, np.zeros(count), frames[:count]), ticks[:count], Clock.TICKS)


def recognises(head: bytes) -> bool:
    sample = head[:4096]
    starts = sum(sample.count(bytes([_ESCAPE, kind])) for kind in (_MODE_AC, _SHORT, _LONG))
    return starts > len(sample) // 100
