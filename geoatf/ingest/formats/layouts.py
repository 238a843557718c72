"""What the columns of a table are called, and the units that their names imply."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from geoatf.ingest.content import first_lines
from geoatf.ingest.formats.scan import MAX_LINE_BYTES
from geoatf.ingest.options import Units
from geoatf.units import FOOT_M, FOOT_PER_MINUTE_MPS, KNOT_MPS

# Names are compared in lower case and without punctuation. The first that a table has is taken.
NAMES = {
    "time": "mintime timestamp time ts unixtime epoch datetime utc date now networktime lastcontact",
    "date": "date day",  # beside a time of day
    "fix_time": "lastposupdate lastposition timeposition receivertime",
    "fix_age": "seenpos",
    "frame": "rawmsg frame rawmessage message msg raw hex",
    "address": "icao24 hex icao hexident address modes icaoaddress",
    "callsign": "callsign flight",
    "lat": "lat latitude",
    "lon": "lon longitude lng long",
    "position": "position latlon",  # both in one cell
    "alt": "baroaltitude altbaro altitude alt pressurealtitude",
    "gnss_alt": "geoaltitude altgeom geometricaltitude gnssaltitude gpsaltitude gnssheight",
    "speed": "velocity groundspeed gs speed gspeed",
    "track": "track truetrack heading course direction",
    "rate": "vertrate verticalrate barorate verticalspeed vspeed geomrate",
    "selected_alt": "selectedaltitude selectedmcp navaltitudemcp",
    "qnh": "navqnh qnh barometricsetting baropressuresetting",
    "on_ground": "onground ground",
    "nic": "nic",
    "squawk": "squawk",
    "category": "category emittercategory",
    "source": "positionsource type source",
}
_NEEDED = {"time": "time", "lat": "latitude", "lon": "longitude", "alt": "altitude"}
_STAND_INS = {"lat": "position", "lon": "position", "alt": "gnss_alt"}
HEIGHT_ROLES = ("alt", "gnss_alt", "selected_alt")
OPENSKY, FLIGHTRADAR = "OpenSky state vectors", "Flightradar24"

# A table's source is told by what it calls the altitude. pyopensky and traffic share names, but not units.
SOURCES: dict[str, tuple[str, Units | None]] = {
    "baroaltitude": (OPENSKY, "metric"),
    "altbaro": ("readsb", "aviation"),
    "altitude": ("traffic or pyopensky", None),
    "altgeom": ("readsb", "aviation"),
}


def _units(factors: dict[str, float]) -> dict[str, float]:
    return {unit: factor for spellings, factor in factors.items() for unit in spellings.split()}


_HEIGHTS = _units({"m meter meters metre metres": 1, "ft feet foot": FOOT_M, "km": 1000})
_SPEEDS = {"m/s mps ms meterps": 1.0, "ft/min fpm ftpm": FOOT_PER_MINUTE_MPS}
_SPEEDS |= {
    "kt kts kn knot knots nauticalmileph": KNOT_MPS,
    "km/h kph kmph kilometerph": 1 / 3.6,
    "mph mileph": 0.44704,
}
# For each quantity: what one of each unit is in metres or metres a second.
FACTORS = {**dict.fromkeys(HEIGHT_ROLES, _HEIGHTS), "speed": _units(_SPEEDS), "rate": _units(_SPEEDS)}
SYSTEMS = {
    "metric": {**dict.fromkeys(HEIGHT_ROLES, "m"), "speed": "m/s", "rate": "m/s"},
    "aviation": {**dict.fromkeys(HEIGHT_ROLES, "ft"), "speed": "kt", "rate": "ft/min"},
}
_OTHER_UNITS = ("deg", "degrees", "utc", "s", "ms", "us", "ns", "hpa")

_SEPARATORS = ",;\t| "
_TITLE_LINES = 50  # how far down the header may be
_WORDS = re.compile(rb"(?i)lat|lon|time|ts|utc|date|epoch|icao")


@dataclass(frozen=True)
class Layout:
    name: str
    columns: dict[str, int]  # role: position in the table
    titles: dict[str, str]  # role: the column's name as written
    names: dict[str, str]  # role: the name in `NAMES` that the column has
    stated: dict[str, str]  # role: the unit in the column's name, as in "Altitude (ft)"
    usual: Units | None

    @property
    def holds_frames(self) -> bool:
        return "frame" in self.columns

    @property
    def missing(self) -> list[str]:
        needed = ["time"] if self.holds_frames else _NEEDED
        return [role for role in needed if role not in self.columns and _STAND_INS.get(role) not in self.columns]

    def complaint(self, *roles: str) -> str:
        wanted = [
            f"{_NEEDED.get(role, role)} (one of {', '.join(NAMES[role].split())})" for role in roles or self.missing
        ]
        return f"its table has no column for {' or for '.join(wanted)}"


def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


_SPELLINGS = {
    role: [
        (name + _plain(unit), name, unit) for name in names.split() for unit in ("", *FACTORS.get(role, _OTHER_UNITS))
    ]
    for role, names in NAMES.items()
}


def _source(names: dict[str, str]) -> tuple[str, Units | None]:
    altitude = names.get("alt") or names.get("gnss_alt", "")
    if "position" in names and names.get("track") == "direction":
        return FLIGHTRADAR, "aviation"
    if altitude == "geoaltitude" and names.get("lat") == "lat":
        altitude = "baroaltitude"
    return SOURCES.get(altitude, ("positions", None))


def layout_of(titles: Sequence[str]) -> Layout:
    """The roles of the columns with these names. `missing` says whether they are enough."""
    places = {_plain(title): place for place, title in reversed(list(enumerate(titles)))}
    found = {}
    for role, spellings in _SPELLINGS.items():
        for spelling, name, unit in spellings:
            if spelling in places:
                found[role] = places[spelling], name, unit
                break
    if "fix_time" in found:
        found.setdefault("time", found["fix_time"])
    if "date" in found and found["date"] == found["time" if "time" in found else "date"]:
        del found["date"]
    if "lat" in found:
        found.pop("position", None)
    if "frame" in found and (found["frame"][1] == "rawmsg" or not found.keys() & {"lat", "position"}):
        found = {role: found[role] for role in ("time", "date", "frame") if role in found}
        name, usual = "raw messages", None
    else:
        found.pop("frame", None)
        name, usual = _source({role: name for role, (_, name, _) in found.items()})
    return Layout(
        name,
        {role: place for role, (place, _, _) in found.items()},
        {role: titles[place].strip() for role, (place, _, _) in found.items()},
        {role: name for role, (_, name, _) in found.items()},
        {role: unit for role, (_, _, unit) in found.items() if unit and role in FACTORS},
        usual,
    )


class Header(NamedTuple):
    line: bytes
    separator: str
    width: int
    layout: Layout


def header_of(head: bytes) -> Header | None:
    """The first line that names enough columns, or else the one that comes closest."""
    headers = []
    for line in first_lines(head, _TITLE_LINES):
        if len(line) <= MAX_LINE_BYTES and _WORDS.search(line) and b"\0" not in line:
            for separator in _SEPARATORS:
                titles = next(csv.reader([line.decode(errors="replace")], delimiter=separator))
                layout = layout_of(titles)
                # A space also separates the words of a title, so such a header must be nearly all column names.
                if separator != " " or 2 * len(layout.columns) > len(titles):
                    headers.append(Header(line, separator, len(titles), layout))
            if complete := [header for header in headers if not header.layout.missing]:
                return complete[0]
    return max(headers, key=lambda header: len(header.layout.columns), default=None)


def has_header(head: bytes) -> bool:
    return (header := header_of(head)) is not None and not header.layout.missing
