"""Forecasts from any model beside the truth, and beside dead reckoning from the same instants."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from geoatf import geodesy, points
from geoatf.points import Points, numbers
from geoatf.scoring.errors import axis_errors_m, distance_m
from geoatf.scoring.truth import Flown, Truth
from geoatf.units import Floats

_COLUMNS = ["true_lat", "true_lon", "true_alt_m", "error_m", "along_error_m", "cross_error_m", "alt_error_m"]
SCHEMA = pa.schema([*points.SCHEMA, *((name, pa.float64()) for name in [*_COLUMNS, "dead_reckoning_error_m"])])


@dataclass(frozen=True)
class Misses:
    """Errors mean something only where `truth.known`."""

    truth: Truth
    distance_m: Floats  # [n, 5, 16], infinite for a path that is not there
    by_axis_m: Floats  # [n, 5, 16, (along, cross, alt)]
    reckoned_distance_m: Floats  # [n, 16]
    reckoned_alt_m: Floats  # [n, 16]

    @classmethod
    def of(cls, forecasts: Points, flown: Flown) -> "Misses":
        address, time_s = forecasts.address, forecasts.time_s
        truth, (here, reckoned) = flown.after(address, time_s), flown.dead_reckoning(address, time_s)
        row, rank = np.nonzero(forecasts.present)
        paths, true, anchor = forecasts.paths[row, rank], truth.points[row], here[row, None]
        distances_m, by_axis_m = np.full(forecasts.paths.shape[:3], np.inf), np.zeros(forecasts.paths.shape)
        distances_m[row, rank] = distance_m(paths, true)
        by_axis_m[row, rank] = axis_errors_m(geodesy.to_chart(anchor, paths), geodesy.to_chart(anchor, true))
        reckoned_alt_m = np.abs(reckoned - truth.points)[..., 2]
        return cls(truth, distances_m, by_axis_m, distance_m(reckoned, truth.points), reckoned_alt_m)


def with_truth(forecasts: Points, flown: Flown) -> pa.Table:
    """The table of points, with the columns of `SCHEMA`. They are null where the recording does not show the truth."""
    misses, (row, rank) = Misses.of(forecasts, flown), np.nonzero(forecasts.present)
    distances_m, reckoned_m = misses.distance_m[row, rank, :, None], misses.reckoned_distance_m[row, :, None]
    values = np.concatenate([misses.truth.points[row], distances_m, misses.by_axis_m[row, rank], reckoned_m], -1)
    values[..., :2], values[..., 2:] = values[..., :2].round(6), values[..., 2:].round(1)
    values[~misses.truth.known[row]] = np.nan
    return pa.table([*forecasts.table().columns, *map(numbers, np.moveaxis(values, -1, 0))], schema=SCHEMA)
