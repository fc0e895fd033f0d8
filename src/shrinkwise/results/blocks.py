"""Walk a result's rows a few thousand at a time: a posterior has a column for each part of its prior."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Mask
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


def blocks(part: Part, *others: Array) -> Iterator[Block]:
    """`others` are columns of the whole table in which rows must also agree to be of one kind."""
    size = len(part.rows)
    at = part.at.start + np.arange(size) if isinstance(part.at, slice) else np.asarray(part.at, np.intp)
    order, new = _sorted_by_kind(part.rows, [each[at] for each in others])
    new[::_BLOCK_ROWS] = True
    for start in range(0, size, _BLOCK_ROWS):
        these, first = order[start : start + _BLOCK_ROWS], new[start : start + _BLOCK_ROWS]
        distinct = replace(part, at=at[these[first]], rows=part.rows[these[first]])
        yield Block(at[these], distinct, np.cumsum(first) - 1)


def _sorted_by_kind(rows: Rows, others: list[Array]) -> tuple[Codes, Mask]:
    """An order of the rows, and whether each then differs from the one before it."""
    columns = [each for name, each in rows.columns().items() if name != "by"]
    plain = all(isinstance(each, np.ndarray) and each.ndim == 1 for each in columns)
    glance = rows.value[:_BLOCK_ROWS]
    if not plain or len(rows) < _BLOCK_ROWS or len(np.unique(glance)) > 0.8 * len(glance):
        return np.arange(len(rows)), np.ones(len(rows), bool)
    keys = np.array([*columns, *others])
    order = np.lexsort(keys)
    return order, np.append(True, (keys[:, order[1:]] != keys[:, order[:-1]]).any(axis=0))


def collect_blocks(
    result: Estimates, function: Callable[[Part], tuple[Any, ...]], count: int, *others: Array
) -> Array:
    """Like `Estimates.collect`, for a function of the posteriors and of `others`."""
    outputs = np.empty((count, len(result)))

    def fill(part: Part) -> None:
        for block in blocks(part, *others):
            for output, values in zip(outputs, function(block.distinct), strict=True):
                output[block.at] = values[block.kind]

    list(result.map_parts(fill))
    return outputs


def some_rows(result: Estimates, at: Codes) -> Estimates:
    """The same answers for a few of the rows, without the cost of the others."""
    return Estimates(result.fitted, Table(None, result.rows[at], borrowed=False), in_sample=result.in_sample)
