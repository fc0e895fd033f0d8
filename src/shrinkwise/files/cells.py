"""What a cell may hold: text, a typed value, or in a workbook either of them."""

import polars as pl

# A workbook's column of numbers with some text among them. Each cell fills one field.
MIXED = pl.Struct({"cell_number": pl.Float64, "cell_text": pl.String})

MISSING = [
    "",
    "na",
    "n/a",
    "n.a.",
    "#n/a",
    "<na>",
    "#div/0!",
    "nan",
    "null",
    "none",
    r"\n",
    ".",
    "..",
    "-",
    "--",
    "–",
    "—",
]


def as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype == MIXED:
        numbers, text = cells.struct.unnest()
        return text.fill_null(numbers.cast(pl.String).str.strip_suffix(".0")).alias(cells.name)
    if cells.dtype == pl.Duration:
        return cells.dt.to_string("iso")
    return cells.cast(pl.String)


def numbers_if_lossless(text: pl.Series, decimal: str) -> pl.Series:
    """Convert a column of plain numbers, but not one with 007, 1E5 or more digits than a float keeps."""
    plain = text.str.contains(rf"^-?(0|[1-9][0-9]*)([{decimal}][0-9]+)?$") & (
        text.str.count_matches("[0-9]") <= 15
    )
    if not plain.all():
        return text
    numbers = text.str.replace(",", ".").cast(pl.Float64)
    # As ids, 1.1 and 1.10 differ.
    return numbers if numbers.n_unique() == text.n_unique() else text


def is_missing(text: pl.Series) -> pl.Series:
    return text.str.strip_chars().str.to_lowercase().is_in(MISSING).fill_null(True)


def without_empty_rows(cells: pl.DataFrame) -> pl.DataFrame:
    """Drop the rows with nothing in them. The first column numbers the rows."""
    empty = pl.repeat(True, cells.height, eager=True)
    for column in cells.get_columns()[1:]:
        if column.dtype != pl.String:
            empty &= column.is_null()
        elif (empty & (column < "!").fill_null(True)).any():  # Cheaper than stripping every cell.
            empty &= (column.str.strip_chars() == "").fill_null(True)
        else:
            return cells
    return cells.filter(~empty)
