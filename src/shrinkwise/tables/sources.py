"""Tables that are read a piece at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from shrinkwise.core.plan import merge
from shrinkwise.errors import InputError
from shrinkwise.tables.columns import Columns
from shrinkwise.tables.frames import Frame, as_frame


class Source(ABC):
    @abstractmethod
    def sample(self) -> Frame:
        """A few rows or none, to learn the columns' names and types from."""

    @abstractmethod
    def scan(self, summarise: Callable[[Columns], Any]) -> Any:
        """Summarise each piece, and merge the summaries."""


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
            summary = merge(summary, summarise(Columns(frame, first_row)))
            first_row += len(frame)
        return summary


def as_source(data: Any) -> Source | None:
    """None if `data` is an ordinary table in memory."""
    return data if isinstance(data, Source) else None
