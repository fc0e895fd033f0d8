"""estimate = value − shrinkage·(value − target), and the working prior that its errors come from."""

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.core.design import Coefficients
from shrinkwise.core.rows import Rows
from shrinkwise.estimators.shrinkage import Conjugate, Shrinkage
from shrinkwise.estimators.spread_posterior import QUANTILES, WEIGHTS
from shrinkwise.families import Family
from shrinkwise.posterior import Posterior, RegressionError, Scaled, SharedError
from shrinkwise.prior.conjugate import conjugate_parameters
from shrinkwise.prior.predictor import Prediction, Predictor
from shrinkwise.rules.base import Inference, Rule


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


@dataclass(frozen=True)
class LinearRule(Rule):
    """The shrinkage may be 0 or 1, so it can't say how uncertain a row is. The working prior does that."""

    target: Predictor
    shrinkage: Shrinkage
    working: WorkingPrior
    spread: float
    fitting_bias: float
    spread_se: float | None = None
    """If given, `se` is the one that official statistics publish (Prasad & Rao 1990; Datta & Lahiri 2000)."""
    notes: tuple[str, ...] = ()
    through_origin: bool = False
    """Whether the intercept is held at 0, and so is no coefficient."""

    def estimate(self, rows: Rows) -> Array:
        target, shrinkage = self.target.at(rows).mean, self.shrinkage.at(rows)
        if isinstance(shrinkage, float) and shrinkage == 1:
            # Rounding would otherwise set apart rows that have one target.
            return np.zeros(len(rows)) + target
        move = rows.value - target
        move *= shrinkage
        return np.subtract(rows.value, move, out=move)

    def infer(self, rows: Rows) -> Inference:
        """One conjugate distribution with the mean and variance of the average over spreads (Morris 1983)."""
        family, target = self.target.family, self.target.at(rows)
        centre = self.working.centre.at(rows) if self.working.centre else target
        prior_mean, spreads = self.working.about(family, centre.mean, rows.noise)
        means, variances = family.update(rows.value, rows.noise, prior_mean, spreads)
        if family.coefficients[2] > 0:
            # A tail too heavy to have a variance would decide `se`, though it hardly moves the interval.
            variances = np.minimum(variances, 3 * family.variance(means) / (1 / rows.noise + 1 / spreads))
        mean = means[0] + WEIGHTS @ (means - means[0])
        trust = WEIGHTS @ (rows.noise / (rows.noise + spreads))
        variance = WEIGHTS @ (variances + (means - mean) ** 2) + trust**2 * centre.variance
        posterior, shrinkage = Posterior.single(family, mean, variance), self.shrinkage.at(rows)
        sensitivity, se = trust * family.link.slope(centre.mean), self._published_se(rows, target)
        return Inference(posterior, target.mean, shrinkage, 1 - shrinkage, sensitivity, se)

    def prior(self, rows: Rows) -> Posterior:
        family, centre, zeros = self.target.family, self._centre.at(rows), np.zeros(len(rows))
        between = WEIGHTS @ family.prior_variance(*self.working.about(family, centre.mean, rows.noise))
        return Posterior.single(family, zeros + centre.mean, zeros + between + centre.variance)

    def shared_error(self, rows: Rows) -> SharedError:
        centre = self._centre
        error = RegressionError(centre.matrix(rows), centre.covariance)
        if centre.link is centre.family.link:
            return error
        return Scaled(error, np.ones(len(rows)) / centre.family.link.slope(centre.at(rows).mean))

    def true_variance(self) -> float:
        return float(self.spread)

    def spread_quantiles(self, probabilities: Array) -> Array | None:
        """Between the three that are kept, the root of the spread is a broken line in the normal score."""
        if not self.target.family.has_constant_variance:
            return None
        score, roots = np.vectorize(NormalDist().inv_cdf), np.sqrt(self.working.spreads)
        wanted = score(probabilities)
        slope = np.where(wanted < 0, roots[1] - roots[0], roots[2] - roots[1]) / score(QUANTILES[2])
        return np.maximum(roots[1] + slope * wanted, 0) ** 2

    def prior_parameters(self) -> dict[str, float]:
        target = self.target
        if not isinstance(self.shrinkage, Conjugate):
            return {}
        mean = target.to_mean(target.coefficients[0]) if target.is_constant else None
        return conjugate_parameters(target.family, mean, self.shrinkage.spread)

    def coefficients(self) -> Coefficients | None:
        named = self.target.named()
        if named is None or not self.through_origin:
            return named
        return replace(named, names=named.names[1:], values=named.values[1:], se=named.se[1:])

    def findings(self) -> list[str]:
        return list(self.notes)

    def optimism(self) -> float:
        return float(self.fitting_bias)

    @property
    def _centre(self) -> Predictor:
        return self.working.centre or self.target

    def _published_se(self, rows: Rows, target: Prediction) -> Array | None:
        """g₁ + g₂ + 2g₃: the errors with all known, from fitting the target, and from fitting the spread."""
        if self.spread_se is None:
            return None
        total = rows.noise + self.spread
        b, from_spread = rows.noise / total, self.spread_se * (self.spread_se / total)
        return np.sqrt(b * self.spread + b**2 * (target.variance + 2 * from_spread))
