"""Tables that are read a piece at a time."""

import sys
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from importlib import import_module
from itertools import chain, starmap
from typing import Any, TypeVar

from shrinkwise.core.plan import merge_all
from shrinkwise.errors import InputError
from shrinkwise.tables.columns import Columns
from shrinkwise.tables.engines.base import Engine, NewColumns, Rehearsal, Source, on_frame
from shrinkwise.tables.frames import Frame, as_frame, with_columns

__all__ = ["Batches", "Source", "as_source", "collected"]

T = TypeVar("T")
_AFRESH = (
    "the function must open the source afresh each time, as lambda: pd.read_csv(path, chunksize=10**6) does"
)
_ENGINES = (
    ("polars", "LazyFrame", "Polars"),
    ("duckdb", "DuckDBPyRelation", "DuckDB"),
    ("dask.dataframe", "DataFrame", "Dask"),
    ("pyspark.sql", "DataFrame", "Spark"),
)


class Batches(Source):
    """A table that is too large for memory, from any source that can be read more than once.

    Pass it as the data of `fit_model`, or of a model's `transform`, which returns `Batches` too.

    Parameters
    ----------
    read : callable
        Takes no arguments, and returns the table's pieces from the start, each time it is called. A piece
        is a pandas, Polars or Arrow table, an Arrow record batch, or a dict of columns.

    Attributes
    ----------
    read : callable
        As given. Call it to get the pieces of a transformed table, which are computed one at a time.

    Examples
    --------
    >>> import shrinkwise as sw
    >>> players = sw.demo.players()
    >>> batches = sw.Batches(lambda: players.iter_slices(400))
    >>> model = sw.fit_model(sw.Binomial("hits", "at_bats"), batches)
    >>> [len(piece["shrunk"]) for piece in model.transform(None, batches).read()]
    [400, 400, 184]
    """

    def __init__(self, read: Callable[[], Iterable[Any]]) -> None:
        if not callable(read):
            raise InputError(f"Batches takes a function, not a {type(read).__name__}; {_AFRESH}")
        self.read = read
        self._begun: Iterator[Frame] | None = None

    def sample(self) -> Frame:
        # The next pass goes on from here, so that a source which can't start again loses no batch.
        frames = self._frames()
        first = next(frames)
        self._begun = chain([first], frames)
        return first

    def scan(self, summarise: Callable[[Columns], Any]) -> Any:
        return merge_all(summary for _, summary in self._map(summarise))

    def with_columns(self, compute: Callable[[Columns], NewColumns]) -> "Batches":
        return Batches(lambda: starmap(with_columns, self._map(compute)))

    def adopt(self, frame: Frame) -> "Batches":
        return Batches(lambda: [frame.to_native()])

    def _frames(self) -> Iterator[Frame]:
        frames, self._begun = self._begun or map(as_frame, self.read()), None
        if (first := next(frames, None)) is None:
            raise InputError(f"read() gave no batches: it is used up, or the table has no rows; {_AFRESH}")
        return chain([first], frames)

    def _map(self, function: Callable[[Columns], T]) -> Iterator[tuple[Frame, T]]:
        rows = 0
        for frame in self._frames():
            if not rows:
                function(Rehearsal(frame.head(0)))
            yield frame, on_frame(function, frame, rows + 1)
            rows += len(frame)
        self._require_unchanged(rows, _AFRESH)


def as_source(data: Any) -> Source | None:
    """None if `data` is an ordinary table in memory."""
    for library, kind, engine in _ENGINES:
        # A library that nobody has imported can't have made `data`.
        if isinstance(data, getattr(sys.modules.get(library), kind, ())):
            return getattr(import_module(f"shrinkwise.tables.engines.{engine.lower()}"), engine)(data)
    if isinstance(data, Batches):
        # The table may well change between one call and the next, so each counts its rows anew.
        data = copy(data)
        data._rows = data._begun = None
    return data if isinstance(data, Source) else None


def collected(data: Any) -> Any:
    """Bring a table into memory, if it is lazy."""
    source = as_source(data)
    return source.collect() if isinstance(source, Engine) else data
