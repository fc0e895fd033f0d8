"""Rules whose own posterior is too sure of itself, judged by one that isn't."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.rows import Rows
from shrinkwise.core.storage import stored
from shrinkwise.rules.base import Coefficients, Description, Rule, spanning_interval
from shrinkwise.rules.posterior import Posterior


@stored("guided")
@dataclass(frozen=True)
class GuidedRule(Rule):
    """Estimates come from `rule`. Their errors, the intervals and all probabilities come from `guide`."""

    rule: Rule
    guide: Rule

    def estimate(self, rows: Rows) -> Array:
        return self.rule.estimate(rows)

    def describe(self, rows: Rows) -> Description:
        return replace(self.rule.describe(rows), se=self._se_by_guide(rows))

    def interval(self, rows: Rows, level: float) -> tuple[Array, Array]:
        return self.guide.interval(rows, level)

    def posterior(self, rows: Rows) -> Posterior:
        return self.guide.posterior(rows)

    def prior(self, rows: Rows) -> Posterior:
        return self.guide.prior(rows)

    def true_variance(self) -> float:
        return self.rule.true_variance()

    def coefficients(self) -> Coefficients | None:
        return self.rule.coefficients()

    def behind_estimates(self) -> Rule:
        return self.rule

    def optimism(self) -> float:
        return self.rule.optimism()

    def _se_by_guide(self, rows: Rows) -> Array:
        return np.hypot(self.guide.describe(rows).se, self.guide.estimate(rows) - self.estimate(rows))


@stored("hedged")
@dataclass(frozen=True)
class HedgedRule(GuidedRule):
    """Either `rule` or `guide` may be right. Estimates follow `rule`, and their errors allow for both."""

    def describe(self, rows: Rows) -> Description:
        own = self.rule.describe(rows)
        return replace(own, se=np.hypot(own.se, self._se_by_guide(rows)) / np.sqrt(2))

    def interval(self, rows: Rows, level: float) -> tuple[Array, Array]:
        return spanning_interval(self.rule, self.guide, rows, level)

    def posterior(self, rows: Rows) -> Posterior:
        return self.rule.posterior(rows).either(self.guide.posterior(rows))

    def findings(self) -> list[str]:
        return [*self.rule.findings(), "intervals allow for standard errors that follow their own estimates"]
