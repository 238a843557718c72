"""What the page shows of the selected aircraft: its whole forecast, and how its earlier ones turned out."""

from typing import Any

import numpy as np

from geoatf import geodesy
from geoatf.messages import Forecast, Path
from geoatf.units import STEPS, Floats
from geoatf_stream.api.aircraft import Aircraft


def points_of(forecast: Forecast, path: Path) -> list[tuple[float, float, float, float]]:
    """(time, lat, lon, alt_m) from the anchor on."""
    times_s = [forecast.time + forecast.step_s * k for k in range(1, STEPS + 1)]
    anchor = forecast.time, forecast.lat, forecast.lon, forecast.alt_m
    return [anchor, *zip(times_s, path.lat, path.lon, path.alt_m, strict=True)]


def _anchor(forecast: Forecast) -> Floats:
    return np.array([forecast.lat, forecast.lon, forecast.alt_m])


def _velocity_mps(forecast: Forecast) -> Floats:
    """East, north and up."""
    return geodesy.turn(np.array([0, forecast.speed_mps, forecast.vertical_rate_mps]), -np.deg2rad(forecast.track_deg))


def _reckoned(forecast: Forecast) -> Floats:
    ahead_s = forecast.step_s * np.arange(STEPS + 1)
    points = geodesy.from_chart(_anchor(forecast), ahead_s[:, None] * _velocity_mps(forecast))
    return np.column_stack([forecast.time + ahead_s, points])


def _outcome(earlier: Forecast, latest: Forecast) -> dict[str, Any]:
    """An earlier forecast up to the latest anchor, which is a real position, and how far from that it ends."""
    points = np.array(points_of(earlier, earlier.path))
    times_s, offsets_m = points[:, 0], geodesy.to_chart(_anchor(earlier), points[:, 1:])
    expected_m = np.array([np.interp(latest.time, times_s, axis) for axis in offsets_m.T])
    truth_m, ago_s = geodesy.to_chart(_anchor(earlier), _anchor(latest)), latest.time - earlier.time
    error_m, reckoned_error_m = expected_m - truth_m, ago_s * _velocity_mps(earlier) - truth_m
    expected = [latest.time, *geodesy.from_chart(_anchor(earlier), expected_m).tolist()]
    return {
        "ago": ago_s,
        "points": [*points[times_s < latest.time].tolist(), expected],
        "error": float(np.hypot(*error_m[:2])),
        "altError": float(error_m[2]),
        "reckonedError": float(np.hypot(*reckoned_error_m[:2])),
    }


def detail(aircraft: Aircraft) -> dict[str, Any]:
    forecast = aircraft.forecast()
    return {
        "forecast": forecast,
        "reckoned": _reckoned(forecast).tolist(),
        "alternatives": [
            {"probability": each.probability, "points": points_of(forecast, each.path)}
            for each in forecast.alternatives
        ],
        "earlier": [_outcome(earlier, forecast) for earlier in aircraft.earlier_forecasts()],
    }
