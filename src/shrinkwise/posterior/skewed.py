"""Mixtures whose parts are known by three moments. Unlike conjugate parts, these can be added and cut.

Each part is the cube of a normal variable, which is nearly a shifted gamma (Wilson & Hilferty 1931).
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from shrinkwise.core.arrays import Array, Selection, Values
from shrinkwise.core.parallel import unlocked_property
from shrinkwise.families import Family, NormalFamily
from shrinkwise.families.special import special
from shrinkwise.posterior.search import LEAST_TAIL, Cells, Score, add_up, quick_quantile, quick_survival

# Beyond this the cube no longer has the moments asked of it.
MOST_SKEWNESS = 3
# Parts are merged if they lie on one side of the mean, at mean squared distances between the same two of
# these multiples of the variance. So a narrow core, the shoulders and each tail stay apart.
_RINGS = 0.5, 1.3, 4
_MOST_PARTS = 2 * len(_RINGS) + 2
_LEAST_SHARE = 1e-24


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


def _score(x: Cells, offset: Cells, slope: Cells, skewness: Cells | None = None) -> tuple[Cells, Cells]:
    if skewness is None:
        return (x - offset) * slope, slope
    scores, bend = to_normal((x - offset) * slope, skewness)
    return scores, bend * slope


def conjugate_skewness(family: Family, means: Array, variances: Array) -> Array:
    """A conjugate distribution has E (θ − mean)·g(θ) = spread·E V(θ)·g′(θ), which gives its moments."""
    if family.has_constant_variance or not family.has_likelihood:
        return np.zeros(variances.shape)
    (_, v1, v2), spread = family.coefficients, family.spread_of(means, variances)
    skewness = 2 * spread * (v1 + 2 * v2 * means) / np.sqrt(variances) / np.maximum(1 - 2 * v2 * spread, 0.01)
    return np.clip(skewness, -MOST_SKEWNESS, MOST_SKEWNESS)


def from_powers(first: Array, second: Array, third: Array) -> tuple[Array, Array, Array]:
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
    """Each row's mean and sd, then its parts in those units. Several are in single precision."""

    mean: Array
    sd: Array
    weights: Cells
    offsets: Cells
    variances: Cells
    skewness: Cells

    @staticmethod
    def of(weights: Cells, means: Cells, variances: Cells, skewness: Values = 0) -> "SkewedMixture":
        mean = add_up(weights, means)
        offsets = means - mean
        variance = np.maximum(add_up(weights, offsets * offsets + variances), np.finfo(means.dtype).tiny)
        sd, cells = np.sqrt(variance), np.empty((4, *means.shape), np.float32 if len(means) > 1 else float)
        cells[0], cells[1], cells[2], cells[3] = weights, offsets / sd, variances / variance, skewness
        # A part with next to no weight may lie anywhere, and must not overflow.
        cells[1].clip(-1e6, 1e6, out=cells[1])
        cells[2].clip(_LEAST_SHARE, 1e12, out=cells[2])
        return SkewedMixture(mean.astype(float), sd.astype(float), *cells)

    def __getitem__(self, rows: Selection) -> "SkewedMixture":
        return SkewedMixture(self.mean[rows], self.sd[rows], *(each[:, rows] for each in self.cells))

    @property
    def cells(self) -> tuple[Cells, Cells, Cells, Cells]:
        return self.weights, self.offsets, self.variances, self.skewness

    @unlocked_property
    def whole_skewness(self) -> Array:
        return add_up(self.weights, self._powers()[2]).astype(float)

    def at_score(self, z: Values) -> Array:
        """The value of each part that has this normal score."""
        return self.mean + self.sd * (self.offsets + np.sqrt(self.variances) * from_normal(z, self.skewness))

    def cdf(self, x: Values) -> Array:
        return add_up(self.weights, special().ndtr(self._scores(x), dtype=float))

    def survival(self, x: Values) -> Array:
        """1 − `cdf`, several times as quickly: to 10⁻⁴, and to 3% of a tail as small as 10⁻⁵."""
        scores = self._scores(x)
        return special().ndtr(-scores[0]) if len(scores) == 1 else quick_survival(self.weights, scores)

    def quantile(self, probability: float) -> Array:
        if len(self.weights) == 1:
            return self.at_score(special().ndtri(probability))[0]
        return self.mean + self.sd * self.search(np.clip(probability, LEAST_TAIL / 100, 1 - LEAST_TAIL / 100))

    def search(self, probability: Values, score: Score = _score, *parameters: Cells) -> Array:
        """A standardised quantile, from Cornish and Fisher's guess. The parts may be given another score."""
        z = NormalFamily().quantile(probability, 0, 1)
        guess = z + np.clip(self.whole_skewness, -2, 2) * (z * z - 1) / 6
        return quick_quantile(self.weights, score, parameters or self._parameters, probability, guess)

    def times(self, factor: Values) -> "SkewedMixture":
        sign = np.where(np.less(factor, 0), -1, 1).astype(np.int8)
        flipped = replace(self, offsets=self.offsets * sign, skewness=self.skewness * sign)
        return replace(flipped, mean=self.mean * factor, sd=self.sd * np.abs(factor))

    def plus(self, other: "SkewedMixture", covariance: Values = 0) -> "SkewedMixture":
        """Row by row. Each pair of parts has the `covariance`, as far as their variances allow."""
        unit, dtype = np.hypot(self.sd, other.sd), np.result_type(self.offsets, other.offsets)
        first, second, common = (np.array([self.sd, other.sd, covariance / unit]) / unit).astype(dtype)
        one = np.sqrt(self.variances * first**2 + _LEAST_SHARE)[:, None]
        two = np.sqrt(other.variances * second**2 + _LEAST_SHARE)
        common, apart = np.sign(common) * np.minimum(np.abs(common), one * two), one * one + two * two
        variances = np.maximum(apart + 2 * common, 1e-9 * apart)
        # Each term's skewness counts by the cube of its correlation with the sum.
        per_sd, skewness = 1 / np.sqrt(variances), 0
        for skew, sd in (self.skewness[:, None], one), (other.skewness, two):
            correlation = (common / sd + sd) * per_sd
            skewness = skewness + correlation * correlation * correlation * skew
        weights = self.weights[:, None] * other.weights
        pairs = weights, (self.offsets * first)[:, None] + other.offsets * second, variances, skewness
        summed = SkewedMixture.of(*(np.reshape(each, (-1, len(unit))) for each in pairs))
        return replace(summed, mean=self.mean + other.mean, sd=unit * summed.sd)

    def with_variance(self, variance: Array) -> "SkewedMixture":
        """Add or take away normal error. What the parts can't give, the whole gives in proportion."""
        variances = np.maximum(self.variances + (variance / self.sd**2 - 1), 1e-6 * self.variances)
        skewness = self.skewness * np.minimum(self.variances / variances, 1) ** 1.5
        changed = SkewedMixture.of(self.weights, self.offsets.astype(float), variances, skewness)
        return replace(changed, mean=self.mean, sd=np.sqrt(variance))

    def coarsened(self) -> "SkewedMixture":
        """A few parts, with three moments of each row."""
        if len(self.weights) <= _MOST_PARTS:
            return self
        powers, rows = self._powers(), len(self.mean)
        rings = sum((powers[1] > ring).view(np.uint8) for ring in _RINGS) * np.uint8(2) + (powers[0] > 1e-6)
        # A row's rings are numbered without the empty ones. A negligible part joins the next, or the last.
        bits = np.uint8(1) << rings
        used = np.bitwise_or.reduce(bits * (self.weights * (1 + powers[1]) > 1e-5), axis=0, initial=0)
        place = np.minimum(np.bitwise_count(used & (bits - 1)), np.maximum(np.bitwise_count(used), 1) - 1)
        cell, size = (place * np.intp(rows) + np.arange(rows)).ravel(), (int(place.max()) + 1) * rows
        sums = [np.bincount(cell, (self.weights * each).ravel(), size) for each in (1, *powers)]
        table: Values = np.reshape(sums, (4, -1, rows))
        offsets, variances, skewness = from_powers(*table[1:] / (table[0] + 1e-300))
        coarse = SkewedMixture.of(table[0], offsets, np.where(table[0] > 0, variances, 1), skewness)
        return replace(coarse, mean=self.mean, sd=self.sd)

    def _powers(self) -> tuple[Cells, Cells, Cells]:
        """The first three moments of each part about its row's mean."""
        offsets, variances = self.offsets, self.variances
        second = variances + offsets * offsets
        third = offsets * (second + 2 * variances) + self.skewness * variances * np.sqrt(variances)
        return offsets, second, third

    def _scores(self, x: Values) -> Cells:
        standard = np.clip((x - self.mean) / self.sd, -1e9, 1e9).astype(self.offsets.dtype)
        return _score(standard, *self._parameters)[0]

    @unlocked_property
    def _parameters(self) -> list[Cells]:
        return [self.offsets, 1 / np.sqrt(self.variances), *([self.skewness] if self.skewness.any() else [])]
