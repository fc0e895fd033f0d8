"""Write a table as an xlsx workbook, in which text stays text."""

import io
import math
from collections.abc import Callable, Iterable, Sequence
from tempfile import TemporaryDirectory
from typing import IO, Any

import polars as pl
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from shrinkwise.errors import InputError
from shrinkwise.files.cells import MIXED, as_text

# Excel's own limits.
MAX_ROWS = 1_048_576
MAX_COLUMNS = 16_384
MAX_CHARACTERS = 32_767
MAX_DIGITS = 15

_TIME_FORMATS = {
    pl.Date: "yyyy-mm-dd",
    pl.Datetime: "yyyy-mm-dd hh:mm:ss",
    pl.Time: "hh:mm:ss",
    pl.Duration: "[h]:mm:ss",
}


def one_sheet(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Gather the batches, stopping as soon as they can't fit."""
    parts, height = [], 1
    for frame in frames:
        parts.append(frame)
        height += frame.height
        if height > MAX_ROWS or frame.width > MAX_COLUMNS:
            raise InputError(
                f"a sheet holds {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns; write to .csv or .parquet"
            )
    return pl.concat(parts)


def write_sheet(stream: IO[bytes], header: Sequence[str], table: pl.DataFrame) -> None:
    table = pl.DataFrame([_storable(column, name) for column, name in zip(table, header, strict=True)])
    packed = io.BytesIO()
    with TemporaryDirectory(prefix="shrinkwise-") as scratch:
        book = xlsxwriter.Workbook(packed, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        _fill(book, header, table)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None
    stream.write(packed.getbuffer())


def _fill(book: Any, header: Sequence[str], table: pl.DataFrame) -> None:
    sheet = book.add_worksheet()
    sheet.freeze_panes(1, 0)
    bold = book.add_format({"bold": True})
    for position, (name, dtype) in enumerate(zip(header, table.dtypes, strict=True)):
        sheet.set_column(position, position, max(len(name) + 2, 19 if dtype.is_temporal() else 10))
        if name:
            sheet.write_string(0, position, name, bold)
    writers = [_cell_writer(book, sheet, dtype) for dtype in table.dtypes]
    for row, cells in enumerate(table.iter_rows(), start=1):
        for position, cell in enumerate(cells):
            if cell is not None:
                writers[position](row, position, cell)


def _storable(column: pl.Series, name: str) -> pl.Series:
    """Turn into text what Excel would change: long ids, time zones, and dates before its calendar starts."""
    dtype = column.dtype
    if dtype.is_integer() or dtype.is_decimal():
        digits = as_text(column).str.count_matches("[0-9]")
        return as_text(column) if (digits > MAX_DIGITS).any() else column.cast(pl.Float64)
    if dtype == pl.Float32:
        return as_text(column).cast(pl.Float64)  # Or 0.1 would become 0.10000000149.
    if dtype in (pl.Date, pl.Datetime):
        would_change = getattr(dtype, "time_zone", None) or (column.dt.year() <= 1900).any()
        return as_text(column) if would_change else column
    if dtype == pl.String and (column.str.len_chars() > MAX_CHARACTERS).any():
        raise InputError(
            f'column "{name}" has text over the {MAX_CHARACTERS:,} characters of a cell; write to .csv'
        )
    return column


def _cell_writer(book: Any, sheet: Any, dtype: pl.DataType) -> Callable[[int, int, Any], object]:
    """Choose by type, because XlsxWriter's own `write` makes formulas and links out of text."""

    def number(row: int, column: int, value: float) -> None:
        if math.isfinite(value):
            sheet.write_number(row, column, value)
        elif math.isinf(value):
            sheet.write_string(row, column, str(value))

    def mixed(row: int, column: int, cell: dict[str, Any]) -> None:
        if cell["cell_text"] is None:
            number(row, column, cell["cell_number"])
        else:
            sheet.write_string(row, column, cell["cell_text"])

    if dtype.is_temporal():
        style = book.add_format({"num_format": _TIME_FORMATS[dtype.base_type()]})
        return lambda row, column, value: sheet.write_datetime(row, column, value, style)
    if dtype == pl.Boolean:
        return sheet.write_boolean
    return number if dtype.is_float() else mixed if dtype == MIXED else sheet.write_string
