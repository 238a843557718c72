"""One aircraft's recent forecasts, and its own clock.

A topic may mix live sites, wrong clocks and fast replays, so an aircraft's age is never read from another's time. It
is the wall time since its forecast arrived, and its own forecasts say how fast its time runs.
A name that ends in `at` is a time on this host's clock.
"""

from itertools import pairwise
from typing import NamedTuple

import msgspec

from geoatf.messages import Forecast
from geoatf.units import STEP_S, STEPS
from geoatf_stream.api.silences import Silence

LIVE_WITHIN_S = 30.0  # a forecast this close to the host's clock is of the present
KEPT_S = 90.0  # of its own time, for which a silent aircraft is kept

_FOLLOWS_WITHIN_S = 60.0  # forecasts further apart than this do not join into one trail
_OVERDUE_S = 3.0  # of wall time, after the next forecast was due
_KEPT_WALL_S = 10.0
_FASTEST = 1000.0  # times real time
_JITTER = 1.25
_RATE_ANCHORS = 5  # the rate is measured over this many
_EARLIER_EVERY_S = 55.0  # about one forecast a minute is kept, to compare with where the aircraft then flew

_decode = msgspec.json.Decoder(Forecast).decode


class Anchor(NamedTuple):
    time: float
    lat: float
    lon: float
    alt_m: float
    heard_at: float


def _rate(first: Anchor, last: Anchor) -> float:
    return (last.time - first.time) / max(last.heard_at - first.heard_at, 1e-3)


class Aircraft:
    """Forecasts are kept as JSON, which takes a quarter of the memory of the decoded message."""

    __slots__ = ("_earlier", "anchor", "callsign", "due_at", "icao24", "message", "rate", "revision", "squawk", "trail")

    def __init__(self, icao24: str) -> None:
        self.icao24 = icao24
        self.anchor: Anchor  # this and the fields of the latest forecast are set by the first `take`
        self.trail: list[Anchor] = []  # oldest first, and ending with `anchor`
        self.rate = 1.0  # seconds of its time to a second of wall time
        self.revision = 0
        self._earlier: list[tuple[float, bytes]] = []

    def take(self, forecast: Forecast, message: bytes, at: float, fastest: float) -> bool:
        """Makes a forecast the latest, unless it is late or belongs to another source's use of this address."""
        gap_s = forecast.time - self.anchor.time if self.trail else float("inf")
        if gap_s == 0:  # the last duplicate wins, but is no sign of life
            at = self.trail.pop().heard_at
        elif not 0 < gap_s <= _FOLLOWS_WITHIN_S:
            if self.trail and not self._gives_way(forecast.time, at):
                return False
            self.trail, self._earlier = [], []
        self.anchor = Anchor(forecast.time, forecast.lat, forecast.lon, forecast.alt_m, at)
        self.trail = [*self.trail[-STEPS:], self.anchor]
        self.message, self.callsign, self.squawk = message, forecast.callsign, forecast.squawk
        if not self._earlier or forecast.time - self._earlier[-1][0] >= _EARLIER_EVERY_S:
            self._earlier = [*self._earlier[-4:], (forecast.time, message)]
        self._set_clock(fastest)
        return True

    def _gives_way(self, time_s: float, at: float) -> bool:
        """While this aircraft is being heard, only a time that is nearer the present can replace its own."""
        if -_FOLLOWS_WITHIN_S <= time_s - self.anchor.time < 0:
            return False
        return self.is_stale(at) or abs(time_s - at) < abs(self.anchor.time - at)

    def _set_clock(self, fastest: float) -> None:
        recent = self.trail[-_RATE_ANCHORS:]
        last = self.anchor
        if abs(last.time - last.heard_at) <= LIVE_WITHIN_S:
            self.rate = 1.0  # also just after a backlog, which came fast
        elif len(recent) > 1:
            # Several intervals even out the jitter of arrival. The last one alone shows at once that a burst is over.
            self.rate = min(_rate(recent[0], last), _JITTER * _rate(recent[-2], last), fastest, _FASTEST)
        else:
            self.rate = fastest if fastest <= _FASTEST else 1.0
        # A polled source gives its forecasts at uneven intervals, such as 10 s and then 20 s.
        longest_s = max([STEP_S, *(b.time - a.time for a, b in pairwise(recent))])
        self.due_at = last.heard_at + min(longest_s, 2 * STEP_S) / self.rate

    def is_stale(self, at: float) -> bool:
        return at > self.due_at + _OVERDUE_S

    def silence(self) -> Silence:
        return Silence(self.icao24, self.due_at, self.rate)

    def stale_after_s(self) -> float:
        return self.due_at + _OVERDUE_S - self.anchor.heard_at

    def time_s(self, at: float) -> float:
        """Its own time, which stops where its next forecast was due."""
        return self.anchor.time + max(min(at, self.due_at) - self.anchor.heard_at, 0) * self.rate

    def forecast(self) -> Forecast:
        return _decode(self.message)

    def earlier_forecasts(self) -> list[Forecast]:
        """Those whose paths reach to the present anchor, newest first."""
        kept = reversed(self._earlier)
        return [_decode(message) for time_s, message in kept if 0 < self.anchor.time - time_s <= STEPS * STEP_S + 1]


def is_gone(silent_s: float, rate: float) -> bool:
    """After `silent_s` of wall time. The wall limit allows for the hiccups of a fast replay."""
    return silent_s * rate > KEPT_S and silent_s > _KEPT_WALL_S
