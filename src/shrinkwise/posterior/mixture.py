"""What is believed about each row's true value: a mixture of its family's conjugate distributions."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from shrinkwise.core.arrays import Array, Mask, Selection, Values, slices
from shrinkwise.families import (
    BinomialFamily,
    Family,
    GammaFamily,
    NegativeBinomialFamily,
    NormalFamily,
    PoissonFamily,
    ScaledFamily,
)
from shrinkwise.families.special import special
from shrinkwise.posterior.draws import by_parts, by_quantiles
from shrinkwise.posterior.quantiles import mixture_quantiles
from shrinkwise.posterior.skewed import (
    SkewedMixture,
    conjugate_skewness,
    from_sums,
    normal_nodes,
)
from shrinkwise.posterior.student import student_parts

_SLICE_SD = 0.7
# This many draws fit in a core's cache.
_DRAWN_AT_ONCE = 2**16


@dataclass(frozen=True)
class Posterior:
    """`weights`, `means` and `variances` are rows × parts. Every variance is positive."""

    family: Family
    weights: Array
    means: Array
    variances: Array

    @staticmethod
    def single(family: Family, mean: Array, variance: Array) -> "Posterior":
        return Posterior(family, np.broadcast_to(1.0, (len(mean), 1)), mean[:, None], variance[:, None])

    @staticmethod
    def certain(value: Array) -> "Posterior":
        return Posterior.single(NormalFamily(), value, np.full(len(value), np.finfo(float).tiny))

    def __getitem__(self, rows: Selection) -> Self:
        return replace(
            self, weights=self.weights[rows], means=self.means[rows], variances=self.variances[rows]
        )

    @cached_property
    def mean(self) -> Array:
        return self._average(self.means)

    @cached_property
    def variance(self) -> Array:
        if self._is_single:
            return self.variances[:, 0]
        return self._average(self.variances + np.square(self.means - self.mean[:, None]))

    @property
    def resolution(self) -> Array:
        """The sd of a normal distribution that is at least as sharp as each row's."""
        return 1 / np.sqrt(self._average(1 / self.variances))

    @property
    def responsiveness(self) -> Values:
        """How far the mean moves if every part moves by 1. Bounds hold it back."""
        return 1

    def cdf(self, x: Values) -> Array:
        """The probability that each true value is at most `x`, which is a number or has one for each row."""
        return self._average(self.family.cdf(np.asarray(x)[..., None], self.means, self.variances))

    def quantile(self, probability: Values) -> Array:
        return self.quantiles(probability)[0]

    def quantiles(self, *probabilities: Values, exact: Values = False) -> list[Array]:
        """Each probability is a number, or has one for each row. Rows marked `exact` take no short cut."""
        if self._is_single:
            return [self.family.quantile(each, self.mean, self.variance) for each in probabilities]
        with np.errstate(all="ignore"):
            return mixture_quantiles(self.family, *self._by_part, list(probabilities), exact)

    def interval(self, level: float) -> tuple[Array, Array]:
        lower, upper = self.quantiles((1 - level) / 2, (1 + level) / 2)
        low, high = self.family.range
        if low == -np.inf and high == np.inf:
            return lower, upper
        # Pressed hard against an end of the range, as when no row has an event, a beta or gamma puts even
        # its far quantiles at that end. Such a row's interval slides out to its standard deviation's reach.
        sd = np.sqrt(self.variance)
        reach = sd * special().ndtri((1 + level) / 2)
        if len(at := np.flatnonzero((self.mean - low < sd / 2) & (self.mean + reach > upper))):
            upper[at] = np.minimum(self.mean + reach, high)[at]
            lower[at] = np.minimum(self[at].quantile(self[at].cdf(upper[at]) - level), self.mean[at])
        if len(at := np.flatnonzero((high - self.mean < sd / 2) & (self.mean - reach < lower))):
            lower[at] = np.maximum(self.mean - reach, low)[at]
            upper[at] = np.maximum(self[at].quantile(self[at].cdf(lower[at]) + level), self.mean[at])
        # Much of such a row's probability may be nearer to the end than any other number is.
        for limit, end in (lower, low), (upper, high):
            if np.isfinite(end):
                limit[np.abs(limit - end) < 1e-15 * abs(end) + 1e-300] = end
        return lower, upper

    def draw(self, rng: np.random.Generator, count: int, shared: tuple[Array, Array] | None = None) -> Array:
        """Draw true values, as count × rows.

        `shared` is draws of an error that rows have in common, and its variance in each row.
        """
        size = len(self.means)
        errors, variance = shared or (np.broadcast_to(0.0, (count, size)), np.zeros(size))
        drawn, step = np.empty((count, size)), max(_DRAWN_AT_ONCE // max(size, 1), 1)
        for some in slices(count, step):
            drawn[some] = by_parts(self.family, self._by_part, rng, errors[some], variance)
        if len(at := np.flatnonzero(self._needs_copula(variance))):
            drawn[:, at] = by_quantiles(
                self[at].quantiles, self.variance[at], rng, errors[:, at], variance[at]
            )
        return drawn

    def skewed(self) -> SkewedMixture:
        """The same parts by their first three moments, for adding rows together."""
        weights, means, variances = self._by_part
        return SkewedMixture(weights, means, variances, conjugate_skewness(self.family, means, variances))

    def sliced(self) -> SkewedMixture:
        """Like `skewed`, but a part that three moments describe badly, as with few events, is cut in three.

        Its normal score is taken as the sum of a variable with three values and a narrower normal one.
        """
        whole, family = self.skewed(), self.family
        rough = (_roughness(family, whole.means, whole.variances) > 1) & (whole.weights > 1e-3)
        if not rough.any():
            return whole
        nodes, shares = np.transpose(normal_nodes(3))
        mean, variance = whole.means[rough], whole.variances[rough]
        chances = special().ndtr(_SLICE_SD * nodes + np.sqrt(1 - _SLICE_SD**2) * nodes[:, None])
        values = np.array(
            [[family.quantile(each, mean, variance) for each in row] for row in chances.tolist()]
        )
        steps = (values - shares @ (shares @ values)) / np.sqrt(variance)
        offsets, spreads, skewness = from_sums(*(shares @ steps**power for power in (1, 2, 3)))
        # The quadrature misses a little of the variance. That lies in the long tail, so its slice gets it.
        spreads += (1 - shares @ (spreads + offsets**2)) * spreads**2 / (shares @ spreads**2)
        arrays = np.repeat(np.array(whole.arrays)[:, None], 3, axis=1)
        arrays[0] *= shares[:, None, None]
        arrays[1:, :, rough] = mean + np.sqrt(variance) * offsets, variance * spreads, skewness
        return SkewedMixture(*arrays.reshape(4, -1, len(self.means)))

    def stretched(self, factor: Array) -> "Posterior":
        """The same beliefs, `factor` times as wide about each row's mean."""
        centre, factor = self.mean[:, None], factor[:, None]
        means = centre + factor * (self.means - centre)
        return Posterior(self.family, self.weights, means, factor**2 * self.variances)

    def moved(self, family: Family, step: Array) -> "Posterior":
        """Move each row's parts by its step along the family's link."""
        means = stepped(family, self.means, step[:, None])
        return replace(self, means=means, variances=self.variances * stretch(family, self.means, means) ** 2)

    def without_atoms(self) -> "Posterior":
        """Where a family has only normal parts, clipped to its range, give them a conjugate shape."""
        family, (low, high) = self.family, self.family.range
        if family.has_likelihood or (low, high) == (-np.inf, np.inf):
            return self
        (_, v1, v2), origin = family.coefficients, low if low > -np.inf else high
        base, unit = NegativeBinomialFamily(v2) if v2 else PoissonFamily(), v1 + 2 * v2 * origin
        if v2 < 0:
            shape = ScaledFamily(BinomialFamily(), low, high - low)
        else:
            shape = ScaledFamily(base, origin, unit) if unit else ScaledFamily(GammaFamily(1 / v2), origin, 1)
        return replace(self, family=shape, means=family.inside(self.means, 1e-3 * np.sqrt(self.variances)))

    def with_student_tails(self, df: Array) -> "Posterior":
        """Average over the error of a variance with `df` degrees of freedom: a normal part becomes a t."""
        (weight, core, wide), (weights, means, variances) = student_parts(df), self._by_part
        widest, (low, high) = self.variance + self._average(self.variances) * (wide - 1), self.family.range
        if np.isfinite(high - low):
            # Between two ends, the wide part may go only halfway to one that sits on them.
            widest = np.minimum(widest, np.maximum((self.mean - low) * (high - self.mean) / 2, self.variance))
        return Posterior(
            self.family,
            np.vstack([weights * (1 - weight), weight]).T,
            np.vstack([means, self.mean]).T,
            np.vstack([variances * core, widest]).T,
        )

    def _needs_copula(self, shared_variance: Array) -> Mask:
        """The cube root leaves a rough part far from normal, which matters if its row shares much."""
        sharing = shared_variance > 0.01 * self.variance
        if self.family.has_constant_variance or not sharing.any():
            return np.zeros(len(sharing), bool)
        return sharing & (self._average(_roughness(self.family, self.means, self.variances) > 2) > 0.02)

    @property
    def _is_single(self) -> bool:
        return self.weights.shape[1] == 1

    @cached_property
    def _by_part(self) -> tuple[Array, Array, Array]:
        """As parts × rows, the order in which NumPy is quickest on them."""
        weights, means, variances = (
            np.ascontiguousarray(each.T)
            for each in np.broadcast_arrays(self.weights, self.means, self.variances)
        )
        return weights, means, variances

    def _average(self, values: Values) -> Array:
        return values[:, 0] if self._is_single else np.einsum("ij,ij->i", self.weights, values)


def _roughness(family: Family, means: Array, variances: Array) -> Array:
    """Above 1, a part is too skewed, or too unlike a gamma, for the cube of a normal to match it."""
    bend = np.abs(family.coefficients[2] * family.spread_of(means, variances)) * family.has_likelihood
    return np.maximum(conjugate_skewness(family, means, variances) ** 2 / 1.3, bend / 0.06)


def stepped(family: Family, values: Values, step: Values) -> Array:
    """Move on the link's scale, where no step leaves the range."""
    moved: Array = family.link.inverse(family.link.forward(values) + step)
    return np.where(np.equal(step, 0), values, moved)


def stretch(family: Family, before: Array, after: Array) -> Array:
    """How much a step along the link magnifies an error."""
    slope = family.link.slope(before)
    return np.where(slope > 0, family.link.slope(after) / slope, 1)
