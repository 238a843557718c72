"""Tells a table's units from how its aircraft move, so that feet are never taken for metres."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from geoatf.errors import GeoATFError
from geoatf.ingest.formats.layouts import FACTORS, HEIGHT_ROLES, SYSTEMS, Layout
from geoatf.ingest.options import Units
from geoatf.ingest.parsed import OptionNeededError
from geoatf.units import FOOT_M, KNOT_MPS, Ints

Values = Mapping[str, NDArray[np.float64]]

_METRES_A_DEGREE = 111_195
_APART_S = 30  # long enough to outweigh whole-second times, too short for much of a turn
_TOLERANCE = 1.3  # the candidates are at least 1.85 times apart
_CEILING_M = 20_000  # nothing but balloons cruises higher
_ALTITUDE_STEP_FT = 25  # transponders report in these steps
_FASTEST_MPS = 1000
_MOST_ROWS = 100_000


def settle_units(layout: Layout, values: Values, address: Ints, chosen: Units | None) -> tuple[dict[str, str], str]:
    """The unit of each quantity in `values`, and on what grounds."""
    open_roles = [role for role in FACTORS if role in values and role not in layout.stated]
    stated = dict(layout.stated)
    if height := next((stated[role] for role in HEIGHT_ROLES[:2] if role in stated), None):
        # A column of heights that names no unit has that of the others.
        stated |= {
            role: height for role in HEIGHT_ROLES if role in open_roles and (role != "alt" or layout.usual is None)
        }
        open_roles = [role for role in open_roles if role not in stated]
    if not open_roles:
        return stated, "from the column names"
    system, grounds = (chosen, "from --units") if chosen else _weigh(layout, values, address)
    return {**stated, **{role: SYSTEMS[system][role] for role in open_roles}}, grounds


def _weigh(layout: Layout, values: Values, address: Ints) -> tuple[Units, str]:
    early, late = _pairs(values, address)
    height = "alt" if "alt" in values and np.isfinite(values["alt"]).any() else "gnss_alt"
    signs = {"speed": _by_speed(layout, values, early, late), height: _by_altitude(values[height], values, early, late)}
    signs = {role: system for role, system in signs.items() if system and role not in layout.stated}
    systems = set(signs.values())
    if len(signs) < 2 and layout.usual:
        systems.add(layout.usual)  # one sign alone does not overrule the names, nor they it
    if len(systems) == 1 and (system := systems.pop()):
        return system, "from how the aircraft move" if signs else "from the column names"
    seen = " and ".join(
        f"{layout.titles[role]!r} looks like {SYSTEMS[system][role]}" for role, system in signs.items() if system
    )
    if layout.usual and len(signs) < 2:
        seen += f", but {layout.name} are {layout.usual}"
    raise OptionNeededError(
        f"its units are unclear: {seen or 'nothing in it tells feet from metres'}. Pass --units aviation (ft, kt, "
        "ft/min) or --units metric (m, m/s), or put each unit in its column's name, as in altitude_ft"
    )


def _pairs(values: Values, address: Ints) -> tuple[Ints, Ints]:
    """Pairs of rows that show one aircraft some seconds apart."""
    time_s = values["time"]
    rows = np.flatnonzero(np.isfinite(time_s + values["lat"] + values["lon"]))[:_MOST_ROWS]
    rows = rows[np.lexsort((time_s[rows], address[rows]))]
    key = address[rows] + 1j * time_s[rows]  # complex numbers sort by one part, then by the other
    after = np.maximum(np.searchsorted(key, key + 1j * _APART_S, "right") - 1, np.arange(len(rows)) + 1)
    early, late = rows[after < len(rows)], rows[after[after < len(rows)]]
    apart_s = time_s[late] - time_s[early]
    usable = (address[early] == address[late]) & (apart_s >= 2) & (apart_s <= 10 * _APART_S)
    return early[usable], late[usable]


def _flown_mps(values: Values, early: Ints, late: Ints) -> NDArray[np.float64]:
    lat, lon, time_s = values["lat"], values["lon"], values["time"]
    east = ((lon[late] - lon[early] + 180) % 360 - 180) * np.cos(np.radians(lat[early]))
    return np.asarray(np.hypot(east, lat[late] - lat[early]) * _METRES_A_DEGREE / (time_s[late] - time_s[early]))


def is_one_flight(values: Values) -> bool:
    """Whether one aircraft could have been at each position in turn, but for a few wild ones."""
    rows = np.flatnonzero(np.isfinite(values["time"] + values["lat"] + values["lon"]))
    rows = rows[np.argsort(values["time"][rows], kind="stable")]
    with np.errstate(divide="ignore", invalid="ignore"):
        return bool(np.count_nonzero(_flown_mps(values, rows[:-1], rows[1:]) > _FASTEST_MPS) <= len(rows) / 10)


def _ratio(seen: NDArray[np.float64], reported: NDArray[np.float64], usable: NDArray[np.bool_]) -> float:
    usable = usable & np.isfinite(seen) & (np.abs(reported) > 0)
    return float(np.median(seen[usable] / reported[usable])) if np.count_nonzero(usable) >= 3 else np.nan


def _near(ratio: float, expected: float) -> bool:
    return expected / _TOLERANCE < ratio < expected * _TOLERANCE


def _by_speed(layout: Layout, values: Values, early: Ints, late: Ints) -> Units | None:
    if "speed" not in values or "speed" in layout.stated:
        return None
    flown_mps = _flown_mps(values, early, late)
    # The mean of both ends, or a take-off roll in knots would pass for one in m/s.
    ratio = _ratio(flown_mps, (values["speed"][early] + values["speed"][late]) / 2, flown_mps > 10)
    if _near(ratio, 1 / 3.6):
        raise GeoATFError(f"{layout.titles['speed']!r} looks like km/h. Put the unit in its name, as in speed_kmh")
    return "metric" if _near(ratio, 1) else "aviation" if _near(ratio, KNOT_MPS) else None


def _by_altitude(alt: NDArray[np.float64], values: Values, early: Ints, late: Ints) -> Units | None:
    known = alt[np.isfinite(alt)]
    if not known.size:
        return None
    if "rate" in values:
        climb = (alt[late] - alt[early]) / (values["time"][late] - values["time"][early])
        rate = (values["rate"][early] + values["rate"][late]) / 2
        ratio = _ratio(climb, rate, (np.abs(alt[late] - alt[early]) > 60) & (climb * rate > 0))
        if _near(ratio, 1):
            return "metric"
        if _near(ratio, 1 / 60) or _near(ratio, 1 / FOOT_M):
            return "aviation"
    if np.percentile(known, 90) > _CEILING_M:
        return "aviation"
    levels = np.unique(known.round(2))
    # Round metres are multiples of 25 too, but hardly ever odd ones.
    if np.mean(levels % _ALTITUDE_STEP_FT == 0) > 0.9 and np.mean(levels % (2 * _ALTITUDE_STEP_FT) != 0) > 0.2:
        return "aviation" if len(levels) >= 10 or (np.diff(levels) == _ALTITUDE_STEP_FT).any() else None
    steps = levels / FOOT_M / _ALTITUDE_STEP_FT
    return "metric" if len(levels) >= 10 and np.mean(np.abs(steps - np.rint(steps)) < 0.01) > 0.9 else None
