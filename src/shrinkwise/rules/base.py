"""The protocol that every fitted rule follows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array, Mask, Values
from shrinkwise.core.design import Coefficients
from shrinkwise.core.rows import Rows
from shrinkwise.posterior import Posterior, SharedError


@dataclass(frozen=True)
class Inference:
    """What a rule makes of some rows. Errors, intervals and all decisions come from `posterior`."""

    posterior: Posterior
    target: Values
    shrinkage: Values
    slope: Values | None = None
    """The derivative of the estimate with respect to the row's own value. If it is given, Stein's estimate
    checks the risk; if not, the risk is the posterior's own."""
    sensitivity: Values | None = None
    """How far the true value is expected to move for a unit of the rule's `shared_error`. By default,
    `shrinkage` times the slope of the link."""
    se: Array | None = None
    """Only where a method promises a published figure, such as Prasad and Rao's."""

    def standard_error(self, estimate: Array) -> Array:
        """The root mean squared error of the estimates."""
        if self.se is not None:
            return self.se
        return np.sqrt(self.posterior.variance + np.square(self.posterior.mean - estimate))


class Rule(ABC):
    """A frozen, stored dataclass. Interpolation aside, what it says of a row depends on no other row."""

    @property
    def parts(self) -> int:
        """About how many parts a posterior has. The more, the fewer rows `infer` is given at a time."""
        return 1

    @property
    def reads_size(self) -> bool:
        """Whether a row's sample size may matter, beside its noise."""
        return True

    @abstractmethod
    def estimate(self, rows: Rows) -> Array: ...

    @abstractmethod
    def infer(self, rows: Rows) -> Inference: ...

    @abstractmethod
    def prior(self, rows: Rows) -> Posterior:
        """What is believed before a row's value is seen. `value` is not read; `noise` may be infinite."""

    def pull(self, rows: Rows) -> Values:
        """The share of its prior's mean that each estimate holds."""
        return self.infer(rows).shrinkage

    def published_interval(self, rows: Rows, level: float) -> tuple[Array, Array] | None:
        """Only where a method promises a textbook interval that its posterior can't give exactly."""
        return None

    @abstractmethod
    def true_variance(self) -> float:
        """The variance of the true values about their targets, for a typical row: the model's `spread`."""

    def spread_quantiles(self, probabilities: Array) -> Array | None:
        """Posterior quantiles of `true_variance`; None if the rule has no belief about it."""
        return None

    def group_variance(self) -> float:
        """The variance between the groups of `within`."""
        return np.nan

    def prior_parameters(self) -> dict[str, float]:
        """If all rows have one conjugate prior, its usual parameters, such as "alpha" and "beta"."""
        return {}

    def effects(self) -> dict[str, Any] | None:
        """The levels of the prior's terms, as the columns term, level, estimate and se."""
        return None

    def explained(self) -> dict[str, float]:
        """How much of the true values' variance each term explains."""
        return {}

    def unlike_sizes(self, rows: Rows) -> Mask:
        """Which rows have sizes so unlike those of the fit that its trend with size may not hold."""
        return np.zeros(len(rows), bool)

    def shared_error(self, rows: Rows) -> SharedError | None:
        """The joint error of the rows' targets, on the link scale; `value` is NaN in an unobserved row.

        `rows` are all those that rely on the rule. Each row's posterior already holds its share.
        With None, that of a regression on the design is used.
        """
        return None

    def knows(self, rows: Rows) -> Mask:
        """Whether the fit saw each row's groups."""
        return np.ones(len(rows), bool)

    def coefficients(self) -> Coefficients | None:
        return None

    def findings(self) -> list[str]:
        """What the fit found, as plain phrases such as "means rise with sample size"."""
        return []

    def optimism(self) -> float:
        """By how much fitting the rule to some rows lowers Stein's estimate of their mean squared error."""
        return 0.0
