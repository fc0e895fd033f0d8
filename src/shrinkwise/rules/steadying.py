"""The rule for means whose own standard errors move with them."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.rows import Rows
from shrinkwise.core.storage import stored
from shrinkwise.rules.base import Coefficients, Description, Rule, spanning_interval
from shrinkwise.rules.posterior import Posterior

# Even from very skewed data, the log of a sample variance is seldom off by more than this over √n.
_MOST_ERROR = 6


@stored("steadying")
@dataclass(frozen=True)
class Steadying:
    """Moves a variance `share` of the way to the pooled one, but no further than luck explains."""

    share: float
    variance: float
    """The pooled variance of one observation."""

    def __call__(self, rows: Rows) -> Rows:
        if rows.size is None:
            return rows
        noise, limit = rows.noise, np.exp(_MOST_ERROR / np.sqrt(np.fmax(rows.size, 1)))
        moved = noise + self.share * (self.variance / np.fmax(rows.size, 1e-9) - noise)
        return replace(rows, noise=np.where(rows.size > 0, moved.clip(noise / limit, noise * limit), noise))


@stored("steadied")
@dataclass(frozen=True)
class SteadiedRule(Rule):
    """The mean of two rules on steadier variances. Such noise is far from normal, so neither is sure.

    `shaped` trusts the likelihood, and `linear` only the variances. Intervals span those of both.
    """

    steadying: Steadying
    shaped: Rule
    linear: Rule

    def estimate(self, rows: Rows) -> Array:
        rows = self.steadying(rows)
        return (self.shaped.estimate(rows) + self.linear.estimate(rows)) / 2

    def describe(self, rows: Rows) -> Description:
        rows = self.steadying(rows)
        first, second = self.shaped.describe(rows), self.linear.describe(rows)
        mean = Description(**{name: (each + getattr(second, name)) / 2 for name, each in vars(first).items()})
        disagreement = (self.shaped.estimate(rows) - self.linear.estimate(rows)) / 2
        return replace(mean, se=np.hypot(np.maximum(first.se, second.se), disagreement))

    def interval(self, rows: Rows, level: float) -> tuple[Array, Array]:
        return spanning_interval(self.shaped, self.linear, self.steadying(rows), level)

    def posterior(self, rows: Rows) -> Posterior:
        rows = self.steadying(rows)
        return self.shaped.posterior(rows).either(self.linear.posterior(rows))

    def prior(self, rows: Rows) -> Posterior:
        return self.shaped.prior(rows).either(self.linear.prior(rows))

    def true_variance(self) -> float:
        return (self.shaped.true_variance() + self.linear.true_variance()) / 2

    def coefficients(self) -> Coefficients | None:
        return self.shaped.coefficients()

    def findings(self) -> list[str]:
        return [
            *self.shaped.findings(),
            "standard errors move with the estimates, so they were partly pooled",
        ]

    def optimism(self) -> float:
        return (self.shaped.optimism() + self.linear.optimism()) / 2
