"""How far a forecast is from the truth, for NumPy arrays and torch tensors alike."""

from geoatf import geodesy
from geoatf.geodesy import Array


def distance_m(points: Array, truth: Array) -> Array:
    """The straight-line distance between points `[..., (lat, lon, alt_m)]`, as the paper measures it."""
    distance: Array = geodesy.library(points).linalg.norm(geodesy.to_ecef(points) - geodesy.to_ecef(truth), axis=-1)
    return distance


def mde_km(distances_m: Array, known: Array | None = None) -> Array:
    """The mean distance error, over every forecast and step whose truth is known."""
    mean_m: Array = distances_m.mean() if known is None else (distances_m * known).sum() / known.sum().clip(min=1)
    return mean_m / 1000  # type: ignore[no-any-return]


def axis_errors_m(path_m: Array, truth_m: Array) -> Array:
    """Absolute errors `[..., steps, (along, cross, alt)]` of a path. Both are offsets from the anchor.

    Along is the direction in which the path reaches each of its points.
    """
    xp = geodesy.library(path_m)
    legs_m = xp.concatenate([path_m[..., :1, :], path_m[..., 1:, :] - path_m[..., :-1, :]], -2)
    miss_m = abs(geodesy.turn(truth_m - path_m, xp.arctan2(legs_m[..., 0], legs_m[..., 1])))  # right, ahead, up
    errors_m: Array = xp.stack([miss_m[..., 1], miss_m[..., 0], miss_m[..., 2]], -1)
    return errors_m
