"""Tracks with known answers, as state vectors or as frames."""

from collections import Counter

import numpy as np

from geoatf import Forecaster, geodesy
from geoatf.frames import from_frames, remainders
from geoatf.reports import from_states
from geoatf.simulator import encoder

START_S = 1_767_268_800


def fly(
    seconds=400, *, at=(48.0, 2.0, 9000.0), speed_mps=200.0, course_deg=90.0, climb_mps=0.0, turn_s=np.inf,
    address=0xF001, start_s=START_S, interval_s=0.5, **fields,
):  # fmt: skip
    """State vectors of a straight flight, which turns 90 degrees right at 3 degrees a second from `turn_s` on."""
    elapsed_s = np.arange(0, seconds + interval_s, interval_s)
    course_rad = np.deg2rad(course_deg + 3 * np.clip(elapsed_s - turn_s, 0, 30))
    velocity = np.stack(
        [speed_mps * np.sin(course_rad), speed_mps * np.cos(course_rad), climb_mps + 0 * course_rad], -1
    )
    points = geodesy.from_chart(np.array(at), (velocity.cumsum(0) - velocity[0]) * interval_s)
    east_m, north_m, _ = geodesy.to_chart(points[:-1], points[1:]).T
    lat, lon, alt_m = points[:-1].T
    columns = {"lat": lat, "lon": lon, "alt_m": alt_m, "speed_mps": speed_mps, "vertical_rate_mps": climb_mps}
    columns |= {"track_deg": np.rad2deg(np.arctan2(east_m, north_m)) % 360} | fields
    return from_states(Counter(), time_s=start_s + elapsed_s[:-1], address=address, **columns)


def merged(*streams):
    reports = np.concatenate(streams, dtype=streams[0].dtype)
    return reports[np.argsort(reports["time_ms"], kind="stable")]


def as_frames(states, type_code=11):
    """A velocity frame and then a position frame, even and odd in turn, for each state vector."""
    address, time_s = states["address"], states["time_ms"] / 1000
    odd = np.arange(len(states)) % 2
    positions = encoder.position_frames(address, states["lat"], states["lon"], states["alt_m"], odd, type_code)
    velocities = encoder.velocity_frames(address, states["speed_mps"], states["track_deg"], states["vertical_rate_mps"])
    return merged(from_frames(Counter(), time_s - 0.1, velocities), from_frames(Counter(), time_s, positions))


def rewritten(reports, first, width, value):
    """Frames with `value` in so many bits from bit `first` on, counted over the whole frame, and a new parity."""
    bits = np.unpackbits(reports["frame"], axis=1)
    bits[:, first : first + width], bits[:, 88:] = value >> np.arange(width)[::-1] & 1, 0
    frames = np.packbits(bits, axis=1)
    frames[:, 11:] = remainders(frames)[:, None] >> np.array([16, 8, 0]) & 255
    return from_frames(Counter(), reports["time_ms"] / 1000, frames)


def jittered(states, sigma_m, seed=0):
    """With this much noise in each position, on each horizontal axis."""
    points = np.stack([states["lat"], states["lon"], states["alt_m"]], -1)
    noise_m = np.random.default_rng(seed).normal(0, [sigma_m, sigma_m, 0], points.shape)
    result = states.copy()
    result["lat"], result["lon"], _ = geodesy.from_chart(points, noise_m).T
    return result


def tracked(*batches):
    """The trails that are ready, and the counts of what was dropped."""
    forecaster = Forecaster("dead-reckoning")
    trails = np.concatenate([forecaster.track(batch) for batch in batches])
    return trails[trails["ready"]], forecaster.dropped


def forecast(reports, model="dead-reckoning", **options):
    return Forecaster(model, **options).update(reports)


def distance_m(points, others):
    return np.linalg.norm(geodesy.to_ecef(points) - geodesy.to_ecef(others), axis=-1)


def where(states, times_s):
    """Where the state vectors put the aircraft at these times."""
    columns = states["lat"], np.unwrap(states["lon"], period=360), states["alt_m"]
    return np.stack([np.interp(times_s, states["time_ms"] / 1000, column) for column in columns], -1)
