"""The plain rule of a mixed model: each row shrinks toward what the other rows predict for it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array, Mask
from shrinkwise.core.design import Coefficients
from shrinkwise.core.rows import Rows
from shrinkwise.families import Family
from shrinkwise.posterior import Posterior, SharedError
from shrinkwise.prior.terms.effects import Effects
from shrinkwise.prior.terms.sites import Sites, mean_moments
from shrinkwise.rules.base import Inference, Rule


@dataclass(frozen=True)
class MixedRule(Rule):
    """Estimates take the fitted variances as they are. The posterior allows for their errors."""

    fitted: Effects
    integrated: Effects | None
    """The effects averaged over the posterior of the variances, if that differs."""
    variances: Array
    """A few equally likely values of the rows' own variance, on the link scale."""
    typical: float
    """The mean of a typical row."""

    @property
    def family(self) -> Family:
        return self.fitted.predictor.family

    @property
    def parts(self) -> int:
        return len(self.variances)

    def estimate(self, rows: Rows) -> Array:
        linear, variance = self.fitted.left_out(rows)
        variance = variance + self.fitted.variance
        return self._update(Sites.under(self.fitted.predictor, rows, linear, variance), linear, variance)[0]

    def infer(self, rows: Rows) -> Inference:
        linear, variance = self.fitted.left_out(rows)
        fitted_variance = variance + self.fitted.variance
        target = mean_moments(self.fitted.predictor, linear, fitted_variance)[0]
        linear, variance = (self.integrated or self.fitted).left_out(rows)
        own = self.variances[:, None]
        sites = Sites.under(self.fitted.predictor, rows, linear, variance + own.mean())
        means, variances, shrinkages = self._update(sites, linear, variance + own)
        posterior = Posterior(self.family, np.full(means.shape, 1 / len(own)), means, variances)
        # If the terms were known, a row would shrink more.
        given_terms = shrinkages / (shrinkages + (1 - shrinkages) * own / (variance + own + 1e-300))
        sensitivity = (given_terms * self.family.link.slope(means)).mean(axis=0)
        return Inference(
            posterior, target, sites.noise / (sites.noise + fitted_variance), sensitivity=sensitivity
        )

    def prior(self, rows: Rows) -> Posterior:
        linear, variance = self.fitted.left_out(rows)
        target = mean_moments(self.fitted.predictor, linear, variance + self.fitted.variance)[0]
        linear, variance = (self.integrated or self.fitted).left_out(rows)
        mean, variance = mean_moments(self.fitted.predictor, linear, variance + self.variances.mean())
        return Posterior.single(self.family, target, variance + (mean - target) ** 2)

    def _update(self, sites: Sites, linear: Array, variance: Array) -> tuple[Array, Array, Array]:
        """The posterior mean and variance, and the shrinkage, under a normal prior on the link scale."""
        shrinkage = sites.noise / (sites.noise + variance)
        mean = linear + variance / (sites.noise + variance) * (sites.values - linear)
        return *mean_moments(self.fitted.predictor, mean, shrinkage * variance), shrinkage

    def true_variance(self) -> float:
        return float(self.fitted.variance * self.family.link.slope(self.typical) ** 2)

    def group_variance(self) -> float:
        return float(self.fitted.group_variance() * self.family.link.slope(self.typical) ** 2)

    def shared_error(self, rows: Rows) -> SharedError:
        return (self.integrated or self.fitted).shared_error(rows)

    def knows(self, rows: Rows) -> Mask:
        return self.fitted.knows(rows)

    def coefficients(self) -> Coefficients | None:
        return self.fitted.coefficients()

    def effects(self) -> dict[str, Any]:
        return self.fitted.table()

    def explained(self) -> dict[str, float]:
        return self.fitted.explained()

    def findings(self) -> list[str]:
        return self.fitted.findings()
