"""Pick, stack and move columns without changing their values or, where possible, their types."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Codes
from shrinkwise.tables.factorise import is_missing
from shrinkwise.tables.frames import Frame, require_free


def taken(column: Any, at: Codes) -> Any:
    """Some entries of an array, or of a pandas, Polars or Arrow column."""
    series = _as_series(column)
    if series is None:
        return np.asarray(column)[at]
    import narwhals as nw

    return nw.maybe_reset_index(series[at]).to_native()


def stacked(columns: Sequence[Any]) -> Any:
    if isinstance(columns[0], np.ndarray):
        return np.concatenate(columns)
    import narwhals as nw

    parts = [_as_series(column).alias("stacked") for column in columns]
    if len({part.dtype for part in parts}) > 1:
        # Pieces whose types were guessed one at a time.
        return np.array([each for part in parts for each in part.to_list()], object)
    return nw.maybe_reset_index(nw.concat([part.to_frame() for part in parts]))["stacked"].to_native()


def frame_of(columns: Mapping[str, Any], like: "Frame | None") -> Frame:
    """A table in the library of `like`, or else in Polars, whichever library the columns are from."""
    import narwhals as nw

    backend: Any = nw.Implementation.POLARS if like is None else like.implementation
    return nw.from_dict(
        {name: _adopted(column, backend).to_native() for name, column in columns.items()}, backend=backend
    )


def joined(frame: Frame, columns: Mapping[str, Any], at: Codes) -> Frame:
    """Add to each row of `frame` the entries of `columns` at its place in `at`; nothing where that is -1."""
    import narwhals as nw

    if not columns:
        return frame
    added = frame_of({name: taken(column, np.maximum(at, 0)) for name, column in columns.items()}, frame)
    if at.min() < 0:
        found = nw.new_series("found", at >= 0, backend=frame.implementation)
        added = added.select(nw.when(found).then(nw.col(name)).alias(name) for name in columns)
    require_free(frame.columns, columns)
    return frame.with_columns(added.iter_columns())


def sort_order(columns: Mapping[str, Any]) -> Codes:
    frame = frame_of({f"key {j}": column for j, column in enumerate(columns.values())}, None)
    return frame.with_row_index("place").sort(frame.columns)["place"].to_numpy().astype(np.intp)


def _as_series(column: Any) -> Any:
    if isinstance(column, np.ndarray):
        return None
    import narwhals as nw

    series = nw.from_native(column, series_only=True, pass_through=True)
    return series if isinstance(series, nw.Series) else None


def _adopted(column: Any, backend: Any) -> Any:
    import narwhals as nw

    series = _as_series(column)
    if series is not None and series.implementation == backend:
        return series
    if series is None and column.dtype.kind not in "OT":
        return nw.new_series("", column, backend=backend)
    values = [
        None if is_missing(each) else each
        for each in (column.tolist() if series is None else series.to_list())
    ]
    # Only pandas holds numbers and text in one column.
    if len({type(each) for each in values if each is not None}) > 1 and not backend.is_pandas_like():
        values = [None if each is None else str(each) for each in values]
    return nw.new_series("", values, backend=backend)
