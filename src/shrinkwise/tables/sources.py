"""Tables that are read a piece at a time."""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from importlib import import_module
from itertools import starmap
from typing import Any, TypeVar

from shrinkwise.core.plan import merge_all
from shrinkwise.errors import InputError
from shrinkwise.tables.columns import Columns
from shrinkwise.tables.engines.base import Engine, NewColumns, Rehearsal, Source
from shrinkwise.tables.frames import Frame, as_frame, with_columns

__all__ = ["Batches", "Source", "as_source", "collected"]

T = TypeVar("T")
_ENGINES = (
    ("polars", "LazyFrame", "Polars"),
    ("duckdb", "DuckDBPyRelation", "DuckDB"),
    ("dask.dataframe", "DataFrame", "Dask"),
    ("pyspark.sql", "DataFrame", "Spark"),
)


@dataclass(frozen=True)
class Batches(Source):
    """A table that `read` yields as data frames, from the start, each time it is called."""

    read: Callable[[], Iterable[Any]]

    def sample(self) -> Frame:
        for batch in self.read():
            return as_frame(batch)
        raise InputError("the table has no rows")

    def scan(self, summarise: Callable[[Columns], Any]) -> Any:
        return merge_all(summary for _, summary in self._map(summarise))

    def with_columns(self, compute: Callable[[Columns], NewColumns]) -> "Batches":
        return Batches(lambda: starmap(with_columns, self._map(compute)))

    def adopt(self, frame: Frame) -> "Batches":
        return Batches(lambda: [frame.to_native()])

    def _map(self, function: Callable[[Columns], T]) -> Iterator[tuple[Frame, T]]:
        first_row = 1
        for frame in map(as_frame, self.read()):
            if first_row == 1:
                function(Rehearsal(frame.head(0)))
            yield frame, function(Columns(frame, first_row))
            first_row += len(frame)


def as_source(data: Any) -> Source | None:
    """None if `data` is an ordinary table in memory."""
    for library, kind, engine in _ENGINES:
        # A library that nobody has imported can't have made `data`.
        if isinstance(data, getattr(sys.modules.get(library), kind, ())):
            return getattr(import_module(f"shrinkwise.tables.engines.{engine.lower()}"), engine)(data)
    return data if isinstance(data, Source) else None


def collected(data: Any) -> Any:
    """Bring a table into memory, if it is lazy."""
    source = as_source(data)
    return source.collect() if isinstance(source, Engine) else data
