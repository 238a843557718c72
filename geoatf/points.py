"""The table of points: forecasts with a row for each point of each path, as DataFrames, CSV and Parquet hold them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from geoatf import forecast_json as digits
from geoatf.forecasts import Forecasts
from geoatf.messages import Forecast
from geoatf.reports import Source, address_of, address_text
from geoatf.units import ALTERNATIVES, STEP_S, STEPS, Floats, Ints, Mask

PATHS = 1 + ALTERNATIVES
POINT_COLUMNS = ("lat", "lon", "alt_m")
BOUND_COLUMNS = ("bound90_along_m", "bound90_cross_m", "bound90_alt_m")

_BEST_DIGITS = [digits.DEGREE_DIGITS, digits.DEGREE_DIGITS, digits.METRE_DIGITS]
_OTHER_DIGITS = [digits.ALTERNATIVE_DEGREE_DIGITS, digits.ALTERNATIVE_DEGREE_DIGITS, digits.ALTERNATIVE_METRE_DIGITS]
_SCALES = 10.0 ** np.array([[_BEST_DIGITS] * STEPS, *[[_OTHER_DIGITS] * STEPS] * ALTERNATIVES])
_TEXT, _NUMBER = pa.string(), pa.float64()
# The message's fields that each row of its forecast repeats
_FIELDS = {
    "icao24": _TEXT,
    "time": _NUMBER,
    **dict.fromkeys(["callsign", "model", "model_id"], _TEXT),
    **dict.fromkeys([*POINT_COLUMNS, "speed_mps", "track_deg", "vertical_rate_mps"], _NUMBER),
    **dict.fromkeys(["selected_alt_m", "qnh_hpa", "gnss_alt_m"], _NUMBER),
    **dict.fromkeys(["squawk", "category", "alt_source", "position_source"], _TEXT),
}
_REPEATED = pa.schema((f"anchor_{name}" if name in POINT_COLUMNS else name, kind) for name, kind in _FIELDS.items())
SCHEMA = pa.schema(
    [
        *list(_REPEATED)[:2],
        ("rank", pa.int32()),
        ("probability", _NUMBER),
        ("ahead_s", pa.int32()),
        *((name, _NUMBER) for name in POINT_COLUMNS + BOUND_COLUMNS),
        *list(_REPEATED)[2:],
    ]
)


def with_best_guess(probabilities: Floats) -> Floats:
    """The alternatives' probabilities, after what they leave for the best guess."""
    return np.concatenate([(1 - probabilities.sum(1, keepdims=True)).clip(min=0).round(6), probabilities], 1)


def _fields_table(fields: dict[str, Any]) -> pa.Table:
    return pa.table(
        [pa.array(fields[name], kind, from_pandas=True) for name, kind in _FIELDS.items()], schema=_REPEATED
    )


def numbers(values: Floats) -> pa.Array:
    """A column in which NaN is null."""
    return pa.array(values.ravel(), _NUMBER, from_pandas=True)


def texts(values: np.ndarray, text_of: Callable[[Any], str] = lambda raw: raw.decode(errors="replace")) -> pa.Array:
    """A column of text, in which an empty one is null."""
    distinct, rows = np.unique(values, return_inverse=True)
    return pa.array([text_of(value).strip() or None for value in distinct.tolist()], _TEXT).take(rows)


@dataclass(frozen=True)
class Points:
    """Forecasts on their way to or from a table. Path 0 of each is the best guess."""

    fields: pa.Table  # a row for each forecast
    paths: Floats  # [n, 5, 16, (lat, lon, alt_m)]
    probabilities: Floats  # [n, 5], 0 for an alternative that is not there
    bound90: Floats  # [n, 16, (along_m, cross_m, alt_m)], NaN where the model has none
    step_s: Any = STEP_S  # one for all, or `[n]`

    def __len__(self) -> int:
        return len(self.paths)

    @property
    def address(self) -> Ints:
        return np.array(list(map(address_of, self.fields["icao24"].to_pylist())), np.int64)

    @property
    def time_s(self) -> Floats:
        return np.asarray(self.fields["time"].to_numpy())

    @property
    def present(self) -> Mask:
        """Which of the five paths each forecast has."""
        present: Mask = (self.probabilities > 0) | (np.arange(PATHS) == 0)
        return present

    @classmethod
    def of(cls, forecasts: Forecasts) -> "Points":
        """With the numbers rounded as the messages have them."""
        speed_mps, track_deg, vertical_rate_mps = forecasts.velocity.round(2).T
        fields = {
            "icao24": texts(forecasts.address, address_text),
            "time": forecasts.time_s,
            **{name: texts(getattr(forecasts, name)) for name in ("callsign", "squawk", "category")},
            "model": [model for model, _ in forecasts.model],
            "model_id": [model_id for _, model_id in forecasts.model],
            **dict(zip(POINT_COLUMNS, (np.rint(forecasts.anchor * _SCALES[0, 0]) / _SCALES[0, 0]).T, strict=True)),
            "speed_mps": speed_mps, "track_deg": track_deg % 360, "vertical_rate_mps": vertical_rate_mps,
            "selected_alt_m": forecasts.selected_alt_m.astype(float).round(2),
            **{name: getattr(forecasts, name).astype(float).round(1) for name in ("qnh_hpa", "gnss_alt_m")},
            "alt_source": texts(forecasts.alt_from_gnss, lambda from_gnss: "gnss" if from_gnss else "pressure"),
            "position_source": texts(forecasts.source, lambda source: Source(source).name.lower()),
        }
        paths = np.concatenate([forecasts.path[:, None], forecasts.alternatives], 1)
        paths = np.divide(np.rint(paths * _SCALES, out=paths), _SCALES, out=paths)
        probabilities = with_best_guess(np.floor(forecasts.probabilities * 1000 + 1e-6) / 1000)
        return cls(_fields_table(fields), paths, probabilities, np.ceil(forecasts.bound90 * 10) / 10)

    @classmethod
    def of_messages(cls, messages: Sequence[Forecast]) -> "Points":
        paths, probabilities = np.zeros((len(messages), PATHS, 3, STEPS)), np.zeros((len(messages), PATHS - 1))
        bound90 = np.full((len(messages), 3, STEPS), np.nan)
        for row, message in enumerate(messages):
            paths[row, 0] = message.path.lat, message.path.lon, message.path.alt_m
            if bounds := message.bound90:
                bound90[row] = bounds.along_m, bounds.cross_m, bounds.alt_m
            for rank, other in enumerate(message.alternatives, 1):
                paths[row, rank] = other.path.lat, other.path.lon, other.path.alt_m
                probabilities[row, rank - 1] = other.probability
        fields = _fields_table({name: [getattr(message, name, None) for message in messages] for name in _FIELDS})
        step_s = np.array([message.step_s for message in messages], np.int32)
        return cls(fields, paths.swapaxes(2, 3), with_best_guess(probabilities), bound90.swapaxes(1, 2), step_s)

    def table(self) -> pa.Table:
        forecast, rank = np.nonzero(self.present)
        step_s = np.broadcast_to(self.step_s, len(self))[forecast, None]
        bound90 = np.where(rank[:, None, None] == 0, self.bound90[forecast], np.nan)
        paths = self.paths[forecast, rank]
        columns = {
            "rank": rank.astype(np.int32).repeat(STEPS),
            "probability": self.probabilities[forecast, rank].repeat(STEPS),
            "ahead_s": (step_s * np.arange(1, STEPS + 1)).astype(np.int32).ravel(),
            **{name: paths[..., axis].ravel() for axis, name in enumerate(POINT_COLUMNS)},
            **{name: numbers(bound90[..., axis]) for axis, name in enumerate(BOUND_COLUMNS)},
        }
        repeated = self.fields.take(forecast.repeat(STEPS))
        return pa.table([columns[name] if name in columns else repeated[name] for name in SCHEMA.names], schema=SCHEMA)
