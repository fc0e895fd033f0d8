"""Units that shrink toward their group, whose own effect was shrunk toward the whole."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Mask, Values
from shrinkwise.core.design import Design
from shrinkwise.core.labels import Names
from shrinkwise.core.lookup import Lookup
from shrinkwise.core.matrix import Matrix
from shrinkwise.core.rows import Rows
from shrinkwise.core.storage import stored
from shrinkwise.families import Family
from shrinkwise.rules.base import Coefficients, Description, Rule
from shrinkwise.rules.posterior import Posterior
from shrinkwise.rules.tail import Tail


@stored("nesting")
@dataclass(frozen=True)
class Nesting:
    """On the link scale, a unit's target is any given one, plus a regression, plus its group's effect."""

    family: Family
    margin: float
    design: Design | None
    groups: Names
    """Sorted."""
    outlying: float = 0
    """The share of units that are far from their group."""

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.groups)

    def locate(self, rows: Rows) -> Codes:
        """Each row's group; -1 if it is missing or new."""
        assert rows.within is not None
        return self._lookup.locate(rows.within)

    def matrix(self, rows: Rows) -> Matrix:
        return self.design.matrix(rows) if self.design else Matrix(np.empty((0, len(rows))), (), 0)

    def offset(self, rows: Rows) -> Values:
        if rows.target is None:
            return 0.0
        return self.family.link.forward(self.family.inside(rows.target, self.margin))

    def mean(self, predictor: Values) -> Values:
        return self.family.inside(self.family.link.inverse(predictor), self.margin)

    def spread(self, mean: Values, variance: Values) -> Values:
        """The spread of a conjugate prior that has about this variance on the link scale."""
        slope = self.family.link.slope(mean)
        return variance * (slope / self.family.variance(mean) * slope)

    def prior(self, fit: "Effects", rows: Rows) -> tuple[Array, Array]:
        """Each row's target and spread. In a new group, the group's effect is part of the spread."""
        group = self.locate(rows)
        target = self.mean(self.offset(rows) + self.matrix(rows) @ fit.coefficients + fit.effects[group])
        return target, self.spread(target, fit.unit_variance + fit.group_variance * (group < 0))

    def tail(self, rows: Rows, target: Values, spread: Values) -> Tail:
        return Tail.of(self.family, self.outlying, self.margin, rows, target, spread)


@stored("nested-effects")
@dataclass(frozen=True)
class Effects:
    """The fit for one pair of variances, on the link scale. Arrays over groups end with a new group."""

    unit_variance: float
    group_variance: float
    coefficients: Array
    covariance: Array
    effects: Array
    effect_variances: Array
    """If the coefficients were known."""
    absorbed: Array
    """Columns × groups: how much of an error in each coefficient the group's effect makes up for."""


@stored("nested-rule")
@dataclass(frozen=True)
class NestedRule(Rule):
    """A unit that was in the fit and a new one in the same group get one formula, and the same error."""

    nesting: Nesting
    fitted: Effects
    plausible: Effects | None
    """If the fitted variances may well be too small, the fit that errors are worked out from instead."""
    variance_doubt: float
    """The variance of the log of the units' variance."""
    typical: float
    fitting_bias: float

    def estimate(self, rows: Rows) -> Array:
        target, shrinkage, _ = self._move(self.fitted, rows)
        return rows.value - shrinkage * (rows.value - target)

    def describe(self, rows: Rows) -> Description:
        (target, shrinkage, doubt), posterior = self._move(self.fitted, rows), self.posterior(rows)
        miss = posterior.mean - (rows.value - shrinkage * (rows.value - target))
        # By Tweedie's formula, what adds to the posterior variance adds to the slope.
        slope = 1 - shrinkage + doubt / (rows.noise * self.nesting.family.variance(posterior.mean))
        return Description(np.sqrt(posterior.variance + miss**2), target, shrinkage, slope)

    def posterior(self, rows: Rows) -> Posterior:
        """The conjugate update, widened for the doubt in the target and in the shrinkage (Morris 1983)."""
        family, (target, shrinkage, tail_doubt) = self.nesting.family, self._move(self._believed, rows)
        mean = rows.value - shrinkage * (rows.value - target)
        variance = family.prior_variance(mean, (1 - shrinkage) * rows.noise) + tail_doubt
        doubt = self._target_variance(rows, target) + self.variance_doubt * (mean - target) ** 2
        return Posterior.single(family, mean, variance + shrinkage**2 * doubt)

    def prior(self, rows: Rows) -> Posterior:
        family, target = self.nesting.family, self.nesting.prior(self.fitted, rows)[0]
        believed, spread = self.nesting.prior(self._believed, rows)
        variance = family.prior_variance(believed, spread) + self._target_variance(rows, believed)
        return Posterior.single(family, target, variance + (believed - target) ** 2)

    def knows(self, rows: Rows) -> Mask:
        return self.nesting.locate(rows) >= 0

    def target_errors(self, rows: Rows) -> Array:
        """Rows × factors. The product of two rows of one group is the covariance of their targets."""
        believed, group = self._believed, self.nesting.locate(rows)
        sizes, directions = np.linalg.eigh(believed.covariance)
        unabsorbed = self.nesting.matrix(rows).dense() - believed.absorbed[:, group].T
        regression = unabsorbed @ (directions * np.sqrt(np.maximum(sizes, 0)))
        slope = self.nesting.family.link.slope(self.nesting.prior(believed, rows)[0])
        return (np.column_stack([np.sqrt(believed.effect_variances[group]), regression]).T * slope).T

    def own_pull(self, rows: Rows) -> Array:
        """The covariance that the estimate of a row in the fit has with its error, by way of the target."""
        target, shrinkage, _ = self._move(self.fitted, rows)
        return shrinkage**2 * self._target_variance(rows, target)

    def true_variance(self) -> float:
        spread = self.nesting.spread(self.typical, self.fitted.unit_variance)
        return float(self.nesting.family.prior_variance(self.typical, spread))

    def group_variance(self) -> float:
        """The variance of typical groups' means about their targets."""
        return float(self.fitted.group_variance * self.nesting.family.link.slope(self.typical) ** 2)

    def coefficients(self) -> Coefficients | None:
        design, link = self.nesting.design, self.nesting.family.link
        if design is None:
            return None
        return Coefficients.of(design, self.fitted.coefficients, self.fitted.covariance, link.name)

    def findings(self) -> list[str]:
        link, sd = self.nesting.family.link.name, self.fitted.group_variance**0.5
        scale = "" if link == "identity" else f" on the {link} scale"
        groups = f"{len(self.nesting.groups):,} groups differ with sd {sd:.4g}{scale}"
        return [f"{groups}, so each row's target includes its own group's effect"]

    def optimism(self) -> float:
        return self.fitting_bias

    @property
    def _believed(self) -> Effects:
        return self.plausible or self.fitted

    def _move(self, fit: Effects, rows: Rows) -> tuple[Array, Array, Array]:
        """Each row's target, its shrinkage, and the variance that the tail adds to its move."""
        target, spread = self.nesting.prior(fit, rows)
        usual, tail = rows.noise / (rows.noise + spread), self.nesting.tail(rows, target, spread)
        return target, usual * tail.pull(), tail.doubt() * (usual * (rows.value - target)) ** 2

    def _target_variance(self, rows: Rows, target: Array) -> Array:
        fit, link, group = self._believed, self.nesting.family.link, self.nesting.locate(rows)
        unabsorbed = self.nesting.matrix(rows).dense().T - fit.absorbed[:, group]
        regression = np.einsum("ji,ji->i", fit.covariance @ unabsorbed, unabsorbed)
        variance = fit.effect_variances[group] + np.maximum(regression, 0)
        if link.name == "identity":
            return variance
        # The second-order term keeps the doubt about a group with no events.
        return link.slope(target) ** 2 * variance * (1 + variance / 2)
