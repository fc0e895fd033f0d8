"""Global searches over a spread in [0, ∞), in a few vectorised evaluations.

The searches run in u, where spread = floor·sinh(u): linear near 0 and logarithmic beyond the floor.
Every criterion here is built from noise/(noise + spread), so it is smooth on a scale of about 1 in u.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from shrinkwise.core.arrays import Array

Criterion: TypeAlias = Callable[[Array], Array]

_STEP = 0.4
_MOST_BASINS = 3
_CELLS_PER_CALL = 2**15

_NODES = -np.cos(np.linspace(0, np.pi, 9))
_DENSE = np.linspace(-1, 1, 257)
# The polynomial through values at _NODES, as a matrix that evaluates it at _DENSE.
_INTERPOLATE = np.vander(_DENSE, len(_NODES)) @ np.linalg.inv(np.vander(_NODES))


def minimise(criterion: Criterion, least: float, most: float, sketch: Criterion | None = None) -> float:
    """Find the global minimum over spreads from 0 to `most`, for noises no smaller than `least`.

    `sketch` is a cheap approximation of the criterion, good enough to find its basins.
    """
    floor, grid = _grid(least, most)

    def height(u: Array) -> Array:
        return criterion(floor * np.sinh(u))

    def rough_height(u: Array) -> Array:
        return (sketch or criterion)(floor * np.sinh(u))

    heights = np.concatenate([[np.inf], rough_height(grid), [np.inf]])
    basins = np.flatnonzero((heights[1:-1] < heights[:-2]) & (heights[1:-1] <= heights[2:]))
    deepest = basins[np.argsort(heights[basins + 1], kind="stable")[:_MOST_BASINS]]
    _, best = min(_descend(height, _polish(rough_height, grid[basin], _STEP)[1]) for basin in deepest)
    return float(floor * np.sinh(best))


def first_root(function: Criterion, least: float, most: float) -> float:
    """Find the least spread at which `function` is no longer positive; infinity if there is none."""
    floor, grid = _grid(least, most)
    for _ in range(5):
        values = function(floor * np.sinh(grid))
        if (values > 0).all():
            return np.inf if grid[-1] - grid[0] > _STEP else float(floor * np.sinh(grid[-1]))
        past = int(np.argmax(values <= 0))
        if past == 0:
            return float(floor * np.sinh(grid[0]))
        low, high = grid[past - 1 : past + 1]
        grid = np.linspace(low, high, 9)
    share = values[past - 1] / (values[past - 1] - values[past])
    return float(floor * np.sinh(low + share * (high - low)))


def in_batches(criterion: Criterion, cells: int) -> Criterion:
    """Evaluate few spreads at a time, so that work on `cells` numbers for each stays in cache."""
    size = max(1, _CELLS_PER_CALL // cells)
    return lambda spreads: np.concatenate(
        [criterion(spreads[i : i + size]) for i in range(0, len(spreads), size)]
    )


def _grid(least: float, most: float) -> tuple[float, Array]:
    floor = least / 4
    return floor, np.arange(0, np.log(2) + np.log(most) - np.log(floor) + _STEP, _STEP)


def _descend(height: Criterion, start: float) -> tuple[float, float]:
    """Polish near `start`, and follow the slope if the minimum turns out to lie farther off."""
    for reach in _STEP / 25, _STEP, _STEP, _STEP:
        lowest, place = _polish(height, start, reach)
        if abs(place - start) < 0.99 * reach:
            break
        start = place
    return (lowest, place) if reach < _STEP else _polish(height, place, _STEP / 25)


def _polish(height: Criterion, centre: float, reach: float) -> tuple[float, float]:
    """The least height within `reach` of `centre`, and where it is, by polynomial interpolation."""
    low, high = max(centre - reach, 0), centre + reach
    heights = height(low + (high - low) * (_NODES + 1) / 2)
    dense = _INTERPOLATE @ (heights - heights[0])
    best = int(dense.argmin())
    middle = min(max(best, 1), len(dense) - 2)
    left, mid, right = dense[middle - 1 : middle + 2]
    curvature = left - 2 * mid + right
    place = middle + min(max((left - right) / (2 * curvature), -1), 1) if curvature > 0 else best
    return heights[0] + dense[best], low + (high - low) * place / (len(dense) - 1)
