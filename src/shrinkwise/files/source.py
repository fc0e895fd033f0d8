"""What is asked of a file, and what every file format provides."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import polars as pl

# The column that holds each row's number as a spreadsheet would show it.
ROW = "row"


@dataclass(frozen=True)
class Columns:
    """The columns that the user named, by what they must hold."""

    numbers: Sequence[str] = ()
    # Numbers that share one unit, such as an estimate and its standard error.
    measures: Sequence[str] = ()
    labels: Sequence[str] = ()
    # Numbers if they look like numbers, and otherwise labels.
    covariates: Sequence[str] = ()
    # Those of the above that the file need not have: "2019" may be a column, or just a number.
    optional: Sequence[str] = ()
    # Those of the measures that are a standard error or the like.
    spreads: Sequence[str] = ()

    @property
    def required(self) -> list[str]:
        names = dict.fromkeys([*self.measures, *self.numbers, *self.covariates, *self.labels])
        return [name for name in names if name not in self.optional]

    def without(self, names: Sequence[str]) -> "Columns":
        return Columns(*([name for name in role if name not in names] for role in vars(self).values()))


class Source(Protocol):
    """A table's cells, untouched.

    Headers may be empty or repeated, so the columns of a frame of cells are named by position: "0", "1", ...
    """

    header: list[str]
    # For each name that the user gave, its column in a frame of cells.
    places: dict[str, str]
    # Empty for a format that has none.
    separator: str

    @property
    def notes(self) -> list[str]:
        """What was assumed in reading so far, for the user to check."""

    def read(self) -> Iterator[pl.DataFrame]:
        """Yield every cell from the start of the table, with the column `ROW`."""

    def read_named(self) -> Iterator[pl.DataFrame]:
        """Yield the same rows, with at least the columns that the user named."""


def positions(header: Sequence[str]) -> list[str]:
    return [str(position) for position in range(len(header))]
