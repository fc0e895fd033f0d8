"""The families whose variance follows their mean, each with its conjugate prior (Morris 1982)."""

from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.families.base import Family
from shrinkwise.families.links import LOG, LOGIT
from shrinkwise.families.quantiles import beta_quantile, gamma_quantile
from shrinkwise.families.special import log_rising, special


@dataclass(frozen=True)
class BinomialFamily(Family):
    """Successes out of trials, with a beta prior."""

    name = "binomial"
    link = LOGIT
    coefficients = 0, 1, -1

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


@dataclass(frozen=True)
class PoissonFamily(Family):
    """Counts over an exposure, with a gamma prior."""

    name = "Poisson"
    link = LOG
    coefficients = 0, 1, 0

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


@dataclass(frozen=True)
class NegativeBinomialFamily(Family):
    """Overdispersed counts over an exposure.

    Under the prior, the odds dispersion·θ are beta prime, with shapes mean/spread and
    1 + 1/(dispersion·spread).
    """

    name = "negative binomial"
    link = LOG

    dispersion: float

    @property
    def coefficients(self) -> tuple[float, float, float]:
        return 0, 1, self.dispersion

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


@dataclass(frozen=True)
class GammaFamily(Family):
    """Means of gamma observations, with an inverse gamma prior."""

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
