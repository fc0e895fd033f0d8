"""Read the arguments that stand for columns, and say exactly where they are wrong."""

from dataclasses import dataclass
from numbers import Integral, Number, Real
from typing import Any, TypeAlias

import numpy as np

from shrinkwise.core.arrays import Array, Mask
from shrinkwise.core.labels import Labels
from shrinkwise.core.parallel import one_blas_thread
from shrinkwise.errors import InputError, unknown
from shrinkwise.tables.factorise import SEVERAL_PARTS, as_labels, factorise
from shrinkwise.tables.frames import Frame, as_array, is_missing, is_too_wide
from shrinkwise.tables.times import as_time

Column: TypeAlias = Any
"""The name of a column, an array with a value for each row, or one value for all."""

# Its square still fits in a float.
_LARGEST = 1e150
# What pandas, Polars and Arrow call their types for categories.
_CODED = ("categor", "enum", "dictionary")


@dataclass(frozen=True)
class Numbers:
    """A column of numbers, NaN where one is missing. A single value for all rows has no dimension."""

    values: Array
    where: str
    first_row: int | None

    def refuse(self, bad: Mask, complaint: str) -> None:
        """Raise for the first row that is `bad`, if there is one. Rows are counted from 1."""
        if not bad.any():
            return
        first = int(np.argmax(bad))
        value = np.broadcast_to(self.values, bad.shape).flat[first]
        raise _bad_cell(self.where, self.first_row, first if bad.ndim else None, f"{value:.12g} {complaint}")

    def within(self, low: float, high: float, complaint: str) -> Array:
        """The values, once they are known to lie from `low` to `high`. Missing ones pass."""
        self.refuse((self.values < low) | (self.values > high), complaint)
        return self.values

    def finite(self, what: str) -> Array:
        if not _surely_finite(self.values):
            complaint = f"is too large; {what} must be finite and below 1e150 in size"
            self.refuse(np.abs(self.values) > _LARGEST, complaint)
        return self.values

    def not_negative(self, what: str) -> Array:
        self.refuse(self.values < 0, f"is negative; {what} must be 0 or more")
        return self.values

    def amount(self, what: str) -> Array:
        """Finite, and 0 or more."""
        self.not_negative(what)
        return self.finite(what)

    def weights(self) -> Array:
        is_missing = np.isnan(self.amount("a weight"))
        self.refuse(is_missing, "is missing; give a row that doesn't count the weight 0")
        return self.values

    def positive(self, what: str) -> Array:
        self.refuse(self.values <= 0, f"is not positive; {what} must be above 0")
        return self.amount(what)


class Columns:
    """A table, or none, against which arguments are read. It checks that all are of one length."""

    def __init__(self, frame: "Frame | None" = None, first_row: int | None = 1) -> None:
        self.frame = frame
        own = [] if frame is None else frame.columns
        self.names = {str(name): name for name in sorted(own, key=lambda name: isinstance(name, str))}
        """Each column's own name, by its text. In pandas it may be a number, or anything else."""
        self.first_row = first_row
        """The number of the first row in the whole table. None if that table has no set order."""
        self.took_arrays = False
        """Whether any numbers came from outside the table, where the caller can still change them."""
        self._length = None if frame is None else (len(frame), "the table")
        index = None if frame is None else _index_of(frame.to_native())
        self._index = None if index is None else (index, "the table")

    def __len__(self) -> int:
        """One row, if every argument so far was a single value."""
        return 1 if self._length is None else self._length[0]

    def has(self, name: str) -> bool:
        return name in self.names

    def is_text(self, column: Column) -> bool:
        if isinstance(column, str):
            series = self._series(column)
            if str(series.dtype) != "Object":
                return not (series.dtype.is_numeric() or series.dtype.is_boolean())
            column = series.to_numpy()
        if str(getattr(column, "dtype", getattr(column, "type", ""))).lower().startswith(_CODED):
            return True
        values = _as_numpy(column)
        if values.dtype.kind == "O":
            return not all(isinstance(each, Number) or is_missing(each) for each in values.flat)
        return values.dtype.kind not in "fiub"

    def numbers(self, column: Column, argument: str) -> Numbers:
        where = _where(column, argument)
        self._admit(column, argument)
        if isinstance(column, str):
            column = as_array(self._series(column))
        elif column is None:
            raise InputError(f"{argument} is None; give an array, a number or the name of a column")
        else:
            self.took_arrays |= not np.isscalar(column)
        values = self._floats(column, where)
        if values.ndim > 1:
            raise InputError(f"{where} must have one value for each row, but its shape is {values.shape}")
        if values.ndim:
            self.require_length(len(values), where)
        return Numbers(values, where, self.first_row)

    def times(self, column: Column, argument: str) -> tuple[Array, bool]:
        """Numbers as they are, or dates as days since 1970, NaN if missing; and whether they were dates.

        Text may hold numbers or ISO 8601 dates. With no value to tell by, it is taken to hold dates.
        """
        if not self.is_text(column):
            return self.numbers(column, argument).finite("a time"), False
        where = _where(column, argument)
        codes, distinct = factorise(self.native(column, argument))
        if distinct.dtype.kind in "Mm":
            are_dates = distinct.dtype.kind == "M"
            spans = distinct.astype("M8[us]") - np.datetime64("1970-01-01") if are_dates else distinct
            return np.append(spans / np.timedelta64(1, "D"), np.nan)[codes], are_dates

        def refusal(code: int, complaint: str) -> InputError:
            row = int(np.argmax(codes == code))
            return _bad_cell(where, self.first_row, row, f'"{distinct[code]}" {complaint}')

        times, is_date = np.full(len(distinct) + 1, np.nan), np.zeros(len(distinct), bool)
        for code, cell in enumerate(distinct.tolist()):
            try:
                times[code], is_date[code] = as_time(cell) if str(cell).strip() else (np.nan, False)
            except (TypeError, ValueError):
                raise refusal(code, "is not a time; write a number, or a date as 2024-12-31") from None
        is_number = ~is_date & ~np.isnan(times[:-1])
        if is_date.any() and is_number.any():
            raise refusal(int(is_number.argmax()), "is a number among dates; write it as 2024-12-31")
        return Numbers(times[codes], where, self.first_row).finite("a time"), not is_number.any()

    def matrix(self, values: Any, argument: str) -> Array:
        """A rows × columns array of finite or missing numbers."""
        self._admit(values, argument)
        for each in values if isinstance(values, list | tuple) and len(values) != len(self) else ():
            self._admit(each, argument)
        matrix, self.took_arrays = self._floats(values, argument), True
        if matrix.ndim not in (1, 2):
            raise InputError(
                f"{argument} must be column names or a 2-D array, but its shape is {matrix.shape}"
            )
        matrix = matrix[:, None] if matrix.ndim == 1 else matrix
        self.require_length(len(matrix), argument)
        if not _surely_finite(matrix):
            for j, column in enumerate(matrix.T):
                Numbers(column, f"{argument}, column {j + 1}", self.first_row).finite("a covariate")
        return matrix

    def labels(self, column: Column, argument: str) -> Labels:
        """Read one column of labels, or a list of column names as one."""
        return as_labels([self.native(each, argument) for each in self.keys(column)])

    def keys(self, column: Column) -> list[Column]:
        """Tell a list of column names from a list with a label for each row."""
        texts = isinstance(column, list | tuple) and column and all(isinstance(each, str) for each in column)
        if not texts or self.frame is None:
            return [column]
        return list(column) if len(column) != len(self) or all(map(self.has, column)) else [column]

    def native(self, column: Column, argument: str) -> Any:
        """A column as its own library holds it, or else as an array."""
        self._admit(column, argument)
        if isinstance(column, str):
            return _as_one_label_a_cell(self._series(column))
        if isinstance(column, list | tuple):
            column = np.array(column, None if all(type(each) is int for each in column) else object)
        if np.isscalar(column) or getattr(column, "ndim", 1) != 1 or not hasattr(column, "__len__"):
            raise InputError(f"{argument} must be a column name, or have one label for each row")
        self.require_length(len(column), argument)
        return np.asarray(column) if isinstance(column, range) else column

    def require_length(self, length: int, where: str) -> None:
        self._length = self._length or (length, where)
        if length != len(self):
            raise InputError(
                f"unequal lengths: {where} has {length:,} rows, but {self._length[1]} has {len(self):,}"
            )

    def _admit(self, value: Column, argument: str) -> None:
        """Refuse an argument that a pandas user may mean in another way."""
        # A single number stands for every row, but may name a column too.
        if isinstance(value, Real) and isinstance(self.names.get(str(value)), Real):
            constant = f"{value}.0" if isinstance(value, Integral) else "a column of its own"
            raise InputError(
                f'{argument} is {value}, which is also the name of a column; give "{value}" in quotes for '
                f"that column, or {constant} for the same number in every row"
            )
        self.require_order(value, argument)

    def require_order(self, value: Column, argument: str) -> None:
        """Rows are matched by position, and not by index."""
        if (index := _index_of(value)) is not None:
            first, where = self._index = self._index or (index, argument)
            if len(index) == len(first) and not index.equals(first) and set(index) == set(first):
                raise InputError(
                    f"{argument} has the index of {where} in another order; put them in one order, "
                    "or pass .to_numpy() to match rows by position"
                )

    def _series(self, name: str) -> Any:
        if self.frame is None:
            raise InputError(f'"{name}" is taken as the name of a column, but no table was passed as data')
        if not self.has(name):
            if name in getattr(_index_of(self.frame.to_native()), "names", ()):
                raise InputError(f'"{name}" is in the index, not a column; pass the table\'s reset_index()')
            raise unknown("column", name, list(self.names))
        return self.frame.get_column(self.names[name])

    def _floats(self, column: Any, where: str) -> Array:
        if isinstance(column, np.ma.MaskedArray):
            return np.where(np.ma.getmaskarray(column), np.nan, self._floats(column.data, where))
        try:
            values = _as_numpy(column)
        except ValueError as error:
            raise InputError(f"{where} must be numbers, in rows of equal length") from error
        if values.dtype.kind in "fiub":
            return values.astype(float, copy=False)
        cells = values.astype(str if values.dtype.kind in "Mmc" else object).reshape(-1)
        width = values.size // max(len(values), 1) if values.ndim else 1
        numbers = [
            self._float(cell, where, i // width if values.ndim else None) for i, cell in enumerate(cells)
        ]
        return np.array(numbers, float).reshape(values.shape)

    def _float(self, cell: Any, where: str, row: int | None) -> float:
        if cell is None or str(cell).strip() in ("", "<NA>"):
            return np.nan
        try:
            return float(cell)
        except (TypeError, ValueError, OverflowError):
            complaint = f'"{cell}" is not a number; correct it, or leave it empty'
            raise _bad_cell(where, self.first_row, row, complaint) from None


def _as_numpy(column: Any) -> np.ndarray:
    return np.asarray(column.cast(float) if is_too_wide(column) else column)


def _where(column: Column, argument: str) -> str:
    return f'column "{column}"' if isinstance(column, str) else argument


def _as_one_label_a_cell(series: Any) -> Any:
    native = series.to_native()
    # SQL's intervals have months, days and seconds, and no one length.
    if series.dtype.is_nested() or str(getattr(native, "type", "")).endswith("_interval"):
        raise InputError(f'column "{series.name}" {SEVERAL_PARTS}')
    return native


def _index_of(holder: Any) -> Any:
    index = getattr(holder, "index", None)
    return index if hasattr(index, "equals") else None


def _surely_finite(values: Array) -> bool:
    """One quick pass that clears the usual case."""
    flat = values.ravel(order="K")
    # Once woken, BLAS's threads spin for a while, and would take the cores from the fit.
    with np.errstate(all="ignore"), one_blas_thread(flat.size):
        return bool(flat @ flat < _LARGEST**2)


def _bad_cell(where: str, first_row: int | None, place: int | None, complaint: str) -> InputError:
    row = None if first_row is None or place is None else first_row + place
    return InputError(f"{where}: {complaint}" if row is None else f"{where}, row {row}: {complaint}", row)
