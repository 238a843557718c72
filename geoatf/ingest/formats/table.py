"""Turns the columns of any table into reports, whatever file they came from."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from geoatf.errors import GeoATFError
from geoatf.ingest.formats import cells
from geoatf.ingest.formats.cells import Column
from geoatf.ingest.formats.dates import TimeReader
from geoatf.ingest.formats.layouts import FACTORS, SYSTEMS, Layout
from geoatf.ingest.formats.states import callsign_of
from geoatf.ingest.formats.text import frames_in
from geoatf.ingest.order import MOST_STALE_MS
from geoatf.ingest.parsed import Clock, Parsed, Reading
from geoatf.ingest.units import settle_units
from geoatf.reports import sift_states

_MEASURES = ("lat", "lon", "track", *FACTORS)


class Table:
    """Reads one table, batch after batch. The first batch settles how it is written."""

    def __init__(self, layout: Layout, reading: Reading) -> None:
        if layout.missing:
            raise GeoATFError(layout.complaint())
        self._layout, self._reading = layout, reading
        self._clocks: dict[str, TimeReader] = {}
        self._decimal_comma = False
        self._units: dict[str, str] | None = None
        reading.found.setdefault("layout", layout.name)
        reading.found.setdefault("columns", ", ".join(dict.fromkeys(layout.titles.values())))

    def parse(self, columns: Mapping[str, Column]) -> Parsed:
        """`columns` has an array for each of the layout's roles."""
        if not self._clocks:
            self._decimal_comma = cells.has_decimal_comma(columns.get("lat", columns["time"]).drop_null())
            self._clocks = {role: TimeReader(self._reading, self._decimal_comma) for role in ("time", "fix_time")}
        time_s = self._times(columns, "time")
        if not self._layout.holds_frames:
            return self._states(columns, time_s)
        frames = frames_in(cells.frames_of(columns["frame"]), self._reading)
        return Parsed.of((frames.reports, frames.rows), time_s, Clock.UNIX)

    def _times(self, columns: Mapping[str, Column], role: str) -> NDArray[np.float64]:
        return self._clocks[role].read(columns[role], self._layout.titles[role])

    def _states(self, columns: Mapping[str, Column], row_s: NDArray[np.float64]) -> Parsed:
        titles = self._layout.titles
        fix_s = self._times(columns, "fix_time") if "fix_time" in columns else row_s
        values = {
            role: cells.numbers_of(columns[role], titles[role], self._decimal_comma)
            for role in _MEASURES
            if role in columns
        }
        values["time"] = np.where(fix_s > 0, fix_s, row_s)
        address = cells.addresses_of(columns["address"])
        on_ground = cells.flags_of(columns["on_ground"]) if "on_ground" in columns else np.zeros(len(row_s), np.bool_)
        if not cells.is_numeric(columns["alt"]) and np.isnan(values["alt"]).any():
            on_ground |= np.asarray(cells.matches(cells.texts_of(columns["alt"]), "(?i)^ground$"))

        if self._units is None and np.isfinite(values["alt"] + values["lat"])[~on_ground].any():
            self._units, grounds = settle_units(self._layout, values, address, self._reading.options.units)
            named = [self._units[role] for role in ("alt", "speed", "rate") if role in values]
            self._reading.found["units"] = f"{', '.join(named)} ({grounds})"
        units = self._units or SYSTEMS["metric"]  # so far nothing flies, and nothing depends on them
        metric = {role: values[role] * FACTORS[role][units[role]] if role in values else np.nan for role in FACTORS}

        kept = sift_states(
            self._reading.dropped,
            time_s=np.zeros(len(row_s)),
            address=address,
            lat=values["lat"],
            lon=values["lon"],
            alt_m=metric["alt"],
            speed_mps=metric["speed"],
            track_deg=values.get("track", np.nan),
            vertical_rate_mps=metric["rate"],
            selected_alt_m=metric["selected_alt"],
            callsign=cells.each_distinct(columns["callsign"], callsign_of, "S8") if "callsign" in columns else b"",
            on_ground=on_ground,
        )
        kept.reports["stale_ms"] = np.nan_to_num((row_s - values["time"])[kept.rows] * 1000).clip(0, MOST_STALE_MS)
        return Parsed.of(kept, values["time"], Clock.UNIX)
