"""An effect for each point, with a correlation that falls exponentially with the distance between them."""

from functools import cached_property

import numpy as np
from scipy import linalg, spatial

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.prior.terms.base import Conditional, Correlation, LevelTerm
from shrinkwise.prior.terms.field import JITTER, PATCH, Field
from shrinkwise.prior.terms.vecchia import Graph, Vecchia

# Up to this many places, the whole matrix is as quick as its approximation; and for `reml` and `ml`,
# which promise the exact likelihood, quick enough.
_EXACT, _EXACT_IF_PLAIN = 400, 1000


class Points(LevelTerm):
    """The shape is the log of the range, in the user's unit. Distances are in that of the places' extent."""

    def __init__(self, name: str, place: Array, plain: bool, whole: "Points | None" = None) -> None:
        """Some place must be known. `whole` is the term of which this one is a sample."""
        self._place, self._plain, known = place, plain, ~np.isnan(place[:, 0])
        self._extent: float = whole._extent if whole else float(np.ptp(place[known], axis=0).max()) or 1.0
        # Rounding makes equal distances on a grid come out the same in any unit.
        scaled = ((place[known] - place[known].min(axis=0, initial=np.inf)) / self._extent).round(9)
        order = np.lexsort(scaled.T[::-1])
        is_new = np.diff(scaled[order], axis=0, prepend=np.nan).any(axis=1)
        self._points = scaled[order[is_new]]
        codes = np.cumsum(~known) + (len(self._points) - 1)
        codes[np.flatnonzero(known)[order]] = np.cumsum(is_new) - 1
        super().__init__(Field(place[known][order[is_new]], name=name), codes, len(self._points))
        self.shape = whole.shape if whole else (self._log_ranges(),)

    def _log_ranges(self) -> tuple[float, float, float]:
        """A range far below the places' spacing would make their effects the rows' own variance again."""
        points = self._points
        if len(points) < 2:
            return -1.0, 0.0, 1.0
        spacing = np.median(self._tree.query(points[:: len(points) // 1000 + 1], [2])[0])
        radius = max(np.median(np.linalg.norm(points - np.median(points, axis=0), axis=1)), spacing)
        return tuple(np.log([spacing / (20 if self._plain else 2), 0.6 * radius, 50]) + np.log(self._extent))

    @cached_property
    def _tree(self) -> spatial.KDTree:
        return spatial.KDTree(self._points)

    @cached_property
    def _geometry(self) -> Array | Graph:
        """The distances, or the nearest neighbours. A row with no place is put far from every other."""
        far = np.zeros((self.size - self.known, self._points.shape[1]))
        far[:, 0] = 1e6 * np.arange(1, len(far) + 1)
        points = np.vstack([self._points, far])
        is_small = self.size <= (_EXACT_IF_PLAIN if self._plain else _EXACT)
        return spatial.distance.cdist(points, points) if is_small else Graph(points)

    def correlation(self, shape: Array) -> Correlation:
        reach = float(np.exp(shape[0])) / self._extent
        if isinstance(self._geometry, Graph):
            return Vecchia(self._geometry, reach)
        # Products of smaller numbers than this would be subnormal, and slow.
        return _Dense(np.exp(-np.minimum(self._geometry / reach, 100)) + JITTER * np.eye(self.size))

    def clusters(self) -> Codes:
        return np.append(np.argsort(self._tree.indices) // PATCH, np.arange(self.known, self.size))

    def components(self) -> Codes:
        return np.maximum(np.arange(self.size), self.known - 1)

    def at(self, positions: Codes) -> "Points":
        return Points(self.name, self._place[positions], self._plain, self)


class _Dense(Correlation):
    def __init__(self, matrix: Array) -> None:
        self.matrix = matrix

    def given(self, weights: Array) -> Conditional:
        """Through B = I + √D·R·√D, which is well conditioned (Rasmussen & Williams 2006, 3.4.3)."""
        # The floor lets (R⁻¹ + D)⁻¹ be written as R·√D·B⁻¹/√D, in which nothing cancels.
        root = np.sqrt(np.maximum(weights, 1e-60))[:, None]
        system = root * self.matrix * root.T
        system.flat[:: len(system) + 1] += 1
        factor = linalg.cho_factor(system.T, lower=True, overwrite_a=True, check_finite=False)
        return Conditional(
            2 * np.log(factor[0].diagonal()).sum(),
            lambda sums: self.matrix @ (root * linalg.cho_solve(factor, sums / root)),
            lambda: linalg.cho_solve(factor, root * self.matrix).diagonal() / root[:, 0],
        )

    def times(self, vector: Array) -> Array:
        return self.matrix @ vector

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        return np.linalg.cholesky(self.matrix) @ rng.standard_normal((len(self.matrix), count))

    @cached_property
    def precision(self) -> Array:
        return linalg.inv(self.matrix)
