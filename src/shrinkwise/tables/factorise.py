"""Turn a column of labels into codes."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import count
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Codes, Mask
from shrinkwise.core.labels import Labels, pair_keys
from shrinkwise.errors import InputError
from shrinkwise.tables.frames import is_missing, is_too_wide

SEVERAL_PARTS = "has cells of several parts, which can't be labels; turn it into text, or give one part"


def factorise(column: Any) -> tuple[Codes, np.ndarray]:
    """Each row's place among the distinct values, -1 if it is missing; and those values, in no set order.

    `column` is a NumPy array, or a pandas, Polars or Arrow column.
    """
    if hasattr(column, "factorize"):
        try:
            codes, distinct = column.factorize()
        except TypeError as error:
            raise InputError(f'column "{getattr(column, "name", "")}" {SEVERAL_PARTS}') from error
        return codes.astype(np.intp, copy=False), np.asarray(distinct)
    if hasattr(column, "dictionary_encode"):
        return _factorise_arrow(column)
    if hasattr(column, "replace_strict"):
        return _factorise_polars(column)
    return _factorise_array(column if isinstance(column, np.ndarray) else np.array(column, object))


def _factorise_array(values: np.ndarray) -> tuple[Codes, np.ndarray]:
    if isinstance(values, np.ma.MaskedArray):
        given = ~np.ma.getmaskarray(values)
        codes, distinct = _factorise_array(values.data[given])
        return _spread(codes, given), distinct
    if values.dtype.kind in "iu" and len(values):
        least, span = values.min(), int(values.max()) - int(values.min())
        if span < max(len(values), 1024):
            offsets = np.subtract(values, least, dtype=values.dtype if values.itemsize == 8 else np.intp)
            present = np.bincount(offsets.astype(np.intp, copy=False)) > 0
            return (np.cumsum(present) - 1)[offsets], np.flatnonzero(present).astype(offsets.dtype) + least
    if values.dtype.kind in "biufMm":
        distinct, codes = np.unique(values, return_inverse=True)
        return _without(distinct != distinct, codes, distinct)
    places: defaultdict[Any, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(places.__getitem__, values.tolist()), np.intp, len(values))
    except TypeError as error:
        raise InputError(f"a column {SEVERAL_PARTS}") from error
    return _without(np.fromiter(map(is_missing, places), bool), codes, np.fromiter(places, object))


def _factorise_arrow(column: Any) -> tuple[Codes, np.ndarray]:
    import pyarrow as pa

    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if isinstance(column.type, pa.BaseExtensionType):
        return _factorise_array(np.fromiter(column.to_pylist(), object))
    if pa.types.is_string_view(column.type) or pa.types.is_null(column.type):
        column = column.cast(pa.large_string())
    if not len(column):
        return _factorise_array(np.empty(0, object))
    encoded = column.dictionary_encode()
    encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
    codes = encoded.indices.fill_null(-1).to_numpy().astype(np.intp)
    distinct = encoded.dictionary.to_numpy(zero_copy_only=False)
    if distinct.dtype.kind != "f":
        return codes, distinct
    # To Arrow, NaN is a value, and so is -0.
    places, distinct = _factorise_array(distinct)
    return np.append(places, -1)[codes], distinct


def _factorise_polars(series: Any) -> tuple[Codes, np.ndarray]:
    """Only by calls that stay off Polars' threads, which a forked worker would wait on for ever."""
    import polars as pl

    if series.dtype == pl.Object:
        return _factorise_array(series.to_numpy())
    given = series.drop_nulls()
    if series.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Null) or is_too_wide(series):
        text = given.cast(pl.String)
        codes = text.cast(pl.Categorical(pl.Categories.random())).to_physical().to_numpy().astype(np.intp)
        distinct = text.gather(examples(codes, codes.max(initial=-1) + 1)).to_numpy()
    else:
        codes, distinct = _factorise_array(given.to_numpy())
    return (_spread(codes, series.is_not_null().to_numpy()) if series.has_nulls() else codes), distinct


def _spread(codes: Codes, given: Mask) -> Codes:
    every = np.full(len(given), -1)
    every[given] = codes
    return every


def _without(missing: Mask, codes: Codes, distinct: np.ndarray) -> tuple[Codes, np.ndarray]:
    if not missing.any():
        return codes, distinct
    return np.where(missing, -1, np.cumsum(~missing) - 1)[codes], distinct[~missing]


def examples(codes: Codes, size: int) -> Codes:
    """The position of one row with each code."""
    positions = np.zeros(size, np.intp)
    positions[codes] = np.arange(len(codes))
    return positions


def joint_codes(columns: Sequence[Any]) -> tuple[Codes, int]:
    """A code for each combination of the columns' values, -1 if any is missing; and how many there are."""
    codes, distinct = factorise(columns[0])
    if len(columns) == 1:
        return codes, len(distinct)
    codes, pairs = _paired(codes, *joint_codes(columns[1:]))
    return codes, len(pairs)


def _paired(first: Codes, second: Codes, size: int) -> tuple[Codes, Codes]:
    """Codes for pairs of codes, -1 if either is; and each one's pair, as first × size + second."""
    codes, pairs = _factorise_array(pair_keys(first, second, size))
    return _without(pairs < 0, codes, pairs)


def as_labels(columns: Sequence[Any]) -> Labels:
    """Label each row by one column, or by several together.

    Labels are text, so that 7, 7.0 and "7" name one group whichever library or file they came from.
    """
    labels = _named(*factorise(columns[0]))
    if len(columns) == 1:
        return labels
    rest = as_labels(columns[1:])
    codes, pairs = _paired(labels.codes, rest.codes, len(rest.names))
    first, second = np.divmod(pairs, max(len(rest.names), 1))
    # Escaped, so that ("a, b", "c") and ("a", "b, c") stay apart.
    escaped = [name.replace("\\", "\\\\").replace(",", "\\,") for name in labels.names.tolist()]
    return Labels(codes, np.array(escaped, str)[first] + ", " + rest.names[second])


def _named(codes: Codes, distinct: np.ndarray) -> Labels:
    if distinct.dtype.kind in "iu":
        digits = max(len(str(end)) for end in (distinct.min(initial=0), distinct.max(initial=0)))
        return Labels(codes, distinct.astype(f"U{digits}"))
    if distinct.dtype.kind == "M":
        return Labels(codes, np.datetime_as_string(distinct, unit="auto"))
    values = (distinct.astype("m8[us]") if distinct.dtype.kind == "m" else distinct).tolist()
    # NumPy's text drops a final NUL, so labels that end in one may come to share a name.
    if set(map(type, values)) <= {str} and "\0" not in "".join(values):
        return Labels(codes, np.array(values, str))
    # Objects of several types can be distinct and yet share a name.
    places, names = _factorise_array(np.array([_name(each) for each in values], str))
    return Labels(np.append(places, -1)[codes], names.astype(str))


def _name(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, datetime):
        instant = value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
        return str(np.datetime_as_string(np.datetime64(instant.isoformat()), unit="auto"))
    if isinstance(value, timedelta):
        return timedelta.__str__(value)
    if isinstance(value, Decimal):
        value = int(value) if value == value.to_integral_value() else float(value)
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
