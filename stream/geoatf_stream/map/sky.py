"""The latest forecast and trail of every aircraft, and the open alerts."""

from dataclasses import dataclass

from geoatf.conflicts.timing import STANDS_S
from geoatf.messages import Alert, Forecast
from geoatf_stream.map.clock import StreamClock

_TRAIL_POINTS = 16
_ALERT_STANDS_S = 2 * STANDS_S  # in case the alert service stops before it ends an alert

Point = tuple[float, float, float, float]  # time, lat, lon, alt_m


@dataclass(slots=True)
class Aircraft:
    forecast: Forecast
    trail: list[Point]
    revision: int
    heard_at: float


class Sky:
    """`at` is always a wall-clock time."""

    def __init__(self) -> None:
        self.aircraft: dict[str, Aircraft] = {}
        self.alerts: dict[str, tuple[Alert, float]] = {}
        self.clock = StreamClock()
        self.revision = 0

    def add(self, forecast: Forecast, at: float) -> None:
        trail, follows = [], False
        if known := self.aircraft.get(forecast.icao24):
            last = known.forecast
            gap_s = forecast.time - last.time
            if -STANDS_S <= gap_s < 0:
                return
            if follows := 0 < gap_s <= STANDS_S:
                trail = [*known.trail[1 - _TRAIL_POINTS :], (last.time, last.lat, last.lon, last.alt_m)]
            elif gap_s == 0:
                trail = known.trail
        self.revision += 1
        self.aircraft[forecast.icao24] = Aircraft(forecast, trail, self.revision, at)
        self.clock.hear(forecast.time, follows, at)

    def add_alert(self, alert: Alert, at: float) -> None:
        if alert.state == "end":
            self.alerts.pop(alert.id, None)
        else:
            self.alerts[alert.id] = alert, at

    def expire(self, at: float) -> None:
        """Drops what is old both by its own time and by when it came, which spares a partition that runs behind."""
        now_s, speed = self.clock.now_s(at), self.clock.speed

        def stands(time_s: float, heard_at: float, span_s: float) -> bool:
            return abs(now_s - time_s) <= span_s or (at - heard_at) * speed <= span_s

        self.aircraft = {key: a for key, a in self.aircraft.items() if stands(a.forecast.time, a.heard_at, STANDS_S)}
        self.alerts = {key: a for key, a in self.alerts.items() if stands(a[0].time, a[1], _ALERT_STANDS_S)}

    def search(self, text: str, most: int = 8) -> list[Forecast]:
        """By callsign or address, those that begin with the text first."""
        text, found = text.strip().upper(), []
        for key, each in self.aircraft.items() if text else ():
            names = [name for name in ((each.forecast.callsign or "").upper(), key.upper()) if text in name]
            if names:
                found.append((min((name.index(text), len(name), name) for name in names), key))
        return [self.aircraft[key].forecast for _, key in sorted(found)[:most]]
