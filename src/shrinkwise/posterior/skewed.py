"""Mixtures whose parts are known by three moments. Unlike conjugate parts, these can be added and cut.

Each part is the cube of a normal variable, which is nearly a shifted gamma (Wilson & Hilferty 1931).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from shrinkwise.core.arrays import Array, Selection, Values
from shrinkwise.families import Family
from shrinkwise.families.special import special
from shrinkwise.posterior.quantiles import standardised
from shrinkwise.posterior.search import (
    LEAST_TAIL,
    Cells,
    add_up,
    first_guess,
    quick_quantile,
    quick_survival,
    single,
)

# Beyond this the cube no longer has the moments asked of it.
MOST_SKEWNESS = 3
# Parts are merged if they lie on one side of the mean, at mean squared distances between the same two of
# these multiples of the variance. So a narrow core, the shoulders and each tail stay apart.
_RINGS = 0.5, 1.3, 4
MOST_PARTS = 2 * len(_RINGS) + 2
_TINY = np.finfo(float).tiny


def from_normal(z: Values, skewness: Values) -> Array:
    """The standardised value that has this normal score."""
    step = z - skewness / 6
    bent = skewness / 6 * step
    return step * (1 + bent * (1 + bent / 3))


def to_normal(x: Values, skewness: Values) -> tuple[Cells, Cells]:
    """The inverse of `from_normal`, and its slope."""
    root = np.cbrt(1 + skewness / 2 * x)
    squared = root * root
    return 3 * x / (squared + root + 1) + skewness / 6, 1 / (squared + 1e-6)


def _score(x: Array, offset: Cells, slope: Cells, skewness: Cells) -> tuple[Cells, Cells]:
    scores, bend = to_normal((single(x) - offset) * slope, skewness)
    return scores, bend * slope


def conjugate_skewness(family: Family, means: Array, variances: Array) -> Array:
    """A conjugate distribution has E (θ − mean)·g(θ) = spread·E V(θ)·g′(θ), which gives its moments."""
    if family.has_constant_variance or not family.has_likelihood:
        return np.zeros(means.shape)
    (_, v1, v2), spread = family.coefficients, family.spread_of(means, variances)
    skewness = 2 * spread * (v1 + 2 * v2 * means) / np.sqrt(variances) / np.maximum(1 - 2 * v2 * spread, 0.01)
    return np.clip(skewness, -MOST_SKEWNESS, MOST_SKEWNESS)


def from_sums(first: Array, second: Array, third: Array) -> tuple[Array, Array, Array]:
    """A mean, a variance and a skewness, from the mean powers of a standardised variable."""
    variance = np.maximum(second - first * first, 1e-14)
    skewness = (third - first * (3 * variance + first * first)) / (variance * np.sqrt(variance))
    return first, variance, skewness.clip(-MOST_SKEWNESS, MOST_SKEWNESS)


@cache
def normal_nodes(count: int) -> list[tuple[float, float]]:
    """Gauss-Hermite points and weights for a standard normal variable."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(count)
    return list(zip(nodes.tolist(), (weights / weights.sum()).tolist(), strict=True))


@dataclass(frozen=True)
class SkewedMixture:
    """The arrays are parts × rows."""

    weights: Array
    means: Array
    variances: Array
    skewness: Array

    def __getitem__(self, rows: Selection) -> "SkewedMixture":
        return SkewedMixture(*(each[:, rows] for each in self.arrays))

    @property
    def arrays(self) -> tuple[Array, Array, Array, Array]:
        return self.weights, self.means, self.variances, self.skewness

    @cached_property
    def mean(self) -> Array:
        return add_up(self.weights, self.means)

    @cached_property
    def variance(self) -> Array:
        return add_up(self.weights, self.variances + np.square(self.means - self.mean))

    def cdf(self, x: Values) -> Array:
        return add_up(self.weights, special().ndtr(self.scores(x)))

    def survival(self, x: Values) -> Array:
        """1 − `cdf`, several times as quickly: to 10⁻⁴, and to 3% of a tail as small as 10⁻⁵."""
        if len(self.weights) == 1:
            return special().ndtr(-self.scores(x)[0])
        mean, sd, weights, _, parameters = self._standardised
        return quick_survival(weights, _score(np.clip((x - mean) / sd, -1e9, 1e9), *parameters)[0])

    def scores(self, x: Values) -> Cells:
        distance = np.clip((x - self.means) / np.sqrt(self.variances + _TINY), -1e9, 1e9)
        return to_normal(distance, self.skewness)[0] if self._is_skewed else distance

    def quantiles(self, *probabilities: float) -> list[Array]:
        if len(self.weights) == 1:
            steps = (from_normal(special().ndtri(each), self.skewness[0]) for each in probabilities)
            return [self.mean + np.sqrt(self.variance) * step for step in steps]
        mean, sd, weights, shares, parameters = self._standardised

        def quantile(probability: float) -> Array:
            guess = first_guess(weights, parameters[0], shares, probability)
            return mean + sd * quick_quantile(_score, weights, parameters, probability, guess)

        return [quantile(np.clip(each, LEAST_TAIL / 100, 1 - LEAST_TAIL / 100)) for each in probabilities]

    def times(self, factor: Values) -> "SkewedMixture":
        scaled = self.means * factor, self.variances * factor * factor, self.skewness * np.sign(factor)
        return SkewedMixture(self.weights, *scaled)

    def plus(self, other: "SkewedMixture", covariance: Values = 0) -> "SkewedMixture":
        """Row by row. Each pair of parts has the `covariance`, as far as their variances allow."""
        one, two = self.variances[:, None], other.variances
        most, apart = np.sqrt(one) * np.sqrt(two), one + two
        common = np.copysign(np.minimum(np.abs(covariance), most, out=most), covariance, out=most)
        variances = 2 * common
        variances += apart
        apart *= 1e-9
        np.maximum(variances, apart, out=variances)
        variances += _TINY
        # Each term's skewness counts by the cube of its correlation with the sum.
        per_sd, skewness = 1 / np.sqrt(variances), np.zeros(variances.shape)
        for skew, own in (self.skewness[:, None], one), (other.skewness, two):
            correlation = own + common
            correlation *= 1 / np.sqrt(own + _TINY)
            correlation *= per_sd
            cube = correlation * skew
            cube *= correlation
            cube *= correlation
            skewness += cube
        pairs = self.weights[:, None] * other.weights, self.means[:, None] + other.means, variances, skewness
        return SkewedMixture(*(np.reshape(each, (-1, len(self.mean))) for each in pairs))

    def with_variance(self, variance: Array) -> "SkewedMixture":
        """Add or take away normal error. What the parts can't give, the whole gives in proportion."""
        variances = np.maximum(self.variances + (variance - self.variance), 1e-6 * self.variances)
        changed = replace(self, variances=variances)
        factor = np.sqrt((variance + _TINY) / (changed.variance + _TINY))
        skewness = self.skewness * np.minimum((self.variances + _TINY) / (variances + _TINY), 1) ** 1.5
        means = self.mean + factor * (self.means - self.mean)
        return SkewedMixture(self.weights, means, variances * factor**2, skewness)

    def merged(self) -> "SkewedMixture":
        """One part, with three moments of each row."""
        return (
            self
            if len(self.weights) == 1
            else self._pooled(lambda moments, _: moments.sum(axis=1, keepdims=True))
        )

    def coarsened(self) -> "SkewedMixture":
        """At most `MOST_PARTS`, with three moments of each row."""
        rows = len(self.mean)

        def by_ring(moments: Array, powers: Array) -> Array:
            rings = sum((powers[1] > ring).view(np.int8) for ring in _RINGS) * np.int8(2) + (powers[0] > 1e-9)
            cells = (rings * np.intp(rows) + np.arange(rows)).ravel()
            return np.reshape(
                [np.bincount(cells, each.ravel(), MOST_PARTS * rows) for each in moments], (4, -1, rows)
            )

        return self if len(self.weights) <= MOST_PARTS else self._pooled(by_ring)

    def _pooled(self, add: Callable[[Array, Array], Array]) -> "SkewedMixture":
        """`add` sums the weighted moments 0 to 3 over parts, given also the parts' plain moments 1 to 3."""
        sd = np.sqrt(self.variance + _TINY)
        offsets, variances = (self.means - self.mean) / sd, self.variances / sd**2
        second = variances + offsets * offsets
        third = offsets * (second + 2 * variances) + self.skewness * variances * np.sqrt(variances)
        powers = np.array([offsets, second, third])
        weights, *sums = add(np.concatenate([self.weights[None], self.weights * powers]), powers)
        offsets, variances, skewness = from_sums(*(each / (weights + _TINY) for each in sums))
        variances = np.where(weights > 0, variances, 1)
        return SkewedMixture(weights, self.mean + sd * offsets, variances * sd**2, skewness)

    @cached_property
    def _standardised(self) -> tuple[Array, Array, Cells, Cells, tuple[Cells, ...]]:
        """Each row's mean and sd; then its parts' weights, their shares of its variance, and `_score`'s."""
        mean, sd, offsets, shares = standardised(self.weights, self.means, self.variances + _TINY)
        return mean, sd, single(self.weights), shares, (offsets, 1 / np.sqrt(shares), single(self.skewness))

    @cached_property
    def _is_skewed(self) -> bool:
        return bool(self.skewness.any())
