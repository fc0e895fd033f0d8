"""What a term is: normal effects with one variance and a correlation, which rows pick or weigh."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Values
from shrinkwise.core.labels import Names
from shrinkwise.core.rows import Rows
from shrinkwise.posterior import Loadings


class Conditional(Protocol):
    """Effects with correlation R, once each has been seen with a precision, or weight, in the diagonal D."""

    @property
    def log_determinant(self) -> float:
        """log det(I + R·D). It is differenced, so it must be smooth in the weights and the shape."""

    def solve(self, right: Array) -> Array:
        """(R⁻¹ + D)⁻¹·right, with `right` as effects × columns."""

    def variances(self) -> Array:
        """The diagonal of (R⁻¹ + D)⁻¹."""


class Correlation(Protocol):
    """The covariance R of a term's effects when the term's variance is 1."""

    def given(self, weights: Array) -> Conditional:
        """Any of the weights may be 0."""

    def times(self, vector: Array) -> Array:
        """R·vector."""

    def precision(self) -> Array:
        """R⁻¹, spelt out. Only small terms are asked."""

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        """From the prior, as effects × count."""


@dataclass(frozen=True)
class Independent:
    """Effects with no correlation. A few may have `scales` times the variance of the others."""

    size: int
    scales: Values = 1.0

    def given(self, weights: Array) -> Conditional:
        return _Diagonal(self.scales, 1 + self.scales * weights)

    def times(self, vector: Array) -> Array:
        return self.scales * vector

    def precision(self) -> Array:
        return np.eye(self.size) / self.scales

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        return (rng.standard_normal((count, self.size)) * np.sqrt(self.scales)).T


@dataclass(frozen=True)
class _Diagonal:
    scales: Values
    narrowing: Array

    @property
    def log_determinant(self) -> float:
        return float(np.log(self.narrowing).sum())

    def solve(self, right: Array) -> Array:
        return right * self.variances()[:, None]

    def variances(self) -> Array:
        return self.scales / self.narrowing


class FittedTerm(Protocol):
    """A frozen, stored dataclass, on the link scale."""

    @property
    def name(self) -> str: ...

    @property
    def variance(self) -> float:
        """Of a row's effect, before any is seen."""

    def predict(self, rows: Rows) -> tuple[Values, Values]:
        """The mean and variance of the effects of new rows: 0 and `variance` where nothing is known."""

    def table(self) -> tuple[Names, Array, Array]:
        """Each level's name, and the mean and variance of its effect."""


@runtime_checkable
class FittedColumns(Protocol):
    """What a fitted term of `columns` has besides."""

    def shared_error(self, rows: Rows) -> Loadings: ...


class Term(ABC):
    """A term at the rows of one fit. Each row has one of its effects, or else a weighted sum of them all."""

    name: str
    size: int
    """How many effects there are."""
    codes: Codes | None = None
    """Each row's effect. A row with no level, time or place has an independent effect to itself."""
    columns: Array | None = None
    """In place of `codes`: effects × rows, with squares that sum to about 1 for a typical row."""
    shape: tuple[tuple[float, float, float], ...] = ()
    """The least, likeliest and greatest value of each parameter of the correlation, on a scale such as a
    logarithm's, on which 1 is a moderate step. They must mean the same for any other rows."""
    sample_rows: int = 12_000
    """How many rows are enough to fit the term's parameters."""

    def correlation(self, shape: Array) -> Correlation:
        return Independent(self.size)

    def clusters(self) -> Codes:
        """A number for each effect. A sample of whole clusters shows the correlation as all the rows do."""
        return np.arange(self.size)

    def components(self) -> Codes | None:
        """A number for each effect, such that those with different numbers are independent; if known."""
        return None

    @abstractmethod
    def at(self, positions: Codes) -> "Term":
        """The term at some of the rows, with the same `shape`. It is never asked for `fitted`."""

    @abstractmethod
    def fitted(self, variance: float, shape: Array, means: Array, variances: Array) -> FittedTerm:
        """Keep the posterior of the effects. With `columns`, `variances` is their covariance matrix."""
