"""Each aircraft's recent forecasts, so that one whose source runs behind is compared with those of its own time.

Nothing here rests on another aircraft's time. What is let go is chosen by order of arrival and capacity.
"""

from collections import OrderedDict, deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from geoatf.conflicts.index import Index
from geoatf.conflicts.timing import MAX_LAG_S, STANDS_S
from geoatf.units import STEP_S

MAX_FORECASTS = 200_000  # 400 MB: two and a half minutes of 20,000 aircraft
_LONGEST_INTERVAL_S = 150.0  # a longer gap is an outage, and not how often its source reports
_MOST_FLIGHTS = 8  # of one address


class Held(NamedTuple):
    """A forecast in the index."""

    address: int
    time_s: float
    callsign: str
    light: bool
    row: int
    interval_s: float  # since the aircraft's forecast before, or 0


@dataclass(slots=True, eq=False)
class Flight:
    """Forecasts of one address that follow each other. A wild time, a gap or an old replay starts another flight."""

    address: int
    heard_s: float  # on the host's clock
    forecasts: deque[Held] = field(default_factory=deque)
    confirmed: bool = False  # one forecast has followed another, so its time is not wild


class History:
    def __init__(self, index: Index) -> None:
        self.held: dict[int, Held] = {}  # by row
        self._index = index
        self._flights: dict[int, list[Flight]] = {}
        self._by_arrival: OrderedDict[Flight, None] = OrderedDict()
        self._replaced: OrderedDict[int, Flight] = OrderedDict()  # the rows that are no flight's newest

    def add(self, path: Any, head: tuple[int, float, str, bool], clock_s: float) -> tuple[Held, bool] | None:
        """Holds a forecast, and says whether it follows the one before. None if it comes too late."""
        address, time_s, _, _ = head
        gaps_s = (time_s - each.forecasts[-1].time_s for each in self._flights.get(address, ()))
        interval_s = min((gap_s for gap_s in gaps_s if 0 <= gap_s <= _LONGEST_INTERVAL_S), default=0.0)
        flight = self._flight_for(address, time_s, clock_s)
        if flight is None:
            return None
        forecasts = flight.forecasts
        if duplicate := bool(forecasts) and forecasts[-1].time_s == time_s:
            self._release(forecasts.pop())  # the last one wins, but it shows no sign of life
        elif forecasts:
            flight.confirmed, flight.heard_s = True, clock_s
            self._replaced[forecasts[-1].row] = flight
            self._by_arrival.move_to_end(flight)
        follows = bool(forecasts) and not duplicate
        row = self._index.add(path, forecasts[-1].row if forecasts else -1)
        held = self.held[row] = Held(*head, row, interval_s)
        forecasts.append(held)
        while forecasts[0].time_s < time_s - MAX_LAG_S:
            self._release(forecasts.popleft())
        while len(self.held) > MAX_FORECASTS:
            self._make_room()
        return held, follows

    def standing(self, address: int, time_s: float) -> Held | None:
        """An aircraft's newest forecast up to a step after a time, if that still stands."""
        for flight in self._flights.get(address, ()):
            for held in reversed(flight.forecasts):
                if held.time_s <= time_s + STEP_S:
                    if held.time_s >= time_s - STANDS_S:
                        return held
                    break
        return None

    def heard_since(self, clock_s: float) -> int:
        """How many aircraft."""
        return len({flight.address for flight in self._by_arrival if flight.heard_s >= clock_s})

    def forget_before(self, clock_s: float) -> None:
        while self._by_arrival and (flight := next(iter(self._by_arrival))).heard_s < clock_s:
            self._forget(flight)

    def _flight_for(self, address: int, time_s: float, clock_s: float) -> Flight | None:
        flights = self._flights.get(address, [])
        for flight in flights:
            if 0 <= time_s - flight.forecasts[-1].time_s <= STANDS_S:
                for other in flights[:] if len(flights) > 1 else ():
                    if not other.confirmed and 0 < other.forecasts[-1].time_s - time_s <= MAX_LAG_S:
                        self._forget(other)  # its time was wild, and this flight would run into it
                return flight
        for flight in tuple(flights):
            if 0 < flight.forecasts[-1].time_s - time_s <= (MAX_LAG_S if flight.confirmed else STANDS_S):
                if clock_s - flight.heard_s <= STANDS_S:
                    return None
                self._forget(flight)  # after a pause, the same flight is being played again
        if len(flights) >= _MOST_FLIGHTS:
            self._forget(min(flights, key=lambda flight: (flight.confirmed, flight.heard_s)))
        flight = Flight(address, clock_s)
        self._flights.setdefault(address, []).append(flight)
        self._by_arrival[flight] = None
        return flight

    def _make_room(self) -> None:
        """Old forecasts go first, so that no burst can push out an aircraft's newest."""
        if self._replaced:
            self._release(next(iter(self._replaced.values())).forecasts.popleft())
        else:
            self._forget(next(iter(self._by_arrival)))

    def _forget(self, flight: Flight) -> None:
        for held in flight.forecasts:
            self._release(held)
        del self._by_arrival[flight]
        self._flights[flight.address].remove(flight)
        if not self._flights[flight.address]:
            del self._flights[flight.address]

    def _release(self, held: Held) -> None:
        self._replaced.pop(held.row, None)
        del self.held[held.row]
        self._index.remove(held.row)
