"""Turns the columns of any table into reports, whatever file they came from."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from geoatf.errors import GeoATFError
from geoatf.ingest import cells, lines
from geoatf.ingest.cells import Column
from geoatf.ingest.evidence import settle_units
from geoatf.ingest.layouts import FACTORS, SYSTEMS, Layout
from geoatf.ingest.lines.scan import Form
from geoatf.ingest.lines.states import callsign_of
from geoatf.ingest.order import set_staleness
from geoatf.ingest.source import Reading, Units
from geoatf.ingest.times import TimeReader
from geoatf.reports import Reports, from_states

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

    def reports(self, columns: Mapping[str, Column]) -> Reports:
        """`columns` has an array for each of the layout's roles."""
        if not self._clocks:
            self._decimal_comma = cells.has_decimal_comma(columns.get("lat", columns["time"]).drop_null())
            self._clocks = {role: TimeReader(self._reading, self._decimal_comma) for role in ("time", "fix_time")}
        time_s = self._times(columns, "time")
        return self._frames(columns["frame"], time_s) if self._layout.holds_frames else self._states(columns, time_s)

    def _times(self, columns: Mapping[str, Column], role: str) -> NDArray[np.float64]:
        return self._clocks[role].read(columns[role], self._layout.titles[role])

    def _frames(self, column: Column, time_s: NDArray[np.float64]) -> Reports:
        scanned = cells.frames_of(column)
        scanned.form[scanned.form >= Form.JSON] = Form.OTHER
        reports, row = lines.to_reports(b"", scanned, self._reading.dropped)
        return lines.stamped(reports, time_s[row], self._reading.dropped)

    def _states(self, columns: Mapping[str, Column], row_s: NDArray[np.float64]) -> Reports:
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
        units = self._units or SYSTEMS[Units.METRIC]  # so far nothing flies, and nothing depends on them
        metric = {role: values[role] * FACTORS[role][units[role]] if role in values else np.nan for role in FACTORS}

        reports = from_states(
            self._reading.dropped,
            time_s=np.arange(len(row_s)) / 1000,  # the row, to follow it through the checks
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
        row = reports["time_ms"].copy()
        set_staleness(reports, (row_s - values["time"])[row])
        return lines.stamped(reports, values["time"][row], self._reading.dropped)
