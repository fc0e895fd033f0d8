"""The weighted rows that `auto` works on, the columns of its prior's mean, and how the two stand."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.core.design import Design
from shrinkwise.core.matrix import Matrix
from shrinkwise.core.rows import Rows
from shrinkwise.families import Family
from shrinkwise.families.links import IDENTITY
from shrinkwise.prior.mixture import Component
from shrinkwise.prior.predictor import Predictor
from shrinkwise.prior.shape import Shape, Tail
from shrinkwise.prior.terms.sites import LEAST_EVENTS
from shrinkwise.prior.trend import Trend

# On a skewed family's long side, a residual's surprise is at least this share of its square.
_LEAST_SURPRISE = 0.25


class Offset(Protocol):
    def predict(self, rows: Rows) -> tuple[Array, Array]:
        """On the link scale, a prediction in which the row itself had no part, and its variance."""


@dataclass(frozen=True)
class Specification:
    """A predictor before it is fitted. Its columns are the trend's, the biased estimates', the design's."""

    predictor: Predictor
    trend: Trend | None
    origin: float
    """A typical value on the link scale. Without a target it is the offset, so that no sums cancel."""
    is_fixed: bool = False
    """Whether the target was given, so that no coefficient is to be fitted."""
    term: Offset | None = None
    """Something already fitted, whose prediction is added to the predictor."""
    term_holds_mean: bool = False

    @property
    def family(self) -> Family:
        return self.predictor.family

    @property
    def trend_width(self) -> int:
        return 0 if self.trend is None else self.trend.width

    @property
    def trusts_target(self) -> bool:
        """Whether the intercept, as well as the slopes, may be just 0."""
        return self.predictor.offset != "none"

    @property
    def own_columns(self) -> list[int]:
        """The columns that a histogram's cells have: the trend's and the intercept."""
        return [*range(self.trend_width), self.predictor.intercept]

    @property
    def has_regression(self) -> bool:
        """Whether the predictor has any others."""
        return self.predictor.width > self.trend_width + 1

    def without_covariates(self) -> "Specification":
        return replace(self, predictor=replace(self.predictor, design=Design()))

    def without_trend(self) -> "Specification":
        if self.trend is None:
            return self
        return replace(
            self, predictor=replace(self.predictor, leading=self.predictor.leading[1:]), trend=None
        )

    def position(self, rows: Rows) -> Array:
        return np.zeros(len(rows)) if self.trend is None else self.trend.position(rows)

    @property
    def constant(self) -> float:
        """The part of the intercept that is held in the offset while fitting."""
        return self.origin if self.predictor.offset == "none" and not self.term_holds_mean else 0.0


class Centre(NamedTuple):
    """A fit in progress. On the link scale, true values vary about offset + matrix·coefficients."""

    specification: Specification
    coefficients: Array
    covariance: Array
    variance: float
    """That of the true values, for a row in the middle of the trend."""
    growth: float = 0.0
    """The slope of the log of that variance along the trend."""

    @staticmethod
    def at_offset(specification: Specification, variance: float) -> "Centre":
        width = specification.predictor.width
        return Centre(specification, np.zeros(width), np.zeros((width, width)), variance)

    def without_trend(self) -> "Centre":
        rest = slice(self.specification.trend_width, None)
        specification = self.specification.without_trend()
        return Centre(specification, self.coefficients[rest], self.covariance[rest, rest], self.variance)

    def variance_at(self, position: Array) -> Values:
        return self.variance * np.exp(self.growth * position) if self.growth else self.variance

    def true_variance(self, shape: Shape) -> float:
        """That of the true values, in their own units, for a typical row."""
        specification = self.specification
        if specification.family.has_constant_variance:
            return self.variance * shape.variance
        return Component(specification.predictor, self.variance, shape).true_variance(specification.origin)

    def component(self, shape: Shape, tail: Tail | None = None) -> Component:
        predictor, coefficients = self.specification.predictor, self.coefficients.copy()
        coefficients[predictor.intercept] += self.specification.constant
        covariance = self.covariance.copy()
        if self.specification.term_holds_mean:
            # The term's own error already counts that of the intercept.
            covariance[predictor.intercept] = covariance[:, predictor.intercept] = 0
        predictor = replace(predictor, coefficients=coefficients, covariance=covariance)
        return Component(predictor, self.variance, shape, self.growth, tail)


class Residuals(NamedTuple):
    """The normal model that stands in for any family, on the scale of its link."""

    linear: Array
    gap: Array
    noise: Array
    """With the variance of the offset."""
    exposure: Values
    """How much of the centre's `variance` shows in each row."""
    total: Array
    squared: Array
    surprise: Array
    """Like `squared`, but fair to the long side of a skewed family."""


@dataclass(frozen=True)
class Sample:
    """The rows of a small table, or the cells of a large one's histogram, each standing for `count` rows."""

    value: Array
    noise: Array
    sizes: Array | None
    count: Array
    position: Array
    offset: Values
    matrix: Matrix
    offset_variance: Values = 0.0
    """That of a prediction from the rows' structure, in which the row itself had no part."""
    fitted_variance: Values = 0.0
    """That of a regression on these very rows, if it is in the offset."""

    @staticmethod
    def of(rows: Rows, specification: Specification) -> "Sample":
        effect, variance = (0.0, 0.0) if specification.term is None else specification.term.predict(rows)
        return Sample(
            rows.value,
            rows.noise,
            rows.size,
            np.ones(len(rows)),
            specification.position(rows),
            specification.constant + specification.predictor.offset_of(rows) + effect,
            specification.predictor.matrix(rows),
            variance + specification.predictor.offset_variance(rows),
        )

    @cached_property
    def size(self) -> float:
        return float(self.count.sum())

    def typical(self, values: Array) -> float:
        return float(quantile(values, self.count, 0.5))

    def against(self, centre: Centre) -> Residuals:
        predictor, family = centre.specification.predictor, centre.specification.family
        linear = self.offset + self.matrix @ centre.coefficients
        exposure = np.exp(centre.growth * self.position) if centre.growth else 1.0
        if family.has_constant_variance:
            gap, noise = self.value - linear, self.noise + self.offset_variance
            total = noise + centre.variance * exposure
            squared = gap * gap / total
            return Residuals(linear, gap, noise, exposure, total, squared, squared)
        mean = predictor.to_mean(linear)
        slope, variance = family.link.slope(mean), family.variance(mean)
        # A single binomial trial has the same variance however the true rates vary.
        shows = np.maximum(1 + family.coefficients[2] * self.noise, 0)
        gap, noise = (self.value - mean) / slope, self.noise * (variance / slope) / slope
        noise, exposure = noise + shows * self.offset_variance, exposure * shows
        total = noise + centre.variance * exposure
        squared = gap * gap / total
        # Taking the variance a third of the way to the value brings Pearson's residual close to the deviance.
        nearer = family.variance(family.inside(mean + gap * slope / 3, predictor.margin))
        surprise = squared * np.maximum(variance / nearer, _LEAST_SURPRISE)
        # However rare events are, some row must have one, and it is no outlier.
        surprise *= variance / (variance + LEAST_EVENTS * family.coefficients[1] ** 2 * self.noise)
        return Residuals(family.link.forward(mean), gap, noise, exposure, total, squared, surprise)


def natural_variance(family: Family) -> float:
    """A large variance of true values. Logs and log odds have a scale of their own; others have none."""
    return np.inf if family.link is IDENTITY else 1.0


def with_half_event(family: Family, value: Values, noise: Values) -> Values:
    """A rate with half an event added, and half a failure if there are any, so that it has a logarithm."""
    if family.link is IDENTITY:
        return value
    _, v1, v2 = family.coefficients
    end = family.range[0] if np.isfinite(family.range[0]) else family.range[1]
    return end + (value - end + (v1 / 2 + v2 * end) * noise) / (1 - min(v2, 0) * noise)


def quantile(values: Array, count: Array, probability: Values) -> Values:
    """Weighted quantiles that depend neither on the order of ties nor, continuously, on rounding."""
    order = values.argsort()
    ends = count[order].cumsum()
    rank, find = probability * ends[-1], ends[:-1].searchsorted
    return (values[order[find(rank - 1e-6)]] + values[order[find(rank + 1e-6)]]) / 2
