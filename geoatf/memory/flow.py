"""Flow memory as the rest of the library sees it."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from geoatf.geodesy import RADIUS_M
from geoatf.memory import search, store
from geoatf.memory.layout import PASS, PASSES
from geoatf.memory.query import MOTION
from geoatf.messages import SAMPLE, Samples
from geoatf.rows import as_rows
from geoatf.tracking.windows import Windows
from geoatf.units import Mask

BLOCKS = 1_200_000  # 19 million samples: three months of 36 aircraft in the air at a time, with no thinning
PLACES = 1 << 20
_BLOCKS_AT_A_TIME = 1 << 14

Passes = NDArray[np.void]  # [n, PASSES] of `PASS`, most alike first


class FlowMemory:
    """Keeps the latest passes through each place. A search sees only what happened before its own time."""

    def __init__(self, max_age_s: float = math.inf, blocks: int = BLOCKS, places: int = PLACES) -> None:
        self._store, self._scratch = store.allocate(blocks, places), search.new_scratch()
        self.max_age_s = max_age_s

    @property
    def size_bytes(self) -> int:
        """The most that it will ever hold."""
        tables = self._store.tails, self._store.starts, self._store.places, self._store.flights
        return sum(array.nbytes for arrays in (self._store[:2], *tables) for array in arrays)

    def remember(self, samples: Samples) -> None:
        everyone = np.ones(len(samples), np.bool_)
        self._add_and_search(samples, everyone, ~everyone, np.empty(0, MOTION))

    def observe(self, samples: Samples, sound: Mask, ready: Mask, windows: Windows) -> Passes:
        """Remembers the samples that are sound, and finds the passes for the windows of those that are ready."""
        motions = np.empty(len(windows.anchor), MOTION)
        motions["speed_mps"], motions["course_rad"] = windows.speed_mps, windows.course_rad
        motions["climb_mps"], motions["height_m"] = windows.velocity_mps[:, 2], windows.height_m
        return self._add_and_search(samples, sound.copy(), ready.copy(), motions)

    def _add_and_search(self, samples: Samples, sound: Mask, ready: Mask, motions: NDArray[np.void]) -> Passes:
        passes, callsigns = np.zeros((len(motions), PASSES), PASS), samples["callsign"].copy().view("<i8")
        rows = np.require(samples, SAMPLE, ["C", "W"])  # numba would compile again for another layout
        search.add_and_search(
            self._store, rows, callsigns, sound, ready, motions, float(self.max_age_s), self._scratch, passes
        )
        return passes

    def contents(self) -> Iterator[Samples]:
        """All that it holds, in the order in which it came. `remember` takes it back."""
        blocks, points = self._store.blocks, self._store.points.reshape(-1, store.BLOCK)
        used = np.flatnonzero(blocks["serial"])
        used = used[blocks["serial"][used].argsort()]
        for first in range(0, len(used), _BLOCKS_AT_A_TIME):
            numbers = used[first : first + _BLOCKS_AT_A_TIME]
            block, point = blocks[numbers], points[numbers]
            samples = np.zeros(point.shape, SAMPLE)
            samples["time_ms"] = block["first_ms"][:, None] + store.TICK_MS * point["ticks"].astype(np.int64)
            before = blocks[block["before"]]
            before_ms = np.where(before["after"] == numbers, before["last_ms"], block["first_ms"])
            samples["since_ms"] = np.diff(samples["time_ms"], prepend=before_ms[:, None])
            x, y, z = (point[axis].astype(np.float64) / RADIUS_M for axis in "xyz")
            samples["lat"], samples["lon"] = np.rad2deg(np.arctan2(z, np.hypot(x, y))), np.rad2deg(np.arctan2(y, x))
            samples["alt_m"] = point["alt_m"]
            samples["speed_mps"] = np.where(point["speed_dmps"] >= 0, point["speed_dmps"] / 10, np.nan)
            samples["address"], samples["callsign"] = block["address"][:, None], block["callsign"].view("S8")[:, None]
            yield Samples(as_rows(samples[np.arange(store.BLOCK) < block["count"][:, None]]))
