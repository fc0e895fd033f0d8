"""A conjugate prior with a tail: a small share of units come from a prior wide enough to reach them."""

from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Values
from shrinkwise.core.rows import Rows
from shrinkwise.families import Family

# In variances. No row nearer to its target than this is in the tail.
_NEAR = 4


@dataclass(frozen=True)
class Tail:
    """The rows that may be in it."""

    size: int
    at: Codes
    chance: Array
    loosening: Array
    """The share of its shrinkage that a row loses if it is in the tail."""

    @staticmethod
    def of(family: Family, share: float, margin: float, rows: Rows, target: Values, spread: Values) -> "Tail":
        """`share` is the chance of the tail before a row is seen."""
        if not share:
            return Tail(len(rows), np.empty(0, np.intp), np.empty(0), np.empty(0))
        # With the geometric mean of two variances, a rate can be far below its target as well as above.
        own = family.inside(family.raw_moments(rows.value, rows.noise)[0], margin)
        variance = family.variance(target) ** 0.5 * family.variance(own) ** 0.5
        excess = (rows.value - target) ** 2 / variance - _NEAR * (rows.noise + spread)
        at = np.flatnonzero(excess > 0)
        value, noise, target, spread, excess = (
            np.broadcast_to(each, len(rows))[at] for each in (rows.value, rows.noise, target, spread, excess)
        )
        core, wide = (family.log_marginal(value, noise, target, each) for each in (spread, spread + excess))
        chance = np.exp(-np.logaddexp(0, core - wide + np.log((1 - share) / share)))
        return Tail(len(rows), at, chance, excess / (noise + spread + excess))

    def pull(self) -> Values:
        """The share of the usual pull that is left between each row and its target."""
        return 1 - self._for_all(np.minimum(self.chance * self.loosening, 1 - 1e-15))

    def doubt(self) -> Values:
        """The variance of that share, from not knowing which rows are in the tail."""
        return self._for_all(self.chance * (1 - self.chance) * self.loosening**2)

    def _for_all(self, values: Array) -> Values:
        return np.bincount(self.at, values, self.size) if len(self.at) else 0.0
