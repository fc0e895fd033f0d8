"""Any family with a quadratic variance, given by its three coefficients."""

import math
from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.families.normal import NormalFamily


@dataclass(frozen=True)
class QuadraticFamily(NormalFamily):
    """With no conjugate prior to hand, normal distributions clipped to the range stand in."""

    name = "quadratic"
    has_likelihood = False

    v0: float
    v1: float
    v2: float

    @property
    def coefficients(self) -> tuple[float, float, float]:
        return self.v0, self.v1, self.v2

    @property
    def range(self) -> tuple[float, float]:
        """Where the variance is positive; if that is on both sides of its roots, the upper side."""
        v0, v1, v2 = self.coefficients
        discriminant = v1**2 - 4 * v0 * v2
        if v1 == v2 == 0 or discriminant < 0:
            return -math.inf, math.inf
        if v2 == 0:
            return (-v0 / v1 + 0.0, math.inf) if v1 > 0 else (-math.inf, -v0 / v1)
        low, high = sorted((sign * math.sqrt(discriminant) - v1) / (2 * v2) + 0.0 for sign in (-1, 1))
        return (low, high) if v2 < 0 else (high, math.inf)

    def log_marginal(self, value: Values, noise: Values, mean: Values, spread: Values) -> Array:
        between = self.prior_variance(mean, spread)
        return super().log_marginal(value, (self.variance(mean) + self.v2 * between) * noise, mean, between)

    def cdf(self, x: Values, mean: Values, variance: Values) -> Array:
        low, high = self.range
        return np.where(x < low, 0, np.where(x >= high, 1, super().cdf(x, mean, variance)))

    def quantile(self, probability: Values, mean: Values, variance: Values) -> Array:
        return np.clip(super().quantile(probability, mean, variance), *self.range)

    def draw(self, rng: np.random.Generator, mean: Array, variance: Array) -> Array:
        return np.clip(super().draw(rng, mean, variance), *self.range)
