"""Walk a result's rows a few thousand at a time: a posterior has a column for each part of its prior."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array, Codes, slices
from shrinkwise.core.rows import CHUNK_ROWS, Rows
from shrinkwise.models.part import Part

_FEWEST_ROWS = 2048


def blocks(part: Part) -> list[Part]:
    """Pieces whose posteriors fit in a core's cache."""
    size = max(CHUNK_ROWS // part.rule.parts, _FEWEST_ROWS)
    if len(part.rows) <= size:
        return [part]
    positioned = part[:]
    return [positioned[at] for at in slices(len(part.rows), size)]


def by_blocks(
    function: Callable[[Part], tuple[Any, ...]], part: Part, reads: Sequence[Array] = ()
) -> tuple[Any, ...]:
    """What `function(part)` gives, which is some arrays with an entry for each row, or numbers.

    Counts repeat, so rows that agree in all their own columns are worked out once. `reads` must list any
    other columns of the table that `function` tells rows apart by.
    """
    pieces, kind = blocks(part), None
    if len(pieces) == 1:
        return function(part)
    if often_repeat(part.rows, 0.95):
        first, kind = _distinct([*own_columns(part.rows), *(each[part.at] for each in reads)])
        pieces = blocks(part[first])
    found = [[np.broadcast_to(each, len(piece.rows)) for each in function(piece)] for piece in pieces]
    columns = map(np.concatenate, zip(*found, strict=True))
    return tuple(columns if kind is None else (each[kind] for each in columns))


def _distinct(columns: list[Array]) -> tuple[Codes, Codes]:
    """The first row of each kind, and each row's kind. Sorting a blend of the columns joins them."""
    order = np.argsort(sum(np.nan_to_num(each) * np.pi**power for power, each in enumerate(columns)))
    new = np.append(True, np.any([np.diff(each[order]) != 0 for each in columns], axis=0))
    kind = np.empty(len(order), np.intp)
    kind[order] = np.cumsum(new) - 1
    return order[new], kind


def own_columns(rows: Rows) -> list[Any]:
    """A part's rows are all in one `by` group."""
    return [each for name, each in rows.columns().items() if name != "by"]


def often_repeat(rows: Rows, share: float) -> bool:
    """Whether under this share of the first rows are distinct."""
    plain = all(isinstance(each, np.ndarray) and each.ndim == 1 for each in own_columns(rows))
    return plain and len(np.unique((rows.value + rows.noise)[:8192])) < share * min(len(rows), 8192)
