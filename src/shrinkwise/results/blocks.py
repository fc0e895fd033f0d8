"""Walk a result's rows a few thousand at a time: a posterior has a column for each part of its prior."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.models.group import Part
from shrinkwise.observations.table import Table
from shrinkwise.results.estimates import Estimates

_BLOCK_ROWS = 4096


def positions(part: Part) -> Codes:
    return (
        part.at.start + np.arange(len(part.rows))
        if isinstance(part.at, slice)
        else np.asarray(part.at, np.intp)
    )


def blocks(part: Part) -> Iterator[Part]:
    at = positions(part)
    for start in range(0, len(at), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        yield replace(part, at=at[block], rows=part.rows[block])


def collect_blocks(result: Estimates, function: Callable[[Part], tuple[Any, ...]], count: int) -> list[Array]:
    """Like `Estimates.collect`, for a function that looks at posteriors."""

    def joined(part: Part) -> tuple[Array, ...]:
        return tuple(map(np.concatenate, zip(*map(function, blocks(part)), strict=True)))

    return result.collect(joined, count)


def some_rows(result: Estimates, at: Codes) -> Estimates:
    """The same answers for a few of the rows, without the cost of the others."""
    return Estimates(result.fitted, Table(None, result.rows[at], borrowed=False), in_sample=result.in_sample)
