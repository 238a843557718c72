"""Turns the columns of any table into reports, whatever file they came from."""

import zlib
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from geoatf.errors import GeoATFError
from geoatf.ingest.formats import cells, fields
from geoatf.ingest.formats.cells import Column
from geoatf.ingest.formats.dates import TimeReader
from geoatf.ingest.formats.latest import NAME_LASTS_S, SETTING_LASTS_S, VELOCITY_LASTS_S, Latest
from geoatf.ingest.formats.layouts import FACTORS, FLIGHTRADAR, OPENSKY, SYSTEMS, Layout
from geoatf.ingest.formats.text import frames_in
from geoatf.ingest.parsed import Clock, Parsed, Reading
from geoatf.ingest.units import is_one_flight, refuse_mixed, settle_units
from geoatf.reports import NON_ICAO, sift_states
from geoatf.units import Ints, Mask

# The report's field for each role that holds numbers.
_MEASURES = {
    "lat": "lat",
    "lon": "lon",
    "alt": "alt_m",
    "gnss_alt": "gnss_alt_m",
    "selected_alt": "selected_alt_m",
    "speed": "speed_mps",
    "track": "track_deg",
    "rate": "vertical_rate_mps",
    "qnh": "qnh_hpa",
    "nic": "nic",
}
_ESSENTIAL = ("lat", "lon", "alt", "speed", "track", "rate", "selected_alt")  # the others may be unreadable
_LASTS_S = {
    **dict.fromkeys(["speed", "track", "rate"], VELOCITY_LASTS_S),
    **dict.fromkeys(["selected_alt", "qnh"], SETTING_LASTS_S),
    **dict.fromkeys(["callsign", "squawk", "category"], NAME_LASTS_S),
}
_POSITION = r"^[(\[]?\s*(?P<lat>[-+0-9.]+)\s*[,; ]\s*(?P<lon>[-+0-9.]+)"

Values = dict[str, NDArray[Any]]  # by role


class Table:
    """Reads one table, batch after batch. The first batch settles how it is written."""

    def __init__(self, layout: Layout, reading: Reading) -> None:
        if layout.missing:
            raise GeoATFError(layout.complaint())
        self._layout, self._reading = layout, reading
        self._clocks: dict[str, TimeReader] = {}
        self._decimal_comma = False
        self._units: dict[str, str] | None = None
        self._latest: dict[str, Latest] = {}
        self._made_up_address: int | None = None
        reading.found.setdefault("layout", layout.name)
        reading.found.setdefault("columns", ", ".join(dict.fromkeys(layout.titles.values())))

    def parse(self, columns: Mapping[str, Column]) -> Parsed:
        """`columns` has an array for each of the layout's roles."""
        if not self._clocks:
            self._decimal_comma = cells.has_decimal_comma(columns.get("lat", columns["time"]).drop_null())
            if self._layout.name == FLIGHTRADAR and "alt" in columns:  # in whole feet, so a point marks thousands
                self._decimal_comma = bool(cells.matches(cells.texts_of(columns["alt"]), r"^\d\d?\.\d{3}$").true_count)
            self._clocks = {role: TimeReader(self._reading, self._decimal_comma) for role in ("time", "fix_time")}
        time_s = self._times(columns, "time")
        if not self._layout.holds_frames:
            return self._states(columns, time_s)
        frames = frames_in(cells.frames_of(columns["frame"]), self._reading)
        return Parsed.of((frames.reports, frames.rows), time_s, Clock.UNIX)

    def _times(self, columns: Mapping[str, Column], role: str) -> NDArray[np.float64]:
        column = columns[role]
        if "date" in columns and cells.matches(cells.texts_of(column.drop_null()[:9]), r"^[0-9]{1,2}:").true_count:
            date = pc.replace_substring_regex(cells.texts_of(columns["date"]), r"[ T]00:00:00.*", "")
            column = pc.binary_join_element_wise(date, cells.texts_of(column), " ")
        return self._clocks[role].read(column, self._layout.titles[role])

    @np.errstate(invalid="ignore")  # a cell may be infinite
    def _states(self, columns: Mapping[str, Column], row_s: NDArray[np.float64]) -> Parsed:
        values = self._values(columns)
        fix_s = self._times(columns, "fix_time") if "fix_time" in columns else row_s
        if "fix_age" in columns:
            fix_s = fix_s - cells.numbers_of(columns["fix_age"], None, self._decimal_comma)
        values["time"] = np.where(fix_s > 0, fix_s, row_s)
        address = cells.addresses_of(columns["address"]) if "address" in columns else self._one_address(values)
        on_ground = cells.flags_of(columns["on_ground"]) if "on_ground" in columns else np.zeros(len(row_s), np.bool_)
        if "alt" in columns and not cells.is_numeric(columns["alt"]) and np.isnan(values["alt"]).any():
            on_ground |= np.asarray(cells.matches(cells.texts_of(columns["alt"]), "(?i)^ground$"))
        height = np.fmax(values.get("alt", np.nan), values.get("gnss_alt", np.nan))
        flying = np.isfinite(height + values["lat"]) & ~on_ground
        self._carry_over(values, address, flying)
        if self._units is None and flying.any():
            self._units, grounds = settle_units(self._layout, values, address, self._reading.options.units)
            named = [
                self._units[role]
                for role in ("alt" if "alt" in values else "gnss_alt", "speed", "rate")
                if role in values
            ]
            self._reading.found["units"] = f"{', '.join(named)} ({grounds})"
        if self._units and not (self._reading.options.units or self._reading.live):
            refuse_mixed(self._layout, values, address, self._units)
        units = self._units or SYSTEMS["metric"]  # so far nothing flies, and nothing depends on them
        values |= {role: values[role] * FACTORS[role][units[role]] for role in FACTORS if role in values}
        time_s = values.pop("time")
        given = {_MEASURES.get(role, role): column for role, column in values.items()}
        kept = sift_states(
            self._reading.dropped, time_s=np.zeros(len(row_s)), address=address, on_ground=on_ground, **given
        )
        return Parsed.of(kept, time_s, Clock.UNIX, row_s)

    def _values(self, columns: Mapping[str, Column]) -> Values:
        values: Values = {}
        for role in _MEASURES.keys() & columns.keys():
            title = self._layout.titles[role] if role in _ESSENTIAL and not self._reading.live else None
            values[role] = cells.numbers_of(columns[role], title, self._decimal_comma)
        if "position" in columns:
            parts = pc.extract_regex(cells.texts_of(columns["position"]), _POSITION).flatten()
            values["lat"], values["lon"] = (cells.numbers_of(part, None) for part in parts)
        opensky = self._layout.name == OPENSKY  # others number categories and sources in their own ways
        for role, convert, dtype in (
            ("callsign", fields.callsign_of, "S8"),
            ("squawk", fields.squawk_of, "S4"),
            ("category", partial(fields.category_of, opensky=opensky), "S2"),
            (
                "source",
                partial(fields.source_of, opensky=opensky and self._layout.names.get("source") == "positionsource"),
                "u1",
            ),
        ):
            if role in columns:
                values[role] = cells.each_distinct(columns[role], convert, dtype)
        return values

    def _carry_over(self, values: Values, address: Ints, flying: Mask) -> None:
        """Where each row is one decoded message, a position takes the rest from its aircraft's rows before it."""
        if not self._latest and "speed" in values:
            has_speed = ~np.isnan(values["speed"])
            if (has_speed & np.isnan(values["lat"])).any() and 2 * np.count_nonzero(has_speed & flying) < flying.sum():
                self._latest = {
                    role: Latest(b"" if values[role].dtype.kind == "S" else np.nan, lasts_s)
                    for role, lasts_s in _LASTS_S.items()
                    if role in values
                }
        if self._latest:
            order = np.argsort(values["time"], kind="stable")
            for role, latest in self._latest.items():
                values[role] = values[role].copy()
                values[role][order] = latest.fill(address[order], values["time"][order], values[role][order])

    def _one_address(self, values: Values) -> Ints:
        """A table with no address is one flight. It gets a non-ICAO address that differs from file to file."""
        if self._reading.live or not is_one_flight(values):
            raise GeoATFError(f"{self._layout.complaint('address')}, and its rows are not of one flight")
        if self._made_up_address is None:
            first = [np.nanmin(values[role], initial=np.inf).round(2) for role in ("time", "lat", "lon")]
            self._made_up_address = NON_ICAO | zlib.crc32(np.array(first).tobytes()) % NON_ICAO
            self._reading.found["address"] = "none, so it is read as one flight"
        return np.full(len(values["time"]), self._made_up_address)
