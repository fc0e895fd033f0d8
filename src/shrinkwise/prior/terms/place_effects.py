"""What a model keeps of points and of areas, and how it predicts new rows from that."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.labels import Names
from shrinkwise.core.rows import Rows
from shrinkwise.prior.terms.kriging import blocks, kriging, likely_covariance, pair_distances

# How many fitted places a new one is predicted from.
_NEIGHBOURS = 16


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
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.places / self.reach)

    def predict(self, rows: Rows) -> tuple[Array, Array]:
        """Krige from the effects of the nearest fitted places."""
        assert rows.place is not None
        mean, variance = np.zeros(len(rows)), np.full(len(rows), self.variance)
        known, count = np.flatnonzero(~np.isnan(rows.place[:, 0])), min(_NEIGHBOURS, len(self.places))
        later, earlier = np.tril_indices(count, -1)
        for at in (known[block] for block in blocks(0, len(known) if self.variance else 0)):
            to, near = self._tree.query(rows.place[at] / self.reach, range(1, count + 1))
            among, own = pair_distances(self._tree.data, near), self.variances[near] / self.variance
            slopes, left = kriging(np.exp(-among), np.exp(-to))
            pairs = likely_covariance(own[:, later], own[:, earlier], among)
            carried = np.vecdot(slopes**2, own) + 2 * np.vecdot(slopes[:, later] * slopes[:, earlier], pairs)
            mean[at] = np.vecdot(slopes, self.means[near])
            variance[at] *= left + carried.clip(0)
        return mean, variance

    def half_distance(self) -> str:
        rounded = float(f"{self.reach * np.log(2):.2g}")
        return f"{rounded:,g} {'km' if self.places.shape[1] == 3 else 'units of distance'}"

    def table(self) -> tuple[Names, Array, Array]:
        """A place is named by its two coordinates: on the globe, its latitude and longitude."""
        shown = self.places
        if shown.shape[1] == 3:
            x, y, z = shown.T
            shown = np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]).T.round(9)
        return np.array([f"{a:.10g}, {b:.10g}" for a, b in shown.tolist()]), self.means, self.variances


@dataclass(frozen=True)
class AreaEffects:
    name: str
    variance: float
    areas: Names
    """Sorted."""
    means: Array
    variances: Array

    def predict(self, rows: Rows) -> tuple[Array, Array]:
        assert rows.area is not None
        found = rows.area.locate(self.areas)
        return np.append(self.means, 0)[found], np.append(self.variances, self.variance)[found]

    def table(self) -> tuple[Names, Array, Array]:
        return self.areas, self.means, self.variances
