"""JSON lines: state vectors with OpenSky's names and units, and jet1090's frames."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import compress, repeat
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from geoatf.ingest.formats.fields import OPENSKY_SOURCES, callsign_of, category_of, floats, source_of, squawk_of
from geoatf.ingest.formats.scan import Form, Lines, scan
from geoatf.ingest.parsed import Clock, Parsed
from geoatf.reports import Kind, Reports, address_of, address_text, sift_states
from geoatf.units import Ints, Mask

_FIELDS = {
    "lat": "lat",
    "lon": "lon",
    "alt_m": "baroaltitude",
    "speed_mps": "velocity",
    "track_deg": "heading",
    "vertical_rate_mps": "vertrate",
    "selected_alt_m": "selected_altitude",
}
_OPTIONAL = {"gnss_alt_m": "geoaltitude", "qnh_hpa": "nav_qnh", "nic": "nic"}
_CODES = {
    "squawk": ("squawk", squawk_of),
    "category": ("category", category_of),
    "source": ("position_source", source_of),
}
_OWN_NAMES = re.compile(rb'"baroaltitude"|"frame"|^(?=.*"icao24")(?=.*"lat").*"geoaltitude"')


class State(msgspec.Struct, gc=False, omit_defaults=True):
    time: float | None = None
    icao24: str | None = None
    callsign: str | None = None
    onground: bool | None = None
    lat: float | None = None
    lon: float | None = None
    baroaltitude: float | None = None
    velocity: float | None = None
    heading: float | None = None
    vertrate: float | None = None
    selected_altitude: float | None = None
    # A value of a wrong type in one of these six costs only itself.
    geoaltitude: Any = None
    nav_qnh: Any = None
    nic: Any = None
    squawk: Any = None
    category: Any = None
    position_source: Any = None
    lastposupdate: float | None = None
    # A jet1090 line has these two instead.
    timestamp: float | None = None
    frame: str | None = None


_DECODER = msgspec.json.Decoder(State, strict=False)
_ENCODER = msgspec.json.Encoder()


def _state_of(line: bytes) -> State:
    try:
        return _DECODER.decode(line.replace(b"NaN", b"null"))  # Python writes NaN into JSON
    except (ValueError, RecursionError):
        return State()


def _states_of(lines: Lines, rows: Ints) -> list[State]:
    if len(rows) == np.count_nonzero(lines.form != Form.BLANK):
        with suppress(ValueError, RecursionError):
            if len(states := _DECODER.decode_lines(lines.data)) == len(rows):
                return states
    return list(map(_state_of, lines.texts(rows)))


def others(lines: Lines) -> Ints:
    """The JSON lines in other names than these."""
    rows = np.flatnonzero(lines.form == Form.JSON)
    return rows.compress([_OWN_NAMES.search(text) is None for text in lines.texts(rows)])


def read(lines: Lines, dropped: Counter[str]) -> Parsed:
    """The state vectors among the JSON lines. jet1090's frames are put into `lines`, as if they stood there bare."""
    rows = np.flatnonzero(lines.form == Form.JSON)
    decoded = _states_of(lines, rows)
    good = [state.icao24 is not None or state.frame is not None for state in decoded]
    lines.form[rows[~np.array(good)]] = Form.OTHER
    rows, found = rows.compress(good), list(compress(decoded, good))
    lines.stamp[rows] = np.array([state.lastposupdate or state.timestamp or state.time for state in found], np.float64)
    framed = np.array([state.frame is not None for state in found], np.bool_)
    if texts := [state.frame.encode() for state in found if state.frame is not None]:
        inner = scan(b"".join(texts), np.cumsum([0, *map(len, texts)]))
        form = np.where(np.isnan(lines.stamp[rows[framed]]), Form.UNTIMED, Form.TIMED)
        lines.form[rows[framed]] = np.where(inner.form <= Form.CLOCKED, form, np.minimum(inner.form, Form.OTHER))
        lines.frames[rows[framed]] = inner.frames
    rows, states = rows[~framed], [state for state in found if state.frame is None]

    def column(name: str) -> list[Any]:
        return list(map(attrgetter(name), states))

    columns: dict[str, Any] = {ours: floats(column(theirs)) for ours, theirs in _FIELDS.items()}
    columns |= {ours: floats(column(theirs)) for ours, theirs in _OPTIONAL.items() if theirs.encode() in lines.data}
    for ours, (theirs, convert) in _CODES.items():
        if theirs.encode() in lines.data:
            columns[ours] = list(map(convert, map(str, column(theirs))))
    kept = sift_states(
        dropped,
        time_s=np.zeros(len(states)),
        address=np.array(list(map(address_of, column("icao24"))), np.int64),
        callsign=np.array(list(map(callsign_of, column("callsign"))), "S8"),
        on_ground=floats(column("onground")) == 1,
        **columns,
    )
    parsed = Parsed.of(kept, lines.stamp[rows], Clock.UNIX)
    parsed.clock[np.isnan(parsed.stamps)] = Clock.NONE
    return parsed.renumbered(rows)


def write(states: Reports) -> bytes:
    """A line for each state vector. Of the six fields that many sources lack, those not given are left out."""

    def given(values: NDArray[Any], where: Mask) -> Iterable[Any]:
        return np.where(where, values.astype(object), None).tolist() if where.any() else repeat(None)  # type: ignore[call-overload]

    return _ENCODER.encode_lines(
        map(
            State,
            (states["time_ms"] / 1000).tolist(),
            map(address_text, states["address"].tolist()),
            [callsign.decode("ascii", "ignore") or None for callsign in states["callsign"].tolist()],
            (states["kind"] == Kind.GROUND_STATE).tolist(),
            *(states[name].tolist() for name in _FIELDS),
            *(given(states[name], states[name] > -np.inf) for name in ("gnss_alt_m", "qnh_hpa")),
            given(states["nic"], states["nic"] >= 0),
            *([code.decode() or None for code in states[name].tolist()] for name in ("squawk", "category")),
            map(OPENSKY_SOURCES.get, states["source"].tolist()),
        )
    )
