"""Drops what was heard twice: a frame from two receivers, or a position that its source repeats."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geoatf.compiled import helper, kernel
from geoatf.ingest.order import WINDOW_MS
from geoatf.prefetch import prefetch
from geoatf.reports import FRAME_BYTES, Kind, Reports
from geoatf.tracking.records import HOVER_MPS

_BUCKET_BITS, _WAYS = 16, 4  # room for a second of frames from 20,000 aircraft
_MIX = 0x2545F4914F6CDD1D
_KEPT = np.dtype([("key", "i8"), ("time_ms", "i8"), ("place", "i8")])
_BUCKET_BYTES = _WAYS * _KEPT.itemsize
_FAR_MS = 2**62
_AHEAD = 12  # reports
_NEW, _DUPLICATE, _REPEAT = range(3)


@helper
def _is_state(report: Any) -> Any:
    return (report.kind == Kind.STATE.value) | (report.kind == Kind.GROUND_STATE.value)


@helper
def _bucket(report: Any) -> Any:
    """An aircraft sends two or three frames of a kind in a second, which then share a bucket."""
    sender = (np.int64(report.address) << 4 | (0 if _is_state(report) else 1 + report.kind)) * _MIX
    return np.uint64(sender) >> np.uint64(64 - _BUCKET_BITS)


@kernel(_nrt=False, nogil=True)
def _judge(reports: Any, table: Any, verdicts: NDArray[np.uint8]) -> None:
    """`table` is a cache of what was last kept: by content for frames, and by address for state vectors."""
    for row in range(len(reports)):
        prefetch(table[_bucket(reports[min(row + _AHEAD, len(reports) - 1)])], _BUCKET_BYTES)
        report = reports[row]
        key, place = (np.int64(report.address) + 1) * _MIX, 0
        if _is_state(report):
            place = int(report.lat * 1e7) * _MIX + int(report.lon * 1e7)
        else:
            parity = 0  # a hash of the whole frame, which its sender has already computed
            for i in range(FRAME_BYTES - 4, FRAME_BYTES):
                parity = parity << 8 | report.frame[i]
            key = (key + (parity << 8 | report.frame[4])) * _MIX
        bucket, way, oldest_ms = table[_bucket(report)], 0, _FAR_MS
        for other in range(_WAYS):  # with no branch, which could not be foretold
            time_ms = -_FAR_MS if bucket[other].key == key else bucket[other].time_ms
            way, oldest_ms = other if time_ms < oldest_ms else way, min(time_ms, oldest_ms)
        kept = bucket[way]
        if kept.key == key:
            apart_ms = abs(report.time_ms - kept.time_ms)
            if not _is_state(report) and apart_ms < WINDOW_MS:
                verdicts[row] = _DUPLICATE
                continue
            # Only a row that contradicts itself is dropped here. Whether one with no speed hovers, the tracker judges.
            if _is_state(report) and kept.place == place and (apart_ms == 0 or report.speed_mps > HOVER_MPS):
                verdicts[row] = _REPEAT
                continue
        kept.key, kept.time_ms, kept.place = key, report.time_ms, place


class Deduplicator:
    """Keeps the first of each. The result does not depend on where batches are cut."""

    def __init__(self, dropped: Counter[str]) -> None:
        self._dropped = dropped
        self._table = np.zeros((1 << _BUCKET_BITS, _WAYS), _KEPT)

    def __call__(self, reports: Reports) -> Reports:
        verdicts = np.zeros(len(reports), np.uint8)
        _judge(np.require(reports, requirements=["C", "W"]), self._table, verdicts)
        if not verdicts.any():
            return reports
        duplicates, repeats = (int(np.count_nonzero(verdicts == verdict)) for verdict in (_DUPLICATE, _REPEAT))
        self._dropped.update(+Counter(duplicate=duplicates, repeated_position=repeats))
        return reports.compress(verdicts == _NEW)
