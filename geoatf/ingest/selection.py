"""Parts of the input: a time range, or an area."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from geoatf.errors import GeoATFError
from geoatf.ingest.options import Options, Time
from geoatf.ingest.times import parse_time
from geoatf.reports import Box, Kind, Reports, is_state, screen
from geoatf.tracking.tracker import Tracker
from geoatf.tracking.trails import samples
from geoatf.units import Mask

_MOST_AIRCRAFT = 100_000
_OFFSET = re.compile(r"\+(\d+(?:\.\d+)?)([smh]?)")


def _bound(time: Time | None, default_ms: float) -> Callable[[int], float]:
    """A time in milliseconds, given that of the first report."""
    if isinstance(time, str) and (offset := _OFFSET.fullmatch(time)):
        return lambda first_ms: first_ms + float(offset[1]) * {"m": 60_000, "h": 3_600_000}.get(offset[2], 1000)
    time_ms = parse_time(time) * 1000 if time else default_ms
    return lambda _: time_ms


class Selection:
    """Keeps the reports within the options' time range and box, of batches that come in time order."""

    def __init__(self, options: Options, dropped: Counter[str]) -> None:
        self._dropped, self._ranged = dropped, bool(options.since or options.until)
        self._since_ms, self._until_ms = _bound(options.since, -np.inf), _bound(options.until, np.inf)
        self._fence = Fence(options.box, dropped) if options.box else None
        self._first_ms: int | None = None
        self.finished = False  # the range has ended, so there is no need to read on

    def __call__(self, reports: Reports) -> Reports:
        if self._ranged and len(times := reports["time_ms"]):
            self._first_ms = self._first_ms or int(times[0])
            early = times < self._until_ms(self._first_ms)
            self.finished = not early[len(times) // 2 :].any()
            within = early & (times >= self._since_ms(self._first_ms))
            reports = reports.compress(screen({"outside_time_range": within}, self._dropped))
        return self._fence(reports) if self._fence else reports

    def of(self, batches: Iterable[Reports]) -> Iterator[Reports]:
        count = 0
        for batch in map(self, batches):
            count += len(batch)
            if len(batch):
                yield batch
            if self.finished:
                break
        if not count:
            where = "--bbox WEST,SOUTH,EAST,NORTH" if self._dropped["outside_box"] else "--since and --until"
            raise GeoATFError(f"no report lies within {where}. `geoatf inspect` shows when and where the input is")


class Fence:
    """Keeps the reports of aircraft while they are in a box.

    A frame does not show its position, so frames go by where their aircraft was last located, every 15 s.
    """

    def __init__(self, box: Box, dropped: Counter[str]) -> None:
        self._holds, self._dropped = box.holds, dropped
        self._tracker = Tracker(Counter(), _MOST_AIRCRAFT)
        self._inside: set[int] = set()

    def __call__(self, reports: Reports) -> Reports:
        state = is_state(reports)
        keep = self._holds(reports["lat"], reports["lon"])
        if not state.all():
            keep[~state] = self._follow(reports.compress(~state))
        return reports.compress(screen({"outside_box": keep}, self._dropped))

    def _follow(self, frames: Reports) -> Mask:
        address = frames["address"]
        inside = np.isin(address, list(self._inside))
        positions = np.flatnonzero(frames["kind"] <= Kind.ODD)
        trails = self._tracker.track(frames.take(positions))
        fixes = samples(trails)
        holds = self._holds(fixes["lat"], fixes["lon"])
        for row, plane, now in zip(positions[trails["row"]], trails["address"].tolist(), holds.tolist(), strict=True):
            if now != (plane in self._inside):
                self._inside ^= {plane}
                inside[row:][address[row:] == plane] = now
        return inside
