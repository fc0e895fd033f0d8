"""An effect for each area, which is like those of its neighbours: a conditional autoregression.

The precision is the graph's Laplacian plus a ridge (Leroux, Lei & Breslow 2000). It is scaled so that
effects have a variance near 1 whatever the ridge, and an island's is exactly 1.
"""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import spsolve_triangular

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.labels import Labels, Names
from shrinkwise.prior.terms.base import AREA, Conditional, Correlation, LevelEffects, Levels, LevelTerm
from shrinkwise.prior.terms.factor import FactorEffects
from shrinkwise.prior.terms.field import PATCH
from shrinkwise.prior.terms.solvers import sparse_factor

# Areas with no row of their own get an effect if they are within this many borders of one that has.
_HALO = 3


class Map:
    """Which areas touch. Those that only the rows name are islands."""

    def __init__(self, pairs: tuple[Names, Names], others: Names) -> None:
        self.names = np.unique(np.concatenate([*pairs, others]))
        first, second = (np.searchsorted(self.names, each) for each in pairs)
        ends = np.append(first, second), np.append(second, first)
        self.touching = sparse.csr_array((np.ones(len(ends[0])), ends), (len(self.names),) * 2)
        self.component = csgraph.connected_components(self.touching, directed=False)[1]
        self.component_size = np.bincount(self.component)[self.component]
        self.degree = self.touching.nnz / max((self.component_size > 1).sum(), 1) or 1.0


class Areas(LevelTerm):
    """The shape is the log of how many borders the correlation reaches across."""

    def __init__(self, name: str, area: Labels, whole: Map) -> None:
        self._area, self._map, found = area, whole, area.locate(whole.names)
        kept = np.bincount(found + 1, minlength=len(whole.names) + 1)[1:] > 0
        for _ in range(_HALO):
            kept |= whole.touching @ kept > 0
        self._kept = np.flatnonzero(kept)
        self._touching = whole.touching[self._kept][:, self._kept]
        codes = np.where(found < 0, len(self._kept) + np.cumsum(found < 0), np.cumsum(kept)[found]) - 1
        unfitted = FactorEffects(name=name, levels=(Levels(AREA, whole.names[kept]),))
        super().__init__(unfitted, codes, len(self._kept))
        across = float(np.log(whole.component_size.max())) / 2
        self.shape = ((-1.0, across / 2, across + 1),)

    def correlation(self, shape: Array) -> Correlation:
        ridge, highest = np.exp(-2 * shape[0]), 2 * self._map.degree
        # The mean variance, were the Laplacian's eigenvalues spread evenly, as on a plane they nearly are.
        scale = np.log1p(highest / ridge) / highest
        # The second part stops the common level of a small component from varying more than one effect.
        diagonal = scale * ridge + (1 - scale * ridge) / self._map.component_size[self._kept]
        known = scale * csgraph.laplacian(self._touching) + sparse.diags_array(diagonal)
        return _Sparse(sparse.block_diag([known, sparse.eye_array(self.size - self.known)], "csc"))

    def clusters(self) -> Codes:
        """Each area goes with the nearest of a few picked at random."""
        seeds = np.random.default_rng(0).permutation(self.known)[: self.known // PATCH + 1]
        nearest = csgraph.dijkstra(self._touching, indices=seeds, min_only=True, return_predecessors=True)[2]
        clusters = self.known + self.components()
        np.copyto(clusters[: self.known], nearest, where=nearest >= 0)
        return clusters

    def components(self) -> Codes:
        alone = len(self._map.names) + np.arange(self.size - self.known)
        return np.append(self._map.component[self._kept], alone)

    def at(self, positions: Codes) -> "Areas":
        return Areas(self.name, self._area[positions], self._map)

    def fitted(self, variance: float, shape: Array, means: Array, variances: Array) -> LevelEffects:
        # For a small weight ε, log det(I + εR) is ε times the sum of the variances.
        total = self.correlation(shape).given(np.full(self.size, 1e-6)).log_determinant / 1e-6
        return super().fitted(variance * total / self.size, shape, means, variances)


class _Sparse(Correlation):
    def __init__(self, precision: sparse.csc_array) -> None:
        self.matrix, self.factor = precision, sparse_factor(precision)
        self.log_determinant = -np.log(self.factor.U.diagonal()).sum()

    def given(self, weights: Array) -> Conditional:
        factor = sparse_factor(self.matrix + sparse.diags_array(weights))
        log_determinant = np.log(factor.U.diagonal()).sum() + self.log_determinant
        return Conditional(log_determinant, factor.solve, partial(_inverse_diagonal, factor))

    def times(self, vector: Array) -> Array:
        return self.factor.solve(vector)

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        pivots = self.factor.U.diagonal()
        innovations = rng.standard_normal((len(pivots), count)) / np.sqrt(pivots)[:, None]
        ordered = spsolve_triangular(self.factor.L.T, innovations, lower=False, unit_diagonal=True)
        return ordered[self.factor.perm_c]

    @property
    def precision(self) -> Array:
        return self.matrix.toarray()


def _inverse_diagonal(factor: Any) -> Array:
    """Takahashi's recursion, from the root of the elimination tree down.

    A column needs the covariances among its entries, and they are all in its parent's.
    """
    below, pivots = sparse.tril(factor.L, -1, "csc"), factor.U.diagonal()
    below.sort_indices()
    starts, variances = below.indptr.tolist(), np.empty(len(pivots))
    children: list[list[int]] = [[] for _ in range(len(pivots) + 1)]
    for column in range(len(pivots)):
        children[below.indices[starts[column]] if starts[column] < starts[column + 1] else -1].append(column)
    waiting = [(column, np.zeros(0, int), np.zeros((0, 0))) for column in children[-1]]
    while waiting:
        column, known, covariance = waiting.pop()
        own = slice(starts[column], starts[column + 1])
        entries, slopes = below.indices[own], below.data[own]
        if len(entries) != len(known):
            # Entries so small that they underflowed may be missing from the parent.
            at = np.searchsorted(known, entries).clip(max=len(known) - 1)
            covariance = covariance.take(at, 0).take(at, 1)
        front = np.empty((len(entries) + 1,) * 2)
        front[1:, 1:] = covariance
        front[0, 1:] = front[1:, 0] = -(covariance @ slopes)
        front[0, 0] = variances[column] = 1 / pivots[column] - front[0, 1:] @ slopes
        waiting += [(child, np.append(column, entries), front) for child in children[column]]
    return variances[factor.perm_c]
