"""Interpolate a costly function of many rows that differ only in their value and their noise.

The function is worked out at the corners of a grid's cells. It is also worked out at each cell's centre, and
where interpolation misses that, the cell's rows are done one by one.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.rows import Rows
from shrinkwise.models.part import Part
from shrinkwise.results.blocks import by_blocks, often_repeat, own_columns

_FEWEST_ROWS, _FEWEST_PARTS = 2**15, 4
_VALUE_STEPS, _MOST_NOISE_STEPS, _NOISE_STEP = 160, 96, 0.15
_FEWEST_IN_CELL = 3


def interpolated(
    function: Callable[[Part], tuple[Any, ...]], part: Part, tolerance: Callable[[Array], Array]
) -> Any:
    """What `function(part)` gives, as columns × rows. `tolerance` says how far off such columns may be."""

    def exactly(some: Part) -> Array:
        return np.array([np.broadcast_to(each, len(some.rows)) for each in by_blocks(function, some)], float)

    rows = part.rows
    if len(rows) < _FEWEST_ROWS or part.rule.parts < _FEWEST_PARTS or not _suits(rows):
        return by_blocks(function, part)
    (values, column, across), (logs, row, down) = _value_axis(rows.value), _noise_axis(rows.noise)
    width = len(values)
    cell = row * width + column
    cells = np.flatnonzero(np.bincount(cell) >= _FEWEST_IN_CELL)
    corners = cells + np.array([0, 1, width, width + 1])[:, None]
    nodes, where = np.unique(corners, return_inverse=True)
    value, log = values[corners % width].mean(axis=0), logs[corners // width].mean(axis=0)
    points = np.append(values[nodes % width], value), np.exp(np.append(logs[nodes // width], log))
    grid = part[np.zeros(len(points[0]), np.intp)]
    found = exactly(replace(grid, rows=replace(grid.rows, value=points[0], noise=points[1])))
    at_corners, at_centres = found[:, where.reshape(corners.shape)], found[:, len(nodes) :]
    missed = (np.abs(at_corners.mean(axis=1) - at_centres) > tolerance(at_centres)).any(axis=0)
    slot = np.full(len(logs) * width, -1)
    slot[cells[~missed]] = np.flatnonzero(~missed)
    slot, columns = slot[cell], np.empty((len(found), len(rows)))
    for out, (first, right, below, last) in zip(columns, at_corners, strict=True):
        out[:] = first.take(slot) + across * (right - first).take(slot)
        out += down * ((below - first).take(slot) + across * (last - below - right + first).take(slot))
    if len(left := np.flatnonzero(slot < 0)):
        columns[:, left] = exactly(part[left])
    return columns


def _suits(rows: Rows) -> bool:
    others = own_columns(replace(rows, loss_weight=None, truth=None))[2:]
    alike = all(isinstance(each, np.ndarray) and (each == each[0]).all() for each in others)
    return alike and rows.are_ordinary and bool(np.ptp(rows.value)) and not often_repeat(rows, 0.3)


def _value_axis(value: Array) -> tuple[Array, Codes, Array]:
    """Knots that are closest where the values are, then each row's step and how far along it the row is."""
    low, middle, high = np.quantile(value[:: len(value) // 1024], [0.25, 0.5, 0.75])
    unit = max((high - low) / 2, 1e-6 * np.ptp(value))
    warped = np.arcsinh((value - middle) / unit)
    places, step = np.linspace(warped.min(), warped.max(), _VALUE_STEPS + 1, retstep=True)
    knots = np.clip(middle + unit * np.sinh(places), value.min(), value.max())
    index = np.minimum(((warped - places[0]) / step).astype(np.intp), _VALUE_STEPS - 1)
    return knots, index, (value - knots.take(index)) / np.diff(knots).take(index)


def _noise_axis(noise: Array) -> tuple[Array, Codes, Array]:
    """The same for even steps in the log."""
    log = np.log(noise)
    low, span = log.min(), max(np.ptp(log), 1e-9)
    steps = min(int(span / _NOISE_STEP) + 1, _MOST_NOISE_STEPS)
    place = (log - low) * (steps / span)
    index = np.minimum(place.astype(np.intp), steps - 1)
    return low + np.linspace(0, span, steps + 1), index, place - index
