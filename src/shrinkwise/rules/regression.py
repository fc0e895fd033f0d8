"""Each row gets the prediction of a regression whose coefficients were shrunk."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.design import Design
from shrinkwise.core.rows import Rows
from shrinkwise.core.storage import stored
from shrinkwise.prior.predictor import Predictor
from shrinkwise.rules.base import Coefficients, Description, Rule
from shrinkwise.rules.posterior import Posterior


@stored("regression-rule")
@dataclass(frozen=True)
class RegressionRule(Rule):
    """A row's own value counts only through the coefficients, so its `shrinkage` is 1."""

    target: Predictor
    intercept: bool
    misfit: float
    """The variance of the true values about the regression: 0 unless the rows clearly say otherwise."""
    least_variance: float
    """Keeps every interval open, even where the prior fixes the prediction or rounding hides its error."""
    fitting_bias: float
    notes: tuple[str, ...]

    def estimate(self, rows: Rows) -> Array:
        return np.zeros(len(rows)) + self.target.at(rows).mean

    def describe(self, rows: Rows) -> Description:
        belief = self.prior(rows)
        return Description(np.sqrt(belief.variance), belief.mean, np.ones(len(rows)), np.zeros(len(rows)))

    def posterior(self, rows: Rows) -> Posterior:
        return self.prior(rows)

    def prior(self, rows: Rows) -> Posterior:
        variance = np.full(len(rows), self.misfit) + np.maximum(
            self.target.at(rows).variance, self.least_variance
        )
        return Posterior.single(self.target.family, self.estimate(rows), variance)

    def true_variance(self) -> float:
        return self.misfit

    def coefficients(self) -> Coefficients:
        named = Coefficients.of(
            self.target.design or Design(), self.target.coefficients, self.target.covariance
        )
        if self.intercept:
            return named
        return replace(named, names=named.names[1:], values=named.values[1:], se=named.se[1:])

    def findings(self) -> list[str]:
        return list(self.notes)

    def optimism(self) -> float:
        return self.fitting_bias
