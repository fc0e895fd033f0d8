"""The shape of a prior: a mixture of conjugate parts, measured from its mean in standard deviations."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shrinkwise.core.arrays import Array, Selection, Values, sum_by
from shrinkwise.prior.predictor import Predictor

# In variances. No row nearer to its prior's mean than this can be in the far tail.
_NEAR = 4


class Location(NamedTuple):
    """For each row, on the link scale: where its prior is, and how wide."""

    linear: Values
    variance: Values
    """The unit of the shape's own variances."""
    offset_variance: Values = 0.0
    """The error of a prediction from the row's groups, past or neighbours. It widens every part."""

    def of_rows(self, at: Selection) -> "Location":
        return Location(*(each[at] if np.ndim(each) else each for each in self))


class Parts(NamedTuple):
    """Parts × rows, or what broadcasts to that: the observation as each part sees it, and the part."""

    value: Array
    noise: Array
    mean: Array
    spread: Array


@dataclass(frozen=True)
class Shape:
    """Each field has one entry for each part.

    A part may also say that the noise, in standard errors, has a mean other than 0 and a variance other
    than 1. A mixture of such parts is noise that is skewed or heavy-tailed.
    """

    weights: Array
    means: Array
    variances: Array
    noise_means: Array
    noise_variances: Array

    @staticmethod
    def of(
        weights: Values,
        means: Values,
        variances: Values,
        noise_means: Values = 0,
        noise_variances: Values = 1,
    ) -> "Shape":
        given = weights, means, variances, noise_means, noise_variances
        fields = np.empty((len(given), *np.broadcast(*given).shape))
        for i, values in enumerate(given):
            fields[i] = values
        return Shape(*fields.reshape(len(given), -1))

    @staticmethod
    def mix(shapes: Sequence["Shape"], shares: Values) -> "Shape":
        fields = np.hstack([each._fields for each in shapes])
        fields[0] *= np.repeat(shares, [len(each.weights) for each in shapes])
        return Shape(*fields)

    @property
    def _fields(self) -> Array:
        return np.array([self.weights, self.means, self.variances, self.noise_means, self.noise_variances])

    def __getitem__(self, parts: Selection) -> "Shape":
        return Shape(*self._fields[:, parts])

    def weighted(self, weights: Array) -> "Shape":
        return Shape(weights, self.means, self.variances, self.noise_means, self.noise_variances)

    @cached_property
    def has_rough_noise(self) -> bool:
        return bool((self.noise_variances != 1).any())

    @property
    def mean(self) -> float:
        return float(self.weights @ self.means / self.weights.sum())

    @property
    def variance(self) -> float:
        return float(self.weights @ (self.variances + (self.means - self.mean) ** 2) / self.weights.sum())

    def thinned(self, blur: float, most: int) -> "Shape":
        """Merge parts that noise of the variance `blur` would make alike, keeping their mean and variance."""
        seen = self.variances + blur
        place, width = 2 * self.means / np.sqrt(seen), np.log(seen) / 0.6
        noises = self.noise_means.tolist(), self.noise_variances.tolist()
        for step in range(30):
            keys = (place / 1.25**step).round().tolist(), (width / 1.25**step + 0.1).round().tolist(), *noises
            groups: dict[tuple[float, ...], int] = {}
            group = np.array([groups.setdefault(key, len(groups)) for key in zip(*keys, strict=True)])
            if len(groups) <= most:
                break
        shares = self.weights + 1e-30
        weights = sum_by(group, shares, len(groups))
        shares /= weights[group]
        means = sum_by(group, shares * self.means, len(groups))
        variances = sum_by(group, shares * (self.variances + (self.means - means[group]) ** 2), len(groups))
        return Shape(weights, means, variances, *np.array(list(groups)).T[2:])

    def priors(self, predictor: Predictor, at: Location) -> tuple[Array, Array]:
        """The mean and the spread of each part."""
        linear = at.linear + np.sqrt(at.variance) * self.means[:, None] if self.means.any() else at.linear
        return _conjugate(predictor, linear, at.variance * self.variances[:, None] + at.offset_variance)

    def parts(self, predictor: Predictor, value: Array, noise: Array, at: Location) -> Parts:
        mean, spread = self.priors(predictor, at)
        if not self.has_rough_noise:
            return Parts(value, noise, mean, spread)
        if self.noise_means.any():
            value = value - np.sqrt(noise) * self.noise_means[:, None]
        return Parts(value, noise * self.noise_variances[:, None], mean, spread)


@dataclass(frozen=True)
class Tail:
    """A rare, far tail, so that no row that is plainly apart from the rest is dragged in."""

    weight: float
    variance: float
    """On the link scale. Beyond it, the weight falls as fast as the width grows."""


def far_tail(
    predictor: Predictor, tail: Tail, value: Array, noise: Array, at: Location
) -> tuple[Parts, Array]:
    """One part, just wide enough to reach each row, and its log weight there."""
    family = predictor.family
    mean, spread = _conjugate(predictor, at.linear, at.variance + at.offset_variance)
    squared = np.square(value - mean)
    if not family.has_constant_variance:
        # With the geometric mean of two variances, a rate can be far below its target as well as above.
        own = family.inside(family.raw_moments(value, noise)[0], predictor.margin)
        squared /= np.sqrt(family.variance(mean)) * np.sqrt(family.variance(own))
    excess = np.maximum(squared - _NEAR * (noise + spread), 0)[None]
    unit = spread * (tail.variance / (at.variance + at.offset_variance))
    return Parts(value, noise, mean, spread + excess), np.log(tail.weight) - np.log1p(excess / unit)


def _conjugate(predictor: Predictor, linear: Values, variance: Values) -> tuple[Array, Array]:
    """The mean and spread of the conjugate prior that has about these moments on the link scale."""
    family = predictor.family
    if family.has_constant_variance:
        return linear, variance
    mean = predictor.to_mean(linear)
    slope = family.link.slope(mean)
    return mean, variance * (slope / family.variance(mean) * slope)
