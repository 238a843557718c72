"""Tells a table's units from how its aircraft move, so that feet are never taken for metres."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from geoatf.errors import GeoATFError
from geoatf.ingest.formats.layouts import FACTORS, HEIGHT_ROLES, SYSTEMS, Layout
from geoatf.ingest.options import Units
from geoatf.ingest.parsed import OptionNeededError
from geoatf.reports import address_text
from geoatf.units import FOOT_M, KNOT_MPS, Floats, Ints

Values = Mapping[str, NDArray[np.float64]]

_METRES_A_DEGREE = 111_195
_APART_S = 30  # long enough to outweigh whole-second times, too short for much of a turn
_TOLERANCE = 1.3  # the candidates are at least 1.85 times apart
_CEILING_M = 20_000  # nothing but balloons cruises higher
_ALTITUDE_STEP_FT = 25  # transponders report in these steps
_FASTEST_MPS = 1000
_MOST_ROWS = 100_000
# An aircraft is in the other system if most of its pairs of rows fit that closely.
_CLOSELY, _MOST_PAIRS, _FEWEST_PAIRS = 0.1, 0.8, 3
_STRAY_SHARE = 0.02  # so few aircraft with one such sign have a faulty sensor, and are not another source
_CHECKED_ROWS = 8192  # of each batch
_SPEED_RATIOS = {"m/s": 1.0, "kt": KNOT_MPS}  # metres flown in a second, over the reported speed
_CLIMB_RATIOS = {"m/s": 1.0, "ft/min": 1 / 60}  # the change of altitude in a second, over the reported rate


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


def refuse_mixed(layout: Layout, values: Values, address: Ints, units: Mapping[str, str]) -> None:
    """Raises if some aircraft are in the other system than `units`, as when two sources were joined into one table."""
    step = 1 + len(address) // _CHECKED_ROWS
    if len(address) > _CHECKED_ROWS:  # no fixed stride, which could miss the same aircraft in each round of rows
        rows = np.arange(0, len(address) - step, step)
        rows += np.random.default_rng(0).integers(step, size=len(rows))
        roles = values.keys() & {"time", "lat", "lon", "alt", "speed", "track", "rate"}
        values, address = {role: values[role][rows] for role in roles}, address[rows]
    early, late = _pairs(values, address)
    signs = []
    if "speed" in values and "speed" not in layout.stated:
        signs.append(("speed", _speed_ratios(values, early, late), _SPEED_RATIOS))
    if {"alt", "rate"} <= values.keys() - layout.stated.keys():
        signs.append(("rate", _climb_ratios(values["alt"], values, early, late), _CLIMB_RATIOS))
    suspects: set[int] = set()
    for role, ratios, by_unit in signs:
        (other,) = by_unit.keys() - {units[role]}
        usable = np.isfinite(ratios)
        aircraft, owner, pairs = np.unique(address[early[usable]], return_inverse=True, return_counts=True)
        fitting = np.bincount(owner, np.abs(ratios[usable] / by_unit[other] - 1) < _CLOSELY)
        odd = set(aircraft[(pairs >= _FEWEST_PAIRS) & (fitting >= _MOST_PAIRS * pairs)].tolist())
        if odd & suspects or len(odd) > _STRAY_SHARE * np.count_nonzero(pairs >= _FEWEST_PAIRS):
            raise GeoATFError(
                f"it mixes units: {layout.titles[role]!r} is in {units[role]}, but in {other} for "
                f"{address_text(min(odd & suspects or odd))}. Give each source as a file of its own, or, if all of it "
                "is in one system, pass --units"
            )
        suspects = odd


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


def _speed_ratios(values: Values, early: Ints, late: Ints) -> Floats:
    """For each pair, the speed flown over that reported, or NaN."""
    flown_mps = _flown_mps(values, early, late)
    # The mean of both ends, or a take-off roll in knots would pass for one in m/s.
    speed = (values["speed"][early] + values["speed"][late]) / 2
    usable = (flown_mps > 10) & (speed != 0)
    if "track" in values:  # in a tight turn an aircraft gets less far, as if its speed were in knots
        usable &= ~(np.cos(np.radians(values["track"][late] - values["track"][early])) < 0.5)  # 60 degrees
    return flown_mps / np.where(usable, speed, np.nan)


def _climb_ratios(alt: Floats, values: Values, early: Ints, late: Ints) -> Floats:
    """For each pair, the climb in a second over the reported rate, or NaN."""
    climb: Floats = (alt[late] - alt[early]) / (values["time"][late] - values["time"][early])
    rate = (values["rate"][early] + values["rate"][late]) / 2
    return climb / np.where((np.abs(alt[late] - alt[early]) > 60) & (climb * rate > 0), rate, np.nan)


def _median(ratios: Floats) -> float:
    ratios = ratios[np.isfinite(ratios)]
    return float(np.median(ratios)) if len(ratios) >= _FEWEST_PAIRS else np.nan


def _near(ratio: float, expected: float) -> bool:
    return expected / _TOLERANCE < ratio < expected * _TOLERANCE


def _by_speed(layout: Layout, values: Values, early: Ints, late: Ints) -> Units | None:
    if "speed" not in values or "speed" in layout.stated:
        return None
    ratio = _median(_speed_ratios(values, early, late))
    if _near(ratio, 1 / 3.6):
        raise GeoATFError(f"{layout.titles['speed']!r} looks like km/h. Put the unit in its name, as in speed_kmh")
    return "metric" if _near(ratio, 1) else "aviation" if _near(ratio, KNOT_MPS) else None


def _by_altitude(alt: NDArray[np.float64], values: Values, early: Ints, late: Ints) -> Units | None:
    known = alt[np.isfinite(alt)]
    if not known.size:
        return None
    if "rate" in values:
        ratio = _median(_climb_ratios(alt, values, early, late))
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
