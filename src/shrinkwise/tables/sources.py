"""Tables that are read a piece at a time."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from shrinkwise.core.plan import merge
from shrinkwise.errors import InputError
from shrinkwise.tables.columns import Columns
from shrinkwise.tables.engines.base import Engine, Rehearsal, Source
from shrinkwise.tables.frames import Frame, as_frame

__all__ = ["Batches", "Source", "as_source", "collected"]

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
        summary, first_row = None, 1
        for frame in map(as_frame, self.read()):
            if first_row == 1:
                summarise(Rehearsal(frame.head(0)))
            summary = merge(summary, summarise(Columns(frame, first_row)))
            first_row += len(frame)
        return summary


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
