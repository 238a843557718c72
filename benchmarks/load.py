"""The load: real tracks, copied round the globe and broadcast as frames at a transponder's rates."""

from collections import Counter

import numpy as np

import geoatf
from geoatf import geodesy
from geoatf.ingest.order import join
from geoatf.messages import SAMPLE
from geoatf.reports import Kind
from geoatf.simulator.broadcast import START_S, broadcast
from geoatf.tracking.tracker import Tracker
from geoatf.tracking.trails import Column

SPAN_S = 900
MEMORY_S = 6 * 3600
_GRID_S = 15
_COPY_DEG = 137.508  # the golden angle, so that no copy lands on another


class Load:
    """`aircraft` flights of a recording that stay in the air for `SPAN_S`, as the simulator's `Traffic` has them."""

    def __init__(self, recording, aircraft):
        reports = join(list(geoatf.read(recording)))
        reports = reports[reports["kind"] == Kind.STATE]
        samples = Tracker(Counter(), 1 << 20).track(reports)[["address", "samples"]]
        newest, grid_s = (
            samples["samples"][:, -1],
            reports["time_ms"].min() / 1000 + 60 + np.arange(0, SPAN_S + 31, _GRID_S),
        )
        order = np.argsort(samples["address"], kind="stable")
        paths = []
        for rows in np.split(order, np.flatnonzero(np.diff(samples["address"][order])) + 1):
            times_s, lat, lon, alt_m = newest[rows, : Column.SPEED_MPS].T
            if times_s[0] <= grid_s[0] and times_s[-1] >= grid_s[-1] and np.diff(times_s).max() <= 60:
                paths.append([np.interp(grid_s, times_s, x) for x in (lat, np.unwrap(lon, period=360), alt_m)])
        paths = np.random.default_rng(0).permutation(np.transpose(paths, (0, 2, 1)))
        copy, flight = np.divmod(np.arange(aircraft), len(paths))
        self.aircraft, self.flights = aircraft, len(paths)
        self._paths = paths[flight] + (copy * _COPY_DEG)[:, None, None] * np.array([0, 1, 0])
        east_m, north_m, up_m = np.moveaxis(geodesy.to_chart(self._paths[:, :-1], self._paths[:, 1:]), -1, 0)
        speed_mps, track_deg = np.hypot(east_m, north_m) / _GRID_S, np.rad2deg(np.arctan2(east_m, north_m))
        self._velocities = np.stack([speed_mps, track_deg, up_m / _GRID_S], -1)
        self._callsigns = np.array([f"GA{chr(65 + place % 26)}{place // 26}" for place in range(aircraft)], "S8")

    def address(self, place, time_s):
        return 0x100000 + place

    def position(self, place, time_s):
        step, share = np.divmod(time_s / _GRID_S, 1)
        start, end = self._paths[place, step.astype(int)], self._paths[place, step.astype(int) + 1]
        points = start + (end - start) * share[:, None]
        points[:, 1] = (points[:, 1] + 180) % 360 - 180
        return points

    def velocity(self, place, time_s):
        return self._velocities[place, (time_s // _GRID_S).astype(int)]

    def selected_alt_m(self, place, time_s):
        return np.round(self._paths[place, -1, 2] / 304.8) * 304.8

    def callsign(self, place, time_s):
        return self._callsigns[place]

    def frames(self, seconds):
        """A batch for each second, with nothing lost."""
        return broadcast(self, self.aircraft, seconds)

    def history(self):
        """Six hours of the same flights under other addresses, lap by lap, to fill flow memory with."""
        steps = SPAN_S // _GRID_S
        step, place = np.divmod(np.arange(steps * self.aircraft), self.aircraft)
        lap = np.zeros(len(step), SAMPLE)
        lap["lat"], lap["lon"], lap["alt_m"] = self.position(place, step * float(_GRID_S)).T
        lap["speed_mps"], lap["callsign"] = self._velocities[place, step, 0], self._callsigns[place]
        lap["since_ms"] = np.where(step > 0, 1000 * _GRID_S, 0)
        for ago in range(MEMORY_S // SPAN_S, 0, -1):
            lap["time_ms"] = 1000 * (START_S - ago * SPAN_S + step * _GRID_S)
            lap["address"] = 0x100000 + ago * self.aircraft + place
            yield lap.copy()

    def forecaster(self, model="geoatf-flow"):
        forecaster = geoatf.Forecaster(model, device="cpu")
        for lap in self.history() if forecaster.has_memory else ():
            forecaster.remember(lap)
        return forecaster
