"""Where a mixture prior sits for each row, and how wide it is there."""

from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Mask, Values
from shrinkwise.core.design import Design
from shrinkwise.core.matrix import Matrix
from shrinkwise.core.rows import Rows
from shrinkwise.core.storage import stored
from shrinkwise.families import Family


@stored("trend")
@dataclass(frozen=True)
class Trend:
    """A row's standardised log sample size, or failing that its log precision, and a broken line in it."""

    uses_size: bool
    middle: float
    sd: float
    low: float
    high: float
    knots: Array
    averages: Array
    """The mean of each column, which is taken off it."""

    def unknown(self, rows: Rows) -> Mask:
        """Which rows have no place on the trend, such as those with nothing observed."""
        if not self.uses_size:
            return rows.noise == np.inf
        return np.ones(len(rows), bool) if rows.size is None else ~((rows.size > 0) & (rows.size < np.inf))

    def position(self, rows: Rows) -> Array:
        position = (log_size(rows, self.uses_size) - self.middle) / self.sd
        position[self.unknown(rows)] = 0
        return np.clip(position, self.low, self.high, out=position)

    def columns(self, position: Array) -> Array:
        """The line, then a bend at each knot, which points away from the middle."""
        bends = (position - self.knots[:, None]) * np.where(self.knots < 0, -1, 1)[:, None]
        return np.vstack([position, np.maximum(bends, 0)]) - self.averages[:, None]


def log_size(rows: Rows, uses_size: bool) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(rows.size) if uses_size and rows.size is not None else -np.log(rows.noise)


@stored("terms")
@dataclass(frozen=True)
class Terms:
    """The columns that a centre is linear in, on the scale of the family's link.

    In order: the trend's, one for each biased estimate, then the design's. They add to an offset:
    the row's target if `follows_target`, or else `origin`.
    """

    family: Family
    margin: float
    design: Design
    trend: Trend | None
    follows_target: bool
    origin: float
    biased_mean: Array
    biased_sd: Array

    @property
    def trend_width(self) -> int:
        return 0 if self.trend is None else 1 + len(self.trend.knots)

    @property
    def intercept(self) -> int:
        """The index of the design's first column."""
        return self.trend_width + len(self.biased_mean)

    @property
    def width(self) -> int:
        return self.intercept + self.design.width

    @property
    def is_fixed(self) -> bool:
        """Whether the target was given, so that the centre is not to be fitted."""
        return self.follows_target and not len(self.biased_mean)

    def linear(self, mean: Values) -> Values:
        return self.family.link.forward(self.family.inside(mean, self.margin))

    def mean(self, linear: Values) -> Values:
        return self.family.inside(self.family.link.inverse(linear), self.margin)

    def position(self, rows: Rows) -> Array:
        return np.zeros(len(rows)) if self.trend is None else self.trend.position(rows)

    def offset(self, rows: Rows) -> Array:
        return self.linear(rows.target) if self.follows_target else np.full(len(rows), self.origin)

    def matrix(self, rows: Rows, position: Array) -> Matrix:
        design = self.design.matrix(rows)
        if not self.intercept:
            return design
        trend = [] if self.trend is None else [self.trend.columns(position)]
        biased = []
        if len(self.biased_mean):
            biased = [((self.linear(rows.biased) - self.biased_mean) / self.biased_sd).T]
        slots = tuple(slot + self.intercept for slot in design.slots)
        return Matrix(np.vstack([*trend, *biased, design.numbers]), slots, self.width)


@dataclass(frozen=True)
class Place:
    """For each row: its centre on the link's scale, and the variance of true values about that."""

    linear: Array
    variance: Array


@stored("centre")
@dataclass(frozen=True)
class Centre:
    """On the link's scale, true values scatter about offset + matrix·coefficients."""

    terms: Terms
    coefficients: Array
    covariance: Array
    variance: float
    """The variance of that scatter, for a row in the middle of the trend."""
    growth: float = 0.0
    """The slope of the log of that variance along the trend."""

    @staticmethod
    def at_offset(terms: Terms, variance: float) -> "Centre":
        return Centre(terms, np.zeros(terms.width), np.zeros((terms.width, terms.width)), variance)

    def rise(self) -> tuple[float, float]:
        """The trend's rise from one sd below the typical size to one above, and its variance."""
        assert self.terms.trend is not None
        own, contrast = (
            slice(self.terms.trend_width),
            self.terms.trend.columns(np.array([-1.0, 1.0])) @ [-1, 1],
        )
        return float(contrast @ self.coefficients[own]), float(
            contrast @ self.covariance[own, own] @ contrast
        )

    def locate(self, rows: Rows) -> Place:
        position = self.terms.position(rows)
        linear = self.terms.offset(rows) + self.terms.matrix(rows, position) @ self.coefficients
        variance, trend = self.variance_at(position), self.terms.trend
        if trend is not None and (unknown := trend.unknown(rows)).any():
            # Such a row might be anywhere along the trend.
            along = trend.columns(np.array([-1.3, 0, 1.3]).clip(trend.low, trend.high))
            variance[unknown] += np.var(self.coefficients[: len(along)] @ along)
        return Place(linear, variance)

    def variance_at(self, position: Array) -> Array:
        return self.variance * np.exp(self.growth * position)

    def doubt(self, rows: Rows) -> Array:
        """The variance of each row's centre, which comes from estimating the coefficients."""
        return np.maximum(self.terms.matrix(rows, self.terms.position(rows)).quadratic(self.covariance), 0)
