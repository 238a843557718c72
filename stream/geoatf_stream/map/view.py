"""Answers a page's request for what is in its view and new to it.

The page sends back the cursor of its last answer, so the server keeps nothing for it and a slow one costs nothing.
"""

import heapq
import statistics
import zlib
from typing import Any, Literal

import msgspec
import numpy as np

from geoatf.reports import Box
from geoatf_stream.api.aircraft import Aircraft
from geoatf_stream.api.sky import SAME_CLOCK_S, Sky, addresses_of
from geoatf_stream.api.status import status_of
from geoatf_stream.map.detail import detail, points_of
from geoatf_stream.map.listing import warnings

MOST_IN_VIEW = 6000
MOST_WITH_PATHS = 1200
MOST_WITH_ALTERNATIVES = 300
EMERGENCIES = frozenset({"7500", "7600", "7700"})

_LIKELY = 0.15  # a less likely alternative is drawn only for the selected aircraft
_MOST_FOUND, _MOST_EMERGENCIES = 8, 10
_HOME_DEG = 4.0
_SPREAD_WALL_S = 4.0  # the aircraft of one fast replay are this far apart, which is minutes of their own time

Extent = Literal["position", "path", "alternatives"]  # how much is sent of each aircraft


class Cursor(msgspec.Struct):
    run: str
    revision: int
    zones_revision: int
    box: Box
    extent: Extent


class Request(msgspec.Struct):
    box: Box
    cursor: Cursor | None = None
    selected: str | None = None
    opened: str | None = None  # the id of an alert or a zone event
    search: str = ""
    home: bool = False


def _summary(aircraft: Aircraft, extent: Extent, at: float) -> dict[str, Any]:
    forecast = aircraft.forecast()
    points = points_of(forecast, forecast.path)
    likely = [each for each in forecast.alternatives if each.probability >= _LIKELY and extent == "alternatives"]
    trail = [(anchor.time, anchor.lat, anchor.lon, anchor.alt_m) for anchor in aircraft.trail[:-1]]
    return {
        "id": aircraft.icao24,
        "callsign": forecast.callsign,
        "squawk": forecast.squawk,
        "category": forecast.category,
        "time": forecast.time,
        "age": round(at - aircraft.anchor.heard_at, 2),
        "staleAfter": round(aircraft.stale_after_s(), 2),
        "rate": round(aircraft.rate, 3),
        "speed": forecast.speed_mps,
        "climb": forecast.vertical_rate_mps,
        "points": points[:5:2] if extent == "position" else trail + points,
        "others": [points_of(forecast, each.path) for each in likely],
    }


def _brief(aircraft: Aircraft) -> dict[str, Any]:
    anchor = aircraft.anchor
    names = {"id": aircraft.icao24, "callsign": aircraft.callsign, "squawk": aircraft.squawk}
    return names | {"lat": anchor.lat, "lon": anchor.lon, "alt": anchor.alt_m}


def _search(sky: Sky, text: str) -> list[Aircraft]:
    """By part of a callsign or address, or a whole squawk. Those that begin with the text come first."""
    text, found = text.strip().upper(), []
    for icao24, each in sky.aircraft.items() if text else ():
        names = [name for name in ((each.callsign or "").upper(), icao24.upper()) if text in name]
        if names := [text] if each.squawk == text else names:
            found.append((min((name.index(text), len(name), name) for name in names), icao24))
    return [sky.aircraft[icao24] for _, icao24 in heapq.nsmallest(_MOST_FOUND, found)]


def _home(sky: Sky) -> Box | None:
    """A box around the busiest place. One around everything might show only the sea between two sites."""
    if not sky.aircraft:
        return None
    points = np.array([(each.anchor.lon, each.anchor.lat) for each in sky.aircraft.values()])
    cells, counts = np.unique(points // _HOME_DEG, axis=0, return_counts=True)
    middle = (cells[counts.argmax()] + 0.5) * _HOME_DEG
    offsets = (points - middle + 180) % 360 - 180
    near = offsets[(np.abs(offsets) <= 1.5 * _HOME_DEG).all(axis=1)]
    corners = middle + np.quantile(near, [0, 1] if len(near) < 20 else [0.15, 0.85], axis=0)
    return Box(*corners.ravel().tolist())


def _clock(sky: Sky, in_view: list[Aircraft]) -> dict[str, float] | None:
    """For the page's header alone: the newest report on the clock that most of the aircraft in view share."""
    if not (aircraft := in_view or list(sky.aircraft.values())):
        return None
    last_at = max(each.anchor.heard_at for each in aircraft)
    aircraft = [each for each in aircraft if not each.is_stale(last_at)]
    usual_s = statistics.median_low(each.anchor.time for each in aircraft)
    rates = [each.rate for each in aircraft if abs(each.anchor.time - usual_s) <= SAME_CLOCK_S]
    span_s = SAME_CLOCK_S + _SPREAD_WALL_S * (max(rates) - 1)
    alike = (each.anchor for each in sky.aircraft.values() if abs(each.anchor.time - usual_s) <= span_s)
    newest = max(alike, key=lambda anchor: anchor.time)
    delay_s = newest.heard_at - newest.time
    return {"time": newest.time, "span": span_s, "delay": delay_s, "rate": statistics.median_high(rates)}


def answer(sky: Sky, request: Request, at: float) -> dict[str, Any]:
    shown = in_view = sky.within(request.box)
    count = len(in_view)
    extent: Extent = "position" if count > MOST_WITH_PATHS else "path"
    extent = "alternatives" if count <= MOST_WITH_ALTERNATIVES else extent
    if count > MOST_IN_VIEW:  # sample by a hash of the address, so that the same aircraft stay on the map
        shown = [each for each in in_view if zlib.crc32(each.icao24.encode()) < 2**32 * MOST_IN_VIEW // count]

    listed = warnings(sky, request.box, request.opened, at)
    emergencies = [each for each in sky.aircraft.values() if each.squawk in EMERGENCIES]
    emergencies.sort(key=lambda each: (not request.box.holds(each.anchor.lat, each.anchor.lon), each.icao24))
    del emergencies[_MOST_EMERGENCIES:]
    selected = sky.aircraft.get(request.selected or "")
    named = [sky.aircraft.get(icao24) for each in listed for icao24 in addresses_of(each.message)]
    changed = {each.icao24: _summary(each, "alternatives", at) for each in (selected, *emergencies, *named) if each}

    cursor = request.cursor if request.cursor and request.cursor.run == sky.events.run else None
    unchanged = []
    for each in shown:
        has_it = cursor and cursor.extent == extent and each.revision <= cursor.revision
        if cursor and has_it and cursor.box.holds(each.anchor.lat, each.anchor.lon):
            unchanged.append(each.icao24)
        elif each.icao24 not in changed:
            changed[each.icao24] = _summary(each, extent, at)
    return {
        "cursor": Cursor(sky.events.run, sky.revision, sky.zones_revision, request.box, extent),
        "status": status_of(sky, at),
        "clock": _clock(sky, in_view),
        "share": len(shown) / count if count else 1,
        "changed": list(changed.values()),
        "unchanged": unchanged,
        "warnings": [each.for_page() for each in listed],
        "warningTotal": len(sky.alerts) + len(sky.zone_events),
        "emergencies": [_brief(each) for each in emergencies],
        "zones": None if cursor and cursor.zones_revision == sky.zones_revision else sky.outlines(),
        "selected": selected and detail(selected),
        "found": [_brief(each) for each in _search(sky, request.search)],
        "home": _home(sky) if request.home else None,
    }
