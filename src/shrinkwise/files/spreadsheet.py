"""Write a table as an xlsx workbook, in which text stays text."""

import io
import math
from collections.abc import Iterable, Sequence
from tempfile import TemporaryDirectory
from typing import IO, Any

import polars as pl
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from shrinkwise.errors import InputError
from shrinkwise.files.cells import OutputSchema, as_text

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


def write_sheet(stream: IO[bytes], schema: OutputSchema, frames: Iterable[pl.DataFrame]) -> None:
    parts, packed = [], io.BytesIO()
    for frame in frames:
        parts.append(frame)
        if sum(map(len, parts)) >= MAX_ROWS or frame.width > MAX_COLUMNS:
            limits = f"{MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns"
            raise InputError(f"a sheet holds {limits}; write to .csv or .parquet")
    table, untyped = pl.concat(parts), set(schema.untyped)
    typed = (_numbers_if_lossless(each, schema.decimal) if each.name in untyped else each for each in table)
    table = pl.DataFrame(list(map(_storable, typed, schema.header)))
    with TemporaryDirectory(prefix="shrinkwise-") as scratch:
        book = xlsxwriter.Workbook(packed, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        _fill(book, schema.header, table)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None
    stream.write(packed.getbuffer())


def _fill(book: Any, header: Sequence[str], table: pl.DataFrame) -> None:
    sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
    sheet.freeze_panes(1, 0)
    styles = {dtype: book.add_format({"num_format": text}) for dtype, text in _TIME_FORMATS.items()}
    times = [styles.get(dtype.base_type()) for dtype in table.dtypes]
    for column, name in enumerate(header):
        sheet.set_column(column, column, max(len(name) + 2, 19 if times[column] else 10))
        if name:
            sheet.write_string(0, column, name, bold)
    for row, cells in enumerate(table.iter_rows(), start=1):
        for column, cell in enumerate(cells):
            if isinstance(cell, dict):
                cell = cell["cell_text"] or cell["cell_number"]
            # XlsxWriter's own `write` would make formulas and links out of text.
            if isinstance(cell, str) or cell in (math.inf, -math.inf):
                sheet.write_string(row, column, str(cell))
            elif cell is not None and cell == cell:
                sheet.write(row, column, cell, times[column])


def _numbers_if_lossless(text: pl.Series, decimal: str) -> pl.Series:
    """Convert a column of plain numbers, but not one with 007, 1E5 or more digits than a float keeps."""
    plain = rf"^-?(0|[1-9][0-9]*)([{decimal}][0-9]+)?$"
    if text.dtype != pl.String or not text.str.contains(plain).all() or _is_long(text):
        return text
    numbers = text.str.replace(",", ".").cast(pl.Float64)
    # As ids, 1.1 and 1.10 differ.
    return numbers if numbers.n_unique() == text.n_unique() else text


def _is_long(numbers: pl.Series) -> bool:
    return (as_text(numbers).str.count_matches("[0-9]") > MAX_DIGITS).any()


def _storable(column: pl.Series, name: str) -> pl.Series:
    """Turn into text what Excel would change: long ids, time zones, and dates before its calendar starts."""
    dtype = column.dtype
    if dtype.is_integer() or dtype.is_decimal():
        return as_text(column) if _is_long(column) else column.cast(pl.Float64)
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
