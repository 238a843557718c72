"""Decoded tracks as a table."""

from typing import Any

import numpy as np
import pyarrow as pa

from geoatf.points import TEXT, numbers, texts
from geoatf.tracks import Positions

# OpenSky's names and units, so that `geoatf` and other tools read the table as a recording
_NUMBERS = ("lat", "lon", "baroaltitude", "velocity", "heading", "vertrate", "selected_altitude")
SCHEMA = pa.schema(
    [
        ("time", pa.float64()),
        *((name, TEXT) for name in ("icao24", "callsign")),
        *((name, pa.float64()) for name in _NUMBERS),
        ("onground", pa.bool_()),
    ]
)


def to_table(positions: Positions) -> pa.Table:
    """With `SCHEMA`, in time order."""
    positions = positions.take(positions["time_ms"].argsort(kind="stable"))
    values = np.c_[positions["point"], positions["velocity"], positions["selected_alt_m"]]
    columns = [
        positions["time_ms"] / 1000,
        texts(positions["address"]),
        texts(positions["callsign"]),
        *(
            numbers(column.round(6 if name in ("lat", "lon") else 2))
            for name, column in zip(_NUMBERS, values.T, strict=True)
        ),
        np.zeros(len(positions), np.bool_),
    ]
    return pa.table(columns, schema=SCHEMA)


def to_feature(row: dict[str, Any]) -> dict[str, Any]:
    """A row of that table in GeoJSON."""
    geometry = {"type": "Point", "coordinates": [row["lon"], row["lat"], row["baroaltitude"]]}
    return {"type": "Feature", "geometry": geometry, "properties": row}
