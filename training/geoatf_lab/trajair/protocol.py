"""TrajAir's windows and its two measures.

Positions are in km: x along the runway from its threshold, y to the left of it, and z the altitude.
"""

from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from geoatf.errors import GeoATFError
from geoatf.units import Floats, Ints, Mask

SEEN_S, AHEAD_S = 16, np.arange(5, 121, 5)
PATHS = 5
_COLUMNS = ["scene", "second", "aircraft", "x_km", "y_km", "z_km", "wind_x_mps", "wind_y_mps"]


@dataclass(frozen=True)
class Scenes:
    """One row for each second of each aircraft, sorted by scene, aircraft and second."""

    scene: Ints
    second: Ints
    run: Ints  # numbers the runs of consecutive seconds of one aircraft
    position_km: Floats
    wind_mps: Floats

    @classmethod
    def read(cls, path: Path) -> "Scenes":
        try:
            table = pq.read_table(path, columns=_COLUMNS)
        except pa.ArrowException:
            raise GeoATFError(f"{path} is not a Parquet file with the columns {', '.join(_COLUMNS)}") from None
        table = table.sort_by([(name, "ascending") for name in ("scene", "aircraft", "second")])
        scene, second, aircraft, *values = (column.to_numpy() for column in table.columns)
        position_km, wind_mps = np.stack(values[:3], -1, dtype="f4"), np.stack(values[3:], -1, dtype="f4")
        if not (np.isfinite(position_km).all() and np.isfinite(wind_mps).all()):
            raise GeoATFError(f"{path} has a row without a position or a wind")
        breaks = (np.diff(scene) != 0) | (np.diff(aircraft) != 0) | (np.diff(second) != 1)
        return cls(scene, second, np.r_[0, np.cumsum(breaks)][: len(scene)], position_km, wind_mps)

    def join(self, other: "Scenes") -> "Scenes":
        other = replace(other, run=other.run + self.run.max(initial=0) + 1)
        return Scenes(*(np.r_[getattr(self, field.name), getattr(other, field.name)] for field in fields(self)))

    def __getitem__(self, rows: Mask) -> "Scenes":
        return Scenes(*(getattr(self, field.name)[rows] for field in fields(self)))

    def anchors(self) -> Ints:
        """The last seen row of each window."""
        span = SEEN_S + AHEAD_S[-1] - 1
        return np.flatnonzero(self.run[:-span] == self.run[span:]) + SEEN_S - 1


@dataclass(frozen=True)
class Windows:
    history_km: Floats  # [n, 16, 3], a second apart
    truth_km: Floats  # [n, 24, 3], 5 s apart
    wind_mps: Floats  # [n, 2]
    scene: Ints

    @classmethod
    def of(cls, scenes: Scenes) -> "Windows":
        rows = scenes.anchors()
        return cls(
            history_km=scenes.position_km[rows[:, None] + np.arange(1 - SEEN_S, 1)],
            truth_km=scenes.position_km[rows[:, None] + AHEAD_S],
            wind_mps=scenes.wind_mps[rows],
            scene=scenes.scene[rows],
        )

    def __len__(self) -> int:
        return len(self.scene)

    def __getitem__(self, rows: Mask | Ints | slice) -> "Windows":
        return Windows(*(getattr(self, field.name)[rows] for field in fields(self)))


def constant_velocity(windows: Windows) -> Floats:
    """One path, which goes on as in the last second."""
    before_km, last_km = windows.history_km[:, -2, None], windows.history_km[:, -1, None]
    paths_km: Floats = (last_km + (last_km - before_km) * AHEAD_S[:, None])[:, None]
    return paths_km


def score(paths_km: Floats, windows: Windows) -> tuple[float, float]:
    """minADE and minFDE of `[n, paths, 24, 3]`: the least mean and the least final distance, each on its own."""
    distance_km = np.linalg.norm(paths_km - windows.truth_km[:, None], axis=-1)
    return float(distance_km.mean(2).min(1).mean()), float(distance_km[..., -1].min(1).mean())
