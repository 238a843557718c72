"""A batch of forecasts in columns, as a `Forecaster` gives it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from geoatf.messages import Forecast
from geoatf.tracking.trails import Trails
from geoatf.units import ALTERNATIVES, STEPS, Floats, Ints, Mask

_DECODER = msgspec.json.Decoder(Forecast)
# The columns that are a trail's own fields
_OF_TRAILS = (
    "address",
    "callsign",
    "selected_alt_m",
    "squawk",
    "category",
    "qnh_hpa",
    "gnss_alt_m",
    "alt_from_gnss",
    "source",
)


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
    selected_alt_m: Floats  # NaN where none is reported, as are the next two
    qnh_hpa: Floats
    gnss_alt_m: Floats
    alternatives: Floats  # [n, 4, 16, (lat, lon, alt_m)], most likely first
    probabilities: Floats  # [n, 4]; 0 where there is no such alternative
    squawk: NDArray[np.bytes_]  # empty where none is reported, as is the next
    category: NDArray[np.bytes_]
    alt_from_gnss: Mask
    source: Ints  # of the position: a `reports.Source`
    model: list[tuple[str, str]] = field(default_factory=list)  # each forecast's model and model_id

    @classmethod
    def for_trails(cls, trails: Trails) -> Self:
        """A row for each trail that is ready, for a model to fill in."""
        ready = np.flatnonzero(trails["ready"])
        return cls(
            **{name: trails[name][ready] for name in _OF_TRAILS},
            time_s=trails["time_ms"][ready] / 1000,
            anchor=np.empty((len(ready), 3)),
            velocity=np.empty((len(ready), 3)),
            path=np.empty((len(ready), STEPS, 3)),
            bound90=np.full((len(ready), STEPS, 3), np.nan),
            alternatives=np.zeros((len(ready), ALTERNATIVES, STEPS, 3)),
            probabilities=np.zeros((len(ready), ALTERNATIVES)),
        )

    def __len__(self) -> int:
        return len(self.address)

    def __getitem__(self, rows: Ints | Mask | slice) -> Self:
        columns: dict[str, Any] = {each.name: getattr(self, each.name)[rows] for each in fields(self)[:-1]}
        return replace(self, **columns, model=[self.model[row] for row in np.arange(len(self))[rows].tolist()])

    def __iter__(self) -> Iterator[Forecast]:
        return map(_DECODER.decode, self.to_json())

    def to_json(self) -> list[bytes]:
        """One JSON message for each forecast."""
        from geoatf.forecast_json import encode  # numba is slow to import

        return encode(self)
