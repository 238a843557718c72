"""Answers a page's question: what is in my view that I do not have yet?

The page sends back the cursor of its last answer, so the server keeps nothing for it and a slow one costs nothing.
"""

import heapq
import zlib
from typing import Any, NamedTuple

import msgspec
import numpy as np

from geoatf import geodesy
from geoatf.messages import Alert, Forecast
from geoatf_stream.map.sky import Aircraft, Sky

MOST_IN_VIEW = 6000
MOST_DETAILED = 1200  # with more in view, no trails are sent, and only the next point or two of each path
MOST_ALERTS = 40


class Box(NamedTuple):
    west: float
    south: float
    east: float  # past 180 where the box crosses the date line
    north: float

    def holds(self, place: Forecast | Alert) -> bool:
        return self.south <= place.lat <= self.north and (place.lon - self.west) % 360 <= self.east - self.west


class Cursor(msgspec.Struct):
    run: str
    revision: int
    box: Box
    detailed: bool


class Question(msgspec.Struct):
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


def answer(sky: Sky, question: Question, run: str, at: float) -> dict[str, Any]:
    in_view = {key: each for key, each in sky.aircraft.items() if question.box.holds(each.forecast)}
    count, detailed = len(in_view), len(in_view) <= MOST_DETAILED
    if count > MOST_IN_VIEW:  # an even sample, and the same one each time
        share = 2**32 * MOST_IN_VIEW // count
        in_view = {key: each for key, each in in_view.items() if zlib.crc32(key.encode()) < share}
    now_s = sky.clock.now_s(at)
    alerts = heapq.nsmallest(
        MOST_ALERTS,
        (alert for alert, _ in sky.alerts.values()),
        key=lambda alert: (not question.box.holds(alert), max(alert.loss_time, now_s), alert.id),
    )
    named = [question.selected or "", *(key for alert in alerts for key in alert.aircraft)]
    changed = {key: _summary(sky.aircraft[key], True) for key in named if key in sky.aircraft}
    had, unchanged = question.cursor, []
    if had and (had.run, had.detailed) != (run, detailed):
        had = None
    for key, each in in_view.items():
        if had and each.revision <= had.revision and had.box.holds(each.forecast):
            unchanged.append(key)
        elif key not in changed:
            changed[key] = _summary(each, detailed)
    selected = sky.aircraft.get(question.selected or "")
    return {
        "cursor": Cursor(run, sky.revision, question.box, detailed),
        "time": now_s,
        "speed": 0 if sky.clock.is_paused(at) else sky.clock.speed,
        "total": len(sky.aircraft),
        "inView": count,
        "changed": list(changed.values()),
        "unchanged": unchanged,
        "alerts": alerts,
        "alertTotal": len(sky.alerts),
        "selected": selected and _detail(selected.forecast),
        "home": _home(sky) if question.home else None,
    }
