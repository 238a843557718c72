"""Running hand-made flights through a monitor."""

from dataclasses import replace

import msgspec

from geoatf.conflicts.monitor import Monitor
from geoatf.conflicts.rules import Rules
from tests.support.flights import in_order, lives

EXACT = (0, 0, 0)
DENVER = (39.86, -104.67)


def changed(forecasts, **fields):
    return [msgspec.structs.replace(forecast, **fields) for forecast in forecasts]


def alerts_of(*streams, **rules):
    """Each alert's messages."""
    monitor = Monitor(Rules(**rules))
    return lives(monitor.update(in_order(*streams)) + monitor.close())


def conflicts(*flights, bounds=EXACT, last_s=480, **rules):
    return alerts_of(*(replace(flight, bounds=bounds).forecasts(last_s=last_s) for flight in flights), **rules)
