"""Normal estimates, and estimates of which only the variance is known."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.families.base import Family
from shrinkwise.families.special import special


@dataclass(frozen=True)
class NormalFamily(Family):
    name = "normal"

    @property
    def coefficients(self) -> tuple[float, float, float]:
        return 1, 0, 0

    def log_marginal(self, value: Values, noise: Values, mean: Values, spread: Values) -> Array:
        total = noise + spread
        logs: Array = np.square(value - mean) / total
        logs += np.log(total)
        logs *= -0.5
        return logs

    def cdf(self, x: Values, mean: Values, variance: Values) -> Array:
        return special().ndtr((x - mean) / np.sqrt(variance))

    def quantile(self, probability: Values, mean: Values, variance: Values) -> Array:
        z = special().ndtri(probability) if np.ndim(probability) else NormalDist().inv_cdf(probability)
        return mean + z * np.sqrt(variance)

    def draw(self, rng: np.random.Generator, mean: Array, variance: Array) -> Array:
        return mean + np.sqrt(variance) * rng.standard_normal(mean.shape)


@dataclass(frozen=True)
class LocationScaleFamily(NormalFamily):
    """The noise's own variance is folded into each row's `noise`, so nothing else about it matters."""

    name = "location-scale"
    has_likelihood = False


@dataclass(frozen=True)
class QuadraticFamily(NormalFamily):
    """Any quadratic variance. With no conjugate prior to hand, normal ones clipped to the range stand in."""

    name = "quadratic"
    has_likelihood = False

    v0: float
    v1: float
    v2: float

    @property
    def coefficients(self) -> tuple[float, float, float]:
        return self.v0, self.v1, self.v2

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
