"""Means of gamma observations, with an inverse gamma prior."""

from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.families.base import Family
from shrinkwise.families.links import LOG
from shrinkwise.families.quantiles import gamma_quantile
from shrinkwise.families.special import log_rising, special


@dataclass(frozen=True)
class GammaFamily(Family):
    name = "gamma"
    link = LOG

    shape: float

    @property
    def coefficients(self) -> tuple[float, float, float]:
        return 0, 0, 1 / self.shape

    def log_marginal(self, value: Values, noise: Values, mean: Values, spread: Values) -> Array:
        prior, data = self.shape / spread, self.shape / noise
        ratio = data * value / (prior * mean)
        tail = (prior + 1 + data) * np.log1p(ratio)
        return log_rising(prior + 1, data) - tail - data * np.log(prior * mean)

    def cdf(self, x: Values, mean: Values, variance: Values) -> Array:
        shape, scale = _inverse_gamma(mean, variance)
        return special().gammaincc(shape, 1 / np.maximum(x / scale, 1e-300))

    def quantile(self, probability: Values, mean: Values, variance: Values) -> Array:
        shape, scale = _inverse_gamma(mean, variance)
        return scale / gamma_quantile(shape, 1 - probability)

    def raw_quantile(self, probability: float, value: Array, noise: Array) -> Array:
        shape = self.shape / noise
        return value * shape / np.maximum(gamma_quantile(shape, 1 - probability), 1e-100)

    def draw(self, rng: np.random.Generator, mean: Array, variance: Array) -> Array:
        shape, scale = _inverse_gamma(mean, variance)
        return scale / rng.gamma(shape)


def _inverse_gamma(mean: Values, variance: Values) -> tuple[Array, Array]:
    shape = 2 + mean**2 / variance
    return shape, mean * (shape - 1)
