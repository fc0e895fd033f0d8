"""Work through a long table a block at a time, and keep what was found of a block for the next pass."""

import weakref
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from shrinkwise.core.arrays import slices
from shrinkwise.core.parallel import in_parallel

T = TypeVar("T")

# Arrays of this many rows stay in cache, and are long enough for threads.
BLOCK = 2**15


def by_blocks(function: Callable[[slice], Any], count: int, step: int = BLOCK) -> Any:
    """An array with the rows on its last axis, or a tuple of like ones, made with no long temporaries."""
    if count <= step:
        return function(slice(None))
    first = np.asarray(function(slice(step)))
    found = np.empty((*first.shape[:-1], count), first.dtype)

    def fill(at: slice) -> None:
        found[..., at] = function(at) if at.start else first

    list(in_parallel(fill, slices(count, step), count))
    return found


def remembered(function: Callable[..., T]) -> Callable[..., T]:
    """Keep each result for as long as the last argument lives. Nothing may write to either."""
    found: dict[tuple[int, ...], tuple[T, object]] = {}

    @wraps(function)
    def remembering(*arguments: Any) -> T:
        if (key := tuple(map(id, arguments))) not in found:
            # While the other arguments are held, no new object can get their ids.
            found[key] = function(*arguments), arguments[:-1]
            weakref.finalize(arguments[-1], found.pop, key, None)
        return found[key][0]

    return remembering
