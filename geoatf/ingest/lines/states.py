"""JSON lines: state vectors with OpenSky's names and units, and jet1090's frames."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from operator import attrgetter

import msgspec
import numpy as np
from numpy.typing import NDArray

from geoatf.reports import Kind, Reports, address_of, address_text, from_states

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


def parse_state(line: bytes) -> State | None:
    try:
        state = _DECODER.decode(line.replace(b"NaN", b"null"))  # Python writes NaN into JSON
    except (ValueError, RecursionError):
        return None
    return state if state.icao24 is not None or state.frame is not None else None


def column(states: Sequence[State], name: str) -> NDArray[np.float64]:
    return np.array(list(map(attrgetter(name), states)), np.float64)


def to_reports(states: Sequence[State], time_s: NDArray[np.float64], dropped: Counter[str]) -> Reports:
    return from_states(
        dropped,
        time_s=time_s,
        address=np.array([address_of(state.icao24) for state in states], np.int64),
        callsign=np.array([callsign_of(state.callsign) for state in states], "S8"),
        on_ground=column(states, "onground") == 1,
        **{ours: column(states, theirs) for ours, theirs in _FIELDS.items()},
    )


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
