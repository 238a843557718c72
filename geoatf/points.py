"""The table of points: forecasts with a row for each point of each path, as DataFrames, CSV and Parquet hold them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from geoatf import forecast_json as digits
from geoatf.forecasts import Forecasts
from geoatf.messages import Forecast
from geoatf.reports import address_of, address_text
from geoatf.units import ALTERNATIVES, STEP_S, STEPS, Floats, Ints, Mask

PATHS = 1 + ALTERNATIVES
POINT_COLUMNS = ("lat", "lon", "alt_m")
BOUND_COLUMNS = ("bound90_along_m", "bound90_cross_m", "bound90_alt_m")
# A forecast has up to 80 rows, so its text is kept once and its rows point at it.
TEXT, NUMBER = pa.dictionary(pa.int32(), pa.string()), pa.float64()

_BEST_DIGITS = [digits.DEGREE_DIGITS, digits.DEGREE_DIGITS, digits.METRE_DIGITS]
_OTHER_DIGITS = [digits.ALTERNATIVE_DEGREE_DIGITS, digits.ALTERNATIVE_DEGREE_DIGITS, digits.ALTERNATIVE_METRE_DIGITS]
_SCALES = 10.0 ** np.array([[_BEST_DIGITS] * STEPS, *[[_OTHER_DIGITS] * STEPS] * ALTERNATIVES])


def _always(kind: Any, *names: str) -> list[pa.Field]:
    return [pa.field(name, kind, nullable=False) for name in names]


def _if_any(kind: Any, *names: str) -> list[pa.Field]:
    return [pa.field(name, kind) for name in names]


_KEY = [*_always(TEXT, "icao24"), *_always(NUMBER, "time")]
_OF_POINT = [
    *_always(pa.int32(), "rank"),
    *_always(NUMBER, "probability"),
    *_always(pa.int32(), "ahead_s"),
    *_always(NUMBER, *POINT_COLUMNS),
    *_if_any(NUMBER, *BOUND_COLUMNS),
]
_OF_FORECAST = [
    *_if_any(TEXT, "callsign"),
    *_always(TEXT, "model", "alt_source"),
    *_always(NUMBER, "anchor_lat", "anchor_lon", "anchor_alt_m"),
]
# Repeating these on every row too would make Parquet slower to write than JSON, so only an archive has them.
_REST_OF_MESSAGE = [
    *_always(TEXT, "model_id", "position_source"),
    *_if_any(TEXT, "squawk", "category"),
    *_always(NUMBER, "speed_mps", "track_deg", "vertical_rate_mps"),
    *_if_any(NUMBER, "selected_alt_m", "qnh_hpa", "gnss_alt_m"),
]
SCHEMA = pa.schema([*_KEY, *_OF_POINT, *_OF_FORECAST])
ARCHIVE_SCHEMA = pa.schema([*SCHEMA, *_REST_OF_MESSAGE])


def with_best_guess(probabilities: Floats) -> Floats:
    """The alternatives' probabilities, after what they leave for the best guess."""
    return np.concatenate([(1 - probabilities.sum(1, keepdims=True)).clip(min=0).round(6), probabilities], 1)


def _column(kind: Any, values: np.ndarray, valid_bits: np.ndarray | None) -> pa.Array:
    bits = None if valid_bits is None else pa.py_buffer(valid_bits)
    return pa.Array.from_buffers(kind, values.size, [bits, pa.py_buffer(values)])


def _validity(valid: Mask, counts: Ints | int) -> np.ndarray:
    """Arrow's bits for runs of rows, each a multiple of 8 long."""
    return (valid * np.uint8(255)).repeat(counts // 8)


def numbers(values: Floats) -> pa.Array:
    """A column in which NaN is null."""
    values = np.ascontiguousarray(values, np.float64).ravel()
    valid = np.packbits(values == values, bitorder="little")
    return _column(NUMBER, values, valid)


@lru_cache(maxsize=1 << 16)
def _spelled(value: bytes | int) -> str | None:
    return value.decode(errors="replace").strip() or None if isinstance(value, bytes) else address_text(value)


def texts(values: np.ndarray) -> pa.Array:
    """Addresses or callsigns as a column of text, in which an empty one is null."""
    return pa.array(list(map(_spelled, values.tolist())), TEXT)


def with_plain_text(table: pa.Table) -> pa.Table:
    """As users get it. Dictionaries would become pandas categoricals, which compare and group in their own way."""
    return table.cast(pa.schema(each.with_type(pa.string()) if each.type == TEXT else each for each in table.schema))


def _fields_table(columns: dict[str, Any]) -> pa.Table:
    return pa.table(columns, schema=pa.schema(map(ARCHIVE_SCHEMA.field, columns)))


@dataclass(frozen=True)
class Points:
    """Forecasts on their way to or from a table. Path 0 of each is the best guess."""

    fields: pa.Table  # a row for each forecast, which each of its points repeats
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
        fields: dict[str, Any] = {
            "icao24": texts(forecasts.address),
            "time": forecasts.time_s,
            "callsign": texts(forecasts.callsign),
            "model": [model for model, _ in forecasts.model],
            "alt_source": pa.DictionaryArray.from_arrays(
                forecasts.alt_from_gnss.astype(np.int32), ["pressure", "gnss"]
            ),
        }
        anchor = np.rint(forecasts.anchor * _SCALES[0, 0]) / _SCALES[0, 0]
        fields |= zip((f"anchor_{name}" for name in POINT_COLUMNS), anchor.T, strict=True)
        paths = np.empty((len(forecasts), PATHS, STEPS, 3))
        np.multiply(forecasts.path, _SCALES[0], out=paths[:, 0])
        np.multiply(forecasts.alternatives, _SCALES[1:], out=paths[:, 1:])
        np.divide(np.rint(paths, out=paths), _SCALES, out=paths)
        probabilities = with_best_guess(np.floor(forecasts.probabilities * 1000 + 1e-6) / 1000)
        return cls(_fields_table(fields), paths, probabilities, np.ceil(forecasts.bound90 * 10) / 10)

    @classmethod
    def of_messages(cls, messages: Sequence[Forecast]) -> "Points":
        paths, probabilities = np.zeros((len(messages), PATHS, 3, STEPS)), np.zeros((len(messages), ALTERNATIVES))
        bound90 = np.full((len(messages), 3, STEPS), np.nan)
        for row, message in enumerate(messages):
            paths[row, 0] = message.path.lat, message.path.lon, message.path.alt_m
            if bounds := message.bound90:
                bound90[row] = bounds.along_m, bounds.cross_m, bounds.alt_m
            for rank, other in enumerate(message.alternatives, 1):
                paths[row, rank] = other.path.lat, other.path.lon, other.path.alt_m
                probabilities[row, rank - 1] = other.probability
        names = {each.name: each.name.removeprefix("anchor_") for each in (*_KEY, *_OF_FORECAST, *_REST_OF_MESSAGE)}
        fields = {name: [getattr(message, own, None) for message in messages] for name, own in names.items()}
        step_s = np.array([message.step_s for message in messages], np.int32)
        return cls(
            _fields_table(fields), paths.swapaxes(2, 3), with_best_guess(probabilities), bound90.swapaxes(1, 2), step_s
        )

    def table(self, schema: pa.Schema = SCHEMA) -> pa.Table:
        """Only what came from messages can fill `ARCHIVE_SCHEMA`."""
        forecast, rank = np.nonzero(self.present)
        counts = STEPS * np.bincount(forecast, minlength=len(self))
        step_s = np.broadcast_to(self.step_s, len(self)).astype(np.int32)[forecast, None]
        bound90 = np.empty((3, len(rank), STEPS))  # only the best guesses' rows are filled, and the rest are null
        bound90[:, rank == 0] = self.bound90.transpose(2, 0, 1)
        bounded = _validity((rank == 0) & np.isfinite(self.bound90[forecast, 0, 0]), STEPS)
        columns = {
            "rank": rank.astype(np.int32).repeat(STEPS),
            "probability": self.probabilities[forecast, rank].repeat(STEPS),
            "ahead_s": (step_s * np.arange(1, STEPS + 1, dtype=np.int32)).ravel(),
            **{name: self.paths[forecast, rank, :, axis].ravel() for axis, name in enumerate(POINT_COLUMNS)},
            **{name: _column(NUMBER, column, bounded) for name, column in zip(BOUND_COLUMNS, bound90, strict=True)},
        }
        for name in set(schema.names) - columns.keys():
            columns[name] = _repeated(self.fields[name].combine_chunks(), counts)
        return pa.table([columns[name] for name in schema.names], schema=schema)


def _repeated(column: pa.Array, counts: Ints) -> pa.Array:
    """Each value as often as `counts` says, which is a multiple of 8. This takes a quarter of the time of `take`."""
    if column.type == TEXT:
        return pa.DictionaryArray.from_arrays(_repeated(column.indices, counts), column.dictionary, safe=False)
    if not column.null_count:
        return _column(column.type, column.to_numpy().repeat(counts), None)
    valid = _validity(column.is_valid().to_numpy(zero_copy_only=False), counts)
    return _column(column.type, column.fill_null(0).to_numpy().repeat(counts), valid)
