"""Parts of a recording: a time range, or an area."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from geoatf.reports import Kind, Reports, is_state, screen
from geoatf.tracking.tracker import Tracker
from geoatf.tracking.trails import samples
from geoatf.units import Floats, Mask

_MOST_AIRCRAFT = 100_000


def between(
    batches: Iterable[Reports],
    since_ms: Callable[[int], float],
    until_ms: Callable[[int], float],
    dropped: Counter[str],
) -> Iterator[Reports]:
    """The reports from one time up to another, each a function of the first report's time. Stops reading there."""
    first_ms = None
    for batch in batches:
        times = batch["time_ms"]
        first_ms = int(times[0]) if first_ms is None else first_ms
        early = times < until_ms(first_ms)
        yield batch.compress(screen({"outside_time_range": early & (times >= since_ms(first_ms))}, dropped))
        if not early[len(batch) // 2 :].any():
            return


class Fence:
    """Keeps the reports of aircraft while they are in a box. `west` above `east` spans the date line.

    A frame does not show its position, so frames go by where their aircraft was last located, every 15 s.
    """

    def __init__(self, west: float, south: float, east: float, north: float, dropped: Counter[str]) -> None:
        self._west, self._width, self._south, self._north = west, east - west + 360 * (east < west), south, north
        self._dropped = dropped
        self._tracker = Tracker(Counter(), _MOST_AIRCRAFT)
        self._inside: set[int] = set()

    def _holds(self, lat: Floats, lon: Floats) -> Mask:
        holds: Mask = (lat >= self._south) & (lat <= self._north) & ((lon - self._west) % 360 <= self._width)
        return holds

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
