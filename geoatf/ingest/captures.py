"""Lines up several Beast or AVR files, whose clocks count from their receivers' power-on and have no date."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from geoatf.ingest.clock import RESET_GAP_MS
from geoatf.ingest.order import JUMP_MS, WINDOW_MS, first_ms
from geoatf.reports import FRAME_BYTES, Kind, Reports

_SAMPLES = 1024
_ENOUGH = 5  # frames that two files share, at one distance in time


class Capture(NamedTuple):
    first_ms: int
    last_ms: int
    heard_ms: dict[int, int]  # when a sample of its position frames was heard, by their last bytes


def survey(batches: Iterable[Reports]) -> Capture | None:
    """Takes the frames with the lowest parity, so that the samples of two files overlap as the files do."""
    keys, times, spans = np.empty(0, np.uint64), np.empty(0, np.int64), []
    for batch in filter(len, batches):
        spans.append((first_ms(batch["time_ms"]), int(batch["time_ms"].max())))
        positions = batch.compress(batch["kind"] <= Kind.ODD)
        keys = np.append(keys, np.ascontiguousarray(positions["frame"][:, FRAME_BYTES - 8 :]).view("<u8"))
        times = np.append(times, positions["time_ms"])
        lowest = np.argsort(keys, kind="stable")[:_SAMPLES]
        keys, times = keys[lowest], times[lowest]
    # What stands still sends one frame again and again, which marks no moment.
    repeated = keys[1:][(keys[1:] == keys[:-1]) & (np.diff(times) > WINDOW_MS)]
    once = ~np.isin(keys, repeated)
    heard_ms = dict(zip(keys[once].tolist(), times[once].tolist(), strict=True))
    return Capture(spans[0][0], max(last_ms for _, last_ms in spans), heard_ms) if spans else None


def shifts_ms(captures: Sequence[Capture]) -> list[int]:
    """What to add to each one's times.

    A file that shares frames with an earlier one is moved to match it. One that overlaps others in time yet shares
    no frame is from another day or place, and goes after them, so that its aircraft meet none of theirs.
    """
    placed_ms: dict[int, int] = {}
    shifts: dict[int, int] = {}
    spans = np.empty((0, 2), np.int64)
    # The longest first, since it has the most in common with the others.
    waiting = sorted(range(len(captures)), key=lambda index: captures[index].first_ms - captures[index].last_ms)
    stuck = False
    while waiting:
        for index in waiting:
            first, last, heard_ms = captures[index]
            shift_ms = _matching_ms(heard_ms, placed_ms)
            if shift_ms is None and (np.minimum(spans[:, 1], last) - np.maximum(spans[:, 0], first) > JUMP_MS).any():
                if not stuck:
                    continue  # a file that is placed later may share frames with it
                latest_ms = max(int(spans.max()), *(capture.last_ms for capture in captures))
                shift_ms, stuck = latest_ms + RESET_GAP_MS - first, False
            shifts[index] = shift_ms = shift_ms or 0
            placed_ms.update({key: time_ms + shift_ms for key, time_ms in heard_ms.items()})
            spans = np.vstack([spans, (first + shift_ms, last + shift_ms)])
        left = [index for index in waiting if index not in shifts]
        waiting, stuck = left, left == waiting
    return [shifts[index] for index in range(len(captures))]


def _matching_ms(heard_ms: dict[int, int], placed_ms: dict[int, int]) -> int | None:
    """The shift on which most of the shared frames agree, if they are enough."""
    apart_ms = np.sort([placed_ms[key] - heard_ms[key] for key in heard_ms if key in placed_ms])
    shift_ms = int(apart_ms[len(apart_ms) // 2]) if len(apart_ms) else 0
    agreeing = np.count_nonzero(np.abs(apart_ms - shift_ms) < WINDOW_MS)
    return shift_ms if agreeing >= max(_ENOUGH, len(apart_ms) / 2) else None
