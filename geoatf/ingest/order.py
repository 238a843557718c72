"""Puts batches of reports in time order, in memory that does not grow with their number."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from io import BufferedRandom
from tempfile import TemporaryFile, gettempdir
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geoatf.errors import GeoATFError
from geoatf.reports import REPORT, Reports, is_state
from geoatf.rows import as_rows

BATCH_ROWS = 32_768
WINDOW_MS = 1000  # how far a receiver's reports may be out of order
JUMP_MS = 10_000  # a larger step is not disorder, but a wild time or a new clock
MOST_STALE_MS = 63_000

_STALE_STEP_MS = 250  # so that staleness fits into the last byte of a sorting key
_RUN_ROWS = 131_072  # sorted at once: 10 MB
_SLICE_ROWS = 4096  # held of each run while runs are merged
_NEIGHBOURS = 4  # on each side; so many wild times in a row are still dropped
_LONELY_MS = 30 * 86_400_000
_FAR = 2**61
_OPAQUE = np.dtype((np.void, REPORT.itemsize))


def join(batches: Sequence[Reports]) -> Reports:
    """`np.concatenate`, which would copy field by field, five times slower."""
    if len(batches) == 1:
        return batches[0]
    return Reports(
        as_rows(np.concatenate([np.empty(0, _OPAQUE), *(batch.view(_OPAQUE) for batch in batches)]).view(REPORT))
    )


def first_ms(times_ms: NDArray[np.int64]) -> int:
    """When a stream began, even if one of its first times is wild."""
    first = np.sort(times_ms[: 2 * _NEIGHBOURS + 1])
    return int(first[first >= first[len(first) // 2] - JUMP_MS][0])


def _keys(reports: Reports) -> NDArray[np.int64]:
    """Rows that repeat a fix carry later velocities. The freshest is sorted first, and so is the one that is kept."""
    keys: NDArray[np.int64] = reports["time_ms"] << 8 | reports["stale_ms"] // _STALE_STEP_MS
    return keys


def _sorted(batches: Sequence[Reports]) -> Reports:
    reports = join(batches)
    keys = _keys(reports)
    return reports.take(np.argsort(keys, kind="stable")) if (keys[1:] < keys[:-1]).any() else reports


def _slices(reports: Reports) -> Iterator[Reports]:
    return (reports[start : start + BATCH_ROWS] for start in range(0, len(reports), BATCH_ROWS))


def merge(streams: Sequence[tuple[int, Iterator[Reports]]]) -> Iterator[Reports]:
    """Merges ordered streams. Each comes with a time that it does not precede, and is not touched until then."""
    waiting = [(start_ms, index) for index, (start_ms, _) in enumerate(streams)]
    heapq.heapify(waiting)
    pool: list[tuple[int, Reports]] = []
    held = fresh = 0
    while waiting:
        _, index = heapq.heappop(waiting)
        if (batch := next((batch for batch in streams[index][1] if len(batch)), None)) is not None:
            heapq.heappush(waiting, (int(batch["time_ms"][-1]), index))
            pool.append((index, batch))
            fresh += len(batch)
        if fresh >= max(BATCH_ROWS, held) or not waiting:
            pool.sort(key=lambda entry: entry[0])  # so that ties fall the same way however the streams are cut
            horizon_ms = waiting[0][0] if waiting else _FAR
            cuts = [int(np.searchsorted(batch["time_ms"], horizon_ms)) for _, batch in pool]
            yield from _slices(_sorted([batch[:cut] for (_, batch), cut in zip(pool, cuts, strict=True)]))
            pool = [(index, batch[cut:]) for (index, batch), cut in zip(pool, cuts, strict=True) if cut < len(batch)]
            held, fresh = _SLICE_ROWS * len(pool) // 4, 0


def in_runs(batches: Iterable[Reports]) -> Iterator[list[Reports]]:
    """As many batches at a time as are sorted at once. Only the last run is short, and it may be empty."""
    run, rows = [], 0
    for batch in batches:
        run.append(batch)
        rows += len(batch)
        if rows >= _RUN_ROWS:
            yield run
            run, rows = [], 0
    yield run


def sort_all(runs: Iterable[list[Reports]], progress: Callable[[float], None]) -> Iterator[Reports]:
    """Reports in any order, sorted. All but small inputs pass through a temporary file."""
    with TemporaryFile() as file:
        stored, total, given = _Runs(file), 0, 0
        for run in runs:
            total += sum(map(len, run))
            if total >= _RUN_ROWS:
                stored.add(run)
        for batch in stored.merged() if total >= _RUN_ROWS else _slices(_sorted(run)):
            given += len(batch)
            progress(given / total)
            yield batch


class _Layout(NamedTuple):
    """The bytes of a report that are stored: where they lie in it, and packed."""

    in_report: np.dtype[np.void]
    in_file: np.dtype[np.void]

    @classmethod
    def of(cls, *spans: tuple[int, int]) -> "_Layout":
        parts = {
            "names": [f"from_{start}" for start, _ in spans],
            "formats": [f"V{end - start}" for start, end in spans],
        }
        places = {"offsets": [start for start, _ in spans], "itemsize": REPORT.itemsize}
        return cls(np.dtype(parts | places), np.dtype(parts))  # type: ignore[call-overload]


def _offset(field: str) -> int:
    return int(REPORT.fields[field][1])  # type: ignore[index]


_WHOLE = _Layout.of((0, REPORT.itemsize))
# A frame leaves the fields of a state vector zero, and writing is the dearest part of sorting.
_FRAME_ONLY = _Layout.of((0, _offset("lat")), (_offset("address"), REPORT.itemsize))


class _Piece(NamedTuple):
    offset: int
    rows: int
    layout: _Layout


class _Runs:
    """Sorted runs in a file. Input that is already in order makes a single run, which needs no merging."""

    def __init__(self, file: BufferedRandom) -> None:
        self._file = file
        self._runs: list[tuple[int, list[_Piece]]] = []  # each with its first time
        self._last_key = _FAR

    def add(self, batches: list[Reports]) -> None:
        keys = np.concatenate([np.empty(0, np.int64), *map(_keys, batches)])
        if not len(keys):
            return
        if (keys[1:] < keys[:-1]).any():
            batches = [_sorted(batches)]
        if keys.min() < self._last_key:
            self._runs.append((int(keys.min()) >> 8, []))
        self._last_key = int(keys.max())
        try:
            for batch in batches:
                layout = _WHOLE if is_state(batch).any() else _FRAME_ONLY
                self._runs[-1][1].append(_Piece(self._file.tell(), len(batch), layout))
                self._file.write(batch.view(layout.in_report).astype(layout.in_file, copy=False).data)
            self._file.flush()
        except OSError as error:
            raise GeoATFError(f"cannot sort the input in {gettempdir()}: {error.strerror}. Set TMPDIR") from None

    def merged(self) -> Iterator[Reports]:
        if len(self._runs) == 1:
            return self._read(self._runs[0][1], BATCH_ROWS)
        return merge([(start_ms, self._read(pieces, _SLICE_ROWS)) for start_ms, pieces in self._runs])

    def _read(self, pieces: list[_Piece], step: int) -> Iterator[Reports]:
        for offset, rows, layout in pieces:
            for first in range(0, rows, step):
                self._file.seek(offset + first * layout.in_file.itemsize)
                stored = np.frombuffer(
                    self._file.read(min(step, rows - first) * layout.in_file.itemsize), layout.in_file
                )
                reports = np.zeros(len(stored), REPORT)
                reports.view(layout.in_report)[:] = stored
                yield Reports(as_rows(reports))


def sort_nearby(batches: Iterable[Reports]) -> Iterator[Reports]:
    """Reports in order of arrival, sorted within a second. After a jump back in time, sorting starts afresh."""
    held, keys = join([]), np.empty(0, np.int64)
    newest_ms = last_ms = -_FAR
    for batch in batches:
        jumps = np.flatnonzero(np.diff(batch["time_ms"], prepend=last_ms) < -JUMP_MS)
        for index, part in enumerate(np.split(batch, jumps)):
            if index:
                yield held
                held, keys, newest_ms = held[:0], keys[:0], -_FAR
            if not len(part):
                continue
            newest = np.maximum.accumulate(np.maximum(part["time_ms"], newest_ms))
            newest_ms, last_ms = int(newest[-1]), int(part["time_ms"][-1])
            keys = np.concatenate([keys, np.maximum(part["time_ms"], newest - WINDOW_MS)])
            order = np.argsort(keys, kind="stable")
            held, keys = join([held, Reports(as_rows(part))]).take(order), keys[order]
            ready = np.searchsorted(keys, newest_ms - WINDOW_MS, "right")
            yield held[:ready]
            held, keys = held[ready:], keys[ready:]
    yield held


class WildTimes:
    """Drops each report whose time is far from the median of its neighbours', or a month from them all.

    Times that only rise are their own median, so gaps and lasting jumps pass.
    """

    def __init__(self, dropped: Counter[str]) -> None:
        self._dropped, self._before, self.held = dropped, np.full(_NEIGHBOURS, -_FAR), join([])
        self.count = 0

    def push(self, batch: Reports, final: bool = False) -> Reports:
        """Only the reports just after a jump are in doubt, and only they wait for their later neighbours."""
        reports = join([self.held, batch]) if len(self.held) else batch
        if not (ready := len(reports)):
            return reports
        times = np.concatenate([self._before, reports["time_ms"], np.full(_NEIGHBOURS, _FAR)])
        jumps = np.flatnonzero(np.abs(np.diff(times[:-_NEIGHBOURS])) > JUMP_MS)
        rows = np.unique(jumps[:, None] - np.arange(_NEIGHBOURS))
        if not final:
            ready = int(rows[rows >= max(ready - _NEIGHBOURS, 0)].min(initial=ready))
        rows = rows[(rows >= 0) & (rows < ready)]
        apart = times[rows[:, None] + np.arange(2 * _NEIGHBOURS + 1)] - times[rows + _NEIGHBOURS, None]
        nearest = np.sort(np.abs(apart))[:, 1]
        stray = np.abs(np.sort(apart)[:, _NEIGHBOURS]) > JUMP_MS
        wild = rows[stray | ((nearest > _LONELY_MS) & (nearest < _FAR // 2))]
        self._before, self.held = times[ready : ready + _NEIGHBOURS], reports[ready:]
        if not wild.size:
            return reports[:ready]
        self._dropped["wild_time"] += wild.size
        self.count += wild.size
        return Reports(as_rows(np.delete(reports[:ready], wild)))


def drop_wild(batches: Iterable[Reports], dropped: Counter[str]) -> Iterator[Reports]:
    wild = WildTimes(dropped)
    yield from map(wild.push, batches)
    yield wild.push(join([]), final=True)
