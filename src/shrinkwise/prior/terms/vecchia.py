"""An exponential correlation among many points, at a cost in proportion to their number.

Each point's effect is regressed on its nearest earlier ones, its parents (Vecchia 1988). The posterior's
precision is factorised on that same pattern, and the rest dropped (Schäfer, Katzfuss & Owhadi 2021, 4.1).
That gives the determinant and the variances, and makes conjugate gradients converge in a few steps.

Points are sorted into levels whose parents all lie in earlier levels, so that NumPy takes a level at once.
"""

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse, spatial

from shrinkwise.core.arrays import Array, Codes, slices
from shrinkwise.prior.terms.base import Conditional, Correlation
from shrinkwise.prior.terms.field import POINTS, kriging, likely_covariance, pair_distances
from shrinkwise.prior.terms.solvers import conjugate_gradients, sparse_factor

# The effects themselves are free of noise, so a few screen off the others.
PARENTS = 10
_LATER, _EARLIER = np.tril_indices(PARENTS, -1)
# A complete factorisation costs as much as iterating on about 2 columns for each 1,000 points, and 15 more.
_COLUMNS_FOR_FACTOR, _POINTS_TO_A_COLUMN = 15, 500


class Graph:
    """The order of the points and their parents, which don't depend on the range.

    An entry for each point and parent, then one for the point itself, make a row of a table. A point that
    is short of parents has the number `size` in their place, and the table has a spare row for that.
    """

    def __init__(self, points: Array) -> None:
        self.size = size = len(points)
        shuffled = np.random.default_rng(0).permutation(size)
        parents, depth = _nearest_earlier(points[shuffled])
        by_level = np.lexsort((shuffled, depth))
        self.order = shuffled[by_level]
        self.rank = np.argsort(self.order)
        self.points = np.vstack([points[self.order], np.zeros(points.shape[1])])
        self.parents = np.sort(np.append(np.argsort(by_level), size)[parents[by_level]])
        starts = np.union1d(np.cumsum(np.bincount(depth)), np.arange(0, size, POINTS))
        self.blocks = [slice(*ends) for ends in pairwise(starts.tolist())]
        """Each is within one level."""
        self.spare = size * (PARENTS + 1)
        padded = np.pad(self.parents, ((0, 1), (0, 0)), constant_values=-1)
        self.slots = np.vstack([self._slots(padded, self.parents[at]) for at in slices(size, POINTS)])
        """Where in the flattened table each pair of a point's parents is, or else `spare`."""

    def _slots(self, padded: Codes, parents: Codes) -> Codes:
        later, earlier = parents.T[_LATER], parents.T[_EARLIER]
        slots = np.full(later.shape, self.spare, np.min_scalar_type(-self.spare - 1))
        for column, theirs in enumerate(padded[parents].T):
            np.copyto(slots, later * (PARENTS + 1) + column, where=theirs[_LATER] == earlier)
        return slots.T

    def distances(self, at: slice) -> Array:
        """Between each two parents of these points."""
        parents = self.parents[at]
        return np.where(parents[:, _LATER] < self.size, pair_distances(self.points, parents), np.inf)


def _nearest_earlier(points: Array) -> tuple[Codes, Codes]:
    """Each point's parents, and its level. A tree is built for each run, of which few others are later."""
    size = len(points)
    parents, depth, start = np.full((size, PARENTS), size), np.append(np.zeros(size, int), -1), 0
    while start < size:
        stop = min(start + start // 4 + 4, size)
        own = np.arange(start, stop)
        # A search is quicker if its neighbour's came just before.
        own = own[np.argsort(points[own, 0])]
        near = spatial.KDTree(points[:stop], balanced_tree=False).query(points[own], PARENTS + 7)[1]
        earlier = np.argsort(near >= own[:, None], axis=1, kind="stable")[:, :PARENTS]
        near = np.take_along_axis(near, earlier, axis=1)
        parents[own] = np.where(near < own[:, None], near, size)
        while ((deeper := depth[parents[start:stop]].max(axis=1) + 1) != depth[start:stop]).any():
            depth[start:stop] = deeper
        start = stop
    return parents, depth[:-1]


class _Regressions:
    """A precision Lᵀ·diag(`precisions`)·L, where L is the identity less each point's `slopes`."""

    def __init__(self, graph: Graph, slopes: Array, precisions: Array) -> None:
        self.graph, self.slopes, self.precisions = graph, slopes, precisions

    @cached_property
    def _matrix(self) -> sparse.csr_array:
        """L."""
        own = np.arange(self.graph.size + 1, dtype=np.int32)
        # A missing parent has a slope of 0, which may as well be on the diagonal.
        columns = np.column_stack([np.minimum(self.graph.parents, own[:-1, None], dtype=np.int32), own[:-1]])
        values = np.pad(-self.slopes, ((0, 0), (0, 1)), constant_values=1)
        return sparse.csr_array((values.ravel(), columns.ravel(), own * (PARENTS + 1)))

    def times(self, columns: Array) -> Array:
        return self._matrix.T @ (self._matrix @ columns * self.precisions[:, None])

    @cached_property
    def precision(self) -> sparse.csr_array:
        return self._matrix.T @ sparse.diags_array(self.precisions) @ self._matrix

    @cached_property
    def triangle(self) -> Any:
        """Solves with L. It is its own factor, and has no dense panels to look for."""
        return sparse_factor(self._matrix, "NATURAL", relax=1, panel_size=1)

    def solve(self, columns: Array) -> Array:
        return self.triangle.solve(self.triangle.solve(columns, "T") / self.precisions[:, None])


class Vecchia(Correlation):
    """Nearly exp(−distance / reach)."""

    def __init__(self, graph: Graph, reach: float) -> None:
        self.graph, self.reach = graph, reach
        slopes, variances = np.empty(graph.parents.shape), np.empty(graph.size)
        for at in slices(graph.size, POINTS):
            parents = graph.parents[at]
            to = np.linalg.norm(graph.points[parents] - graph.points[:-1][at, None], axis=2)
            to = np.exp(-to / reach) * (parents < graph.size)
            slopes[at], variances[at] = kriging(np.exp(-graph.distances(at) / reach), to)
        self.prior = _Regressions(graph, slopes, 1 / variances)

    def times(self, vector: Array) -> Array:
        return self.prior.solve(vector[self.graph.order, None])[self.graph.rank, 0]

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        innovations = rng.standard_normal((self.graph.size, count)) / np.sqrt(self.prior.precisions)[:, None]
        return self.prior.triangle.solve(innovations)[self.graph.rank]

    @cached_property
    def precision(self) -> Array:
        return self.prior.precision.toarray()[np.ix_(self.graph.rank, self.graph.rank)]

    def given(self, weights: Array) -> Conditional:
        """From the last point to the first, each hands what the data say of it on to its parents."""
        graph, prior, weights = self.graph, self.prior, weights[self.graph.order]
        table = np.zeros((graph.size + 1, PARENTS + 1))
        table[:-1, -1] = weights
        slopes, precisions = np.empty_like(prior.slopes), np.empty(graph.size)
        for at in reversed(graph.blocks):
            # What was dropped can, rarely, leave a point with less than no information.
            own, joint = np.maximum(table[at, -1], 0), table[at, :-1].T
            before, precisions[at] = prior.slopes[at].T, prior.precisions[at] + own
            kept = prior.precisions[at] / precisions[at]
            after, passed = kept * before - joint / precisions[at], kept * (own * before + joint)
            slopes[at] = after.T
            pairs = before[_LATER] * passed[_EARLIER] + joint[_LATER] * after[_EARLIER]
            np.add.at(table.ravel(), graph.slots[at].T.ravel(), pairs.ravel())
            np.add.at(table[:, -1], graph.parents[at].T.ravel(), (before * passed + joint * after).ravel())
        factor = _Regressions(graph, slopes, precisions)
        return Conditional(
            np.log1p(table[:-1, -1].clip(0) / prior.precisions).sum(),
            lambda sums: self._solve(factor, weights, sums[graph.order])[graph.rank],
            # No effect is less sure than its own weight alone would leave it.
            lambda: np.minimum(self._variances(factor), 1 / (1 + weights))[graph.rank],
        )

    def _solve(self, factor: _Regressions, weights: Array, sums: Array) -> Array:
        if sums.shape[1] >= _COLUMNS_FOR_FACTOR + len(sums) / _POINTS_TO_A_COLUMN:
            return sparse_factor(self.prior.precision + sparse.diags_array(weights)).solve(sums)

        def times(effects: Array, _: Array) -> Array:
            return self.prior.times(effects) + weights[:, None] * effects

        guess = factor.solve(sums)
        return guess + conjugate_gradients(times, factor.solve, sums - times(guess, sums), 1e-6)[0]

    def _variances(self, factor: _Regressions) -> Array:
        """Takahashi's recursion, with a likely value for each covariance that is not in the pattern."""
        graph, table = self.graph, np.zeros((self.graph.size + 1, PARENTS + 1))
        among = np.empty((POINTS, PARENTS, PARENTS))
        for at in graph.blocks:
            own, slots, slopes = table[graph.parents[at], -1], graph.slots[at], factor.slopes[at]
            distances = graph.distances(at) / self.reach
            likely = likely_covariance(own[:, _LATER], own[:, _EARLIER], distances)
            matrices, diagonal = among[: len(own)], np.arange(PARENTS)
            pairs = np.where(slots == graph.spare, likely, table.ravel()[slots])
            matrices[:, _LATER, _EARLIER] = matrices[:, _EARLIER, _LATER] = pairs
            matrices[:, diagonal, diagonal] = own
            table[at, :-1] = np.vecdot(matrices, slopes[:, None])
            table[at, -1] = 1 / factor.precisions[at] + np.vecdot(table[at, :-1], slopes).clip(0)
        return table[:-1, -1]
