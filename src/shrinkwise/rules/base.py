"""The protocol that every fitted rule follows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Mask
from shrinkwise.core.design import Design
from shrinkwise.core.rows import Rows
from shrinkwise.rules.posterior import Posterior


@dataclass(frozen=True)
class Description:
    """What a rule says about each row, besides its estimate and its interval."""

    se: Array
    """The root mean squared error of the estimate."""
    target: Array
    shrinkage: Array
    slope: Array
    """The derivative of the estimate with respect to the row's own value, for Stein's estimate of risk."""


@dataclass(frozen=True)
class Coefficients:
    """A regression's named coefficients, in the covariates' own units, on the scale of `link`."""

    names: tuple[str, ...]
    values: Array
    se: Array
    link: str = "identity"

    @staticmethod
    def of(design: Design, values: Array, covariance: Array, link: str = "identity") -> "Coefficients":
        """Name the coefficients of a design's columns."""
        change = design.to_user_units()
        se = np.sqrt(np.maximum(np.vecdot(change @ covariance, change), 0))
        return Coefficients(tuple(design.column_names()), change @ values, se, link)


class Rule(ABC):
    """A frozen, stored dataclass. What it says of a row doesn't depend on the other rows in the chunk."""

    @abstractmethod
    def estimate(self, rows: Rows) -> Array: ...

    @abstractmethod
    def describe(self, rows: Rows) -> Description: ...

    @abstractmethod
    def posterior(self, rows: Rows) -> Posterior: ...

    @abstractmethod
    def prior(self, rows: Rows) -> Posterior:
        """What is believed before a row's value is seen. `value` is not read; `noise` may be infinite."""

    def interval(self, rows: Rows, level: float) -> tuple[Array, Array]:
        return self.posterior(rows).interval(level)

    @abstractmethod
    def true_variance(self) -> float:
        """The variance of the true values about their targets, for a typical row: the model's `spread`."""

    def knows(self, rows: Rows) -> Mask:
        """Whether the fit saw each row's groups."""
        return np.ones(len(rows), bool)

    def coefficients(self) -> Coefficients | None:
        return None

    def behind_estimates(self) -> "Rule":
        """The rule itself, unless it only puts other errors on another's estimates."""
        return self

    def findings(self) -> list[str]:
        """What the fit found, as plain phrases such as "means rise with sample size"."""
        return []

    def optimism(self) -> float:
        """By how much fitting the rule to some rows lowers Stein's estimate of their mean squared error."""
        return 0.0


def spanning_interval(first: Rule, second: Rule, rows: Rows, level: float) -> tuple[Array, Array]:
    """The shortest interval that holds those of both rules."""
    one, other = first.interval(rows, level), second.interval(rows, level)
    return np.minimum(one[0], other[0]), np.maximum(one[1], other[1])
