"""An effect for each place, with a correlation that falls exponentially with the distance between them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.labels import Names
from shrinkwise.core.rows import Rows
from shrinkwise.core.storage import stored
from shrinkwise.prior.terms import vecchia
from shrinkwise.prior.terms.base import Correlation, Term

# Up to this many places, the whole matrix is as quick as its approximation; and for `reml` and `ml`,
# which promise the exact likelihood, quick enough.
_EXACT, _EXACT_IF_PLAIN = 400, 1000
# How many fitted places a new one is predicted from, and how many make a patch of a sample.
_NEIGHBOURS, _PATCH = 16, 250


class Places(Term):
    """Distances are in units of the places' extent, so the user's own unit makes no difference."""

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
        return float(np.log(spacing / (20 if self._plain else 2))), float(np.log(radius * 0.6)), 4.0

    @cached_property
    def _tree(self) -> "scipy.spatial.KDTree":
        return scipy.spatial.KDTree(self._points)

    @cached_property
    def _layout(self) -> Array | vecchia.Graph:
        """The distances, or the nearest neighbours. A row with no place is put far from every other."""
        far = np.zeros((self.size - len(self._points), self._points.shape[1]))
        far[:, 0] = 1e6 * np.arange(1, len(far) + 1)
        points = np.vstack([self._points, far])
        if self.size <= (_EXACT_IF_PLAIN if self._plain else _EXACT):
            return scipy.spatial.distance.cdist(points, points)
        return vecchia.Graph(points)

    def correlation(self, shape: Array) -> Correlation:
        reach = float(np.exp(shape[0]))
        if isinstance(self._layout, vecchia.Graph):
            return vecchia.Vecchia(self._layout, reach)
        # Products of smaller numbers than this would be subnormal, and slow.
        return _Dense(np.exp(-np.minimum(self._layout / reach, 100)) + vecchia.JITTER * np.eye(self.size))

    def clusters(self) -> Codes:
        return np.append(np.argsort(self._tree.indices) // _PATCH, np.arange(len(self._points), self.size))

    def at(self, positions: Codes) -> "Places":
        return Places(self.name, self._place[positions], self._plain, self)

    def fitted(self, variance: float, shape: Array, means: Array, variances: Array) -> "Field":
        known, reach = len(self._points), float(np.exp(shape[0]) * self._extent)
        return Field(self.name, variance, reach, self._distinct, means[:known], variances[:known])


@dataclass(frozen=True)
class _Dense:
    matrix: Array

    def given(self, weights: Array) -> "_DensePosterior":
        return _DensePosterior(self.matrix, weights)

    def times(self, vector: Array) -> Array:
        return self.matrix @ vector

    def precision(self) -> Array:
        return scipy.linalg.inv(self.matrix)

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        return np.linalg.cholesky(self.matrix) @ rng.standard_normal((len(self.matrix), count))


class _DensePosterior:
    """Through B = I + √D·R·√D, which is well conditioned (Rasmussen & Williams 2006, 3.4.3)."""

    def __init__(self, correlation: Array, weights: Array) -> None:
        # The floor lets (R⁻¹ + D)⁻¹ be written as R·√D·B⁻¹/√D, in which nothing cancels.
        self._correlation, self._root = correlation, np.sqrt(np.maximum(weights, 1e-60))[:, None]
        system = self._root * correlation * self._root.T
        system.flat[:: len(system) + 1] += 1
        self._factor = scipy.linalg.cho_factor(system.T, lower=True, overwrite_a=True, check_finite=False)
        self.log_determinant = float(2 * np.log(self._factor[0].diagonal()).sum())

    def solve(self, right: Array) -> Array:
        return self._correlation @ (self._root * scipy.linalg.cho_solve(self._factor, right / self._root))

    def variances(self) -> Array:
        inner = scipy.linalg.cho_solve(self._factor, self._root * self._correlation)
        return inner.diagonal() / self._root[:, 0]


@stored("field")
@dataclass(frozen=True)
class Field:
    name: str
    variance: float
    reach: float
    """The distance over which the correlation falls to 1/e, in the unit of `places`."""
    places: Array
    means: Array
    variances: Array

    @cached_property
    def _tree(self) -> "scipy.spatial.KDTree":
        return scipy.spatial.KDTree(self.places / self.reach)

    def predict(self, rows: Rows) -> tuple[Array, Array]:
        """Krige from the effects of the nearest fitted places."""
        assert rows.place is not None
        mean, variance = np.zeros(len(rows)), np.full(len(rows), self.variance)
        known, count = np.flatnonzero(~np.isnan(rows.place[:, 0])), min(_NEIGHBOURS, len(self.places))
        later, earlier = np.tril_indices(count, -1)
        for at in (known[block] for block in vecchia.blocks(0, len(known) if self.variance else 0)):
            to, near = self._tree.query(rows.place[at] / self.reach, range(1, count + 1))
            among, own = vecchia.pair_distances(self._tree.data, near), self.variances[near] / self.variance
            slopes, left = vecchia.kriging(np.exp(-among), np.exp(-to))
            pairs = vecchia.likely_covariance(own[:, later], own[:, earlier], among)
            carried = np.vecdot(slopes**2, own) + 2 * np.vecdot(slopes[:, later] * slopes[:, earlier], pairs)
            mean[at] = np.vecdot(slopes, self.means[near])
            variance[at] *= left + carried.clip(0)
        return mean, variance

    def table(self) -> tuple[Names, Array, Array]:
        """A place is named by its two coordinates: on the globe, its latitude and longitude."""
        shown = self.places
        if shown.shape[1] == 3:
            x, y, z = shown.T
            shown = np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]).T.round(9)
        return np.array([f"{a:.10g}, {b:.10g}" for a, b in shown.tolist()]), self.means, self.variances
