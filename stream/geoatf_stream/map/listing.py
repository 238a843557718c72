"""The page's list: conflicts and zone entries, the most pressing first."""

import heapq
from typing import Any, NamedTuple

from geoatf.messages import Alert, ZoneEvent
from geoatf.reports import Box
from geoatf_stream.api.sky import Open, Sky

MOST_LISTED = 40


class Listed(NamedTuple):
    message: Alert | ZoneEvent
    now_s: float  # by its own aircraft's clock
    passed: bool  # the closest point is behind the pair
    stale: bool

    def for_page(self) -> dict[str, Any]:
        kind = "alert" if isinstance(self.message, Alert) else "zone"
        return {kind: self.message, "now": self.now_s, "passed": self.passed, "stale": self.stale}


def _listed(sky: Sky, held: Open[Any], at: float) -> Listed:
    message = held.message
    now_s = max([message.time, *(aircraft.time_s(at) for aircraft in sky.aircraft_of(message))])
    passed = isinstance(message, Alert) and max(message.closest_time, message.loss_time) < now_s
    return Listed(message, now_s, passed, sky.is_stale(held, at))


def _order(listed: Listed, box: Box) -> tuple[bool, bool, bool, bool, bool, float, str]:
    message = listed.message
    if isinstance(message, Alert):
        collision, urgent, time_s = message.severity == "collision", message.level == "alert", message.loss_time
    else:
        collision, urgent, time_s = False, message.status == "inside", message.entry_time
    elsewhere = not box.holds(message.lat, message.lon)
    return listed.passed, listed.stale, elsewhere, not urgent, not collision, max(time_s - listed.now_s, 0), message.id


def warnings(sky: Sky, box: Box, opened: str | None, at: float) -> list[Listed]:
    """The one that the user has opened is listed however many come before it."""
    every = [_listed(sky, held, at) for held in sky.alerts.values()]
    every += [_listed(sky, held, at) for held in sky.zone_events.values()]
    first = heapq.nsmallest(MOST_LISTED, every, key=lambda listed: _order(listed, box))
    return first + [listed for listed in every if listed.message.id == opened and listed not in first]
