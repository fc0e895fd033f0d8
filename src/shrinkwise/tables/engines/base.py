"""What shrinkwise asks of a table that is read a piece at a time, and of the engine behind it."""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias, TypeVar

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.plan import merge_all
from shrinkwise.errors import InputError
from shrinkwise.tables.columns import Column, Columns, Numbers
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


def require_unchanged(counts: set[int], rows: int, advice: str) -> None:
    """Note how many rows a pass saw, and refuse a number unlike those of earlier passes."""
    if others := counts - {rows}:
        raise InputError(
            f"the table had {others.pop():,} rows in one pass and {rows:,} in the next; {advice}"
        )
    counts.add(rows)


def _parts_in(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        while file.peek():
            yield pickle.load(file)


class Rehearsal(Columns):
    """Stands in for a whole source, to learn which columns a function reads before any are fetched."""

    def __init__(self, sample: Frame) -> None:
        super().__init__(sample, first_row=None)
        self.read: dict[str, None] = {}

    def numbers(self, column: Column, argument: str) -> Numbers:
        self._note(column, argument)
        return super().numbers(column, argument)

    def matrix(self, values: Any, argument: str) -> Array:
        self._note(values, argument)
        return super().matrix(values, argument)

    def native(self, column: Column, argument: str) -> Any:
        self._note(column, argument)
        return super().native(column, argument)

    def _note(self, column: Column, argument: str) -> None:
        if isinstance(column, str):
            self.read[column] = None
        elif not np.isscalar(column) and getattr(column, "shape", None) != ():
            raise InputError(
                f"{argument} can't be lined up with a table that is read in pieces; "
                "make it a column of the table, and give that column's name"
            )


@dataclass(frozen=True, eq=False)
class Engine(Source):
    """A lazy table. Its engine only maps functions over pieces; the statistics are those used in memory.

    Engines pick columns by position, so a name is never parsed as SQL, a path or a pattern.
    """

    table: Any
    _counts: set[int] = field(default_factory=set)

    def sample(self) -> Frame:
        return self._sample

    @cached_property
    def _sample(self) -> Frame:
        return as_frame(self.fetch_sample())

    def scan(self, summarise: Callable[[Columns], Any]) -> Any:
        counted = self.for_pieces(lambda piece: (len(piece), summarise(piece)))
        rows, summary = self.map_and_merge(*counted) or (0, None)
        require_unchanged(self._counts, rows, "each pass runs its query again, so cache the table first")
        return summary

    def with_columns(self, compute: Callable[[Columns], NewColumns]) -> Any:
        places, empty = self._rehearse(compute)
        require_free(self.clashes(list(empty)), list(empty))
        return self.map_and_add(places, partial(_on_piece, compute), empty)

    def for_pieces(self, function: Callable[[Columns], T]) -> tuple[list[int], OnPiece[T]]:
        """Where the columns are that `function` reads, and its form for a piece that holds them."""
        return self._rehearse(function)[0], partial(_on_piece, function)

    def clashes(self, names: list[str]) -> list[str]:
        """Those of `names` that the table already has."""
        taken = self.sample().columns
        return [name for name in names if name in taken]

    @abstractmethod
    def fetch_sample(self) -> Any:
        """An eager table, in the library of the pieces, with every column and as few rows as will do."""

    @abstractmethod
    def map_and_merge(self, places: list[int], summarise: OnPiece[Any]) -> Any:
        """Summarise pieces that hold the columns at `places`, and merge the summaries."""

    @abstractmethod
    def map_and_add(self, places: list[int], compute: OnPiece[NewColumns], empty: NewColumns) -> Any:
        """Add columns like `empty`, computed from pieces that hold the columns at `places`."""

    @abstractmethod
    def collect(self) -> Any:
        """The whole table, in memory."""

    def _rehearse(self, function: Callable[[Columns], T]) -> tuple[list[int], T]:
        sample = self.sample()
        rehearsal = Rehearsal(sample.head(0))
        outcome = function(rehearsal)
        # With no column at all, a piece would have no length.
        return [sample.columns.index(rehearsal.names[name]) for name in rehearsal.read] or [0], outcome


class SqlEngine(Engine):
    def clashes(self, names: list[str]) -> list[str]:
        """In SQL, names that differ only in case are one name."""
        taken = {name.lower() for name in self.sample().columns}
        return [name for name in names if name.lower() in taken]


def _on_piece(function: Callable[[Columns], T], piece: Any) -> T:
    """A lazy table's rows have no set order, so an error names the column and the value but no row."""
    return function(Columns(as_frame(piece), first_row=None))
