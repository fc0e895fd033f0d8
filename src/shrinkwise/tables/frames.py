"""Eager data frames, through narwhals. It is imported on first use, so arrays never pay for it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Number
from types import NoneType
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from shrinkwise.core.arrays import Codes
from shrinkwise.errors import InputError

if TYPE_CHECKING:
    import narwhals as nw

Frame: TypeAlias = "nw.DataFrame[Any]"


@dataclass(frozen=True)
class Coded:
    """A text column with few distinct values, which is far quicker to build from their codes."""

    codes: np.ndarray
    names: list[str]


def as_frame(data: Any) -> Frame:
    """Wrap a table as it is now: later changes to the caller's own don't reach the wrapped one."""
    import narwhals as nw

    try:
        if isinstance(data, Mapping):
            import polars as pl

            data = pl.DataFrame({str(name): _of_one_kind(each) for name, each in data.items()}, strict=False)
        elif nw.dependencies.is_pandas_like_dataframe(data):
            data = data.copy(deep=int(nw.get_native_namespace(data).__version__.split(".")[0]) < 3)
        elif nw.dependencies.is_polars_dataframe(data):
            data = data.clone()
        elif (arrow := nw.dependencies.get_pyarrow()) and isinstance(data, arrow.RecordBatch):
            data = arrow.table(data)
        return nw.from_native(data, eager_only=True)
    except Exception as error:
        raise InputError(
            f"data must be a pandas, Polars or Arrow table, or a dict of columns. This {type(data).__name__} "
            f"can't be read as one ({error})"
        ) from error


def _of_one_kind(column: Any) -> Any:
    """Polars would make a label of NaN among text, and a number of a date among numbers."""
    if isinstance(column, np.ndarray) and column.dtype.kind == "O":
        column = column.tolist()
    if not isinstance(column, list | tuple) or len(set(map(type, column)) - {NoneType}) < 2:
        return column
    cells = [None if is_missing(each) else each for each in column]
    are_numbers = {issubclass(kind, Number | np.bool_) for kind in set(map(type, cells)) - {NoneType}}
    return cells if len(are_numbers) < 2 else [None if each is None else str(each) for each in cells]


def as_array(series: "nw.Series[Any]") -> np.ndarray:
    """A column's numbers, or else its cells as Python objects."""
    import narwhals as nw

    if series.dtype.is_decimal() or is_too_wide(series):
        series = series.cast(nw.Float64())
    return series.to_numpy() if series.dtype.is_numeric() else np.array(series.to_list(), object)


def is_too_wide(column: Any) -> bool:
    """Whether a column holds integers of 128 bits, which NumPy has no type for."""
    return str(getattr(column, "dtype", "")).endswith("Int128")


def is_missing(value: Any) -> bool:
    return not isinstance(value, str) and str(value) in ("None", "nan", "<NA>", "NaT")


def frame_of(columns: Mapping[str, Any], like: "Frame | None") -> Frame:
    """A table in the library of `like`, or else in Polars, whichever library the columns are from."""
    import narwhals as nw

    backend: Any = nw.Implementation.POLARS if like is None else like.implementation
    series = {name: _series(name, values, backend).to_native() for name, values in columns.items()}
    return nw.from_dict(series, backend=backend)


def new_frame(columns: Mapping[str, Any], like: "Frame | None") -> Any:
    return frame_of(columns, like).to_native()


def with_columns(frame: "Frame | None", columns: Mapping[str, Any]) -> Any:
    """Add columns to a table, keeping its library, rows, order and index."""
    if frame is None:
        return new_frame(columns, None)
    require_free(frame.columns, columns)
    added = (_series(name, values, frame.implementation) for name, values in columns.items())
    if frame.implementation.is_polars():
        # Unlike `with_columns`, this needs none of Polars' threads, and so works in a forked worker.
        return frame.to_native().hstack([series.to_native() for series in added])
    return frame.with_columns(*added).to_native()


def require_free(taken: list[str], wanted: Iterable[str], fold: Callable[[str], str] = str) -> None:
    folded = set(map(fold, taken))
    for name in filter(lambda name: fold(name) in folded, wanted):
        raise InputError(
            f'the table already has a column "{name}"; choose another prefix with the "name" option'
        )


def taken(column: Any, at: Codes) -> Any:
    """Some entries of an array, or of a pandas, Polars or Arrow column, which keep their type."""
    import narwhals as nw

    # PyArrow can't take from a view, which is how Polars hands it text.
    if (kind := str(getattr(column, "type", ""))) in ("string_view", "binary_view"):
        column = column.cast(f"large_{kind.removesuffix('_view')}")
    series = as_series(column)
    return np.asarray(column)[at] if series is None else nw.maybe_reset_index(series[at]).to_native()


def stacked(columns: Sequence[Any]) -> Any:
    import narwhals as nw

    if isinstance(columns[0], np.ndarray):
        return np.concatenate(columns)
    parts = [as_series(column).alias("stacked") for column in columns]
    if len({part.dtype for part in parts}) > 1:
        # Pieces whose types were guessed one at a time.
        return np.array([each for part in parts for each in part.to_list()], object)
    return nw.maybe_reset_index(nw.concat([part.to_frame() for part in parts]))["stacked"].to_native()


def as_series(column: Any) -> Any:
    """None unless it is a pandas, Polars or Arrow column."""
    import narwhals as nw

    series = nw.from_native(column, series_only=True, pass_through=True)
    return series if isinstance(series, nw.Series) else None


def _series(name: str, values: Any, backend: Any) -> "nw.Series[Any]":
    import narwhals as nw

    new = partial(nw.new_series, name, backend=backend)
    if isinstance(values, Coded):
        names = new(values.names, nw.String())
        if backend.is_pandas_like():
            return new(names.to_native().array.take(values.codes))
        return names[values.codes]
    if isinstance(values, np.ndarray) and values.dtype.kind not in "OT":
        if values.dtype.kind != "f" or backend.is_pandas_like():
            return new(values.copy())
        if backend.is_polars():
            return as_series(backend.to_native_namespace().Series(name, values, nan_to_null=True))
        return new(values).fill_nan(None) if np.isnan(values.min(initial=0)) else new(values)
    series = as_series(values)
    if series is not None and series.implementation == backend:
        return series.alias(name)
    cells = [None if is_missing(each) else each for each in (values if series is None else series.to_list())]
    # Only pandas holds numbers and text in one column.
    if len({type(each) for each in cells if each is not None}) > 1 and not backend.is_pandas_like():
        cells = [None if each is None else str(each) for each in cells]
    return new(cells)
