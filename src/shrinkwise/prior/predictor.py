"""The prior's mean: an offset plus a regression, on the family's link scale or on the values' own."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Protocol, TypeAlias

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.core.design import Coefficients, Design
from shrinkwise.core.matrix import Matrix
from shrinkwise.core.rows import Rows
from shrinkwise.families import Family
from shrinkwise.families.links import IDENTITY, Link

Offset: TypeAlias = Literal["none", "target", "biased"]
"""Nothing, the rows' `target`, or the plain mean of their `biased` estimates."""


class Leading(Protocol):
    """Columns of a predictor that are not covariates. They are stored with it."""

    @property
    def width(self) -> int: ...

    def columns(self, rows: Rows, predictor: "Predictor") -> Array:
        """As columns × rows."""


@dataclass(frozen=True)
class Blend:
    """All but one of several biased estimates, less their mean. With that mean as offset, shares sum to 1."""

    width: int

    def columns(self, rows: Rows, predictor: "Predictor") -> Array:
        biased = predictor.biased(rows)
        return biased[: self.width] - biased.mean(axis=0)


@dataclass(frozen=True)
class Predictor:
    """offset + columns·coefficients. The columns are the `leading` ones, then those of `design`, if any."""

    family: Family
    margin: float
    """How far the mean stays from the ends of the family's range."""
    offset: Offset = "none"
    design: Design | None = None
    leading: tuple[Leading, ...] = ()
    linked: bool = False
    """Whether the sum is on the family's link scale."""
    coefficients: Array = field(default_factory=lambda: np.zeros(0))
    covariance: Array = field(default_factory=lambda: np.zeros((0, 0)))
    end_room: float = 0.0
    """A target at an end of the range stands for one this far inside it, give or take as much."""

    @property
    def intercept(self) -> int:
        """The index of the design's first column."""
        return sum(each.width for each in self.leading) if self.leading else 0

    @property
    def width(self) -> int:
        return self.intercept + (self.design.width if self.design else 0)

    @property
    def is_constant(self) -> bool:
        """Whether it is one fitted number for all rows."""
        return self.width == 1 and self.offset == "none"

    @property
    def link(self) -> Link:
        return self.family.link if self.linked else IDENTITY

    def to_linear(self, mean: Values) -> Values:
        return self.family.link.forward(self.family.inside(mean, self.margin)) if self.linked else mean

    def to_mean(self, linear: Values) -> Values:
        return self.family.inside(self.link.inverse(linear), self.margin)

    def biased(self, rows: Rows) -> Array:
        """The biased estimates on the linear scale, as estimates × rows."""
        assert rows.biased is not None
        return self.linear_target(rows.biased.T)

    def offset_of(self, rows: Rows) -> Values:
        if self.offset == "none":
            return 0.0
        if self.offset == "biased":
            return self.biased(rows).mean(axis=0)
        return self.linear_target(rows.target)

    def linear_target(self, target: Values) -> Values:
        if self.end_room:
            target = self.family.inside(target, self.end_room * self._is_at_end(target))
        return self.to_linear(target)

    def offset_variance(self, rows: Rows) -> Values:
        """On the link scale."""
        if not self.end_room or rows.target is None:
            return 0.0
        slope = self.family.link.slope(self.family.inside(rows.target, self.end_room))
        return self._is_at_end(rows.target) * np.square(self.end_room / slope)

    def _is_at_end(self, target: Values) -> Values:
        return self.family.inside(target, self.margin) != target

    def matrix(self, rows: Rows) -> Matrix:
        design = self.design.matrix(rows) if self.design else Matrix(np.empty((0, len(rows))), (), 0)
        return design.after(*(each.columns(rows, self) for each in self.leading)) if self.leading else design

    def at(self, rows: Rows) -> "Prediction":
        return Prediction(self, rows)

    def named(self) -> Coefficients | None:
        """The coefficients of the design's columns."""
        if self.design is None:
            return None
        own = slice(self.intercept, None)
        return Coefficients.of(self.design, self.coefficients[own], self.covariance[own, own], self.link.name)


class Prediction:
    """A predictor at some rows, whose matrix is built once. What all the rows share is a single number."""

    def __init__(self, predictor: Predictor, rows: Rows) -> None:
        self.predictor = predictor
        self.matrix = predictor.matrix(rows) if predictor.leading or predictor.width > 1 else None
        """None if there is at most an intercept."""
        self.linear: Values = predictor.offset_of(rows)
        """The mean before its link and its limits."""
        if (coefficients := predictor.coefficients).size:
            regression = coefficients.T[0] if self.matrix is None else self.matrix @ coefficients
            self.linear = regression if predictor.offset == "none" else regression + self.linear
        self.mean: Values = predictor.to_mean(self.linear)

    @cached_property
    def linear_variance(self) -> Values:
        """The variance of `linear` that comes from estimating the coefficients."""
        covariance = self.predictor.covariance
        return np.maximum(
            covariance.sum(axis=(-2, -1)) if self.matrix is None else self.matrix.quadratic(covariance), 0
        )

    @property
    def variance(self) -> Values:
        """The same for `mean`."""
        link, variance = self.predictor.link, self.linear_variance
        if link is IDENTITY:
            return variance
        # The second-order term keeps some variance for a group with no events, whose slope is nil.
        return link.slope(link.inverse(self.linear)) ** 2 * variance * (1 + variance)
