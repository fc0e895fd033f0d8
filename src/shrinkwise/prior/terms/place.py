"""An effect for each place, with a correlation that falls exponentially with the distance between them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, spatial

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.prior.terms import vecchia
from shrinkwise.prior.terms.base import Correlation, Term
from shrinkwise.prior.terms.kriging import JITTER
from shrinkwise.prior.terms.place_effects import Field

# Up to this many places, the whole matrix is as quick as its approximation; and for `reml` and `ml`,
# which promise the exact likelihood, quick enough.
_EXACT, _EXACT_IF_PLAIN = 400, 1000
# How many places make a patch of a sample.
_PATCH = 250


class Places(Term):
    """The shape is the log of the range, in the user's unit. Distances are in that of the places' extent."""

    sample_rows = 10_000

    def __init__(self, name: str, place: Array, plain: bool, whole: "Places | None" = None) -> None:
        """Some place must be known. `whole` is the term of which this one is a sample."""
        self.name, self._place, self._plain = name, place, plain
        known = ~np.isnan(place[:, 0])
        self._extent: float = whole._extent if whole else float(np.ptp(place[known], axis=0).max()) or 1.0
        # Rounding makes equal distances on a grid come out the same in any unit.
        scaled = ((place[known] - place[known].min(axis=0, initial=np.inf)) / self._extent).round(9)
        order = np.lexsort(scaled.T[::-1])
        is_new = np.diff(scaled[order], axis=0, prepend=np.nan).any(axis=1)
        self._points, self._distinct = scaled[order[is_new]], place[known][order[is_new]]
        self.size = len(self._points) + int((~known).sum())
        self.codes = np.cumsum(~known) + (len(self._points) - 1)
        self.codes[np.flatnonzero(known)[order]] = np.cumsum(is_new) - 1
        self.shape = whole.shape if whole else (self._log_ranges(),)

    def _log_ranges(self) -> tuple[float, float, float]:
        """A range far below the places' spacing would make their effects the rows' own variance again."""
        points = self._points
        if len(points) < 2:
            return -1.0, 0.0, 1.0
        spacing = np.median(self._tree.query(points[:: len(points) // 1000 + 1], [2])[0])
        radius = max(np.median(np.linalg.norm(points - np.median(points, axis=0), axis=1)), spacing)
        least, likeliest, greatest = np.log(
            [spacing / (20 if self._plain else 2), 0.6 * radius, 50]
        ) + np.log(self._extent)
        return least, likeliest, greatest

    @cached_property
    def _tree(self) -> spatial.KDTree:
        return spatial.KDTree(self._points)

    @cached_property
    def _layout(self) -> Array | vecchia.Graph:
        """The distances, or the nearest neighbours. A row with no place is put far from every other."""
        far = np.zeros((self.size - len(self._points), self._points.shape[1]))
        far[:, 0] = 1e6 * np.arange(1, len(far) + 1)
        points = np.vstack([self._points, far])
        if self.size <= (_EXACT_IF_PLAIN if self._plain else _EXACT):
            return spatial.distance.cdist(points, points)
        return vecchia.Graph(points)

    def correlation(self, shape: Array) -> Correlation:
        reach = float(np.exp(shape[0])) / self._extent
        if isinstance(self._layout, vecchia.Graph):
            return vecchia.Vecchia(self._layout, reach)
        # Products of smaller numbers than this would be subnormal, and slow.
        return _Dense(np.exp(-np.minimum(self._layout / reach, 100)) + JITTER * np.eye(self.size))

    def clusters(self) -> Codes:
        return np.append(np.argsort(self._tree.indices) // _PATCH, np.arange(len(self._points), self.size))

    def at(self, positions: Codes) -> "Places":
        return Places(self.name, self._place[positions], self._plain, self)

    def fitted(self, variance: float, shape: Array, means: Array, variances: Array) -> Field:
        known, reach = len(self._points), float(np.exp(shape[0]))
        return Field(self.name, variance, reach, self._distinct, means[:known], variances[:known])


@dataclass(frozen=True)
class _Dense:
    matrix: Array

    def given(self, weights: Array) -> "_DensePosterior":
        return _DensePosterior(self.matrix, weights)

    def times(self, vector: Array) -> Array:
        return self.matrix @ vector

    def precision(self) -> Array:
        return linalg.inv(self.matrix)

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        return np.linalg.cholesky(self.matrix) @ rng.standard_normal((len(self.matrix), count))


class _DensePosterior:
    """Through B = I + √D·R·√D, which is well conditioned (Rasmussen & Williams 2006, 3.4.3)."""

    def __init__(self, correlation: Array, weights: Array) -> None:
        # The floor lets (R⁻¹ + D)⁻¹ be written as R·√D·B⁻¹/√D, in which nothing cancels.
        self._correlation, self._root = correlation, np.sqrt(np.maximum(weights, 1e-60))[:, None]
        system = self._root * correlation * self._root.T
        system.flat[:: len(system) + 1] += 1
        self._factor = linalg.cho_factor(system.T, lower=True, overwrite_a=True, check_finite=False)
        self.log_determinant = float(2 * np.log(self._factor[0].diagonal()).sum())

    def solve(self, right: Array) -> Array:
        return self._correlation @ (self._root * linalg.cho_solve(self._factor, right / self._root))

    def variances(self) -> Array:
        inner = linalg.cho_solve(self._factor, self._root * self._correlation)
        return inner.diagonal() / self._root[:, 0]
