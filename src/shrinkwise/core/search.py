"""Global searches over a spread in [0, ∞), in a few vectorised evaluations.

The searches run in u, where spread = floor·sinh(u): linear near 0 and logarithmic beyond the floor.
Every criterion here is built from noise/(noise + spread), so it is smooth on a scale of about 1 in u.
If `least` and `most` are arrays, so many searches run at once, along the last axis of the spreads.
"""

from collections.abc import Callable
from functools import cache
from typing import TypeAlias

import numpy as np

from shrinkwise.core.arrays import Array, Values, pick, slices

Criterion: TypeAlias = Callable[[Array], Array]

_STEP = 0.4
_FINE_STEP = _STEP / 25
_MOST_BASINS = 3
_CELLS_PER_CALL = 2**15

# A polynomial through so many nodes follows a criterion over a step, and over a fine one, to about 10⁻¹⁰.
_NODES, _FINE_NODES = 9, 5


def minimise(criterion: Criterion, least: Values, most: Values, sketch: Criterion | None = None) -> Values:
    """Find the global minimum over spreads from 0 to `most`, for noises no smaller than `least`.

    `sketch` is a cheap approximation of the criterion, good enough to find its basins.
    """
    floor, grid = _grid(least, most)
    rough = sketch or criterion
    heights = rough(floor * np.sinh(grid))
    falls = heights[1:] < heights[:-1]
    heights[1:][~falls] = heights[:-1][falls] = np.inf
    basins = np.argsort(heights, axis=0, kind="stable")
    lowest, best, is_astray = np.inf, 0 * floor, np.array(False)
    for basin in basins[: min(np.isfinite(heights).sum(axis=0).max(), _MOST_BASINS)]:
        start = pick(grid, np.where(np.isfinite(pick(heights, basin)), basin, basins[0]))
        near = _polish(rough, floor, start, _STEP, _NODES)[1]
        low, place = _polish(criterion, floor, near, _FINE_STEP, _FINE_NODES)
        is_astray = np.where(low < lowest, np.abs(place - near) > 0.99 * _FINE_STEP, is_astray)
        lowest, best = np.minimum(low, lowest), np.where(low < lowest, place, best)
    # Where the criterion is nearly flat, the sketch's minimum may be far from its own.
    return minimise(criterion, least, most) if sketch and is_astray.any() else floor * np.sinh(best)


def first_root(function: Criterion, least: Values, most: Values) -> Values:
    """Find the least spread at which `function` is no longer positive; infinity if there is none."""
    floor, grid = _grid(least, most)
    values = function(floor * np.sinh(grid))
    is_zero, has_root = values[0] <= 0, (values <= 0).any(axis=0)
    # Each zoom is eightfold, and a straight line across the last interval leaves eight good digits.
    for _ in range(4 if (has_root & ~is_zero).any() else 0):
        past = _first_past_zero(values)
        grid = np.linspace(pick(grid, past - 1), pick(grid, past), 9)
        values = function(floor * np.sinh(grid))
    past = _first_past_zero(values)
    above, below = np.abs(pick(values, past - 1)), np.abs(pick(values, past))
    root = pick(grid, past - 1) + (grid[1] - grid[0]) * above / np.where(above > 0, above + below, 1)
    return np.select([is_zero, has_root], [0, floor * np.sinh(root)], np.inf)[()]


def in_batches(criterion: Criterion, cells: int) -> Criterion:
    """Evaluate few spreads at a time, so that work on `cells` numbers for each stays in cache."""
    size = max(1, _CELLS_PER_CALL // cells)

    def batched(spreads: Array) -> Array:
        if len(spreads) <= size:
            return criterion(spreads)
        return np.concatenate([criterion(spreads[at]) for at in slices(len(spreads), size)])

    return batched


def _grid(least: Values, most: Values) -> tuple[Values, Array]:
    """A search with a shorter grid than the others repeats its last point."""
    floor = least / 4
    steps = np.ceil((np.log(2) + np.log(most) - np.log(floor)) / _STEP).clip(1)
    return floor, _STEP * np.minimum.outer(np.arange(steps.max() + 1), steps)


def _first_past_zero(values: Array) -> Values:
    return np.minimum(np.logical_and.accumulate(values[1:] > 0).sum(axis=0) + 1, len(values) - 1)


@cache
def _chebyshev(count: int) -> tuple[Array, Array]:
    """Nodes from 0 to 1, and the matrix that takes values there to their polynomial's on a dense grid."""
    nodes, dense = -np.cos(np.linspace(0, np.pi, count)), np.linspace(-1, 1, 257)
    return (1 + nodes) / 2, (np.vander(dense, count) @ np.linalg.inv(np.vander(nodes))).T


def _polish(
    criterion: Criterion, floor: Values, centre: Values, reach: float, count: int
) -> tuple[Values, Values]:
    """The least height within `reach` of `centre`, and where it is, by polynomial interpolation."""
    low, (nodes, interpolate) = np.maximum(centre - reach, 0), _chebyshev(count)
    width = centre + reach - low
    heights = criterion(floor * np.sinh(low + np.multiply.outer(nodes, width)))
    dense = ((heights - heights[0]).T @ interpolate).T
    best = dense.argmin(axis=0)
    middle = np.minimum(np.maximum(best, 1), len(dense) - 2)
    left, mid, right = pick(dense, middle - 1), pick(dense, middle), pick(dense, middle + 1)
    curvature = left - 2 * mid + right
    has_vertex = np.abs(left - right) < 2 * curvature
    place = np.where(has_vertex, middle + (left - right) / np.where(has_vertex, 2 * curvature, 1), best)
    return heights[0] + pick(dense, best), low + width * place / (len(dense) - 1)
