"""From pressure altitude to height above sea level. On a stormy day the two differ by 300 m."""

import math
from collections import OrderedDict
from itertools import product
from statistics import median
from typing import NamedTuple

from geoatf.atmosphere import setting_offset_m
from geoatf.messages import Forecast

_CELL_DEG = 0.5  # an aircraft hears of its own cell and the eight around it
_SETTINGS_PER_CELL, _MOST_CELLS = 8, 50_000
_FRESH_S = 3600  # the pressure seldom changes by more than 1 hPa, or 8 m, in an hour
_LOW_M = 3_000  # higher up, the setting is the standard one or that of a far-off airfield
_REAL_HPA = (920, 1070)


class Correction(NamedTuple):
    add_m: float
    sigma_m: float


NONE_NEEDED = Correction(0.0, 0.0)
_UNKNOWN = Correction(0.0, 80.0)  # sea-level pressure varies by about 10 hPa
_SETTING_SIGMA_M = 15.0
_GNSS_SIGMA_M = 30.0  # a GNSS height may be above the ellipsoid, which is about this far from sea level


class _Setting(NamedTuple):
    time_s: float
    offset_m: float


def _cell(forecast: Forecast, north: int = 0, east: int = 0) -> tuple[int, int]:
    column = math.floor(forecast.lon / _CELL_DEG) + east
    return math.floor(forecast.lat / _CELL_DEG) + north, column % round(360 / _CELL_DEG)


class Pressure:
    """Learns the local altimeter setting from the low aircraft that broadcast theirs."""

    def __init__(self) -> None:
        self._cells: OrderedDict[tuple[int, int], dict[str, _Setting]] = OrderedDict()

    def learn(self, forecast: Forecast) -> None:
        qnh_hpa = forecast.qnh_hpa
        if qnh_hpa is None or forecast.alt_m > _LOW_M or not _REAL_HPA[0] < qnh_hpa < _REAL_HPA[1]:
            return
        if offset_m := float(setting_offset_m(qnh_hpa)):  # the standard setting says nothing of the weather
            settings = self._cells.pop(_cell(forecast), {})
            settings.pop(forecast.icao24, None)
            settings[forecast.icao24] = _Setting(forecast.time, offset_m)
            self._cells[_cell(forecast)] = dict(list(settings.items())[-_SETTINGS_PER_CELL:])
            if len(self._cells) > _MOST_CELLS:
                self._cells.popitem(last=False)

    def correction(self, forecast: Forecast) -> Correction:
        """What turns this aircraft's `alt_m` into a height above sea level."""
        by_gnss = (
            None if forecast.gnss_alt_m is None else Correction(forecast.gnss_alt_m - forecast.alt_m, _GNSS_SIGMA_M)
        )
        if by_gnss and forecast.alt_source == "gnss":
            return by_gnss
        offsets_m = {
            icao24: setting.offset_m
            for north, east in product((-1, 0, 1), repeat=2)
            for icao24, setting in self._cells.get(_cell(forecast, north, east), {}).items()
            if abs(forecast.time - setting.time_s) < _FRESH_S
        }
        return Correction(-median(offsets_m.values()), _SETTING_SIGMA_M) if offsets_m else by_gnss or _UNKNOWN
