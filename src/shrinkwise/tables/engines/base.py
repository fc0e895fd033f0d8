"""What shrinkwise asks of a table that is read a piece at a time, and of the engine behind it."""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias, TypeVar

import numpy as np

from shrinkwise.core.parallel import one_blas_thread
from shrinkwise.core.plan import merge_all
from shrinkwise.errors import InputError
from shrinkwise.tables.columns import Column, Columns
from shrinkwise.tables.frames import Frame, as_frame, require_free

T = TypeVar("T")
NewColumns: TypeAlias = Mapping[str, Any]
OnPiece: TypeAlias = Callable[[Any], T]
"""A function of an eager table."""
Split: TypeAlias = Callable[[Columns], Mapping[int, Any]]
Finish: TypeAlias = Callable[[list[Any]], Any]

# Enough rows that the cost of a call is lost among them, and few enough to take tens of megabytes.
PIECE_ROWS = 2**19
# How many summaries one task merges, and the most that reach the driver at once.
FAN_IN = 16


class Source(ABC):
    _rows: int | None = None

    @abstractmethod
    def sample(self) -> Frame:
        """A few rows or none, to learn the columns' names and types from."""

    @abstractmethod
    def scan(self, summarise: Callable[[Columns], Any]) -> Any:
        """Summarise each piece, and merge the summaries."""

    @abstractmethod
    def with_columns(self, compute: Callable[[Columns], NewColumns]) -> Any:
        """The table with new columns, which are computed from each piece when they are wanted."""

    @abstractmethod
    def adopt(self, frame: Frame) -> Any:
        """Turn an eager table into one of this kind."""

    def scan_in_partitions(self, split: Split, finish: Finish, partitions: int) -> Any:
        """Split each piece among numbered partitions, summarise each from its parts, and merge the summaries.

        On one machine, the parts wait in a temporary folder that only the user can read.
        """
        with TemporaryDirectory(prefix="shrinkwise-") as folder:

            def set_aside(piece: Columns) -> None:
                for partition, part in split(piece).items():
                    with Path(folder, str(partition)).open("ab") as file:
                        pickle.dump(part, file)

            self.scan(set_aside)
            return merge_all(finish(list(_parts_in(path))) for path in Path(folder).iterdir())

    def _require_unchanged(self, rows: int, advice: str) -> None:
        """Note how many rows a pass saw, and refuse a number unlike that of earlier passes."""
        if self._rows not in (None, rows):
            raise InputError(
                f"the table had {self._rows:,} rows in one pass and {rows:,} in the next; {advice}"
            )
        self._rows = rows


def _parts_in(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        while file.peek():
            yield pickle.load(file)


class Rehearsal(Columns):
    """Stands in for a whole source, to learn which columns a function reads before any are fetched."""

    def __init__(self, sample: Frame) -> None:
        super().__init__(sample, first_row=None)
        self.read: dict[str, None] = {}

    def _admit(self, column: Column, argument: str) -> None:
        if isinstance(column, str):
            self.read[column] = None
        elif not np.isscalar(column) and getattr(column, "shape", None) != ():
            raise InputError(
                f"{argument} can't be lined up with a table that is read in pieces; "
                "make it a column of the table, and give that column's name"
            )
        super()._admit(column, argument)


class Engine(Source):
    """A lazy table. Its engine only maps functions over pieces; the statistics are those used in memory.

    Engines pick columns by position, so a name is never parsed as SQL, a path or a pattern.
    """

    ignores_case = False
    """In SQL, names that differ only in case are one name."""

    def __init__(self, table: Any, sample: Any) -> None:
        """`sample` is an eager table, in the library of the pieces, with as few rows as will do."""
        self.table, self._sample = table, as_frame(sample)

    def sample(self) -> Frame:
        return self._sample

    def scan(self, summarise: Callable[[Columns], Any]) -> Any:
        places, on_piece, _ = self.rehearse(lambda piece: (len(piece), summarise(piece)))
        rows, summary = self.map_and_merge(places, on_piece) or (0, None)
        self._require_unchanged(rows, "each pass runs its query again, so cache the table first")
        return summary

    def with_columns(self, compute: Callable[[Columns], NewColumns]) -> Any:
        places, on_piece, empty = self.rehearse(compute)
        require_free(self._sample.columns, empty, str.lower if self.ignores_case else str)
        return self.map_and_add(places, on_piece, empty)

    def rehearse(self, function: Callable[[Columns], T]) -> tuple[list[int], OnPiece[T], T]:
        """The places of the columns that `function` reads, its form for pieces, and its value on no rows."""
        rehearsal = Rehearsal(self._sample.head(0))
        outcome = function(rehearsal)
        places = [self._sample.columns.index(rehearsal.names[name]) for name in rehearsal.read]
        # With no column at all, a piece would have no length.
        return places or [0], partial(_on_piece, function), outcome

    @abstractmethod
    def map_and_merge(self, places: list[int], summarise: OnPiece[Any]) -> Any:
        """Summarise pieces that hold the columns at `places`, and merge the summaries."""

    @abstractmethod
    def map_and_add(self, places: list[int], compute: OnPiece[NewColumns], empty: NewColumns) -> Any:
        """Add columns like `empty`, computed from pieces that hold the columns at `places`."""

    @abstractmethod
    def collect(self) -> Any:
        """The whole table, in memory."""


def _on_piece(function: Callable[[Columns], T], piece: Any) -> T:
    """A lazy table's rows have no set order, so an error names the column and the value but no row."""
    return on_frame(function, as_frame(piece), first_row=None)


def on_frame(function: Callable[[Columns], T], frame: Frame, first_row: int | None) -> T:
    """A piece's products are thin, and BLAS's threads would take the cores from whatever reads the next."""
    with one_blas_thread(len(frame)):
        return function(Columns(frame, first_row))
