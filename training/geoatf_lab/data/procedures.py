"""Made-up routes, flown by several aircraft in turn, to train on beside the recordings.

Real recordings show few routes, and none that is flown exactly. Without these the network learns which manoeuvres
it has seen, and not that a route which all aircraft keep to will be kept to again.
"""

from collections import Counter

import numpy as np

from geoatf import geodesy
from geoatf.ingest.order import join
from geoatf.reports import Reports, from_states
from geoatf.units import Floats

WINDOWS_A_ROUTE = 400
_FIX_S = 3.0
_ELAPSED_S = np.arange(0, 780, _FIX_S)
_LEGS = 4
_TURN_MPS2, _TURN_RAD_PER_S = 4.0, np.deg2rad(3)
_FINAL_SHARE, _GLIDE = 0.2, np.tan(np.deg2rad(3))
_OPEN_SEA = (-58, -170), (-30, -90)  # where the ground is at sea level


def _route(rng: np.random.Generator, number: int) -> Reports:
    aircraft, final = rng.integers(2, 15), rng.random() < _FINAL_SHARE
    looseness = 10 ** rng.uniform(-3, 0) * (rng.random() < 0.8)

    def scatter(size: float, columns: int = 1) -> Floats:
        return looseness * size * rng.normal(size=(aircraft, columns))

    nominal_mps = rng.uniform(62, 85) if final else rng.uniform(70, 250)
    gain = 0 if final else rng.choice([0, rng.uniform(-0.3, 0.3)])
    speed_mps = nominal_mps * (1 + scatter(0.06)) * (1 + gain * _ELAPSED_S / _ELAPSED_S[-1])
    flown_m, length_m = speed_mps.cumsum(1) * _FIX_S, nominal_mps * _ELAPSED_S[-1]
    radius_m = max(nominal_mps**2 / _TURN_MPS2, nominal_mps / _TURN_RAD_PER_S)
    course_rad = rng.uniform(0, 2 * np.pi) + scatter(0.02) + 0 * flown_m
    alt_m = 304.8 * round(rng.uniform(0.4, 1) * (nominal_mps - 50) / 5 + 3) + scatter(200) + 0 * flown_m
    for _ in range(rng.integers(_LEGS)):
        start_m, angle_rad = (
            rng.uniform(0, 0.35 if final else 1) * length_m,
            rng.uniform(0.1, min(250 / nominal_mps, 2.2)),
        )
        taken = rng.random((aircraft, 1)) >= 0.3 * looseness
        course_rad += (
            rng.choice([-1, 1]) * taken * np.clip((flown_m - start_m - scatter(3000)) / radius_m, 0, angle_rad)
        )
    if final:
        alt_m = _GLIDE * np.clip(length_m - flown_m, 0, rng.uniform(0.3, 1) * length_m)
    for _ in range(0 if final else rng.integers(_LEGS - 1)):
        start_m, levels = rng.uniform(-0.2, 1) * length_m, rng.integers(1, 12)
        change_m = np.clip((flown_m - start_m - scatter(3000)) * rng.uniform(3, 12) / nominal_mps, 0, 304.8 * levels)
        alt_m += change_m * (rng.choice([-1, 1]) if alt_m.min() > 304.8 * (levels + 2) else 1)

    velocity_mps = np.stack([speed_mps * np.sin(course_rad), speed_mps * np.cos(course_rad)], -1)
    ground_m = (velocity_mps.cumsum(1) - velocity_mps / 2) * _FIX_S + scatter(700, 2)[:, None]
    points = geodesy.from_chart(np.r_[rng.uniform(*_OPEN_SEA), 0], np.concatenate([ground_m, alt_m[..., None]], -1))
    return _states(rng, number, points, speed_mps)


def _states(rng: np.random.Generator, number: int, points: Floats, speed_mps: Floats) -> Reports:
    here, aircraft = points[:, 1:-1], len(points)
    east_m, north_m, up_m = np.moveaxis(
        geodesy.to_chart(here, points[:, 2:]) - geodesy.to_chart(here, points[:, :-2]), -1, 0
    )
    starts_s = rng.uniform(90, 1200) * rng.uniform(0.7, 1.3, aircraft).cumsum()
    return from_states(
        Counter(),
        time_s=(starts_s[:, None] + _ELAPSED_S[1:-1]).ravel(),
        address=np.repeat(16 * number + np.arange(aircraft), here.shape[1]),
        lat=here[..., 0].ravel(),
        lon=here[..., 1].ravel(),
        alt_m=here[..., 2].ravel(),
        speed_mps=speed_mps[:, 1:-1].ravel(),
        track_deg=np.rad2deg(np.arctan2(east_m, north_m)).ravel(),
        vertical_rate_mps=up_m.ravel() / (2 * _FIX_S),
        on_ground=here[..., 2].ravel() <= 0,
    )


def procedures(routes: int, seed: int) -> Reports:
    rng = np.random.default_rng(seed)
    reports = join([_route(rng, number) for number in range(routes)])
    return reports.take(np.argsort(reports["time_ms"], kind="stable"))
