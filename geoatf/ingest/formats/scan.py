"""Byte-level loops that turn text into frames and back."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geoatf.compiled import kernel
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
_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)
_PADDING = np.isin(np.arange(256), list(b" \t\r\n\"'"))
_SEPARATORS = _PADDING | np.isin(np.arange(256), list(b",;|"))
_NEWLINE, _POINT, _COMMA, _ZERO, _BRACE, _STAR, _AT, _PERCENT, _LESS = b"\n.,0{*@%<"


@kernel(inline="always")
def _skip(data: Bytes, at: int, end: int, skipped: NDArray[np.bool_]) -> int:
    while at < end and skipped[data[np.uint64(at)]]:
        at += 1
    return at


@kernel(inline="always")
def _frame(data: Bytes, at: int, end: int, frames: Bytes, row: int, form: int) -> int:
    """Reads the field at `at` into `frames[row]`. Returns `form` if it is a whole long frame, or else what it is."""
    stop = at
    while stop < end and _NIBBLES[data[np.uint64(stop)]] < 16:
        stop += 1
    if stop < end and not _SEPARATORS[data[stop]]:
        return Form.OTHER.value
    if stop - at in (22, 32, 46) and _NIBBLES[data[at]] == 1 and _NIBBLES[data[at + 1]] == 10:
        at += 18  # a Beast frame in hex: escape, type, clock and signal level come first
    digits = stop - at
    if digits == 2 * FRAME_BYTES:
        for i in range(FRAME_BYTES):
            frames[row, i] = _NIBBLES[data[np.uint64(at + 2 * i)]] << 4 | _NIBBLES[data[np.uint64(at + 2 * i + 1)]]
        return form
    if 8 <= digits < 2 * FRAME_BYTES and _NIBBLES[data[at]] * 2 + _NIBBLES[data[at + 1]] // 8 in (17, 18):
        return Form.TRUNCATED.value
    mode_ac = digits == 4 and _skip(data, stop, end, _SEPARATORS) == end
    return Form.SHORT.value if mode_ac or digits == FRAME_BYTES else Form.OTHER.value


@kernel(inline="always")
def _line(data: Bytes, at: int, end: int, stamps: NDArray[np.float64], frames: Bytes, row: int) -> int:
    at = _skip(data, at, end, _PADDING)
    if at == end:
        return Form.BLANK.value
    first = data[at]
    if first == _BRACE:
        return Form.JSON.value
    if first == _STAR:
        return _frame(data, at + 1, end, frames, row, Form.UNTIMED.value)
    if first in (_AT, _PERCENT, _LESS):
        body = at + (15 if first == _LESS else 13)  # "<" also carries a signal level
        ticks = 0
        for i in range(at + 1, at + 13):
            if i >= end or _NIBBLES[data[i]] > 15:
                return Form.OTHER.value
            ticks = ticks * 16 + _NIBBLES[data[i]]
        stamps[row] = ticks
        return _frame(data, min(body, end), end, frames, row, Form.CLOCKED.value)
    stop, number, scale = at, 0.0, 1.0
    while stop < end and _NIBBLES[data[np.uint64(stop)]] < 10:
        number = number * 10 + (data[np.uint64(stop)] - _ZERO)
        stop += 1
    if at < stop < end and data[stop] == _POINT:
        stop += 1
        while stop < end and _NIBBLES[data[np.uint64(stop)]] < 10:
            if scale < 1e6:  # whole microseconds stay exact in a float
                number, scale = number * 10 + (data[np.uint64(stop)] - _ZERO), scale * 10
            stop += 1
    body = _skip(data, stop, end, _SEPARATORS)
    if at < stop < body < end:
        stamps[row] = number / scale
        return _frame(data, body + (data[body] == _STAR), end, frames, row, Form.TIMED.value)
    form = _frame(data, at, end, frames, row, Form.UNTIMED.value)
    return Form.OTHER.value if form == Form.SHORT.value and end - at < FRAME_BYTES else form


@kernel
def _scan(data: Bytes, offsets: NDArray[np.int64], form: Bytes, stamps: NDArray[np.float64], frames: Bytes) -> None:
    for row in range(len(form)):
        at, end = offsets[row], offsets[row + 1]
        form[row] = Form.TOO_LONG.value if end - at > MAX_LINE_BYTES else _line(data, at, end, stamps, frames, row)


def scan(data: bytes, offsets: Ints | None = None) -> Lines:
    """Sorts out the lines of `data`, or its pieces between `offsets`, and reads those that hold a frame."""
    buffer = np.frombuffer(data, np.uint8)
    if offsets is None:
        offsets = np.concatenate([[0], np.flatnonzero(buffer[:-1] == _NEWLINE) + 1, [len(data)]])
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


@kernel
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
