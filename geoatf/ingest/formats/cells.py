"""Columns of a table, however they were typed or spelled, as NumPy arrays. What cannot be read becomes NaN."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike, NDArray

from geoatf.errors import GeoATFError
from geoatf.ingest.formats.scan import Form, Lines, scan
from geoatf.reports import address_of

Column = Any  # an Arrow array

_NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"
_MISSING = r"(?i)^(|na|n/a|#n/a|nan|nat|<na>|null|none|-|\\n|ground)$"
_YES = {"true", "t", "1", "1.0", "1,0", "-1", "yes", "y", "wahr", "vrai", "verdadero", "vero", "ground", "g"}
_TYPESET = {"\N{MINUS SIGN}": "-", "\N{NO-BREAK SPACE}": " ", "\N{NARROW NO-BREAK SPACE}": " "}
_ENOUGH = 5  # cells by which to tell a column that is written another way from one with a few bad cells


def texts_of(column: Column) -> Column:
    """As trimmed text. Only ASCII matters in any cell, so bytes need not be valid UTF-8."""
    if pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type):
        column = column.cast(pa.binary()).view(pa.string())
    return pc.ascii_trim_whitespace(column.cast(pa.string()))


def matches(texts: Column, pattern: str) -> Column:
    return pc.match_substring_regex(texts.view(pa.binary()), pattern).fill_null(False)


def has_decimal_comma(column: Column) -> bool:
    """For a column, such as latitude, whose values are too small for the comma to mark thousands."""
    return not is_numeric(column) and bool(matches(texts_of(column[:1000]), r"^-?[0-9]+,[0-9]+$").true_count)


def is_numeric(column: Column) -> bool:
    return bool(pa.types.is_floating(column.type) or pa.types.is_integer(column.type) or pa.types.is_null(column.type))


def refuse_if_unreadable(texts: Column, values: NDArray[np.float64], name: str | None, expected: str) -> None:
    """A few bad cells cost their rows. A column that is mostly bad is written in a way that the user must hear of."""
    if name is None:  # live input, where one producer's bad cells must not cost the others theirs
        return
    failed = texts.filter(np.isnan(values)).drop_null()
    failed = failed.filter(pc.invert(matches(failed, _MISSING)))
    if len(failed) >= max(_ENOUGH, np.count_nonzero(~np.isnan(values)) / 4):
        example = failed.view(pa.binary())[len(failed) // 2].as_py()[:60].decode(errors="replace")
        raise GeoATFError(f"column {name!r} holds {example!r}, which is not {expected}")


def numbers_of(column: Column, name: str | None, decimal_comma: bool = False) -> NDArray[np.float64]:
    if is_numeric(column) or not decimal_comma:
        try:
            return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
        except pa.ArrowInvalid:
            pass
    texts = texts_of(column)
    mark = "." if decimal_comma else ","
    plain = texts
    for typeset, typed in _TYPESET.items():
        plain = pc.replace_substring(plain, typeset, typed)
    grouped = matches(plain, rf"^[+-]?[1-9][0-9]{{0,2}}([{mark} '][0-9]{{3}})+([^0-9{mark}][0-9]*)?$")
    if grouped.true_count:
        plain = pc.if_else(grouped, pc.replace_substring_regex(plain, f"[{mark} ']", ""), plain)
    if decimal_comma:
        plain = pc.replace_substring(plain, ",", ".")
    values = numbers_of(pc.if_else(matches(plain, _NUMBER), plain, None).cast(pa.float64()), name)
    refuse_if_unreadable(texts, values, name, "a number")
    return values


def each_distinct(column: Column, convert: Callable[[str], Any], dtype: DTypeLike) -> NDArray[Any]:
    """`convert` applied to every cell's text, at the cost of one call for each distinct value."""
    if not pa.types.is_string(column.type):
        column = texts_of(column)
    coded = column.view(pa.binary()).fill_null(b"").dictionary_encode()
    values = np.array([convert(text.decode(errors="replace").strip()) for text in coded.dictionary.to_pylist()], dtype)
    return np.asarray(values.take(coded.indices.to_numpy()))


def flags_of(column: Column) -> NDArray[np.bool_]:
    return each_distinct(column, lambda text: text.lower() in _YES, np.bool_)


def addresses_of(column: Column) -> NDArray[np.int64]:
    """A numeric column holds addresses as numbers, unless it could be hex that happens to have no letters."""
    if is_numeric(column) and ((values := np.nan_to_num(numbers_of(column, ""), nan=-1)) > 999_999).any():
        return values.clip(-1, 2**32).astype(np.int64)
    return each_distinct(column, lambda text: address_of(text.lower().removeprefix("0x")), np.int64)


def frames_of(column: Column) -> Lines:
    texts = texts_of(column).fill_null("")
    _, offsets, data = texts.buffers()
    starts = np.frombuffer(offsets, np.int32)[texts.offset : texts.offset + len(texts) + 1]
    lines = scan(data.to_pybytes() if data else b"", starts)
    lines.form[lines.form >= Form.JSON] = Form.OTHER
    return lines
