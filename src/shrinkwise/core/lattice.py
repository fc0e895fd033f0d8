"""Read a costly function of a few numbers from a grid, wherever that is shown to be accurate."""

import math
import mmap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Mask, Values, slices

_UNCHECKED, _SOUND, _UNSOUND = range(3)
_NODES_AT_ONCE = 4096


@dataclass(frozen=True)
class Axis:
    """Evenly spaced knots. The outer cell at each end takes in all that is beyond it, and is never sound."""

    start: float
    step: float
    size: int

    @staticmethod
    def spanning(low: float, high: float, steps: int) -> "Axis":
        margin = 1e-9 * max(high - low, abs(low), 1)
        step = (high - low + 2 * margin) / steps
        return Axis(low - margin - step, step, steps + 3)

    @cached_property
    def knots(self) -> Array:
        return self.start + self.step * np.arange(self.size)

    def locate(self, x: Array) -> tuple[Codes, Array]:
        """The knot before each point, and the share of the way to the next."""
        position = x - self.start
        position *= 1 / self.step
        knot = np.floor(position)
        position -= knot
        return np.fmin(np.fmax(knot, 0, out=knot), self.size - 2, out=knot).astype(np.intp), position


class Lattice:
    """Multilinear interpolation of a function with several columns. Nodes are worked out when first needed.

    Given a coordinate for each axis, `function` returns its columns, then a tolerance for each. A cell is
    sound if no corner is farther than that from the chords between its neighbours, summed over the axes.
    The error is then about a quarter of the tolerance if the function is smooth, and at most all of it at a
    kink. A peak narrower than a cell can't be seen, so there `function` must give a tolerance below 0.
    An answer doesn't depend on what was read before, so threads need no lock.
    """

    def __init__(self, function: Callable[..., Sequence[Values]], axes: Sequence[Axis], columns: int):
        self._function, self._axes, self._shape = function, axes, tuple(axis.size for axis in axes)
        self._strides = [math.prod(self._shape[i + 1 :]) for i in range(len(axes))]
        # Few nodes are ever touched. NumPy's own large arrays would take up memory 2 MB at a time.
        zeros = mmap.mmap(-1, 16 * math.prod(self._shape) * columns, access=mmap.ACCESS_COPY)
        self._values, self._tolerances = np.frombuffer(zeros).reshape(2, -1, columns)
        self._is_known = np.zeros(len(self._values), bool)
        self._verdicts = np.zeros(self._values.shape, np.int8)

    def read(self, points: Sequence[Array], columns: Sequence[int]) -> tuple[list[Array], Codes]:
        """Each of `columns`, and the points that the caller must work out."""
        entries, shares = self.locate(points)
        missed = np.any([self.is_unsound(entries + each) for each in columns], axis=0)
        return [self.blend(entries + each, shares) for each in columns], np.flatnonzero(missed)

    def locate(self, points: Sequence[Array]) -> tuple[Codes, list[Array]]:
        """Each point's entry for the first column, which the others follow, and its place in its cell."""
        cell, *shares = self._axes[0].locate(points[0])
        for axis, x in zip(self._axes[1:], points[1:], strict=True):
            knot, share = axis.locate(x)
            cell = cell * axis.size + knot
            shares.append(share)
        entries = cell * self._values.shape[1]
        if not (verdicts := self._verdicts.take(entries)).all():
            self.check(_distinct(cell[verdicts == _UNCHECKED]))
        return entries, shares

    def is_unsound(self, entries: Codes) -> Mask:
        return self._verdicts.take(entries) == _UNSOUND

    def blend(self, entries: Codes, shares: Sequence[Array], corner: int = 0) -> Array:
        if not shares:
            return self._values[corner:].take(entries, mode="clip")
        stride = self._strides[-len(shares)]
        near, far = (self.blend(entries, shares[1:], corner + step) for step in (0, stride))
        far -= near
        far *= shares[0]
        far += near
        return far

    def check(self, cells: Codes) -> None:
        """Cells are numbered by their first corners."""
        knots = np.array(np.unravel_index(cells, self._shape))
        is_inner = ((knots > 0) & (knots < np.subtract(self._shape, 2)[:, None])).all(axis=0)
        self._verdicts[cells[~is_inner]] = _UNSOUND
        steps = np.dot(list(product((0, 1), repeat=len(knots))), self._strides)
        corners = cells[is_inner] + steps[:, None]
        nodes = _distinct(corners)
        is_sound = self._is_straight(nodes).take(nodes.searchsorted(corners), axis=0).all(axis=0)
        self._verdicts[corners[0]] = np.where(is_sound, _SOUND, _UNSOUND)

    def _is_straight(self, nodes: Codes) -> Mask:
        ends, shares, knots = [], [], np.unravel_index(nodes, self._shape)
        for axis, stride, knot in zip(self._axes, self._strides, knots, strict=True):
            back, on, x = knot > 1, knot < axis.size - 2, axis.knots
            ends += [nodes - stride * back, nodes + stride * on]
            shares.append((x[knot] - x[knot - back]) / (x[knot + on] - x[knot - back]))
        values = self._at(np.array([nodes, *ends]))
        own, before, after = values[0], values[1::2], values[2::2]
        bend = np.abs(before - own + np.array(shares)[..., None] * (after - before)).sum(axis=0)
        tolerances = self._tolerances.take(nodes, axis=0)
        return (bend <= tolerances) | (tolerances == np.inf)

    def _at(self, nodes: Codes) -> Array:
        new = _distinct(nodes[~self._is_known[nodes]])
        for some in (new[run] for run in slices(len(new), _NODES_AT_ONCE)):
            knots = zip(self._axes, np.unravel_index(some, self._shape), strict=True)
            found = self._function(*(axis.knots[knot] for axis, knot in knots))
            self._values[some], self._tolerances[some] = map(np.transpose, found)
            self._is_known[some] = True
        return self._values.take(nodes, axis=0)


def _distinct(codes: Codes) -> Codes:
    """Several times as quick as the hash table of `np.unique`."""
    ordered = np.sort(codes, axis=None)
    return ordered[np.diff(ordered, prepend=-1) > 0]
