"""Straight flight between the points of a path.

A pair of aircraft is laid out in the plane below one of them. A horizontal vector is a complex number of metres:
east + north * 1j. So `abs` is its length, and multiplying by 1j turns it left.
"""

import math
from typing import Any, NamedTuple

from geoatf.compiled import helper
from geoatf.units import STEPS

Triple = tuple[float, float, float]


class Leg(NamedTuple):
    """An aircraft at one instant on one of its paths, and how it moves from there."""

    position: complex
    velocity: complex
    alt_m: float
    climb_mps: float
    airspace: int


class Relative(NamedTuple):
    """One aircraft as seen from another."""

    offset: complex
    velocity: complex
    above_m: float
    climb_mps: float


@helper
def dot(a: complex, b: complex) -> float:
    return a.real * b.real + a.imag * b.imag


@helper
def length(vector: complex) -> float:
    """As `abs`, which guards against overflow at several times the cost."""
    return math.sqrt(dot(vector, vector))


@helper
def direction(vector: complex) -> complex:
    """Of length 1. What does not move faces east."""
    size = length(vector)
    return vector * (1 / size) if size > 1e-6 else 1 + 0j


@helper
def step_at(row: Any, time_s: float) -> tuple[int, float]:
    """The step that a forecast is in at a time, and the share of it that has been flown."""
    steps = (time_s - row.time_s) / row.step_s
    step = min(int(steps + 1e-4), STEPS - 1)
    return step, steps - step


@helper
def between(values: Any, step: int, share: float) -> Triple:
    """The first three columns of a forecast's values, part of the way through a step."""
    return (
        values[step, 0] + (values[step + 1, 0] - values[step, 0]) * share,
        values[step, 1] + (values[step + 1, 1] - values[step, 1]) * share,
        values[step, 2] + (values[step + 1, 2] - values[step, 2]) * share,
    )


@helper
def _in_plane(point: Any, axes: Any) -> complex:
    position: complex = point[0] * axes[0] + point[1] * axes[1] + point[2] * axes[2]
    return position


@helper
def leg_at(row: Any, path: int, time_s: float, axes: Any) -> Leg:
    step, share = step_at(row, time_s)
    start, end = row.point[path, step], row.point[path, step + 1]
    position = _in_plane(start, axes)
    flown, climbed_m = _in_plane(end, axes) - position, end[3] - start[3]
    airspace = int(row.airspace[path, step + (share >= 0.5)])
    return Leg(
        position + flown * share,
        flown * (1 / row.step_s),
        start[3] + climbed_m * share,
        climbed_m / row.step_s,
        airspace,
    )


@helper
def flown_on(leg: Leg, time_s: float) -> Leg:
    """Straight ahead, at the same height."""
    return Leg(leg.position + leg.velocity * time_s, leg.velocity, leg.alt_m, leg.climb_mps, leg.airspace)


@helper
def stretch_s(first: Any, second: Any, time_s: float, end_s: float) -> float:
    """For how long both aircraft fly straight: up to the next point of either forecast."""
    first_s = first.step_s - (time_s - first.time_s + 1e-3) % first.step_s
    second_s = second.step_s - (time_s - second.time_s + 1e-3) % second.step_s
    span_s: float = min(min(first_s, second_s) + 1e-3, end_s - time_s)
    return span_s


@helper
def relative(a: Leg, b: Leg) -> Relative:
    return Relative(b.position - a.position, b.velocity - a.velocity, b.alt_m - a.alt_m, b.climb_mps - a.climb_mps)


@helper
def nearest_s(offset: complex, velocity: complex, span_s: float) -> float:
    """When, from 0 to `span_s`, a moving offset is shortest."""
    return min(max(-dot(offset, velocity) / (dot(velocity, velocity) + 1e-12), 0.0), span_s)


@helper
def nearest_m(offset: complex, velocity: complex, span_s: float) -> float:
    return length(offset + velocity * nearest_s(offset, velocity, span_s))
