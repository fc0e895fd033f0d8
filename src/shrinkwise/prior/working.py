"""The prior that a linear rule's errors come from."""

from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.families import Family
from shrinkwise.prior.predictor import Predictor


@dataclass(frozen=True)
class WorkingPrior:
    """Conjugate priors about the rule's target, at the `QUANTILES` of the spread's posterior."""

    spreads: Array
    noises: Array
    extra_spreads: Array
    """What is added to every spread for a row with each of `noises`."""
    margin: float = 0
    """How far the prior's mean stays from the ends of the range, where it would have no variance."""
    centre: Predictor | None = None
    """The prior's mean, if that is not the rule's target. An oracle's target may be far from every row."""

    def about(self, family: Family, mean: Values, noise: Array) -> tuple[Values, Array]:
        """The prior's mean, and its spreads as a column or with a column for each row."""
        extra = np.interp(noise, self.noises, self.extra_spreads) if self.extra_spreads.any() else 0
        return family.inside(mean, self.margin + family.margin_for(extra)), self.spreads[:, None] + extra
