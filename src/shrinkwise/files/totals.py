"""Find the rows that sum up the others, and so are not units."""

import math
from collections.abc import Iterator

import polars as pl

from shrinkwise.files.cells import MIXED, as_text
from shrinkwise.files.numbers import read_numbers
from shrinkwise.files.source import ROW

_TOTAL = r"(?i)^\W*((grand |sub-?)?totals?|totale|totaal|sum|summe|gesamt|insgesamt|overall|all)\W*$"
_SUMMARY = r"(?i)^\W*((grand |sub-?)?totals?|totale|totaal|summe|gesamt|overall)\W*$"
_SUMMARY_AT_AN_END = r"(?i)^\W*(sum|all|average|mean|median)\W*$"


def without_total(cells: pl.DataFrame, decimal: str | None) -> tuple[pl.DataFrame, list[str]]:
    """Leave out a last or first row that is both named like a total and the sum of a column, and say so."""
    for end, others in _ends(cells):
        if (label := _label(end, _TOTAL)) and any(
            _is_sum(_numbers(end[name], decimal)[0], _numbers(others[name], decimal))
            for name in cells.columns[1:]
            if _numbers(end[name], decimal)[0]
        ):
            return others, [f'Left out row {end[ROW][0]} ("{label}"), which is the total of the others.']
    return cells, []


def possible_totals(cells: pl.DataFrame, values: pl.DataFrame) -> Iterator[str]:
    """Remark on a row with only one of those two signs. A firm may be called Total."""
    advice = "was taken as a unit. If it sums up other rows, delete it."
    for (end, _), (own, others) in zip(_ends(cells), _ends(values.select(pl.col(pl.Float64))), strict=False):
        if label := _label(end, f"{_SUMMARY}|{_SUMMARY_AT_AN_END}"):
            yield f'Row {end[ROW][0]} ("{label}") {advice}'
            return
        if others.height > 3 and sum(_is_sum(own[each.name][0], each) for each in others) > 1:
            yield f"Row {end[ROW][0]}, whose numbers are the sums of the others', {advice}"
            return
    # Subtotals lie among the rows, but only in a table short enough to be made by hand.
    for column in _text_columns(cells.head(10_000)):
        for index in column.str.contains(_SUMMARY).arg_true().head(1):
            yield f'Row {cells[ROW][index]} ("{column[index]}"), like any other so named, {advice}'
            return


def _ends(frame: pl.DataFrame) -> list[tuple[pl.DataFrame, pl.DataFrame]]:
    """The last row and the first, each with the rest."""
    return [(frame[-1:], frame[:-1]), (frame[:1], frame[1:])] if frame.height > 2 else []


def _text_columns(cells: pl.DataFrame) -> list[pl.Series]:
    return [as_text(column) for column in cells if column.dtype in (pl.String, MIXED)]


def _label(row: pl.DataFrame, pattern: str) -> str | None:
    return next((text.item() for text in _text_columns(row) if text.str.contains(pattern).any()), None)


def _numbers(cells: pl.Series, decimal: str | None) -> pl.Series:
    if cells.dtype in (pl.String, MIXED):
        return read_numbers(as_text(cells), decimal or ".")
    return cells.cast(pl.Float64) if cells.dtype.is_numeric() else pl.Series([0.0])


def _is_sum(total: float | None, parts: pl.Series) -> bool:
    parts = parts.fill_nan(None)
    return bool(total and (parts != 0).sum() > 1 and math.isclose(total, parts.sum(), rel_tol=1e-3))
