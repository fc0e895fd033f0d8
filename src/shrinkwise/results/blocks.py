"""Walk a result's rows a few thousand at a time: a posterior has a column for each part of its prior."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.rows import Rows
from shrinkwise.models.group import Part
from shrinkwise.observations.table import Table
from shrinkwise.results.estimates import Estimates

_BLOCK_ROWS = 4096


@dataclass(frozen=True)
class Block:
    """The rows `at` some positions. Counts repeat, so `distinct` has each kind of row only once."""

    at: Codes
    distinct: Part
    kind: Codes
    """Each row's position in `distinct`."""


def blocks(part: Part, reads: Sequence[Array] | None = None) -> Iterator[Block]:
    """Rows are of one kind if they agree in all their own columns and in `reads`; without it, none are."""
    size = len(part.rows)
    at = part.at.start + np.arange(size) if isinstance(part.at, slice) else np.asarray(part.at, np.intp)
    order, new = np.arange(size), np.ones(size, bool)
    if reads is not None and _often_repeat(part.rows):
        keys = np.array([*_own_columns(part.rows), *(each[at] for each in reads)])
        order = np.lexsort(keys)
        new[1:] = (keys[:, order[1:]] != keys[:, order[:-1]]).any(axis=0)
    new[::_BLOCK_ROWS] = True
    for start in range(0, size, _BLOCK_ROWS):
        these, first = order[start : start + _BLOCK_ROWS], new[start : start + _BLOCK_ROWS]
        distinct = replace(part, at=at[these[first]], rows=part.rows[these[first]])
        yield Block(at[these], distinct, np.cumsum(first) - 1)


def _own_columns(rows: Rows) -> list[Any]:
    """A part's rows are all in one `by` group."""
    return [each for name, each in rows.columns().items() if name != "by"]


def _often_repeat(rows: Rows) -> bool:
    plain = all(isinstance(each, np.ndarray) and each.ndim == 1 for each in _own_columns(rows))
    return plain and len(rows) > _BLOCK_ROWS and len(np.unique(rows.value[:_BLOCK_ROWS])) < 0.8 * _BLOCK_ROWS


def collect_blocks(
    result: Estimates,
    function: Callable[[Part], tuple[Any, ...]],
    count: int,
    reads: Sequence[Array] | None = None,
) -> Array:
    """Like `Estimates.collect`, for a function that looks at posteriors.

    If `reads` lists every other column of the table that it looks at, repeated rows are worked out once.
    """
    outputs = np.empty((count, len(result)))

    def fill(part: Part) -> None:
        for block in blocks(part, reads):
            for output, values in zip(outputs, function(block.distinct), strict=True):
                output[block.at] = values[block.kind]

    list(result.map_parts(fill))
    return outputs


def some_rows(result: Estimates, at: Codes) -> Estimates:
    """The same answers for a few of the rows, without the cost of the others."""
    return Estimates(result.fitted, Table(None, result.rows[at], borrowed=False), in_sample=result.in_sample)
