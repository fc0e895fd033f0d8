"""What is believed about each row's true value: a mixture of its family's conjugate distributions."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shrinkwise import families
from shrinkwise.core.arrays import Array, Mask, Selection, Values, slices
from shrinkwise.core.parallel import unlocked_property
from shrinkwise.families import Family, ScaledFamily
from shrinkwise.families.special import special
from shrinkwise.posterior.draws import by_parts, by_quantiles
from shrinkwise.posterior.quantiles import mixture_cdf, mixture_quantiles
from shrinkwise.posterior.search import add_up
from shrinkwise.posterior.skewed import SkewedMixture, conjugate_skewness, from_powers, normal_nodes
from shrinkwise.posterior.student import student_parts

_SLICE_SD = 0.7
# This many draws fit in a core's cache.
_DRAWN_AT_ONCE = 2**16


@dataclass(frozen=True)
class Posterior:
    """`weights`, `means` and `variances` are parts × rows. Every variance is positive."""

    family: Family
    weights: Array
    means: Array
    variances: Array

    @staticmethod
    def single(family: Family, mean: Array, variance: Array) -> "Posterior":
        return Posterior(family, np.broadcast_to(1.0, (1, len(mean))), mean[None], variance[None])

    def __getitem__(self, rows: Selection) -> Self:
        weights, means, variances = (each[:, rows] for each in self.cells)
        return replace(self, weights=weights, means=means, variances=variances)

    @property
    def cells(self) -> tuple[Array, Array, Array]:
        return self.weights, self.means, self.variances

    @unlocked_property
    def mean(self) -> Array:
        return add_up(self.weights, self.means)

    @unlocked_property
    def variance(self) -> Array:
        if len(self.weights) == 1:
            return self.variances[0]
        return add_up(self.weights, np.square(self.means - self.mean) + self.variances)

    @property
    def responsiveness(self) -> Values:
        """How far the mean moves if every part moves by 1. Bounds hold it back."""
        return 1

    @np.errstate(all="ignore")
    def cdf(self, x: Values) -> Array:
        """The probability that each true value is at most `x`, which is a number or has one for each row."""
        return mixture_cdf(self.family, *self.cells, x)

    def quantile(self, probability: Values) -> Array:
        return self.quantiles(probability)[0]

    @np.errstate(all="ignore")
    def quantiles(self, *probabilities: Values, exact: Values = False) -> list[Array]:
        """Each probability is a number, or has one for each row. Rows marked `exact` take no short cut."""
        if len(self.weights) == 1:
            return [self.family.quantile(each, self.mean, self.variance) for each in probabilities]
        return mixture_quantiles(self.family, *self.cells, probabilities, exact)

    def interval(self, level: float) -> tuple[Array, Array]:
        (lower, upper), (low, high) = self.quantiles((1 - level) / 2, (1 + level) / 2), self.family.range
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
        size = self.means.shape[1]
        errors, variance = shared or (np.broadcast_to(0.0, (count, size)), np.zeros(size))
        drawn = np.empty((count, size))
        for run in slices(count, max(_DRAWN_AT_ONCE // max(size, 1), 1)):
            drawn[run] = by_parts(self.family, self.cells, rng, errors[run], variance)
        if len(at := np.flatnonzero(self._needs_copula(variance))):
            some = self[at]
            drawn[:, at] = by_quantiles(some.quantiles, some.variance, rng, errors[:, at], variance[at])
        return drawn

    def skewed(self) -> SkewedMixture:
        """The same parts by their first three moments, for adding rows together."""
        return SkewedMixture.of(*self.cells, self._skewness)

    def sliced(self) -> SkewedMixture:
        """Like `skewed`, but a part that three moments describe badly, as with few events, is cut in three.

        Its normal score is taken as the sum of a variable with three values and a narrower normal one.
        """
        if not (rough := (self._roughness > 1) & (self.weights > 1e-3)).any():
            return self.skewed()
        nodes, shares = np.transpose(normal_nodes(3))
        mean, variance = self.means[rough], self.variances[rough]
        chances = special().ndtr(_SLICE_SD * nodes + np.sqrt(1 - _SLICE_SD**2) * nodes[:, None]).tolist()
        values = np.array([[self.family.quantile(each, mean, variance) for each in row] for row in chances])
        steps = (values - shares @ (shares @ values)) / np.sqrt(variance)
        offsets, spreads, skewness = from_powers(*(shares @ steps**power for power in (1, 2, 3)))
        # The quadrature misses a little of the variance. That lies in the long tail, so its slice gets it.
        spreads += (1 - shares @ (spreads + offsets**2)) * spreads**2 / (shares @ spreads**2)
        cells = np.repeat(np.array([*self.cells, self._skewness])[:, None], 3, axis=1)
        cells[0] *= shares[:, None, None]
        cells[1:, :, rough] = mean + np.sqrt(variance) * offsets, variance * spreads, skewness
        return SkewedMixture.of(*cells.reshape(4, -1, rough.shape[1]))

    def has_peak_near(self, value: Array, noise: Array, step: Values) -> Mask:
        """Of a prior: whether a part could lie unseen between values `step` apart, for all the noise."""
        is_narrow = self.variances + noise * self.family.variance(self.means) < (step / 2) ** 2
        return np.any(is_narrow & (np.abs(value - self.means) < 6 * step), axis=0)

    def stretched(self, factor: Array) -> Self:
        """The same beliefs, `factor` times as wide about each row's mean."""
        means = self.mean + factor * (self.means - self.mean)
        return replace(self, means=means, variances=factor**2 * self.variances)

    def moved(self, family: Family, step: Array) -> Self:
        """Move each row's parts by its step along the family's link."""
        means = stepped(family, self.means, step)
        return replace(self, means=means, variances=self.variances * stretch(family, self.means, means) ** 2)

    def without_atoms(self) -> Self:
        """Where a family has only normal parts, clipped to its range, give them a conjugate shape."""
        family, (low, high) = self.family, self.family.range
        if family.has_likelihood or (low, high) == (-np.inf, np.inf):
            return self
        (_, v1, v2), origin = family.coefficients, low if low > -np.inf else high
        if v2 < 0:
            shape = ScaledFamily(families.BinomialFamily(), low, high - low)
        elif unit := v1 + 2 * v2 * origin:
            counts = families.NegativeBinomialFamily(v2) if v2 else families.PoissonFamily()
            shape = ScaledFamily(counts, origin, unit)
        else:
            shape = ScaledFamily(families.GammaFamily(1 / v2), origin, 1)
        return replace(self, family=shape, means=family.inside(self.means, 1e-3 * np.sqrt(self.variances)))

    def with_student_tails(self, df: Array) -> "Posterior":
        """Average over the error of a variance with `df` degrees of freedom: a normal part becomes a t."""
        (weight, core, wide), (low, high) = student_parts(df), self.family.range
        widest = self.variance + add_up(self.weights, self.variances) * (wide - 1)
        if np.isfinite(high - low):
            # Between two ends, the wide part may go only halfway to one that sits on them.
            widest = np.minimum(widest, np.maximum((self.mean - low) * (high - self.mean) / 2, self.variance))
        cells = self.weights * (1 - weight), self.means, self.variances * core
        return Posterior(self.family, *map(np.vstack, zip(cells, (weight, self.mean, widest), strict=True)))

    def _needs_copula(self, shared_variance: Array) -> Mask:
        """The cube root leaves a rough part far from normal, which matters if its row shares much."""
        is_sharing = shared_variance > 0.01 * self.variance
        return is_sharing & (is_sharing.any() and (self.weights * (self._roughness > 2)).sum(axis=0) > 0.02)

    @unlocked_property
    def _skewness(self) -> Array:
        return conjugate_skewness(self.family, self.means, self.variances)

    @property
    def _roughness(self) -> Values:
        """Above 1, a part is too skewed, or too unlike a gamma, for the cube of a normal to match it."""
        if self.family.has_constant_variance or not self.family.has_likelihood:
            return 0
        bend = np.abs(self.family.coefficients[2] * self.family.spread_of(self.means, self.variances))
        return np.maximum(self._skewness**2 / 1.3, bend / 0.06)


def stepped(family: Family, values: Values, step: Values) -> Array:
    """Move on the link's scale, where no step leaves the range."""
    moved: Array = family.link.inverse(family.link.forward(values) + step)
    return np.where(np.equal(step, 0), values, moved)


def stretch(family: Family, before: Array, after: Array) -> Array:
    """How much a step along the link magnifies an error."""
    slope = family.link.slope(before)
    return np.where(slope > 0, family.link.slope(after) / slope, 1)
