"""Byte-level loops that turn text into frames and back."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geoatf.compiled import helper, kernel
from geoatf.reports import FRAME_BYTES
from geoatf.units import Ints

MAX_LINE_BYTES = 64 * 1024

Bytes = NDArray[np.uint8]


class Form(IntEnum):
    """What a line holds. The forms with a 14-byte frame come first, so that one comparison finds them."""

    TIMED = 0  # unix_time,hex
    UNTIMED = 1  # hex, or *hex;
    CLOCKED = 2  # @ticks hex;
    SHORT = 3  # Mode A/C or short Mode S, neither of which holds ADS-B
    TRUNCATED = 4
    JSON = 5
    OTHER = 6
    TOO_LONG = 7
    BLANK = 8
    TAKEN = 9  # by the parser of another format, which has counted what it dropped


class Lines(NamedTuple):
    """Text, with one row a line in each array."""

    data: bytes
    form: Bytes
    stamp: NDArray[np.float64]  # the number before a TIMED frame, the ticks of a CLOCKED one, or NaN
    frames: Bytes
    offsets: NDArray[np.int64]  # line i is data[offsets[i]:offsets[i + 1]], with its line break

    def texts(self, rows: Ints) -> list[bytes]:
        spans = zip(self.offsets[rows].tolist(), self.offsets[rows + 1].tolist(), strict=True)
        return [self.data[start:end] for start, end in spans]


_NIBBLES = np.array([int(chr(c), 16) if c in b"0123456789abcdefABCDEF" else 16 for c in range(256)], np.uint8)
_MOST_BEFORE_A_DIGIT = 9 * 10**17  # with one more, a number still fits into 64 bits
_HEX = _NIBBLES < 16
_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)
_PADDING = np.isin(np.arange(256), list(b" \t\r\n\"'"))
_SEPARATORS = _PADDING | np.isin(np.arange(256), list(b",;|"))
_NEWLINE, _POINT, _COMMA, _ZERO, _BRACE, _STAR, _AT, _PERCENT, _LESS = b"\n.,0{*@%<"


@helper
def _skip(data: Bytes, at: int, end: int, skipped: NDArray[np.bool_]) -> int:
    while at < end and skipped[data[np.uint64(at)]]:
        at += 1
    return at


@helper
def _lead(data: Bytes, at: int, end: int) -> tuple[int, int, float]:
    """Reads what precedes a line's frame. Returns the form that this announces, the frame's place and the stamp."""
    first = data[at]
    if first == _STAR:
        return Form.UNTIMED.value, at + 1, np.nan
    if first in (_AT, _PERCENT, _LESS):
        ticks = 0
        for i in range(at + 1, at + 13):
            if i >= end or _NIBBLES[data[i]] > 15:
                return Form.OTHER.value, at, np.nan
            ticks = ticks * 16 + _NIBBLES[data[i]]
        body = at + (15 if first == _LESS else 13)  # "<" also carries a signal level
        return Form.CLOCKED.value, min(body, end), float(ticks)
    stop, number, scale, decimals = at, 0, 1, False
    while stop < end:
        digit = _NIBBLES[data[np.uint64(stop)]]
        if digit >= 10:
            if decimals or stop == at or data[stop] != _POINT:
                break
            decimals = True
        elif number >= _MOST_BEFORE_A_DIGIT:
            scale *= decimals  # no time has so many whole digits, and a scale of 0 says so
        elif scale < 1_000_000:  # whole microseconds stay exact in a float
            number, scale = number * 10 + digit, scale * 10 if decimals else scale
        stop += 1
    body = _skip(data, stop, end, _SEPARATORS)
    if at < stop < body < end:
        return Form.TIMED.value, body + (data[body] == _STAR), number / scale if scale else np.inf
    return Form.UNTIMED.value, at, np.nan


@helper
def _read_frame(data: Bytes, at: int, end: int, frames: Bytes, row: int) -> bool:
    """Reads the field at `at` into `frames[row]`, if it is a whole long frame."""
    stop, seen = at + 2 * FRAME_BYTES, 0
    if stop > end or (stop < end and not _SEPARATORS[data[np.uint64(stop)]]):
        return False
    for i in range(FRAME_BYTES):
        high, low = _NIBBLES[data[np.uint64(at + 2 * i)]], _NIBBLES[data[np.uint64(at + 2 * i + 1)]]
        frames[np.uint64(row), i] = high << 4 | low
        seen |= high | low
    return seen < 16


@kernel(_nrt=False, nogil=True)
def _scan(data: Bytes, offsets: NDArray[np.int64], forms: Bytes, stamps: NDArray[np.float64], frames: Bytes) -> None:
    for row in range(len(forms)):
        end = offsets[row + 1]
        start = _skip(data, offsets[row], end, _PADDING)
        if end - offsets[row] > MAX_LINE_BYTES:
            forms[row] = Form.TOO_LONG.value
            continue
        if start == end or data[start] == _BRACE:
            forms[row] = Form.BLANK.value if start == end else Form.JSON.value
            continue
        forms[row], at, stamps[row] = _lead(data, start, end)
        if forms[row] == Form.OTHER.value or _read_frame(data, at, end, frames, row):
            continue
        stop = _skip(data, at, end, _HEX)
        bare = at == start
        if stop - at in (22, 32, 46) and _NIBBLES[data[at]] == 1 and _NIBBLES[data[at + 1]] == 10:
            at += 18  # a Beast frame in hex: escape, type, clock and signal level come first
            if _read_frame(data, at, end, frames, row):
                continue
        digits = stop - at
        mode_ac = digits == 4 and _skip(data, stop, end, _SEPARATORS) == end
        if stop < end and not _SEPARATORS[data[stop]]:
            forms[row] = Form.OTHER.value
        elif 8 <= digits < 2 * FRAME_BYTES and _NIBBLES[data[at]] * 2 + _NIBBLES[data[at + 1]] // 8 in (17, 18):
            forms[row] = Form.TRUNCATED.value
        elif digits == FRAME_BYTES or (mode_ac and not (bare and end - start < FRAME_BYTES)):  # or it is any word
            forms[row] = Form.SHORT.value
        else:
            forms[row] = Form.OTHER.value


def scan(data: bytes, offsets: Ints | None = None) -> Lines:
    """Sorts out the lines of `data`, or its pieces between `offsets`, and reads those that hold a frame."""
    buffer = np.frombuffer(data, np.uint8)
    if offsets is None:
        offsets = np.concatenate(
            [[0], np.flatnonzero(buffer[:-1] == _NEWLINE) + 1, np.full(int(bool(data)), len(data))]
        )
    count = len(offsets) - 1
    lines = Lines(
        data,
        np.empty(count, np.uint8),
        np.full(count, np.nan),
        np.zeros((count, FRAME_BYTES), np.uint8),
        offsets.astype(np.int64),
    )
    _scan(buffer, lines.offsets, lines.form, lines.stamp, lines.frames)
    return lines


@kernel(_nrt=False, nogil=True)
def _write(time_ms: NDArray[np.int64], frames: Bytes, text: Bytes) -> int:
    """Fills `text` from its end, which is the order in which division gives digits. Returns where it begins."""
    at = len(text)
    for row in range(len(time_ms) - 1, -1, -1):
        at -= 2 * FRAME_BYTES + 2
        text[at], text[at + 2 * FRAME_BYTES + 1] = _COMMA, _NEWLINE
        for i in range(FRAME_BYTES):
            text[at + 1 + 2 * i], text[at + 2 + 2 * i] = _DIGITS[frames[row, i] >> 4], _DIGITS[frames[row, i] & 15]
        rest, place = max(time_ms[row], 0), 0
        while rest or place < 5:
            at -= 1
            if place == 3:
                text[at] = _POINT
            else:
                text[at], rest = _ZERO + rest % 10, rest // 10
            place += 1
    return at


def write(time_ms: NDArray[np.int64], frames: Bytes) -> bytes:
    """A `unix_time,hex` line for each frame."""
    text = np.empty(len(frames) * (2 * FRAME_BYTES + 22), np.uint8)
    return text[_write(np.ascontiguousarray(time_ms), np.ascontiguousarray(frames), text) :].tobytes()
