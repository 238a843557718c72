"""Where the ground is, so that the path of a landing aircraft stops at it."""

from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from geoatf.units import FOOT_M, Floats, Ints

# A point sees its own cell and the next on each side: 14 to 28 km north and south, which is about as far as
# an aircraft flies in the last four minutes of an approach.
_CELLS_PER_DEG = 8
_ROWS, _COLUMNS = 180 * _CELLS_PER_DEG + 1, 360 * _CELLS_PER_DEG
_NO_FIELD = np.iinfo(np.int16).max


def _cells(lat: Floats, lon: Floats) -> tuple[Ints, Ints]:
    return ((lat + 90) * _CELLS_PER_DEG).astype(np.intp), ((lon + 180) * _CELLS_PER_DEG).astype(np.intp) % _COLUMNS


@cache
def airfields() -> Floats:
    """[n, (lat, lon, elevation_m)]"""
    with files("airportsdata").joinpath("airports.csv").open(encoding="utf-8") as table:
        header = [name.strip('"') for name in next(table).strip().split(",")]
        columns = [header.index(name) for name in ("lat", "lon", "elevation")]
        return np.loadtxt(table, delimiter=",", quotechar='"', comments=None, usecols=columns) * [1, 1, FOOT_M]


@cache
def _lowest_fields_m() -> NDArray[np.int16]:
    rows, columns_east = _cells(*airfields().T[:2])
    elevation_m = np.floor(airfields()[:, 2]).astype(np.int16)
    grid = np.full((_ROWS, _COLUMNS), _NO_FIELD, np.int16)
    for north in (-1, 0, 1):
        for east in (-2, -1, 0, 1, 2):  # cells are about half as wide as they are tall where most airports lie
            np.minimum.at(grid, (np.clip(rows + north, 0, _ROWS - 1), (columns_east + east) % _COLUMNS), elevation_m)
    grid[grid == _NO_FIELD] = 0
    return grid


def field_alt_m(points: Floats) -> Floats:
    """The elevation of the lowest airfield near each point, or sea level where there is none."""
    return _lowest_fields_m()[_cells(points[..., 0], points[..., 1])].astype(np.float32)
