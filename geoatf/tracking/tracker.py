"""Gives each report to its track in arrival order, and evicts the tracks that fall silent."""

from array import array
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from statistics import median_low
from typing import Any

import numpy as np

from geoatf.reports import REPORT, Kind, Reports
from geoatf.rows import as_rows
from geoatf.tracking.latest import LATEST, MAX_GAP_S, NO_KEY, UNHEARD
from geoatf.tracking.track import State, Track
from geoatf.tracking.trails import TRAIL, Column, Trails

# A history of 225 s, the longest gap before its first point, and two steps to lock on.
REBUILD_S = 360

_MAX_GAP_MS = MAX_GAP_S * 1000
_IDLE_MS = _MAX_GAP_MS + 50_000  # later than a track would end anyway, so that eviction changes no forecast
_STATE, _SURFACE = int(Kind.STATE), int(Kind.SURFACE)
_SWEEP_MS = 30_000
_CLOCK_REPORTS = 65
_CHUNK_ROWS = 16_384  # between looks at the clock
_INDEX_ENTRIES = 1 << 21  # at the planet's peak, one aircraft in a hundred shares its entry


@dataclass
class _Partition:
    tracks: dict[int, Track] = field(default_factory=dict)
    recent_ms: deque[int] = field(default_factory=lambda: deque(maxlen=_CLOCK_REPORTS))
    swept_ms: int = 0

    def sweep(self, reports: Reports) -> list[Track]:
        """Evict what two looks in a row find silent and far from the median time, so that wild times evict nothing."""
        self.recent_ms.extend(reports["time_ms"][-_CLOCK_REPORTS:].tolist())
        clock_ms, evicted = median_low(self.recent_ms), []
        if abs(clock_ms - self.swept_ms) >= _SWEEP_MS:
            self.swept_ms = clock_ms
            for address, track in list(self.tracks.items()):
                heard_ms = track.heard_ms
                idle = abs(clock_ms - heard_ms) > _IDLE_MS and (
                    track.spare is None or abs(clock_ms - track.spare.heard_ms) > _IDLE_MS
                )
                if idle and track.idle_ms == heard_ms:
                    evicted.append(self.tracks.pop(address))
                track.idle_ms = heard_ms if idle else None
        return evicted


class Tracker:
    """Turns reports into trails. The result depends on each aircraft's own reports and their order alone."""

    def __init__(self, dropped: Counter[str], max_aircraft: int) -> None:
        from geoatf.tracking.filing import file_reports  # numba is slow to import, and `--help` has no need of it

        self._file_reports, self._dropped = file_reports, dropped
        self._max_aircraft = max_aircraft
        self._partitions: defaultdict[int, _Partition] = defaultdict(_Partition)
        # Each track may have a spare. Slot 0 is no track's, since an empty index points at it.
        self._latest = np.zeros(2 * max_aircraft + 2, LATEST)
        self._latest[0] = UNHEARD
        self._columns = {name: self._latest[name] for name in LATEST.names or ()}
        self._slots, self._free_slots = 1, list[int]()
        self._index = np.zeros(_INDEX_ENTRIES, np.int32)

    def __len__(self) -> int:
        return sum(len(partition.tracks) for partition in self._partitions.values())

    def forget(self, partition: int) -> None:
        for track in self._partitions.pop(partition, _Partition()).tracks.values():
            self._release(track)

    def track(self, reports: Reports, partition: int = 0) -> Trails:
        """One trail for each report that is an anchor."""
        reports = Reports(as_rows(np.require(reports, REPORT, ["C", "A", "W"])))
        heads: list[tuple[int, int, int, bool, bytes]] = []
        samples = array("d")
        for first in range(0, len(reports), _CHUNK_ROWS):
            chunk = reports[first : first + _CHUNK_ROWS]
            self._take(chunk, partition, first, heads, samples)
            for track in self._partitions[partition].sweep(chunk):
                self._release(track)
        trails = np.zeros(len(heads), TRAIL)
        if heads:
            trails[["time_ms", "row", "address", "ready", "callsign"]] = heads
            trails["samples"] = np.frombuffer(samples).reshape(trails["samples"].shape)
            trails["sound"], trails["selected_alt_m"] = True, trails["samples"][:, -1, Column.SELECTED_ALT_M]
            trails["gnss_alt_m"] = trails["qnh_hpa"] = np.nan
        return Trails(as_rows(trails))

    def _take(self, reports: Reports, partition: int, first: int, heads: list[Any], samples: "array[float]") -> None:
        tracks, states, late = self._partitions[partition].tracks, reports[list(State._fields)], np.zeros(1, np.int64)
        stops = self._file_reports(reports, partition, self._index, self._latest, late)
        for row, address, time_ms, kind, payload, missing_entry in stops:
            if missing_entry >= 0:
                if track := self._place(tracks, address, time_ms):
                    self._index[missing_entry], self._columns["key"][track.slot] = track.slot, partition << 32 | address
                continue
            track, state = tracks[address], State._make(states.item(row)) if kind == _STATE else None
            if kind >= _SURFACE:
                track.touch_down(time_ms)
            elif chain := track.anchor(kind, time_ms, payload, state, self._dropped):
                heads.append((time_ms, first + row, address, chain.confirmed, track.callsign))
                samples += chain.samples
                if chain.confirmed and track.spare:
                    self._release(track.spare)
                    track.spare = None
        self._dropped.update(+Counter(repeated_or_late=int(late[0])))

    def _place(self, tracks: dict[int, Track], address: int, time_ms: int) -> Track | None:
        """The track for a report. If its time is far from the address's last, either of the two may be wild."""
        left = tracks.get(address)
        if left is None:
            if len(self) >= self._max_aircraft:
                self._dropped["too_many_aircraft"] += 1
                return None
            track = self._new(address, time_ms)
        elif abs(time_ms - left.heard_ms) <= _MAX_GAP_MS:
            track = left
        else:
            self._columns["key"][left.slot] = NO_KEY
            spare, left.spare = left.spare, None
            if spare is not None and abs(time_ms - spare.heard_ms) <= _MAX_GAP_MS:
                self._dropped["wild_time"] += 1
                track = spare
            else:
                if spare is not None:
                    left, spare = (spare, left) if spare.confirmed and not left.confirmed else (left, spare)
                    self._release(spare)
                track = self._new(address, time_ms)
            track.spare = left
        tracks[address] = track
        return track

    def _new(self, address: int, time_ms: int) -> Track:
        if not self._free_slots:
            self._free_slots.append(self._slots)
            self._slots += 1
        self._latest[self._free_slots[-1]] = UNHEARD
        return Track(self._columns, self._free_slots.pop(), address, time_ms)

    def _release(self, track: Track) -> None:
        self._columns["key"][track.slot] = NO_KEY
        self._free_slots.append(track.slot)
        if track.spare:
            self._release(track.spare)
