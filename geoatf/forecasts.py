"""A batch of forecasts in columns, as a `Forecaster` gives it."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import isnan

import msgspec
import numpy as np
from numpy.typing import NDArray

from geoatf.messages import Bounds, Forecast, Path
from geoatf.reports import address_text
from geoatf.units import STEP_S, Floats, Ints

_ENCODER = msgspec.json.Encoder()
_POINT_SCALE = np.array([1e6, 1e6, 10])  # a decimetre on each axis


@dataclass(frozen=True)
class Forecasts:
    """A batch of forecasts in columns. Iterating gives each as a `Forecast`."""

    address: Ints
    callsign: NDArray[np.bytes_]
    time_s: Floats
    anchor: Floats  # [n, (lat, lon, alt_m)]
    velocity: Floats  # [n, (speed_mps, track_deg, vertical_rate_mps)]
    path: Floats  # [n, 16, (lat, lon, alt_m)]
    bound90: Floats  # [n, 16, (along_m, cross_m, alt_m)], NaN where the model has none
    selected_alt_m: Floats  # NaN where none is reported
    model: list[tuple[str, str]]  # each forecast's model and model_id

    def __len__(self) -> int:
        return len(self.address)

    def __iter__(self) -> Iterator[Forecast]:
        rows = zip(
            self.address.tolist(),
            self.callsign.tolist(),
            self.model,
            self.time_s.tolist(),
            (np.rint(self.anchor * _POINT_SCALE) / _POINT_SCALE).tolist(),
            np.c_[self.velocity, self.selected_alt_m].round(2).tolist(),
            (np.rint(self.path * _POINT_SCALE) / _POINT_SCALE).transpose(0, 2, 1),
            (np.ceil(self.bound90 * 10) / 10).transpose(0, 2, 1),
            np.isfinite(self.bound90[:, 0, 0]).tolist(),
            strict=True,
        )
        for address, callsign, (model, model_id), time_s, (lat, lon, alt_m), said, path, bounds, bounded in rows:
            yield Forecast(
                v=1,
                icao24=address_text(address),
                callsign=callsign.decode(errors="replace").strip() or None,
                model=model,
                model_id=model_id,
                time=time_s,
                lat=lat,
                lon=lon,
                alt_m=alt_m,
                speed_mps=said[0],
                track_deg=said[1] % 360,
                vertical_rate_mps=said[2],
                step_s=STEP_S,
                path=Path(*path.tolist()),
                bound90=Bounds(*bounds.tolist()) if bounded else None,
                selected_alt_m=None if isnan(said[3]) else said[3],
            )

    def to_json(self) -> list[bytes]:
        """One JSON message for each forecast."""
        return list(map(_ENCODER.encode, self))
