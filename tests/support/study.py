"""Synthetic state vectors: ten-minute flights that turn, climb and descend at steady rates."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from geoatf import geodesy
from geoatf.reports import from_states
from geoatf_lab.data.recordings import Recording

START_S = 1_700_000_000
APART_S = 1000


def columns(count, origin=(50.0, 8.0), interval_s=5, duration_s=600, seed=0):
    """Flight k starts `k * APART_S` after START_S. By k % 3 it climbs, is level, or descends."""
    rng, time_s, parts = np.random.default_rng(seed), np.arange(0.0, duration_s, interval_s), []
    for k in range(count):
        speed_mps, rate_mps = rng.uniform(120, 220), (5.0, 0.0, -5.0)[k % 3]
        track_rad = rng.uniform(0, 1) + (k % 2) * 0.005 * time_s
        steps_m = np.stack([speed_mps * np.sin(track_rad), speed_mps * np.cos(track_rad), 0 * time_s + rate_mps], -1)
        lat, lon, alt_m = geodesy.from_chart(np.array([*origin, 8000]), steps_m.cumsum(0) * interval_s).T
        flight = (
            START_S + k * APART_S + time_s,
            0x400000 + k,
            lat,
            lon,
            alt_m,
            speed_mps,
            np.rad2deg(track_rad),
            rate_mps,
        )
        parts.append(np.broadcast_arrays(*flight))
    names = "time_s", "address", "lat", "lon", "alt_m", "speed_mps", "track_deg", "vertical_rate_mps"
    return dict(zip(names, map(np.concatenate, zip(*parts, strict=True)), strict=True))


def recording(table, **cuts):
    return Recording("synthetic", from_states(Counter(), **table), **cuts)


def write(path, table):
    """As OpenSky names the columns."""
    names = "time", "icao24", "lat", "lon", "baroaltitude", "velocity", "heading", "vertrate"
    named = dict(zip(names, table.values(), strict=True))
    pq.write_table(pa.table(named | {"icao24": [f"{address:06x}" for address in table["address"]]}), path)
    return str(path)
