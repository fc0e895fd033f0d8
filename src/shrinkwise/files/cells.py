"""Frames of cells, and what a cell may hold: text, a typed value, or in a workbook either of them."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import polars as pl

from shrinkwise.errors import InputError

# Beside the cells: each row's number as a spreadsheet shows it, and whether it has fewer than the header.
ROW, SHORT = "row", "short"
# A workbook's column of numbers with some text among them. Each cell fills one field.
MIXED = pl.Struct({"cell_number": pl.Float64, "cell_text": pl.String})

MISSING = r"|na|n/a|n.a.|#n/a|<na>|#div/0!|nan|null|none|\n|.|..|...|…|:|-|--|–|—".split("|")  # noqa: SIM905

# The steps of a pandas Period, which counts them from 1970, and how it prints.
_PERIODS = {"Y-DEC": ("y", "%Y"), "Q-DEC": ("q", "%YQ%q"), "M": ("mo", "%Y-%m"), "D": ("d", "%Y-%m-%d")}


@dataclass(frozen=True)
class Batch:
    # Each row's number, as a spreadsheet shows it.
    rows: pl.Series
    # The columns as the file has them, named by position.
    cells: pl.DataFrame
    # The columns that the user named, once they are parsed.
    values: pl.DataFrame = field(default_factory=pl.DataFrame)


@dataclass(frozen=True)
class OutputSchema:
    """What the frames to be written can't say for themselves."""

    # May hold empty and repeated names.
    header: Sequence[str]
    # Cells pass through as they were written, so new numbers must take the same decimal mark.
    decimal: str = "."
    # The columns that came from a text file, where a number is text like any other cell.
    untyped: Sequence[str] = ()


def as_text(cells: pl.Series) -> pl.Series:
    dtype = cells.dtype
    if dtype == MIXED:
        numbers, text = cells.struct.unnest()
        return text.fill_null(numbers.cast(pl.String).str.strip_suffix(".0")).alias(cells.name)
    if isinstance(dtype, pl.Extension) and dtype.ext_name() != "pandas.period":
        return as_text(cells.ext.storage())
    if isinstance(dtype, pl.Extension):
        if period := _PERIODS.get(json.loads(dtype.ext_metadata() or "{}").get("freq")):
            days = pl.date(1970, 1, 1).dt.offset_by(pl.lit(cells.ext.storage()).cast(pl.String) + period[0])
            return pl.select(days.dt.to_string(period[1]).alias(cells.name)).to_series()
    elif dtype == pl.Binary:
        # Polars forgets which bytes are a UUID, and which are text such as JSON.
        if (cells.bin.size() == 16).all():
            return cells.bin.encode("hex").str.replace("(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")
        with suppress(pl.exceptions.PolarsError):
            return cells.cast(pl.String)
    elif not dtype.is_nested():
        return cells.dt.to_string("iso") if dtype == pl.Duration else cells.cast(pl.String)
    raise InputError(f'column "{cells.name}" holds {dtype}, which can only pass through; write to .parquet')


def as_lines(cells: pl.DataFrame) -> list[list[str]]:
    """Give a few rows as stripped text."""
    text = pl.DataFrame([as_text(each) for each in cells if is_plain(each.dtype) or each.dtype == MIXED])
    return [[(cell or "").strip() for cell in line] for line in text.rows()]


def is_plain(dtype: pl.DataType) -> bool:
    """Whether a column can be compared, and put in a cell, without being made text."""
    return dtype.is_numeric() or dtype.is_temporal() or dtype in (pl.Boolean, pl.String)


def is_missing(text: pl.Series, marks: Sequence[str] = ()) -> pl.Series:
    return text.str.strip_chars().str.to_lowercase().is_in([*MISSING, *marks]).fill_null(True)
