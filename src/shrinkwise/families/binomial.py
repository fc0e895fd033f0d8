"""Successes out of trials, with a beta prior."""

from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.families.base import Family
from shrinkwise.families.links import LOGIT, Link
from shrinkwise.families.quantiles import beta_quantile
from shrinkwise.families.special import log_rising, special


@dataclass(frozen=True)
class BinomialFamily(Family):
    name = "binomial"

    @property
    def link(self) -> Link:
        return LOGIT

    @property
    def coefficients(self) -> tuple[float, float, float]:
        return 0, 1, -1

    @property
    def range(self) -> tuple[float, float]:
        return 0, 1

    def log_marginal(self, value: Values, noise: Values, mean: Values, spread: Values) -> Array:
        successes = log_rising(mean / spread, value / noise)
        failures = log_rising((1 - mean) / spread, (1 - value) / noise)
        return successes + failures - log_rising(1 / spread, 1 / noise)

    def cdf(self, x: Values, mean: Values, variance: Values) -> Array:
        return special().betainc(*self._beta(mean, variance), np.clip(x, 0, 1))

    def quantile(self, probability: Values, mean: Values, variance: Values) -> Array:
        return beta_quantile(*self._beta(mean, variance), probability)

    def draw(self, rng: np.random.Generator, mean: Array, variance: Array) -> Array:
        return rng.beta(*self._beta(mean, variance))

    def _beta(self, mean: Values, variance: Values) -> tuple[Array, Array]:
        strength = np.maximum(1 / self.spread_of(mean, variance), 0.01)
        return mean * strength, (1 - mean) * strength
