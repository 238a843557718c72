"""From pressure altitude to height above sea level. On a stormy day the two differ by 300 m."""

import math
from collections import OrderedDict
from itertools import product
from statistics import median
from typing import NamedTuple

from geoatf.messages import Forecast
from geoatf.tracking.heights import LARGEST_EXCESS_M, excess_by_setting_m

_CELL_DEG = 0.5  # an aircraft hears of its own cell and the eight around it
_AIRCRAFT_PER_CELL, _MOST_CELLS = 8, 50_000
_FRESH_S = 3600  # the pressure seldom changes by more than 1 hPa, or 8 m, in an hour
_LOW_M = 3_000  # higher up, a GNSS height says more of the temperature than of the pressure


class Correction(NamedTuple):
    add_m: float
    sigma_m: float


NONE_NEEDED = Correction(0.0, 0.0)
_UNKNOWN = Correction(0.0, 80.0)  # sea-level pressure varies by about 10 hPa
_SETTING_SIGMA_M = 15.0
_GNSS_SIGMA_M = 30.0  # a GNSS height may be above the ellipsoid, which is about this far from sea level
_LONE_SIGMA_M = 50.0  # one neighbour's setting may be stale, or that for the height above its airfield
# How far a setting may be from the aircraft's GNSS height. Its own has the benefit of the largest geoid height.
_AGREES_M, _OWN_AGREES_M = 2 * _GNSS_SIGMA_M, 110.0


class _Heard(NamedTuple):
    time_s: float
    add_m: float


def _cell(forecast: Forecast, north: int = 0, east: int = 0) -> tuple[int, int]:
    column = math.floor(forecast.lon / _CELL_DEG) + east
    return math.floor(forecast.lat / _CELL_DEG) + north, column % round(360 / _CELL_DEG)


class _Neighbours:
    """The corrections that the latest aircraft in each cell gave."""

    def __init__(self) -> None:
        self._cells: OrderedDict[tuple[int, int], dict[str, _Heard]] = OrderedDict()

    def note(self, forecast: Forecast, add_m: float) -> None:
        heard = self._cells.pop(_cell(forecast), {})
        heard.pop(forecast.icao24, None)
        heard[forecast.icao24] = _Heard(forecast.time, add_m)
        self._cells[_cell(forecast)] = dict(list(heard.items())[-_AIRCRAFT_PER_CELL:])
        if len(self._cells) > _MOST_CELLS:
            self._cells.popitem(last=False)

    def around(self, forecast: Forecast) -> dict[str, float]:
        return {
            icao24: heard.add_m
            for north, east in product((-1, 0, 1), repeat=2)
            for icao24, heard in self._cells.get(_cell(forecast, north, east), {}).items()
            if abs(forecast.time - heard.time_s) < _FRESH_S
        }


def _consensus(adds_m: list[float], sigma_m: float) -> Correction:
    """The median, with a sigma that grows as they disagree."""
    middle_m = median(adds_m)
    return Correction(middle_m, math.hypot(sigma_m, median(abs(add_m - middle_m) for add_m in adds_m)))


class Pressure:
    """Learns the local pressure from the altimeter settings and the GNSS heights of low aircraft."""

    def __init__(self) -> None:
        self._settings, self._gnss = _Neighbours(), _Neighbours()

    def learn(self, forecast: Forecast) -> None:
        if forecast.qnh_hpa and (add_m := excess_by_setting_m(forecast.qnh_hpa, forecast.alt_m)):
            self._settings.note(forecast, add_m)
        if forecast.gnss_alt_m is not None and forecast.alt_source != "gnss":
            add_m = forecast.gnss_alt_m - forecast.alt_m
            if forecast.alt_m <= _LOW_M and abs(add_m) < LARGEST_EXCESS_M:
                self._gnss.note(forecast, add_m)

    def correction(self, forecast: Forecast) -> Correction:
        """What turns this aircraft's `alt_m` into a height above sea level."""
        settings_m = self._settings.around(forecast)
        if forecast.gnss_alt_m is not None:
            own_m = forecast.gnss_alt_m - forecast.alt_m
            agreeing_m = [
                add_m
                for icao24, add_m in settings_m.items()
                if abs(add_m - own_m) <= (_OWN_AGREES_M if icao24 == forecast.icao24 else _AGREES_M)
            ]
            if agreeing_m and forecast.alt_source != "gnss":
                return _consensus(agreeing_m, _SETTING_SIGMA_M)
            return Correction(own_m, _GNSS_SIGMA_M)
        if forecast.icao24 in settings_m or len(settings_m) > 1:
            return _consensus(list(settings_m.values()), _SETTING_SIGMA_M)
        adds_m = [*self._gnss.around(forecast).values(), *settings_m.values()]
        return _consensus(adds_m, _GNSS_SIGMA_M if len(adds_m) > 1 else _LONE_SIGMA_M) if adds_m else _UNKNOWN
