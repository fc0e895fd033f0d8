"""Normal estimates, and estimates of which only the variance is known."""

import math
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

    @property
    def range(self) -> tuple[float, float]:
        return -math.inf, math.inf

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
