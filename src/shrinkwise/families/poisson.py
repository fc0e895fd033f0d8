"""Counts over an exposure, with a gamma prior."""

import math
from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.families.base import Family
from shrinkwise.families.links import LOG, Link
from shrinkwise.families.quantiles import gamma_quantile
from shrinkwise.families.special import log_rising, special


@dataclass(frozen=True)
class PoissonFamily(Family):
    name = "Poisson"

    @property
    def link(self) -> Link:
        return LOG

    @property
    def coefficients(self) -> tuple[float, float, float]:
        return 0, 1, 0

    @property
    def range(self) -> tuple[float, float]:
        return 0, math.inf

    def log_marginal(self, value: Values, noise: Values, mean: Values, spread: Values) -> Array:
        shape, count = mean / spread, value / noise
        return log_rising(shape, count) - shape * np.log1p(spread / noise) - count * np.log1p(noise / spread)

    def cdf(self, x: Values, mean: Values, variance: Values) -> Array:
        scale = variance / mean
        return special().gammainc(mean / scale, np.maximum(x, 0) / scale)

    def quantile(self, probability: Values, mean: Values, variance: Values) -> Array:
        scale = variance / mean
        return scale * gamma_quantile(mean / scale, probability)

    def draw(self, rng: np.random.Generator, mean: Array, variance: Array) -> Array:
        scale = variance / mean
        return rng.gamma(mean / scale, scale)
