"""JSON lines: state vectors with OpenSky's names and units, and jet1090's frames."""

import re
from collections import Counter
from functools import lru_cache
from operator import attrgetter

import msgspec
import numpy as np
from numpy.typing import NDArray

from geoatf.ingest.formats.scan import Form, Lines, scan
from geoatf.ingest.parsed import Clock, Parsed
from geoatf.reports import Kind, Reports, address_of, address_text, sift_states
from geoatf.units import Ints

_NO_CALLSIGN = ("NAN", "NULL", "NONE")
_FIELDS = {
    "lat": "lat",
    "lon": "lon",
    "alt_m": "baroaltitude",
    "speed_mps": "velocity",
    "track_deg": "heading",
    "vertical_rate_mps": "vertrate",
    "selected_alt_m": "selected_altitude",
}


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
    lastposupdate: float | None = None
    # A jet1090 line has these two instead.
    timestamp: float | None = None
    frame: str | None = None


_DECODER = msgspec.json.Decoder(State, strict=False)
_ENCODER = msgspec.json.Encoder()


@lru_cache(maxsize=1 << 16)
def callsign_of(text: str | None) -> bytes:
    """Empty for text that no transponder could have sent. Decoders pad with any of these signs."""
    plain = (text or "").upper().strip(" \t_@#")
    return plain[:8].strip().encode() if re.fullmatch(r"[A-Z0-9 -]+", plain) and plain not in _NO_CALLSIGN else b""


def _state_of(line: bytes) -> State | None:
    try:
        state = _DECODER.decode(line.replace(b"NaN", b"null"))  # Python writes NaN into JSON
    except (ValueError, RecursionError):
        return None
    return state if state.icao24 is not None or state.frame is not None else None


def others(lines: Lines) -> Ints:
    """The JSON lines in other names than these."""
    rows = np.flatnonzero(lines.form == Form.JSON)
    other = [b'"baroaltitude"' not in text and b'"frame"' not in text for text in lines.texts(rows)]
    return rows.compress(other)


def read(lines: Lines, dropped: Counter[str]) -> Parsed:
    """The state vectors among the JSON lines. jet1090's frames are put into `lines`, as if they stood there bare."""
    rows = np.flatnonzero(lines.form == Form.JSON)
    decoded = list(map(_state_of, lines.texts(rows)))
    good = np.array([state is not None for state in decoded])
    lines.form[rows[~good]] = Form.OTHER
    rows, found = rows[good], [state for state in decoded if state is not None]
    lines.stamp[rows] = np.array([state.lastposupdate or state.timestamp or state.time for state in found], np.float64)
    framed = np.array([state.frame is not None for state in found], np.bool_)
    if texts := [state.frame.encode() for state in found if state.frame is not None]:
        inner = scan(b"".join(texts), np.cumsum([0, *map(len, texts)]))
        form = np.where(np.isnan(lines.stamp[rows[framed]]), Form.UNTIMED, Form.TIMED)
        lines.form[rows[framed]] = np.where(inner.form <= Form.CLOCKED, form, np.minimum(inner.form, Form.OTHER))
        lines.frames[rows[framed]] = inner.frames
    rows, states = rows[~framed], [state for state in found if state.frame is None]

    def column(name: str) -> NDArray[np.float64]:
        return np.array(list(map(attrgetter(name), states)), np.float64)

    kept = sift_states(
        dropped,
        time_s=np.zeros(len(states)),
        address=np.array([address_of(state.icao24) for state in states], np.int64),
        callsign=np.array([callsign_of(state.callsign) for state in states], "S8"),
        on_ground=column("onground") == 1,
        **{ours: column(theirs) for ours, theirs in _FIELDS.items()},
    )
    parsed = Parsed.of(kept, lines.stamp[rows], Clock.UNIX)
    parsed.clock[np.isnan(parsed.stamps)] = Clock.NONE
    return parsed.renumbered(rows)


def write(states: Reports) -> bytes:
    """A line for each state vector. NaN is written as null."""
    return _ENCODER.encode_lines(
        map(
            State,
            (states["time_ms"] / 1000).tolist(),
            map(address_text, states["address"].tolist()),
            [callsign.decode("ascii", "ignore") or None for callsign in states["callsign"].tolist()],
            (states["kind"] == Kind.GROUND_STATE).tolist(),
            *(states[name].tolist() for name in _FIELDS),
        )
    )
