"""Writes the trail of a chain whose newest sample is an anchor, and says how far it can be trusted."""

from math import isnan, nan, sqrt

import numpy as np

from geoatf.compiled import helper
from geoatf.tracking import heights, motion
from geoatf.tracking.chain import slowest_aeroplane_mps, speed_mps
from geoatf.tracking.records import Record, Table
from geoatf.tracking.trails import TRAIL_SAMPLES, Column
from geoatf.units import STEP_S

# By NIC. Its radius is a limit that is hardly ever passed, and a jammed aircraft goes on by inertia, drifting slowly.
_INTEGRITY_SIGMAS_M = np.array([300.0, 300, 200, 200, 150, 100, 50, 0, 0, 0, 0, 0])
_SOUND_SIGMA_M = 60.0
_COLUMNS = len(Column)


@helper
def _write_samples(samples: Table, chain: Record, excess_m: float) -> None:
    """Every GNSS height takes today's excess, so that a new estimate does not look like a climb."""
    for place in range(TRAIL_SAMPLES):
        number, values = chain.sampled - TRAIL_SAMPLES + place, samples[place]
        if number < 0:
            for column in range(_COLUMNS):
                values[column] = nan
            continue
        sample = chain.samples[number % TRAIL_SAMPLES]
        values[Column.TIME_S.value] = sample.time_ms / 1000
        values[Column.LAT.value] = sample.lat
        values[Column.LON.value] = sample.lon
        values[Column.ALT_M.value] = sample.alt_m - excess_m * sample.from_gnss
        values[Column.SPEED_MPS.value] = sample.speed_mps
        values[Column.TRACK_DEG.value] = sample.track_deg
        values[Column.VERTICAL_RATE_MPS.value] = sample.vertical_rate_mps
        values[Column.SELECTED_ALT_M.value] = sample.selected_alt_m
        values[Column.ACCELERATION_MPS2.value] = sample.acceleration_mps2
        values[Column.TURN_DEG_PER_S.value] = sample.turn_deg_per_s
        values[Column.VERTICAL_ACCELERATION_MPS2.value] = sample.vertical_acceleration_mps2


@helper
def write_trail(trail: Record, chain: Record, cells: Table) -> None:
    """Fill all of a trail but its row and address."""
    fix, identity = chain.last, chain.identity
    any_gnss = False
    for place in range(min(chain.sampled, TRAIL_SAMPLES)):
        any_gnss |= chain.samples[place].from_gnss
    excess_m, excess_sigma_m = heights.estimate(cells, fix) if any_gnss else (0.0, 0.0)
    _write_samples(trail.samples, chain, excess_m)
    trail.time_ms, trail.source, trail.alt_from_gnss = fix.time_ms, fix.source, fix.from_gnss
    trail.callsign, trail.squawk, trail.category = identity.callsign, identity.squawk, identity.category
    trail.selected_alt_m, trail.qnh_hpa = identity.selected_alt_m, identity.qnh_hpa
    trail.gnss_alt_m = fix.alt_m if fix.from_gnss else fix.alt_m + fix.gnss_excess_m
    trail.alt_sigma_m = excess_sigma_m * fix.from_gnss

    noisy, young = motion.is_noisy(chain), fix.time_ms - chain.first_ms < 1000 * STEP_S
    if noisy:  # a later position is off by its own noise, as well as by the anchor's
        trail.position_sigma_m = sqrt(chain.motion.position_variance + chain.motion.cross_variance)
    else:
        trail.position_sigma_m = _INTEGRITY_SIGMAS_M[fix.nic] if fix.nic >= 0 else 0.0
    derived = isnan(fix.velocity.speed_mps + fix.velocity.track_deg)
    trail.velocity_sigma_mps = sqrt(chain.motion.velocity_variance) if noisy or (derived and young) else 0.0

    trail.ready = chain.confirmed and not chain.fault
    sure = not noisy and max(trail.position_sigma_m, trail.alt_sigma_m) < _SOUND_SIGMA_M
    # What is high and slow may be a balloon, and is forecast. But it may be spoofed, so nothing is learned from it.
    trail.sound = trail.ready and sure and speed_mps(chain) >= slowest_aeroplane_mps(fix.alt_m)
    if trail.sound and not fix.from_gnss:
        heights.note(cells, fix, identity.qnh_hpa)
