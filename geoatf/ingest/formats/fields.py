"""The texts that come with a position, however a source spells them. What cannot be one becomes empty."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geoatf.reports import Source

# OpenSky numbers the emitter categories, and the sources of a position: its 1 is a radar's.
_OPENSKY_CATEGORIES = dict(enumerate(b"A1 A2 A3 A4 A5 A6 A7 B1 B2 B3 B4 B5 B6 B7 C1 C2 C3 C4 C5".split(), 2))
OPENSKY_SOURCES = {Source.TISB: 1, Source.MLAT: 2}

_SOURCES = {"mlat": Source.MLAT, "tisb": Source.TISB, "aste": Source.TISB, "1": Source.TISB, "2": Source.MLAT}
_NO_CALLSIGN = ("NAN", "NULL", "NONE")

Cell = str | float | None


@lru_cache(maxsize=1 << 16)
def callsign_of(text: str | None) -> bytes:
    """Decoders pad with any of these signs."""
    plain = (text or "").upper().strip().strip(" \t_@#")
    return plain[:8].strip().encode() if re.fullmatch(r"[A-Z0-9 -]+", plain) and plain not in _NO_CALLSIGN else b""


def _plain(cell: Cell) -> str:
    """A column with gaps makes floats of its integers, and a spreadsheet marks their thousands."""
    return re.sub(r"[.,]0$|[-., '\s]", "", str(cell).lower())


@lru_cache(maxsize=1 << 13)
def squawk_of(cell: Cell) -> bytes:
    """As a number, it has lost its leading zeros. A bare 0 stands for none."""
    return text.zfill(4).encode() if re.fullmatch("[0-7]{1,4}", text := _plain(cell)) and text != "0" else b""


@lru_cache(maxsize=256)
def category_of(cell: Cell, opensky: bool = True) -> bytes:
    if re.fullmatch("[a-d][0-7]", text := _plain(cell)):
        return text.upper().encode()
    return _OPENSKY_CATEGORIES.get(int(text), b"") if opensky and re.fullmatch("[0-9]{1,2}", text) else b""


@lru_cache(maxsize=256)
def source_of(cell: Cell, opensky: bool = True) -> int:
    """From readsb's `type`, such as `tisb_icao`, or OpenSky's `position_source`."""
    text = _plain(cell)[:4]
    return int(_SOURCES.get(text, Source.ADSB) if opensky or not text.isdigit() else Source.ADSB)


def floats(values: Sequence[Any]) -> NDArray[np.float64]:
    """NaN for None, and for whatever else is no number."""
    if values and values[0] is None and values.count(None) == len(values):
        return np.full(len(values), np.nan)  # NumPy is slow to read None
    try:
        return np.fromiter(values, np.float64, len(values))
    except (TypeError, ValueError, OverflowError):
        return np.array(
            [value if isinstance(value, float | int) and abs(value) < 1e300 else None for value in values], np.float64
        )
