"""Some rows of a result as the cells of a table."""

from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Codes
from shrinkwise.present.selection import Namer
from shrinkwise.results.blocks import some_rows
from shrinkwise.results.digits import written
from shrinkwise.results.estimates import Estimates


@dataclass(frozen=True)
class Cell:
    text: str
    key: float | None = None
    """The number that a cell is sorted by; None for text."""


@dataclass(frozen=True)
class Listing:
    headings: list[str]
    rows: list[list[Cell]]


def listing(result: Estimates, at: Codes, names: Namer) -> Listing:
    shown = some_rows(result, at)
    # One rounding for the whole table keeps its columns aligned, unless a row needs more digits.
    errors = shown.se[shown.se > 0]
    doubts = np.where(shown.se > 0, np.fmin(10 * shown.se, np.median(errors) if len(errors) else np.nan), 0)
    numbers = {"Raw": shown.raw, "Shrunk": shown.estimate, "Low": shown.lower, "High": shown.upper}
    numbers["Change"] = shown.estimate - shown.raw
    columns = {"Row": [Cell(name) for name in names(at)]}
    for heading, values in numbers.items():
        columns[heading] = [
            Cell(written(*each), each[0]) for each in zip(values.tolist(), doubts.tolist(), strict=True)
        ]
    if shown.status_codes.any():
        columns["Status"] = [Cell(status) for status in shown.status]
    return Listing(list(columns), [list(row) for row in zip(*columns.values(), strict=True)])
