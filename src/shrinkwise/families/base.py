"""What a family is: a range, a quadratic variance function, and a conjugate prior (Morris 1982)."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.families.links import IDENTITY, Link


@dataclass(frozen=True)
class Family(ABC):
    """Values with mean θ and variance V(θ)·noise, where V(θ) = v₀ + v₁θ + v₂θ².

    A conjugate prior is named by its mean and its `spread`, which is 1/γ for a prior worth γ units of
    sample size. Its posterior mean shrinks a row by noise/(noise + spread), whatever the family.
    For normal data `noise` and `spread` are the two variances. All arguments broadcast.
    """

    name: ClassVar[str]
    has_likelihood: ClassVar[bool] = True
    """If not, only the variance is known, and a normal likelihood of that variance stands in."""

    @property
    def is_quasi(self) -> bool:
        """Whether the family was chosen for its variance alone, so that its likelihood is only a guide."""
        return False

    @property
    def link(self) -> Link:
        return IDENTITY

    @property
    @abstractmethod
    def coefficients(self) -> tuple[float, float, float]:
        """v₀, v₁ and v₂."""

    @cached_property
    def range(self) -> tuple[float, float]:
        """The possible means: where V is positive; if that is on both sides of its roots, the upper side."""
        v0, v1, v2 = self.coefficients
        discriminant = v1**2 - 4 * v0 * v2
        if v1 == v2 == 0 or discriminant < 0:
            return -math.inf, math.inf
        if v2 == 0:
            return (-v0 / v1 + 0.0, math.inf) if v1 > 0 else (-math.inf, -v0 / v1)
        low, high = sorted((sign * math.sqrt(discriminant) - v1) / (2 * v2) + 0.0 for sign in (-1, 1))
        return (low, high) if v2 < 0 else (high, math.inf)

    @abstractmethod
    def log_marginal(self, value: Values, noise: Values, mean: Values, spread: Values) -> Array:
        """Log density of `value` under a conjugate prior, less terms in `value` and `noise` alone."""

    @abstractmethod
    def cdf(self, x: Values, mean: Values, variance: Values) -> Array:
        """The distribution function of the conjugate distribution with this mean and variance."""

    @abstractmethod
    def quantile(self, probability: Values, mean: Values, variance: Values) -> Array:
        """The inverse of `cdf`."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, mean: Array, variance: Array) -> Array:
        """Draw once from each conjugate distribution."""

    @cached_property
    def has_constant_variance(self) -> bool:
        """Whether `noise` is simply the variance."""
        return self.coefficients == (1, 0, 0)

    def variance(self, mean: Values) -> Values:
        """V(mean)."""
        v0, v1, v2 = self.coefficients
        if v1 == v2 == 0:
            return v0
        variance = v2 * mean
        variance += v1
        variance *= mean
        return variance + v0 if v0 else variance

    def skewness(self, mean: Values, noise: Values) -> Array:
        """Of a value with this mean."""
        _, v1, v2 = self.coefficients
        return (v1 + 2 * v2 * mean) * np.sqrt(noise / self.variance(mean))

    def margin_for(self, spread: Values) -> Values:
        """How far from an end of the range a beta or gamma prior's mean is when its shape there is ½."""
        v0, v1, v2 = self.coefficients
        return max(v1**2 - 4 * v0 * v2, 0) ** 0.5 / 2 * spread

    def unbiased_variance(self, value: Array, noise: Array) -> Array:
        """Estimate each value's variance without bias; see `can_estimate_variance`."""
        if self.has_constant_variance:
            return noise
        size = self.coefficients[2] + 1 / noise
        return self.variance(value) / (size if size.min(initial=1) > 1e-9 else np.maximum(size, 1e-9 / noise))

    def can_estimate_variance(self, noise: Values) -> Values:
        """A single binomial trial says nothing about its own variance."""
        return 1 + self.coefficients[2] * noise > 1e-9

    def prior_variance(self, mean: Values, spread: Values) -> Array:
        """The variance of a conjugate prior. Where its tail is too heavy to have one, a very large number."""
        return self.variance(mean) * spread / np.maximum(1 - self.coefficients[2] * spread, 0.01)

    def widest(self, mean: float) -> float:
        """The limit of `prior_variance` as the spread grows."""
        v2 = self.coefficients[2]
        return self.variance(mean) / -v2 if v2 < 0 else np.inf

    def marginal_variance(self, noise: Values, mean: Values, spread: Values) -> Array:
        """The variance of a value about its conjugate prior's mean."""
        if self.has_constant_variance:
            return noise + spread
        return self.variance(mean) * (noise + spread) / np.maximum(1 - self.coefficients[2] * spread, 0.01)

    def spread_of(self, mean: Values, variance: Values) -> Array:
        """The inverse of `prior_variance`."""
        unit = self.variance(mean)
        return variance / np.maximum(unit + self.coefficients[2] * variance, 1e-12 * unit + 1e-300)

    def update(self, value: Values, noise: Values, mean: Values, spread: Values) -> tuple[Array, Array]:
        """The posterior mean and variance under a conjugate prior."""
        kept = spread / (noise + spread)
        posterior_mean = mean + kept * (value - mean)
        return posterior_mean, self.prior_variance(posterior_mean, kept * noise)

    def raw_quantile(self, probability: float, value: Array, noise: Array) -> Array:
        """A quantile of the posterior under Jeffreys' prior."""
        return self.quantile(probability, *self.raw_moments(value, noise))

    def raw_moments(self, value: Array, noise: Array) -> tuple[Array, Array]:
        """The mean and variance of that posterior, or finite stand-ins where its tail is too heavy for them.

        For a binomial row it is Beta(successes + ½, failures + ½); for a Poisson one, Gamma(count + ½).
        """
        _, v1, v2 = self.coefficients
        spread = noise / np.maximum(1 - v2 * noise, 0.25)
        mean = value + spread * (v1 / 2 + v2 * value)
        return mean, np.maximum(self.prior_variance(mean, spread), np.finfo(float).tiny)

    def inside(self, mean: Values, margin: Values) -> Values:
        """Keep a mean `margin` away from the ends of the range, where the variance vanishes."""
        low, high = self.range
        if low == -np.inf and high == np.inf:
            return mean
        margin = np.minimum(margin, (high - low) / 2)
        return np.clip(mean, low + margin, high - margin)
