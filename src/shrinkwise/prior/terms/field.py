"""What a model keeps of points, and kriging: the regression of an effect on those of its neighbours."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array, Codes, slices
from shrinkwise.core.labels import Names
from shrinkwise.core.rows import Rows
from shrinkwise.prior.terms.base import LevelEffects

# Keeps the correlation of points that almost coincide positive definite.
JITTER = 1e-9
# The pairs of this many points stay in a core's cache.
POINTS = 1024
# How many places make a patch of a sample.
PATCH = 250
# How many fitted places a new one is predicted from.
_NEIGHBOURS = 16


def pair_distances(points: Array, parents: Codes) -> Array:
    """Between each two of each row of `parents`, in the order of `numpy.tril_indices`."""
    later, earlier = np.tril_indices(parents.shape[1], -1)
    near = points.T[:, parents.T]
    return np.sqrt(np.square(near[:, later] - near[:, earlier]).sum(axis=0)).T


def kriging(among: Array, to: Array) -> tuple[Array, Array]:
    """Regress on neighbours, given the correlations of their pairs and with the point. And what is left."""
    count = to.shape[1]
    index = np.full((count, count), among.shape[1])
    index[np.tril_indices(count, -1)] = np.arange(among.shape[1])
    matrices = np.pad(among, ((0, 0), (0, 1)), constant_values=1 + JITTER)[:, np.minimum(index, index.T)]
    slopes = np.asarray(np.linalg.solve(matrices, to[..., None])[..., 0], float)
    return slopes, np.maximum(1 + JITTER - np.vecdot(slopes, to), JITTER)


def likely_covariance(first: Array, second: Array, distance: Array) -> Array:
    """Of two effects with these posterior variances, `distance` ranges apart.

    Close up, the data leave the variance of a difference as it was in the prior. With no data this is exact.
    """
    both = np.sqrt(first * second)
    return both * np.exp(-distance / (both + 1e-100))


@dataclass(frozen=True)
class Field(LevelEffects):
    """The shape is the log of the range, in the unit of `places`."""

    places: Array

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.places / np.exp(self.shape))

    def predict(self, rows: Rows) -> tuple[Array, Array]:
        """Krige from the effects of the nearest fitted places."""
        assert rows.place is not None
        mean, variance = np.zeros(len(rows)), np.full(len(rows), self.variance)
        known, count = np.flatnonzero(~np.isnan(rows.place[:, 0])), min(_NEIGHBOURS, len(self.places))
        later, earlier = np.tril_indices(count, -1)
        for at in (known[block] for block in slices(len(known) if self.variance else 0, POINTS)):
            to, near = self._tree.query(rows.place[at] / np.exp(self.shape), range(1, count + 1))
            among, own = pair_distances(self._tree.data, near), self.variances[near] / self.variance
            slopes, left = kriging(np.exp(-among), np.exp(-to))
            pairs = likely_covariance(own[:, later], own[:, earlier], among)
            carried = np.vecdot(slopes**2, own) + 2 * np.vecdot(slopes[:, later] * slopes[:, earlier], pairs)
            mean[at] = np.vecdot(slopes, self.means[near])
            variance[at] *= left + carried.clip(0)
        return mean, variance

    def names(self) -> Names:
        """A place is named by its two coordinates: on the globe, its latitude and longitude."""
        shown = self.places
        if shown.shape[1] == 3:
            x, y, z = shown.T
            shown = np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]).T.round(9)
        return np.array([f"{a:.10g}, {b:.10g}" for a, b in shown.tolist()])

    def finding(self) -> str:
        unit = "km" if self.places.shape[1] == 3 else "units of distance"
        return f"the correlation of places halves about every {self.halving:,g} {unit}"
