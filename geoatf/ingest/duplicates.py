"""Drops what was heard twice: a frame from two receivers, or a position that its source repeats."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from geoatf.compiled import kernel
from geoatf.ingest.order import WINDOW_MS
from geoatf.reports import FRAME_BYTES, Kind, Reports
from geoatf.tracking.records import HOVER_MPS

_BUCKET_BITS, _WAYS = 16, 4  # room for a second of frames from 20,000 aircraft
_MIX = 0x2545F4914F6CDD1D
_KEY, _TIME, _PLACE = range(3)
_NEW, _DUPLICATE, _REPEAT = range(3)


@kernel(_nrt=False, nogil=True)
def _judge(reports: Reports, table: NDArray[np.int64], verdicts: NDArray[np.uint8]) -> None:
    """`table` is a cache of what was last kept: by content for frames, and by address for state vectors."""
    for row in range(len(reports)):
        report = reports[row]
        state = report["kind"] == Kind.STATE.value or report["kind"] == Kind.GROUND_STATE.value
        key, place = (np.int64(report["address"]) + 1) * _MIX, 0
        # An aircraft sends two or three frames of a kind in a second. Keeping them together keeps them in the cache.
        sender = key if state else (key + report["kind"]) * _MIX
        if state:
            place = int(report["lat"] * 1e7) * _MIX + int(report["lon"] * 1e7)
        else:
            parity = 0  # a hash of the whole frame, which its sender has already computed
            for i in range(FRAME_BYTES - 4, FRAME_BYTES):
                parity = parity << 8 | report["frame"][i]
            key = (key + (parity << 8 | report["frame"][4])) * _MIX
        bucket = (sender >> (64 - _BUCKET_BITS)) & ((1 << _BUCKET_BITS) - 1)
        way = 0
        for other in range(_WAYS):
            if table[bucket, other, _KEY] == key:
                way = other
                break
            if table[bucket, other, _TIME] < table[bucket, way, _TIME]:
                way = other
        if table[bucket, way, _KEY] == key:
            apart_ms = abs(report["time_ms"] - table[bucket, way, _TIME])
            if not state and apart_ms < WINDOW_MS:
                verdicts[row] = _DUPLICATE
                continue
            unmoved = table[bucket, way, _PLACE] == place
            # Only a row that contradicts itself is dropped here. Whether one with no speed hovers, the tracker judges.
            if state and unmoved and (apart_ms == 0 or report["speed_mps"] > HOVER_MPS):
                verdicts[row] = _REPEAT
                continue
        table[bucket, way, _KEY], table[bucket, way, _TIME], table[bucket, way, _PLACE] = key, report["time_ms"], place


class Deduplicator:
    """Keeps the first of each. The result does not depend on where batches are cut."""

    def __init__(self, dropped: Counter[str]) -> None:
        self._dropped = dropped
        self._table = np.zeros((1 << _BUCKET_BITS, _WAYS, 3), np.int64)

    def __call__(self, reports: Reports) -> Reports:
        verdicts = np.zeros(len(reports), np.uint8)
        _judge(np.require(reports, requirements=["C", "W"]), self._table, verdicts)
        if not verdicts.any():
            return reports
        _, duplicates, repeats = np.bincount(verdicts, minlength=3).tolist()
        self._dropped.update(+Counter(duplicate=duplicates, repeated_position=repeats))
        return reports.compress(verdicts == _NEW)
