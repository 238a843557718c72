"""Flow memory as the rest of the library sees it."""

import numpy as np
from numpy.typing import NDArray

from geoatf.memory import layout, search, store
from geoatf.messages import Samples
from geoatf.tracking.windows import Windows
from geoatf.units import Floats, Mask

# 20,000 aircraft for six hours, with room for the part-filled block at the end of each track: 0.82 GB in all.
BLOCKS = 1_900_000
PLACES = 1 << 20
_JUMP_MS = 30 * 60_000
_JUMP_SAMPLES = 16


def _airlines(samples: Samples) -> NDArray[np.uint32]:
    """A callsign's first three letters as a number, or 0."""
    return np.asarray(samples["callsign"], "S3").astype("S4").view(np.uint32)


class FlowMemory:
    """Keeps the latest passes through each place. A search sees only what happened before its own time."""

    def __init__(self, max_age_s: float = layout.MAX_AGE_S, blocks: int = BLOCKS, places: int = PLACES) -> None:
        self._size = blocks, places
        self._store = store.allocate(blocks, places)
        self._recent_ms = np.empty(0, np.int64)
        self._clock_ms = 0
        self.max_age_s = max_age_s

    @property
    def size_bytes(self) -> int:
        """The most that it will ever hold."""
        return sum(array.nbytes for array in self._store)

    @property
    def capacity_samples(self) -> int:
        return len(self._store.points)

    def remember(self, samples: Samples) -> None:
        sound = (np.abs(samples["lat"]) <= 90) & (np.abs(samples["lon"]) <= 180) & np.isfinite(samples["alt_m"])
        samples = samples.compress(sound)
        store.add_all(self._store, samples, _airlines(samples))

    def observe(self, samples: Samples, ready: Mask, windows: Windows) -> Floats:
        """Remember the samples, and give the passes `[n, PASSES, ROWS, 3]` for the windows of those that are ready."""
        self._follow_clock(samples)
        east_mps, north_mps, up_mps = windows.velocity_mps.T
        height_m = np.maximum(windows.anchor[:, 2] - windows.field_alt_m, 0)
        motions = np.stack([np.hypot(east_mps, north_mps), windows.course_rad, up_mps, height_m], -1)
        passes = np.zeros((len(motions), layout.PASSES, layout.ROWS, 3), np.float32)
        ready = np.ascontiguousarray(ready)
        search.add_and_search(self._store, samples, _airlines(samples), ready, motions, float(self.max_age_s), passes)
        return passes

    def _follow_clock(self, samples: Samples) -> None:
        """After a lasting jump back in time, the latest passes would lie in the future and keep new ones out."""
        self._recent_ms = np.concatenate([self._recent_ms, samples["time_ms"]])[-_JUMP_SAMPLES:]
        if len(self._recent_ms) < _JUMP_SAMPLES:
            return
        if self._recent_ms.max() < self._clock_ms - _JUMP_MS:
            self._store, self._clock_ms = store.allocate(*self._size), 0
        self._clock_ms = max(self._clock_ms, int(self._recent_ms.min()))
