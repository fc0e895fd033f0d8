"""estimate = value − shrinkage·(value − target)."""

from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.core.rows import Rows
from shrinkwise.core.storage import stored
from shrinkwise.prior.predictor import Predictor
from shrinkwise.rules.base import Coefficients, Description, Rule
from shrinkwise.rules.posterior import Posterior
from shrinkwise.rules.shrinkage import Shrinkage


@stored("working-prior")
@dataclass(frozen=True)
class WorkingPrior:
    """A few plausible spreads of the true values about the target, and their weights."""

    spreads: Array
    weights: Array
    noises: Array
    extra_spreads: Array
    """What is added to every spread for a row with each of `noises`."""
    margin: float = 0
    """How far the prior's mean stays from the ends of the range, where it would leave no room for doubt."""

    def about(self, target: Predictor, rows: Rows) -> tuple[Values, Array]:
        """The prior's mean, and its spreads as a column or with a column for each row."""
        extra = np.interp(rows.noise, self.noises, self.extra_spreads) if self.extra_spreads.any() else 0
        margin = self.margin + target.family.margin_for(extra)
        return target.family.inside(target.at(rows).mean, margin), self.spreads[:, None] + extra


@stored("linear-rule")
@dataclass(frozen=True)
class LinearRule(Rule):
    """The shrinkage may be 0 or 1, so it can't say how uncertain a row is. The working prior does that."""

    target: Predictor
    shrinkage: Shrinkage
    working: WorkingPrior
    spread: float
    fitting_bias: float

    def estimate(self, rows: Rows) -> Array:
        move = rows.value - self.target.at(rows).mean
        move *= self.shrinkage.at(rows)
        return np.subtract(rows.value, move, out=move)

    def describe(self, rows: Rows) -> Description:
        shrinkage = np.broadcast_to(self.shrinkage.at(rows), len(rows))
        target = np.broadcast_to(self.target.at(rows).mean, len(rows))
        return Description(np.sqrt(self._squared_error(rows)), target, shrinkage, 1 - shrinkage)

    def posterior(self, rows: Rows) -> Posterior:
        """One conjugate distribution with the mean and variance of the average over spreads (Morris 1983)."""
        family, weights = self.target.family, self.working.weights
        centre, spreads = self.working.about(self.target, rows)
        means, variances = family.update(rows.value, rows.noise, centre, spreads)
        if family.coefficients[2] > 0:
            # A tail too heavy to have a variance would decide `se`, though it hardly moves the interval.
            variances = np.minimum(variances, 3 * family.variance(means) / (1 / rows.noise + 1 / spreads))
        mean = means[0] + weights @ (means - means[0])
        trust = weights @ (rows.noise / (rows.noise + spreads))
        variance = weights @ (variances + (means - mean) ** 2) + trust**2 * self.target.at(rows).variance
        return Posterior.single(family, mean, variance)

    def prior(self, rows: Rows) -> Posterior:
        family, target = self.target.family, np.broadcast_to(self.target.at(rows).mean, len(rows))
        between = self.working.weights @ family.prior_variance(*self.working.about(self.target, rows))
        return Posterior.single(
            family, target, np.broadcast_to(between + self.target.at(rows).variance, len(rows))
        )

    def true_variance(self) -> float:
        return self.spread

    def coefficients(self) -> Coefficients | None:
        return self.target.named()

    def optimism(self) -> float:
        return self.fitting_bias

    def _squared_error(self, rows: Rows) -> Array:
        posterior = self.posterior(rows)
        return posterior.variance + (posterior.mean - self.estimate(rows)) ** 2


@stored("reml-rule")
@dataclass(frozen=True)
class RemlRule(LinearRule):
    """Its `se` is the one that official statistics publish (Prasad & Rao 1990; Datta & Lahiri 2000)."""

    spread_se: float

    def _squared_error(self, rows: Rows) -> Array:
        total = rows.noise + self.spread
        shrinkage = rows.noise / total
        from_target = self.target.at(rows).variance
        from_spread = self.spread_se * (self.spread_se / total)
        return shrinkage * self.spread + shrinkage**2 * (from_target + 2 * from_spread)
