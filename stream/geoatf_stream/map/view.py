"""Answers a page's request for what is in its view and new to it.

The page sends back the cursor of its last answer, so the server keeps nothing for it and a slow one costs nothing.
"""

import heapq
import zlib
from typing import Any

import msgspec
import numpy as np

from geoatf import geodesy
from geoatf.messages import Forecast
from geoatf.reports import Box
from geoatf_stream.map.sky import Aircraft, Sky

MOST_IN_VIEW = 6000
MOST_DETAILED = 1200  # with more in view, no trails are sent, and only the next point or two of each path
MOST_ALERTS = 40


class Cursor(msgspec.Struct):
    run: str
    revision: int
    box: Box
    detailed: bool


class Request(msgspec.Struct):
    box: Box
    cursor: Cursor | None = None
    selected: str | None = None
    home: bool = False


def _summary(aircraft: Aircraft, detailed: bool) -> dict[str, Any]:
    f = aircraft.forecast
    steps = range(len(f.path.lat)) if detailed else (1, 3)
    ahead = [(f.time + f.step_s * (k + 1), f.path.lat[k], f.path.lon[k], f.path.alt_m[k]) for k in steps]
    return {
        "id": f.icao24,
        "callsign": f.callsign,
        "time": f.time,
        "speed": f.speed_mps,
        "climb": f.vertical_rate_mps,
        "points": [*(aircraft.trail if detailed else ()), (f.time, f.lat, f.lon, f.alt_m), *ahead],
    }


def _detail(forecast: Forecast) -> dict[str, Any]:
    """The whole message, and dead reckoning from the same anchor."""
    ahead_s = forecast.step_s * np.arange(len(forecast.path.lat) + 1)
    velocity = geodesy.turn(
        np.array([0, forecast.speed_mps, forecast.vertical_rate_mps]), -np.deg2rad(forecast.track_deg)
    )
    points = geodesy.from_chart(np.array([forecast.lat, forecast.lon, forecast.alt_m]), ahead_s[:, None] * velocity)
    return {"forecast": forecast, "reckoned": np.column_stack([forecast.time + ahead_s, points]).tolist()}


def _home(sky: Sky) -> Box | None:
    """A box around most of the traffic."""
    if not sky.aircraft:
        return None
    lat, lon = np.array([(each.forecast.lat, each.forecast.lon) for each in sky.aircraft.values()]).T
    middle = np.angle(np.exp(1j * np.deg2rad(lon)).sum(), deg=True)
    lon = (lon - middle + 180) % 360 - 180 + middle
    share = [0, 1] if len(lat) < 20 else [0.22, 0.78]
    return Box(*np.quantile([lon, lat], share, axis=1).ravel().tolist())


def answer(sky: Sky, request: Request, run: str, at: float) -> dict[str, Any]:
    box = request.box
    in_view = {key: each for key, each in sky.aircraft.items() if box.holds(each.forecast.lat, each.forecast.lon)}
    count, detailed = len(in_view), len(in_view) <= MOST_DETAILED
    if count > MOST_IN_VIEW:  # sample by a hash of the address, so that the same aircraft stay on the map
        share = 2**32 * MOST_IN_VIEW // count
        in_view = {key: each for key, each in in_view.items() if zlib.crc32(key.encode()) < share}
    now_s = sky.clock.now_s(at)
    alerts = heapq.nsmallest(
        MOST_ALERTS,
        (alert for alert, _ in sky.alerts.values()),
        key=lambda alert: (not box.holds(alert.lat, alert.lon), max(alert.loss_time, now_s), alert.id),
    )
    named = [request.selected or "", *(key for alert in alerts for key in alert.aircraft)]
    changed = {key: _summary(sky.aircraft[key], True) for key in named if key in sky.aircraft}
    had, unchanged = request.cursor, []
    if had and (had.run, had.detailed) != (run, detailed):
        had = None  # the server has restarted, or the page holds too little of each aircraft
    for key, each in in_view.items():
        if had and each.revision <= had.revision and had.box.holds(each.forecast.lat, each.forecast.lon):
            unchanged.append(key)
        elif key not in changed:
            changed[key] = _summary(each, detailed)
    selected = sky.aircraft.get(request.selected or "")
    return {
        "cursor": Cursor(run, sky.revision, box, detailed),
        "time": now_s,
        "speed": 0 if sky.clock.is_paused(at) else sky.clock.speed,
        "total": len(sky.aircraft),
        "inView": count,
        "changed": list(changed.values()),
        "unchanged": unchanged,
        "alerts": alerts,
        "alertTotal": len(sky.alerts),
        "selected": selected and _detail(selected.forecast),
        "home": _home(sky) if request.home else None,
    }
