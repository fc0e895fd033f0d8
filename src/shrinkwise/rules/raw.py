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
        # The unbiased variance, but with half an event added so that no count looks exact.
        _, v1, v2 = self.family.coefficients
        mean = (rows.value + rows.noise * v1 / 2) / (1 + max(-v2, 0) * rows.noise)
        se = np.sqrt(self.family.variance(mean) * (rows.noise / (1 + max(v2, 0) * rows.noise)))
        return Description(se, self.prior(rows).mean, np.zeros(len(rows)), np.ones(len(rows)))

    def posterior(self, rows: Rows) -> Posterior:
        return Posterior.single(self.family, *self.family.raw_moments(rows.value, rows.noise))

    def interval(self, rows: Rows, level: float) -> tuple[Array, Array]:
        lower, upper = (
            self.family.raw_quantile(p, rows.value, rows.noise) for p in ((1 - level) / 2, (1 + level) / 2)
        )
        return lower, upper

    def prior(self, rows: Rows) -> Posterior:
        unknown = np.full(len(rows), np.nan)
        return self.pooled.prior(rows) if self.pooled else Posterior.single(self.family, unknown, unknown)

    def true_variance(self) -> float:
        return self.pooled.true_variance() if self.pooled else np.nan

    def coefficients(self) -> Coefficients | None:
        return self.pooled.coefficients() if self.pooled else None
