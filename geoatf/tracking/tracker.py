"""Turns reports into trails. This file owns the tables; `loop` does the work, and `records` names the parts."""

from collections import Counter

import numpy as np

from geoatf import ground
from geoatf.reports import REPORT, Reports
from geoatf.rows import as_rows
from geoatf.tracking import records
from geoatf.tracking.records import MAX_GAP_MS, NEVER_MS, NO_KEY, Reason
from geoatf.tracking.trails import TRAIL, Trails
from geoatf.units import Ints

# A history of 225 s, the longest gap before its first point, and two steps to lock on.
REBUILD_S = 360

_REPORT_NUMBERS, _TRAIL_NUMBERS = records.with_numbers(REPORT), records.with_numbers(TRAIL)
_REASONS = [reason.name.lower() for reason in Reason][1:]
_SKY_CELLS = (183, 360, 5, 2)  # see `heights`; there is a spare row beyond each pole


class Tracker:
    """An aircraft's trails depend on its own reports and their order alone. There is no clock common to all."""

    def __init__(self, dropped: Counter[str], max_aircraft: int) -> None:
        from geoatf.tracking import index, loop  # numba is slow to import, and `geoatf --help` has no need of it

        self._track_reports, self._bucket_of, self._dropped = loop.track_reports, index.bucket_of, dropped
        # Pages of zeros take no memory until they are written, and rows are used from the first on.
        self._tracks = np.zeros(1 + max_aircraft, records.TRACK)
        self._chains = np.zeros(1 + 2 * max_aircraft, records.CHAIN)
        self._index = np.zeros(1 << (2 * max_aircraft).bit_length(), np.int32)  # the first track in each bucket
        self._totals = np.zeros(1, records.TOTALS)
        self._totals["tracks"] = self._totals["chains"] = 1
        self._tracks[["key", "heard_ms", "fast_ms"]][0] = NO_KEY, NEVER_MS, NEVER_MS
        self._counts = self._totals["dropped"][0, 1:]
        cells, fix = np.zeros(_SKY_CELLS, records.EXCESS), np.zeros(1, records.FIX)
        airfields = ground.airfields()[ground.airfields()[:, 0].argsort()].T.copy()
        self._tables = self._index, self._tracks, self._chains, cells, airfields, self._totals, fix
        self._aircraft = self._count_again_at = 0

    def track(self, reports: Reports, partition: int | Ints = 0) -> Trails:
        """One trail for each report that is an anchor. Each partition has its own tracks.

        `partition` is one number, or one for each report.
        """
        if reports.dtype != REPORT or not reports.flags.carray:
            reports = Reports(as_rows(np.require(reports, REPORT, ["C", "A", "W"])))
        numbers, trails = reports.view(_REPORT_NUMBERS), np.empty(4 + len(reports) // 64, _TRAIL_NUMBERS)
        partitions, row, count = np.array(partition, np.int64, ndmin=1), 0, 0
        if len(partitions) not in (1, len(reports)):
            raise ValueError(f"{len(partitions)} partitions were given for {len(reports)} reports")
        while True:
            row, count = self._track_reports(numbers, row, partitions, trails, count, *self._tables)
            if row == len(reports):
                break
            if count == len(trails):
                trails.resize(min(2 * count, count + len(reports) - row), refcheck=False)
            else:
                self._make_room(int(reports["time_ms"][row]))
        trails.resize(count, refcheck=False)
        if any(counts := self._counts.tolist()):
            self._dropped.update({reason: count for reason, count in zip(_REASONS, counts, strict=True) if count})
            self._counts.fill(0)
        return Trails(as_rows(trails.view(TRAIL)))

    def forget(self, partition: int) -> None:
        rows = self._rows()
        self._free(rows[self._tracks["key"][rows] >> 32 == partition])

    def __len__(self) -> int:
        """How many addresses are being heard: those within the longest gap of one of their partition's last reports.

        It is for display, and is counted again only after as many reports as there are tracks.
        """
        if (arrivals := int(self._totals["arrivals"][0])) >= self._count_again_at:
            rows = self._rows()
            key, heard_ms, arrival = (self._tracks[name][rows] for name in ("key", "heard_ms", "arrival"))
            heard = np.zeros(len(rows), np.bool_)
            for partition in np.unique(key >> 32):
                own = np.flatnonzero(key >> 32 == partition)
                # About a second of frames, which has some from each source
                last_ms = np.sort(heard_ms[own[arrival[own] >= arrival[own].max() - 64 - 5 * self._aircraft]])
                before, after = (last_ms.searchsorted(heard_ms[own] + gap_ms) for gap_ms in (-MAX_GAP_MS, MAX_GAP_MS))
                heard[own] = after > before
            self._aircraft, self._count_again_at = len(np.unique(key[heard])), arrivals + len(rows)
        return self._aircraft

    def _rows(self) -> Ints:
        return np.flatnonzero(self._tracks["key"][: self._totals["tracks"][0]] != NO_KEY)

    def _make_room(self, time_ms: int) -> None:
        """Free a sixteenth of a full table: the tracks whose last reports arrived longest ago.

        Tracks that were never confirmed go first while they are many, so that a flood of false addresses pushes out
        only itself. A track of about the newcomer's time may be live, and stays. If all are, the newcomer is refused.
        """
        rows = self._rows()
        rows = rows[np.argsort(self._tracks["arrival"][rows])]
        unconfirmed = rows[~self._chains["confirmed"][self._tracks["leader"][rows]]]
        oldest = (unconfirmed if 4 * len(unconfirmed) >= len(rows) else rows)[: 1 + len(rows) // 16]
        silent = oldest[np.abs(self._tracks["heard_ms"][oldest] - time_ms) > MAX_GAP_MS]
        self._free(silent)
        if len(silent) < len(oldest):  # this takes time, so it is not tried again for each report
            self._totals["full_until"] = self._totals["arrivals"] + len(rows)

    def _free(self, rows: Ints) -> None:
        """Take tracks out, and link the index and the free rows anew."""
        if not len(rows):
            return
        self._tracks["key"][rows], self._count_again_at = NO_KEY, 0
        key = self._tracks["key"][1 : self._totals["tracks"][0]]
        # The free rows are one more list, beyond the last bucket.
        lists = np.where(key == NO_KEY, len(self._index), self._bucket_of(key, len(self._index)))  # type: ignore[arg-type]
        order = np.argsort(lists, kind="stable")
        lists, rows = lists[order], order + 1
        begins = np.r_[True, lists[1:] != lists[:-1]]
        self._tracks["next"][rows] = np.r_[np.where(begins[1:], 0, rows[1:]), 0]
        self._index.fill(0)
        self._index[lists[begins][:-1]], self._totals["free"] = rows[begins][:-1], rows[begins][-1]
