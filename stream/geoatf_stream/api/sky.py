"""What stands now: every aircraft's latest forecast, the open alerts and zone events, and who is checking.

A name that ends in `at` is a time on this host's clock.
"""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Generic, TypeVar

import msgspec
import numpy as np

from geoatf.messages import Alert, Forecast, Heartbeat, ZoneEvent, ZoneOutline
from geoatf.reports import Box, address_of, address_text
from geoatf_stream.api.aircraft import KEPT_S, Aircraft, is_gone
from geoatf_stream.api.events import Event, EventLog, Place
from geoatf_stream.api.silences import REMEMBERED_S, Silence
from geoatf_stream.api.source import Source

MOST_AIRCRAFT = 200_000
MOST_MESSAGE_BYTES = 16_384
SAME_CLOCK_S = 120.0  # times that are further apart are taken to be of different sources

_LATEST_S = 1e11  # the year 5138, which a browser can still write as a date
_HIGHEST_M = 1e6
_MOST_PLACES = 32

Message = TypeVar("Message", Alert, ZoneEvent)


@dataclass(slots=True)
class Open(Generic[Message]):
    """An alert or a zone event that has not ended."""

    message: Message
    heard_at: float
    places: list[Place]  # where it has been, so that its end reaches every stream that saw it


def addresses_of(message: Alert | ZoneEvent) -> tuple[str, ...]:
    return message.aircraft if isinstance(message, Alert) else (message.icao24,)


class Sky:
    def __init__(self, source: Source | None = None) -> None:
        self.source = source or Source()
        self.events = EventLog()
        self.aircraft: dict[str, Aircraft] = {}
        self.silences: dict[str, Silence] = {}  # the last of each aircraft that was dropped or came back
        self.alerts: dict[str, Open[Alert]] = {}
        self.zone_events: dict[str, Open[ZoneEvent]] = {}
        self.heartbeats: dict[str, tuple[Heartbeat, float]] = {}  # by instance, with when each came
        self.zones: dict[str, list[ZoneOutline]] = {}  # by instance
        self.answered_at: dict[str, float] = {}  # when Kafka last answered about each topic
        self.forecast_at = -math.inf  # when the last one came
        self.dropped: Counter[str] = Counter()
        self.revision = self.zones_revision = 0

    def _encode(self, message: Forecast | Alert | ZoneEvent) -> bytes | None:
        """One line of JSON in the documented form, whoever wrote the record, or None if it cannot be drawn."""
        encoded = msgspec.json.encode(message)
        on_earth = abs(message.lat) <= 90 and abs(message.lon) <= 180 and abs(message.alt_m) <= _HIGHEST_M
        if on_earth and 0 <= message.time < _LATEST_S and len(encoded) <= MOST_MESSAGE_BYTES:
            return encoded
        self.dropped["malformed"] += 1
        return None

    def add(self, forecast: Forecast, at: float) -> None:
        forecast.icao24 = icao24 = address_text(address_of(forecast.icao24))
        if not (message := self._encode(forecast)):
            return
        self.forecast_at = max(self.forecast_at, at)
        self.events.add(Event("forecast", message, (icao24,), [(forecast.lat, forecast.lon)]))
        if icao24 not in self.aircraft and len(self.aircraft) >= MOST_AIRCRAFT:
            self.dropped["too_many_aircraft"] += 1
            return
        aircraft = self.aircraft.get(icao24) or self.aircraft.setdefault(icao24, Aircraft(icao24))
        silence = aircraft.silence() if aircraft.trail and aircraft.is_stale(at) else self.silences.get(icao24)
        if aircraft.take(forecast, message, at, self.source.speed):
            aircraft.revision = self.revision = self.revision + 1
            if silence and not silence.is_over:
                self.silences[icao24] = silence._replace(is_over=True)

    def add_alert(self, alert: Alert, at: float) -> None:
        self._add_open(self.alerts, alert, at)

    def add_zone_event(self, event: ZoneEvent, at: float) -> None:
        self._add_open(self.zone_events, event, at)

    def _add_open(self, held: dict[str, Open[Message]], message: Message, at: float) -> None:
        if not (encoded := self._encode(message)):
            return
        place = message.lat, message.lon
        places = [*held.pop(message.id).places, place] if message.id in held else [place]
        if len(places) > _MOST_PLACES:
            del places[1:-1:2]
        if message.state != "end":
            held[message.id] = Open(message, at, places)
        told = places if message.state == "end" else [place]
        self.events.add(Event("alert" if isinstance(message, Alert) else "zone", encoded, addresses_of(message), told))

    def add_heartbeat(self, heartbeat: Heartbeat, at: float) -> None:
        self.heartbeats[heartbeat.instance] = heartbeat, at
        if heartbeat.zones is not None and heartbeat.zones != self.zones.get(heartbeat.instance, []):
            self.zones[heartbeat.instance] = heartbeat.zones
            self.zones_revision += 1

    def outlines(self) -> list[ZoneOutline]:
        """The zones that are being watched."""
        return list({zone.name: zone for zones in self.zones.values() for zone in zones}.values())

    def within(self, box: Box | None) -> list[Aircraft]:
        aircraft = list(self.aircraft.values())
        if box is None:
            return aircraft
        lat, lon = np.array([each.anchor.lat for each in aircraft]), np.array([each.anchor.lon for each in aircraft])
        return [aircraft[k] for k in np.flatnonzero(box.holds(lat, lon)).tolist()]

    def aircraft_of(self, message: Alert | ZoneEvent) -> list[Aircraft]:
        """Those that a message names, unless the address is now another source's, with another time."""
        named = filter(None, map(self.aircraft.get, addresses_of(message)))
        return [each for each in named if abs(each.anchor.time - message.time) <= SAME_CLOCK_S]

    def is_stale(self, held: Open[Message], at: float) -> bool:
        aircraft = self.aircraft_of(held.message)
        return len(aircraft) < len(addresses_of(held.message)) or any(each.is_stale(at) for each in aircraft)

    def expire(self, at: float) -> None:
        """Forgets what has been silent for long by its own clock. The last picture of an input that ended stays."""
        gone = self._landed_before_the_end() if self.source.ended else self._silent(at)
        for aircraft in gone:
            del self.aircraft[aircraft.icao24]
            if len(aircraft.trail) > 1:  # one forecast does not tell how fast its time ran
                self.silences[aircraft.icao24] = aircraft.silence()
        self.silences = {
            icao24: each for icao24, each in self.silences.items() if (at - each.due_at) * each.rate <= REMEMBERED_S
        }
        self._expire_open(self.alerts, at)
        self._expire_open(self.zone_events, at)
        for instance, (heartbeat, heard_at) in list(self.heartbeats.items()):
            if at - heard_at > heartbeat.valid_s:
                del self.heartbeats[instance]
                self.zones_revision += self.zones.pop(instance, None) is not None

    def _silent(self, at: float) -> list[Aircraft]:
        return [each for each in self.aircraft.values() if is_gone(at - each.anchor.heard_at, each.rate)]

    def _landed_before_the_end(self) -> list[Aircraft]:
        """An input that ends is one recording or simulation, played in the order of its times."""
        end_s = max((each.anchor.time for each in self.aircraft.values() if len(each.trail) > 1), default=0.0)
        return [each for each in self.aircraft.values() if each.anchor.time < end_s - KEPT_S]

    def _expire_open(self, held: dict[str, Open[Message]], at: float) -> None:
        """For when the alert service stops before it has ended them."""
        for key, each in list(held.items()):
            rate = min((aircraft.rate for aircraft in self.aircraft_of(each.message)), default=1.0)
            if is_gone(at - each.heard_at, rate):
                del held[key]
