"""An effect for each area, which is like those of its neighbours: a conditional autoregression.

The precision is the graph's Laplacian plus a ridge (Leroux, Lei & Breslow 2000). It is scaled so that
effects have a variance near 1 whatever the ridge, and an island's is exactly 1.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import spsolve_triangular

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.labels import Labels, Names
from shrinkwise.core.matrix import sparse_factor
from shrinkwise.prior.terms.base import Term
from shrinkwise.prior.terms.place_effects import AreaEffects

# Areas with no row of their own get an effect if they are within this many borders of one that has.
_HALO = 3
# How many areas make a patch of a sample.
_PATCH = 250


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


class Areas(Term):
    """The shape is the log of how many borders the correlation reaches across."""

    sample_rows = 10_000

    def __init__(self, name: str, area: Labels, whole: Map) -> None:
        self.name, self._area, self._map = name, area, whole
        found = area.locate(whole.names)
        kept = np.bincount(found + 1, minlength=len(whole.names) + 1)[1:] > 0
        for _ in range(_HALO):
            kept |= whole.touching @ kept > 0
        self._kept = np.flatnonzero(kept)
        self._touching = whole.touching[self._kept][:, self._kept]
        self.size = len(self._kept) + int((found < 0).sum())
        self.codes = np.where(found < 0, len(self._kept) + np.cumsum(found < 0), np.cumsum(kept)[found]) - 1
        across = float(np.log(whole.component_size.max())) / 2
        self.shape = ((-1.0, across / 2, across + 1),)

    def correlation(self, shape: Array) -> "_Sparse":
        ridge, highest = np.exp(-2 * shape[0]), 2 * self._map.degree
        # The mean variance, were the Laplacian's eigenvalues spread evenly, as on a plane they nearly are.
        scale = np.log1p(highest / ridge) / highest
        # The second part stops the common level of a small component from varying more than one effect.
        diagonal = scale * ridge + (1 - scale * ridge) / self._map.component_size[self._kept]
        known = scale * csgraph.laplacian(self._touching) + sparse.diags_array(diagonal)
        return _Sparse(sparse.block_diag([known, sparse.eye_array(self.size - len(self._kept))], "csc"))

    def clusters(self) -> Codes:
        """Each area goes with the nearest of a few picked at random."""
        count = len(self._kept)
        seeds = np.random.default_rng(0).permutation(count)[: count // _PATCH + 1]
        nearest = csgraph.dijkstra(self._touching, indices=seeds, min_only=True, return_predecessors=True)[2]
        return np.append(
            np.where(nearest < 0, count + self.components()[:count], nearest), self._alone(count)
        )

    def components(self) -> Codes:
        return np.append(self._map.component[self._kept], self._alone(0))

    def _alone(self, start: int) -> Codes:
        return start + len(self._map.names) + np.arange(self.size - len(self._kept))

    def at(self, positions: Codes) -> "Areas":
        return Areas(self.name, self._area[positions], self._map)

    def fitted(self, variance: float, shape: Array, means: Array, variances: Array) -> AreaEffects:
        # For a small weight ε, log det(I + εR) is ε times the sum of the variances.
        mean_variance = (
            self.correlation(shape).given(np.full(self.size, 1e-6)).log_determinant / 1e-6 / self.size
        )
        names, known = self._map.names[self._kept], slice(len(self._kept))
        return AreaEffects(self.name, variance * mean_variance, names, means[known], variances[known])


@dataclass(frozen=True)
class _Sparse:
    matrix: sparse.csc_array
    """The precision."""

    @cached_property
    def _factor(self) -> Any:
        return sparse_factor(self.matrix)

    @cached_property
    def _pivots(self) -> Array:
        return self._factor.U.diagonal()

    def given(self, weights: Array) -> "_Posterior":
        factor = sparse_factor(self.matrix + sparse.diags_array(weights))
        return _Posterior(factor, float(np.log(factor.U.diagonal()).sum() - np.log(self._pivots).sum()))

    def times(self, vector: Array) -> Array:
        return self._factor.solve(vector)

    def precision(self) -> Array:
        return self.matrix.toarray()

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        innovations = rng.standard_normal((len(self._pivots), count)) / np.sqrt(self._pivots)[:, None]
        ordered = spsolve_triangular(self._factor.L.T, innovations, lower=False, unit_diagonal=True)
        return ordered[self._factor.perm_c]


@dataclass(frozen=True)
class _Posterior:
    factor: Any
    log_determinant: float

    def solve(self, right: Array) -> Array:
        return self.factor.solve(right)

    def variances(self) -> Array:
        """Takahashi's recursion, from the root of the elimination tree down.

        A column needs the covariances among its entries, and they are all in its parent's.
        """
        below, pivots = sparse.tril(self.factor.L, -1, "csc"), self.factor.U.diagonal()
        below.sort_indices()
        starts, variances = below.indptr.tolist(), np.empty(len(pivots))
        children: list[list[int]] = [[] for _ in range(len(pivots) + 1)]
        for column in range(len(pivots)):
            children[below.indices[starts[column]] if starts[column] < starts[column + 1] else -1].append(
                column
            )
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
        return variances[self.factor.perm_c]
