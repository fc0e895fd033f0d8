"""Overdispersed counts over an exposure, with a beta prime prior."""

import math
from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.families.base import Family
from shrinkwise.families.links import LOG, Link
from shrinkwise.families.quantiles import beta_quantile
from shrinkwise.families.special import log_rising, special


@dataclass(frozen=True)
class NegativeBinomialFamily(Family):
    """The odds dispersion·θ are beta prime, with shapes mean/spread and 1 + 1/(dispersion·spread)."""

    name = "negative binomial"

    dispersion: float

    @property
    def link(self) -> Link:
        return LOG

    @property
    def coefficients(self) -> tuple[float, float, float]:
        return 0, 1, self.dispersion

    @property
    def range(self) -> tuple[float, float]:
        return 0, math.inf

    def log_marginal(self, value: Values, noise: Values, mean: Values, spread: Values) -> Array:
        a, b = self._shapes(mean, spread)
        count, size = value / noise, 1 / (self.dispersion * noise)
        return log_rising(a, count) + log_rising(b, size) - log_rising(a + b, count + size)

    def cdf(self, x: Values, mean: Values, variance: Values) -> Array:
        odds = self.dispersion * np.clip(x, 0, 1e300)
        return special().betainc(*self._shapes(mean, self.spread_of(mean, variance)), odds / (1 + odds))

    def quantile(self, probability: Values, mean: Values, variance: Values) -> Array:
        return self._rate(beta_quantile(*self._shapes(mean, self.spread_of(mean, variance)), probability))

    def raw_quantile(self, probability: float, value: Array, noise: Array) -> Array:
        return self._rate(beta_quantile(value / noise + 0.5, 1 / (self.dispersion * noise), probability))

    def draw(self, rng: np.random.Generator, mean: Array, variance: Array) -> Array:
        a, b = self._shapes(mean, self.spread_of(mean, variance))
        return rng.gamma(a) / rng.gamma(b) / self.dispersion

    def _rate(self, share: Array) -> Array:
        return share / np.maximum(1 - share, 1e-16) / self.dispersion

    def _shapes(self, mean: Values, spread: Values) -> tuple[Array, Array]:
        return mean / spread, 1 + 1 / (self.dispersion * spread)
