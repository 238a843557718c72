"""Writes forecasts as the JSON of `messages.Forecast`.

A forecast holds up to 300 numbers, and making a Python float of each would cost more than the model does. So msgspec
writes the text fields, and a compiled loop the numbers, to a fixed number of decimals.
"""

from functools import lru_cache
from math import isfinite
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from geoatf.compiled import helper, kernel, large_helper
from geoatf.reports import Source, address_text
from geoatf.units import ALTERNATIVES, STEP_S, STEPS

if TYPE_CHECKING:
    from geoatf.forecasts import Forecasts

_MOST_BYTES = 8192  # of one forecast's numbers, each of which has at most 21
_BATCH = 512
DEGREE_DIGITS, METRE_DIGITS = 6, 1  # a decimetre on each axis
ALTERNATIVE_DEGREE_DIGITS, ALTERNATIVE_METRE_DIGITS = 5, 0  # a metre, which keeps them short
_POWERS = 10 ** np.arange(19)
_MINUS, _POINT, _COMMA = b"-.,"
_TENS, _UNITS = (ord("0") + digits.astype(np.uint8) for digits in np.divmod(np.arange(100), 10))


@lru_cache(maxsize=1 << 16)
def _opening(
    address: int, callsign: bytes, model: tuple[str, str], squawk: bytes, category: bytes, from_gnss: bool, source: int
) -> bytes:
    """The fields that stay the same from one of an aircraft's forecasts to the next, with no closing brace."""
    name = callsign.decode(errors="replace").strip() or None
    always = {"v": 1, "icao24": address_text(address), "callsign": name, "model": model[0], "model_id": model[1]}
    if_any = {
        "squawk": squawk.decode(errors="replace"),
        "category": category.decode(errors="replace"),
        "alt_source": from_gnss and "gnss",
        "position_source": source != Source.ADSB and Source(source).name.lower(),
    }
    given = {name: value for name, value in if_any.items() if value}
    return msgspec.json.encode(always | given | {"step_s": STEP_S})[:-1]


@helper
def _text(out: Any, at: int, text: bytes) -> int:
    for index in range(len(text)):
        out[at + index] = text[index]
    return at + len(text)


@helper
def _digits(out: Any, end: int, number: Any, count: int) -> Any:
    """Writes a number's last `count` digits so that they stop at `end`, and gives what is left of it."""
    place, hundred = np.uint64(end), np.uint64(100)  # unsigned, which spares numba a check at each index
    for _ in range(count // 2):
        place, pair = place - np.uint64(2), number % hundred
        out[place], out[place + np.uint64(1)] = _TENS[pair], _UNITS[pair]
        number //= hundred
    if count % 2:
        out[place - np.uint64(1)] = _UNITS[number % np.uint64(10)]
        number //= np.uint64(10)
    return number


@helper
def _fixed(out: Any, at: int, scaled: float, decimals: int) -> int:
    """Writes a whole number with a point before its last `decimals` digits."""
    out[at] = _MINUS
    at += scaled < 0
    size, whole_digits = int(abs(scaled) if abs(scaled) < 1e17 else 1e17), 1
    while size >= _POWERS[decimals + whole_digits]:
        whole_digits += 1
    point = at + whole_digits
    out[point] = _POINT
    _digits(out, point, _digits(out, point + 1 + decimals, np.uint64(size), decimals), whole_digits)
    return point + decimals + (decimals > 0)


@large_helper
def _field(out: Any, at: int, key: bytes, value: float, decimals: int) -> int:
    at = _text(out, at, key)
    return _fixed(out, at, np.rint(value * _POWERS[decimals]), decimals) if isfinite(value) else _text(out, at, b"null")


@helper
def _array(out: Any, at: int, key: bytes, values: Any, decimals: int, round_up: bool) -> int:
    """Leaves the closing bracket to the next key."""
    at = _text(out, at, key)
    for step in range(STEPS):
        scaled = values[step] * _POWERS[decimals]
        at = _fixed(out, at, np.ceil(scaled) if round_up else np.rint(scaled), decimals)
        out[at] = _COMMA
        at += 1
    return at - 1


@helper
def _path(out: Any, at: int, points: Any, degree_digits: int, metre_digits: int) -> int:
    at = _array(out, at, b',"path":{"lat":[', points[:, 0], degree_digits, False)
    at = _array(out, at, b'],"lon":[', points[:, 1], degree_digits, False)
    return _text(out, _array(out, at, b'],"alt_m":[', points[:, 2], metre_digits, False), b"]}")


@helper
def _bounds(out: Any, at: int, bounds_m: Any) -> int:
    if not isfinite(bounds_m[0, 0]):
        return _text(out, at, b',"bound90":null')
    at = _array(out, at, b',"bound90":{"along_m":[', bounds_m[:, 0], METRE_DIGITS, True)
    at = _array(out, at, b'],"cross_m":[', bounds_m[:, 1], METRE_DIGITS, True)
    return _text(out, _array(out, at, b'],"alt_m":[', bounds_m[:, 2], METRE_DIGITS, True), b"]}")


@helper
def _alternatives(out: Any, at: int, paths: Any, probabilities: Any) -> int:
    for rank in range(ALTERNATIVES):
        if probabilities[rank] > 0:
            at = _text(out, at, b",") if rank else _text(out, at, b',"alternatives":[')
            # Rounded down, so that they never add up to more than 1
            at = _fixed(out, _text(out, at, b'{"probability":'), np.floor(probabilities[rank] * 1000 + 1e-6), 3)
            at = _text(out, _path(out, at, paths[rank], ALTERNATIVE_DEGREE_DIGITS, ALTERNATIVE_METRE_DIGITS), b"}")
    return _text(out, at, b"]") if probabilities[0] > 0 else at


@kernel(_nrt=False, nogil=True)
def _numbers(columns: Any, out: Any, ends: Any) -> None:
    time_s, anchor, velocity, selected_alt_m, qnh_hpa, gnss_alt_m, path, bound90, alternatives, probabilities = columns
    at = 0
    for row in range(len(ends)):
        at = _field(out, at, b',"time":', time_s[row], 3)
        at = _field(out, at, b',"lat":', anchor[row, 0], DEGREE_DIGITS)
        at = _field(out, at, b',"lon":', anchor[row, 1], DEGREE_DIGITS)
        at = _field(out, at, b',"alt_m":', anchor[row, 2], METRE_DIGITS)
        at = _field(out, at, b',"speed_mps":', velocity[row, 0], 2)
        at = _field(out, at, b',"track_deg":', np.rint(velocity[row, 1] * 100) / 100 % 360, 2)
        at = _field(out, at, b',"vertical_rate_mps":', velocity[row, 2], 2)
        at = _field(out, at, b',"selected_alt_m":', selected_alt_m[row], 2)
        if isfinite(qnh_hpa[row]):
            at = _field(out, at, b',"qnh_hpa":', qnh_hpa[row], 1)
        if isfinite(gnss_alt_m[row]):
            at = _field(out, at, b',"gnss_alt_m":', gnss_alt_m[row], METRE_DIGITS)
        at = _bounds(out, _path(out, at, path[row], DEGREE_DIGITS, METRE_DIGITS), bound90[row])
        at = ends[row] = _text(out, _alternatives(out, at, alternatives[row], probabilities[row]), b"}")


def encode(forecasts: "Forecasts") -> list[bytes]:
    f = forecasts
    texts = (column.tolist() for column in (f.squawk, f.category, f.alt_from_gnss, f.source))
    openings = list(map(_opening, f.address.tolist(), f.callsign.tolist(), f.model, *texts))
    numeric = (f.time_s, f.anchor, f.velocity, f.selected_alt_m, f.qnh_hpa, f.gnss_alt_m, f.path, f.bound90)
    columns = [np.ascontiguousarray(column, np.float64) for column in (*numeric, f.alternatives, f.probabilities)]
    out, messages = np.empty(min(len(f), _BATCH) * _MOST_BYTES, np.uint8), []
    for first in range(0, len(f), _BATCH):
        rows = slice(first, first + _BATCH)
        ends = np.empty(len(openings[rows]), np.int64)
        _numbers(tuple(column[rows] for column in columns), out, ends)
        written, cuts = out.data, ends.tolist()
        messages += [opening + written[a:b] for opening, a, b in zip(openings[rows], [0, *cuts], cuts, strict=False)]
    return messages
