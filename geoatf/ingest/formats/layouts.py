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
    "time": "mintime timestamp time ts unixtime epoch datetime utc date now lastcontact",
    "fix_time": "lastposupdate lastposition timeposition",
    "frame": "rawmsg frame rawmessage message msg raw hex",
    "address": "icao24 hex icao hexident address modes",
    "callsign": "callsign flight",
    "lat": "lat latitude",
    "lon": "lon longitude lng long",
    "alt": "baroaltitude altbaro altitude alt",
    "speed": "velocity groundspeed gs speed",
    "track": "track truetrack heading course",
    "rate": "vertrate verticalrate barorate verticalspeed",
    "selected_alt": "selectedaltitude selectedmcp navaltitudemcp",
    "on_ground": "onground ground",
}
STATE_ROLES = {"time": "time", "address": "address", "lat": "latitude", "lon": "longitude", "alt": "pressure altitude"}

# A table's source is told by what it calls the altitude. pyopensky and traffic share names, but not units.
SOURCES: dict[str, tuple[str, Units | None]] = {
    "baroaltitude": ("OpenSky state vectors", "metric"),
    "altbaro": ("readsb", "aviation"),
    "altitude": ("traffic or pyopensky", None),
    "alt": ("positions", None),
}

_HEIGHTS = {"m": 1.0, "meters": 1.0, "metres": 1.0, "ft": FOOT_M, "feet": FOOT_M}
_METRES_A_SECOND = {"m/s": 1.0, "mps": 1.0, "ms": 1.0}
# For each quantity: what one of each unit is in metres or metres a second.
FACTORS = {
    "alt": _HEIGHTS,
    "selected_alt": _HEIGHTS,
    "speed": {**_METRES_A_SECOND, **dict.fromkeys(["kt", "kts", "kn", "knots"], KNOT_MPS), "km/h": 1 / 3.6},
    "rate": {**_METRES_A_SECOND, **dict.fromkeys(["ft/min", "fpm"], FOOT_PER_MINUTE_MPS)},
}
SYSTEMS = {
    "metric": {"alt": "m", "selected_alt": "m", "speed": "m/s", "rate": "m/s"},
    "aviation": {"alt": "ft", "selected_alt": "ft", "speed": "kt", "rate": "ft/min"},
}
_OTHER_UNITS = ("deg", "degrees", "utc", "s", "ms", "us", "ns")

_SEPARATORS = ",;\t| "
_TITLE_LINES = 50  # how far down the header may be
_WORDS = re.compile(rb"(?i)lat|lon|time|ts|utc|date|epoch|icao")


@dataclass(frozen=True)
class Layout:
    name: str
    columns: dict[str, int]  # role: position in the table
    titles: dict[str, str]  # role: the column's name as written
    stated: dict[str, str]  # role: the unit in the column's name, as in "Altitude (ft)"
    usual: Units | None

    @property
    def holds_frames(self) -> bool:
        return "frame" in self.columns

    @property
    def missing(self) -> list[str]:
        return [role for role in (["time"] if self.holds_frames else STATE_ROLES) if role not in self.columns]

    def complaint(self) -> str:
        wanted = [f"{STATE_ROLES[role]} (one of {', '.join(NAMES[role].split())})" for role in self.missing]
        return f"its table has no column for {' or for '.join(wanted)}"


def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


_SPELLINGS = {
    role: [
        (name + _plain(unit), name, unit) for name in names.split() for unit in ("", *FACTORS.get(role, _OTHER_UNITS))
    ]
    for role, names in NAMES.items()
}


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
    if "frame" in found and (found["frame"][1] == "rawmsg" or "lat" not in found):
        found = {role: found[role] for role in ("time", "frame") if role in found}
        name, usual = "raw messages", None
    else:
        found.pop("frame", None)
        name, usual = SOURCES[found["alt"][1] if "alt" in found else "alt"]
    return Layout(
        name,
        {role: place for role, (place, _, _) in found.items()},
        {role: titles[place].strip() for role, (place, _, _) in found.items()},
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
