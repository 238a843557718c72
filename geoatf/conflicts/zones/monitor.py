"""The life of an aircraft's visit to a zone: it approaches, is inside, and then has left or turned away."""

import math
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import compress, takewhile
from typing import Literal, NamedTuple

import numpy as np
from msgspec.structs import replace

from geoatf.conflicts.areas import Area
from geoatf.conflicts.outline import Shape
from geoatf.conflicts.rules import Rules
from geoatf.conflicts.timing import MAX_LAG_S, STANDS_S
from geoatf.conflicts.zones.entry import ERRORS, Ways, chance_and_step, enter, enter_leg, fly, shape_for
from geoatf.conflicts.zones.pressure import NONE_NEEDED, Pressure
from geoatf.conflicts.zones.shapes import Zone
from geoatf.messages import Forecast, ZoneEvent
from geoatf.reports import is_time
from geoatf.units import Floats

_NEAR_DEG = 2.0  # 220 km: further than a forecast and its bounds reach
_HOLD = 0.5  # an open visit needs only this share of the threshold, so that it does not flap
_LEAVE_M = 30.0  # likewise, an aircraft that is inside leaves only when it is this far above or below
_MOST_AIRCRAFT = 200_000
_SILENT_INTERVALS = 1.5  # an aircraft that is heard seldom is lost after so many of its intervals
_LONGEST_INTERVAL_S = 100.0  # the tracker allows no more, so this is assumed until an aircraft has shown its own
_FLIGHTS = 4  # of one address at once: a replay may show an aircraft that is also flying now

_Key = tuple[str, int]


class _Finding(NamedTuple):
    status: Literal["approaching", "inside"]
    entry_s: float
    probability: float = 1.0
    reason: Literal["left", "turned_away"] | None = None


@dataclass(slots=True)
class _Aircraft:
    time_s: float  # of its newest forecast
    heard_s: float  # `ZoneMonitor._waited_s` when that came
    silence_s: float = STANDS_S  # after which it is lost
    anchor: tuple[float, float, float] | None = None
    visits: dict[str, ZoneEvent] = field(default_factory=dict)  # the last event of each that is open, by zone


class ZoneMonitor:
    """Takes forecasts as they arrive, and returns the events that they cause. It is used as `Monitor` is."""

    def __init__(self, zones: Iterable[Zone], rules: Rules | None = None) -> None:
        self.zones, self._rules = list(zones), rules or Rules()
        self._areas = [(zone, area) for zone in self.zones for area in zone.areas]
        self._west, self._south, self._east, self._north = np.reshape([a.box for _, a in self._areas], (-1, 4)).T
        self._near = np.zeros((181, 360), bool)  # by whole degrees from 90 S and from 0 E
        for _, area in self._areas:
            west, south, east, north = area.box
            poleward_deg = min(max(-south, north) + _NEAR_DEG, 89.4)
            wider_deg = _NEAR_DEG / math.cos(math.radians(poleward_deg))
            columns = np.arange(math.floor(west - wider_deg), math.ceil(east + wider_deg)) % 360
            self._near[max(int(south + 90 - _NEAR_DEG), 0) : math.ceil(north + 90 + _NEAR_DEG), columns] = True
        self._pressure = Pressure()
        self._aircraft: OrderedDict[_Key, _Aircraft] = OrderedDict()  # the longest silent first
        self._waited_s = 0.0

    @property
    def open(self) -> int:
        return sum(len(aircraft.visits) for aircraft in self._aircraft.values())

    def is_near(self, forecast: Forecast) -> bool:
        """Whether a forecast can matter to any zone."""
        on_earth = abs(forecast.lat) <= 90 and abs(forecast.lon) <= 180
        return on_earth and self._near[int(forecast.lat + 90), math.floor(forecast.lon) % 360]

    def update(self, forecasts: Iterable[Forecast]) -> list[ZoneEvent]:
        near = list(filter(self.is_near, forecasts))
        timed = compress(near, is_time(np.array([forecast.time for forecast in near])))
        events = [event for forecast in timed for event in self._follow(forecast)]
        while len(self._aircraft) > _MOST_AIRCRAFT:
            events += _lose(self._aircraft.popitem(last=False)[1])
        return events

    def waited(self, seconds: float) -> list[ZoneEvent]:
        """Tells it for how long every forecast has been read as it came, which ends the visits of silent aircraft."""
        self._waited_s += seconds
        silent = takewhile(lambda item: self._waited_s - item[1].heard_s > STANDS_S, self._aircraft.items())
        lost = [key for key, aircraft in silent if self._waited_s - aircraft.heard_s > aircraft.silence_s]
        return [event for key in lost for event in _lose(self._aircraft.pop(key))]

    def close(self) -> list[ZoneEvent]:
        """Ends every visit, since the stream has stopped."""
        gone, self._aircraft = self._aircraft, OrderedDict()
        return [event for aircraft in gone.values() for event in _lose(aircraft)]

    def restore(self, published: Iterable[ZoneEvent]) -> list[ZoneEvent]:
        """Takes over from an earlier run, given what it published. Visits to zones that have gone are ended."""
        names, events = {zone.name for zone in self.zones}, []
        for event in {event.id: event for event in published}.values():
            aircraft = self._aircraft.setdefault(self._key(event), _Aircraft(event.time, self._waited_s))
            aircraft.time_s = max(aircraft.time_s, event.time)
            if event.state != "end":
                if event.zone in names and event.zone not in aircraft.visits:
                    aircraft.visits[event.zone] = event
                else:
                    events.append(replace(event, state="end", reason="lost"))
        return events

    def _key(self, message: Forecast | ZoneEvent) -> _Key:
        """The flight of that address which is near in time, or else an unused one, or else the furthest in time."""
        keys = [(message.icao24, number) for number in range(_FLIGHTS)]
        apart_s = {key: abs(message.time - self._aircraft[key].time_s) for key in keys if key in self._aircraft}
        near = [key for key in apart_s if apart_s[key] <= MAX_LAG_S]
        return near[0] if near else max(keys, key=lambda key: apart_s.get(key, math.inf))

    def _follow(self, forecast: Forecast) -> Iterator[ZoneEvent]:
        aircraft = self._aircraft.setdefault(key := self._key(forecast), _Aircraft(-math.inf, self._waited_s))
        gap_s = forecast.time - aircraft.time_s
        if -MAX_LAG_S <= gap_s <= 0:  # late, or delivered again
            return
        if not 0 < gap_s <= aircraft.silence_s:
            yield from _lose(aircraft)
        interval_s = gap_s if 0 < gap_s <= _LONGEST_INTERVAL_S else _LONGEST_INTERVAL_S
        aircraft.silence_s = max(STANDS_S, _SILENT_INTERVALS * interval_s)
        self._pressure.learn(forecast)
        ways = Ways.of(forecast)
        lat, lon, alt_m = aircraft.anchor or ways.paths[0, 0]
        leg = np.array([(lat, (lon - forecast.lon + 180) % 360 - 180 + forecast.lon, alt_m), ways.paths[0, 0]])
        if in_reach := self._in_reach(ways, leg, aircraft):
            to_sea_level = self._pressure.correction(forecast)
            flights = cache(partial(fly, ways, ERRORS))
            for zone, areas in in_reach.items():
                add_m, sigma_m = NONE_NEEDED if zone.reference == "standard" else to_sea_level
                shapes = [shape_for(area, forecast.lon, add_m) for area in areas]
                last = aircraft.visits.pop(zone.name, None)
                findings = _flown(last, leg, shapes, aircraft.time_s, forecast.time) or self._foreseen(
                    last, forecast, ways, flights(sigma_m), shapes
                )
                for finding in findings:
                    yield (last := _event(last, forecast, zone, finding))
                if last and last.state != "end":
                    aircraft.visits[zone.name] = last
        aircraft.time_s, aircraft.heard_s = forecast.time, self._waited_s
        aircraft.anchor = forecast.lat, forecast.lon, forecast.alt_m
        self._aircraft.move_to_end(key)

    def _in_reach(self, ways: Ways, leg: Floats, aircraft: _Aircraft) -> dict[Zone, list[Area]]:
        """The areas that it may reach or has just passed, and the zones that it is visiting."""
        (west, south, east, north), (lat, lon, _) = ways.box(), leg[0].tolist()
        west, south, east, north = min(west, lon), min(south, lat), max(east, lon), max(north, lat)
        abreast = (self._east - west) % 360 <= (east - west) + (self._east - self._west)
        found: defaultdict[Zone, list[Area]] = defaultdict(list)
        for number in np.flatnonzero(abreast & (self._south <= north) & (self._north >= south)):
            found[self._areas[number][0]].append(self._areas[number][1])
        visited = [zone for zone in self.zones if zone.name in aircraft.visits] if aircraft.visits else []
        return {zone: [] for zone in visited} | found

    def _foreseen(
        self, last: ZoneEvent | None, forecast: Forecast, ways: Ways, flights: Floats, shapes: list[Shape]
    ) -> list[_Finding]:
        steps = np.full(flights.shape[:2], math.inf)
        for shape in shapes:
            enter(flights, shape, steps)
        chance, step = chance_and_step(ways.chances, steps, self._rules.look_ahead_s / forecast.step_s)
        if chance >= self._rules.threshold * (_HOLD if last else 1):
            return [_Finding("approaching", forecast.time + step * forecast.step_s, chance)]
        return [_Finding("approaching", last.entry_time, chance, "turned_away")] if last else []


def _flown(last: ZoneEvent | None, leg: Floats, shapes: list[Shape], from_s: float, to_s: float) -> list[_Finding]:
    """What an aircraft has done since its last forecast. A fast one can cross a small zone in that time."""
    was_inside = last is not None and last.status == "inside"
    found = [enter_leg(leg, shape, _LEAVE_M * was_inside) for shape in shapes]
    share, inside = min((share for share, _ in found), default=math.inf), any(inside for _, inside in found)
    if last and was_inside:
        return [_Finding("inside", last.entry_time, reason=None if inside else "left")]
    if not 0 < share <= 1:
        return [_Finding("inside", to_s)] if inside else []
    entry = _Finding("inside", from_s + share * (to_s - from_s))
    return [entry] if inside else [entry, entry._replace(reason="left")]


def _event(last: ZoneEvent | None, forecast: Forecast, zone: Zone, finding: _Finding) -> ZoneEvent:
    return ZoneEvent(
        v=1,
        id=last.id if last else f"{forecast.icao24}-{zone.name}-{round(forecast.time * 1000)}",
        state="end" if finding.reason else "update" if last else "new",
        time=forecast.time,
        zone=zone.name,
        icao24=forecast.icao24,
        callsign=forecast.callsign,
        status=finding.status,
        entry_time=round(finding.entry_s, 3),
        probability=round(finding.probability, 3),
        lat=forecast.lat,
        lon=forecast.lon,
        alt_m=forecast.alt_m,
        reason=finding.reason,
    )


def _lose(aircraft: _Aircraft) -> list[ZoneEvent]:
    visits, aircraft.visits, aircraft.anchor = aircraft.visits, {}, None
    return [replace(event, state="end", reason="lost") for event in visits.values()]
