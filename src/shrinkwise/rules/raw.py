"""The rule that doesn't shrink."""

from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.rows import Rows
from shrinkwise.core.storage import stored
from shrinkwise.families import Family
from shrinkwise.rules.base import Coefficients, Description, Rule
from shrinkwise.rules.posterior import Posterior


@stored("raw-rule")
@dataclass(frozen=True)
class RawRule(Rule):
    """Each row keeps its value, with the interval of Jeffreys' prior. A row with no value gets `pooled`."""

    family: Family
    pooled: Rule | None = None

    def estimate(self, rows: Rows) -> Array:
        return rows.value

    def describe(self, rows: Rows) -> Description:
        se = np.sqrt(self.family.variance(self.posterior(rows).mean) * rows.noise)
        return Description(se, self.prior(rows).mean, np.zeros(len(rows)), np.ones(len(rows)))

    def posterior(self, rows: Rows) -> Posterior:
        # For a binomial row this is Beta(successes + ½, failures + ½); for a Poisson one, Gamma(count + ½).
        _, v1, v2 = self.family.coefficients
        noise = rows.noise / np.maximum(1 - v2 * rows.noise, 0.25)
        mean = rows.value + noise * (v1 / 2 + v2 * rows.value)
        variance = np.maximum(self.family.prior_variance(mean, noise), np.finfo(float).tiny)
        return Posterior.single(self.family, mean, variance)

    def prior(self, rows: Rows) -> Posterior:
        unknown = np.full(len(rows), np.nan)
        return self.pooled.prior(rows) if self.pooled else Posterior.single(self.family, unknown, unknown)

    def true_variance(self) -> float:
        return self.pooled.true_variance() if self.pooled else np.nan

    def coefficients(self) -> Coefficients | None:
        return self.pooled.coefficients() if self.pooled else None
