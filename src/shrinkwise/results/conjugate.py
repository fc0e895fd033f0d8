"""A fit's prior under the usual names of its parameters, so that its estimates can be had in SQL."""

import math
from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.plan import merge
from shrinkwise.families import Family
from shrinkwise.models.part import Part


@dataclass(frozen=True)
class Span:
    """The least and the greatest of some values."""

    low: float = math.inf
    high: float = -math.inf

    @staticmethod
    def of(values: Array) -> "Span":
        low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
        return Span(float(low), float(high))

    def __add__(self, other: "Span") -> "Span":
        return Span(min(self.low, other.low), max(self.high, other.high))

    @property
    def is_one_value(self) -> bool:
        return math.isclose(self.low, self.high, rel_tol=1e-6)


@dataclass(frozen=True)
class PriorSums:
    """What one fit did to its ordinary rows, on the scale that is shrunk."""

    count: int = 0
    target: float = 0
    target_squares: float = 0
    targets: Span = Span()
    spreads: Span = Span()
    """The spread of the conjugate prior that would shrink each row as far as it was shrunk."""

    @staticmethod
    def of(part: Part, target: Array, shrinkage: Array) -> "PriorSums":
        # Where a row keeps almost none of its value, the share that it keeps has lost its digits.
        telling = shrinkage < 1 - 1e-8
        spreads = Span.of((part.rows.noise * (1 / shrinkage - 1))[telling])
        return PriorSums(len(target), float(target.sum()), float(target @ target), Span.of(target), spreads)

    def __add__(self, other: "PriorSums") -> "PriorSums":
        return PriorSums(*merge(tuple(vars(self).values()), tuple(vars(other).values())))


@dataclass(frozen=True)
class ConjugatePrior:
    """If it is not `exact`, it has only the mean and variance of the fit's prior."""

    distribution: str
    parameters: dict[str, float]
    exact: bool


def conjugate_prior(family: Family, sums: PriorSums, true_variance: float) -> ConjugatePrior | None:
    """For rows that share one prior. None if it has no spread, or the family has no conjugate."""
    if not sums.count or not family.has_likelihood:
        return None
    mean, exact = sums.target / sums.count, sums.targets.is_one_value and sums.spreads.is_one_value
    between_targets = 0 if sums.targets.is_one_value else sums.target_squares / sums.count - mean * mean
    spread = sums.spreads.low if exact else float(family.spread_of(mean, true_variance + between_targets))
    if not 0 < spread < math.inf or not family.variance(mean) > 0:
        return None
    return ConjugatePrior(*_parameters(family, mean, spread), exact)


def _parameters(family: Family, mean: float, spread: float) -> tuple[str, dict[str, float]]:
    """The variance function settles the conjugate distribution (Morris 1983)."""
    v0, v1, v2 = family.coefficients
    size = 1 / spread
    if v0:
        return "normal", {"mean": mean, "variance": v0 * spread}
    if v2 < 0:
        return "beta", {"alpha": size * mean, "beta": size * (1 - mean)}
    if not v2:
        return "gamma", {"shape": size * mean, "rate": size}
    if not v1:
        return "inverse gamma", {"shape": 1 + size / v2, "scale": size * mean / v2}
    return "beta prime", {"alpha": size * mean, "beta": 1 + size / v2, "scale": 1 / v2}
