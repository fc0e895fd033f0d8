"""Spot what a hand-made table holds besides its units: a row of totals, and labels typed two ways."""

import math
from collections.abc import Iterator

import polars as pl

from shrinkwise.errors import InputError, quoted
from shrinkwise.files.cells import MIXED, as_text
from shrinkwise.files.source import ROW

_TOTAL = r"(?i)^\W*((grand )?(totals?|totale|totaal)|sum|summe|gesamt|overall|all|average|mean)\W*$"


def totals_row(cells: pl.DataFrame, values: pl.DataFrame) -> Iterator[str]:
    """Refuse a last row that adds up the others, and remark on one that is only named like a total."""
    last = [as_text(column) for column in cells.tail(1) if column.dtype in (pl.String, MIXED)]
    label = next((text.item() for text in last if text.str.contains(_TOTAL).any()), None)
    if (
        label is None
        or cells.height < 3
        or any((column == label).sum() > 1 for column in cells.select(pl.col(pl.String)))
    ):
        return
    row = f'row {cells[ROW][-1]} ("{label}")'
    for numbers in values.select(pl.col(pl.Float64)):
        if numbers[-1] and math.isclose(numbers[-1], numbers[:-1].fill_nan(None).sum(), rel_tol=1e-3):
            raise InputError(f'{row} is the total of column "{numbers.name}", not a unit; delete that row')
    yield f"The last row, {row}, was taken as a unit. If it sums up the others, delete it."


def twin_labels(values: pl.DataFrame) -> Iterator[str]:
    """Remark on labels that differ only in case or a final stop. They stay apart, as ids may differ so."""
    for column in values.select(pl.col(pl.String)):
        labels = column.head(100_000).drop_nulls().unique(maintain_order=True)
        folded = (
            labels.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".").str.replace_all("’", "'")
        )
        if len(repeated := folded.filter(folded.is_duplicated())):
            twins = quoted(labels.filter(folded == repeated[0]), " and ")
            yield f'In column "{column.name}", {twins} were taken as different labels.'
