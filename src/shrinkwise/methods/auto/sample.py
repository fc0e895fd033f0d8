"""The weighted rows that `auto` works on, and how they stand against a centre."""

from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.core.matrix import Matrix
from shrinkwise.core.rows import Rows
from shrinkwise.families import Family
from shrinkwise.families.links import IDENTITY
from shrinkwise.rules.centre import Centre, Terms


@dataclass(frozen=True)
class Sample:
    """The rows of a small table, or the cells of a large one's histogram, each standing for `count` rows."""

    value: Array
    noise: Array
    sizes: Array | None
    count: Array
    position: Array
    offset: Array
    matrix: Matrix
    doubt: Array | float = 0.0
    """The variance of the offset, if that was itself fitted."""

    @staticmethod
    def of(rows: Rows, terms: Terms) -> "Sample":
        position = terms.position(rows)
        matrix = terms.matrix(rows, position)
        return Sample(
            rows.value, rows.noise, rows.size, np.ones(len(rows)), position, terms.offset(rows), matrix
        )

    @property
    def size(self) -> float:
        return float(self.count.sum())

    @property
    def known_sizes(self) -> Array | None:
        """The sample sizes, if every row has one."""
        return self.sizes if self.sizes is not None and self.sizes.min() > 0 else None

    def against(self, centre: Centre) -> "Residuals":
        terms, family = centre.terms, centre.terms.family
        mean = terms.mean(self.offset + self.matrix @ centre.coefficients)
        gap, slope, variance = self.value - mean, family.link.slope(mean), family.variance(mean)
        noise = self.noise * (variance / slope) / slope
        # A single binomial trial has the same variance however the true rates scatter.
        exposure = np.exp(centre.growth * self.position) * (1 + family.coefficients[2] * self.noise).clip(0)
        total = noise + centre.variance * exposure
        squared = (gap / slope) ** 2 / total
        # Taking the variance a third of the way to the value brings Pearson's residual close to the deviance.
        surprise = squared * (variance / family.variance(family.inside(mean + gap / 3, terms.margin)))
        return Residuals(family.link.forward(mean), gap / slope, noise, exposure, total, squared, surprise)


@dataclass(frozen=True)
class Residuals:
    """The normal model that stands in for any family on the scale of its link."""

    linear: Array
    gap: Array
    noise: Array
    exposure: Array
    """How much of the centre's `variance` shows in each row."""
    total: Array
    squared: Array
    surprise: Array
    """Like `squared`, but fair to the long side of a skewed family."""


def natural_variance(family: Family) -> float:
    """A large variance of true values. Logs and log odds have a scale of their own; others have none."""
    return np.inf if family.link is IDENTITY else 1.0


def with_half_event(family: Family, value: Values, noise: Values) -> Values:
    """A rate with half an event added, and half a failure if there are any, so that it has a logarithm."""
    if family.link is IDENTITY:
        return value
    _, v1, v2 = family.coefficients
    return (value + v1 * noise / 2) / (1 - min(v2, 0) * noise)


def quantile(values: Array, count: Array, probability: Values) -> Values:
    """Weighted quantiles that depend neither on the order of ties nor, continuously, on rounding."""
    order = np.argsort(values)
    ends = np.cumsum(count[order])
    ranks = np.asarray(probability) * ends[-1]
    below, above = (np.searchsorted(ends, ranks + nudge).clip(max=len(ends) - 1) for nudge in (-1e-6, 1e-6))
    return (values[order[below]] + values[order[above]]) / 2
