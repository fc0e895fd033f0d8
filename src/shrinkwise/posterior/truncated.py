"""A posterior, once the true values are known to lie within bounds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkwise.core.arrays import Array, Mask, Values
from shrinkwise.families.special import special
from shrinkwise.posterior.mixture import Posterior
from shrinkwise.posterior.skewed import SkewedMixture, from_normal, from_sums, normal_nodes

# In sds. Farther out, the mass within the bounds is lost in rounding.
_FARTHEST = 5


@dataclass(frozen=True)
class Truncated(Posterior):
    """The arrays are those of the whole posterior. Every method answers for what lies within the bounds."""

    low: float
    high: float

    @staticmethod
    def of(whole: Posterior, low: float, high: float) -> "Truncated":
        """A far tail is nearly exponential, so a far part is replaced by a nearer one with the same decay."""
        nearest = np.clip(whole.means, low, high)
        distance = np.abs(whole.means - nearest) / np.sqrt(whole.variances)
        far = (distance.min(axis=1, where=whole.weights > 1e-6, initial=np.inf) > _FARTHEST)[:, None]
        closer = np.where(far, _FARTHEST / np.maximum(distance, _FARTHEST), 1) ** 2
        means = np.where(far, nearest + (whole.means - nearest) * closer, whole.means)
        weights = whole.weights * np.where(
            far, np.exp((distance.min(axis=1)[:, None] ** 2 - distance**2) / 2), 1
        )
        weights = np.where(weights.sum(axis=1)[:, None] > 0, weights, whole.weights)
        weights = weights / weights.sum(axis=1)[:, None]
        return Truncated(whole.family, weights, means, whole.variances * closer, low, high)

    @cached_property
    def mean(self) -> Array:
        return np.clip(self._cut_parts.mean, self.low, self.high)

    @cached_property
    def variance(self) -> Array:
        return self._cut_parts.variance

    def cdf(self, x: Values) -> Array:
        below, inside = self._masses
        return np.clip((self._whole.cdf(np.clip(x, self.low, self.high)) - below) / inside, 0, 1)

    def quantiles(self, *probabilities: Values, exact: Values = False) -> list[Array]:
        below, inside = self._masses
        ends = (np.where((each > 0) & (each < 1), below + each * inside, 0.5) for each in probabilities)
        # The quick search errs by a share of the whole mass, which may be much more than what is left.
        exact = exact | (inside < (0.05 if self.family.has_constant_variance else 0.9))
        found = self._whole.quantiles(*ends, exact=exact)
        low, high = np.clip(self.family.range, self.low, self.high)
        return [
            np.where(each <= 0, low, np.where(each >= 1, high, np.clip(end, low, high)))
            for each, end in zip(probabilities, found, strict=True)
        ]

    def interval(self, level: float) -> tuple[Array, Array]:
        """One that would have reached past a bound starts at that bound, where true values often lie."""
        below, inside = self._masses
        left, right = (np.maximum((1 - level) / 2 - cut, 0) for cut in (below, 1 - below - inside))
        place = np.clip((self._whole.mean - self.low) / (self.high - self.low), 0, 1)
        share = np.where(left + right > 0, left / (left + right), place)
        lower, upper = self.quantiles(share * (1 - level), 1 - (1 - share) * (1 - level))
        return lower, upper

    def draw(self, rng: np.random.Generator, count: int, shared: tuple[Array, Array] | None = None) -> Array:
        return np.clip(super().draw(rng, count, shared), self.low, self.high)

    @property
    def responsiveness(self) -> Array:
        return np.minimum(self.variance / self._whole.variance, 1)

    def skewed(self) -> SkewedMixture:
        return self._cut_parts

    def sliced(self) -> SkewedMixture:
        return self._cut_parts

    @cached_property
    def _whole(self) -> Posterior:
        return Posterior(self.family, self.weights, self.means, self.variances)

    def _needs_copula(self, shared_variance: Array) -> Mask:
        return super()._needs_copula(shared_variance) | (self._masses[1] < 1 - 1e-5)

    @cached_property
    def _part_masses(self) -> tuple[Array, Array]:
        """What each part has below the bounds, and within them."""
        (least, most), zeros = self.family.range, np.zeros(self.means.shape)
        below = self.family.cdf(self.low, self.means, self.variances) if self.low > least else zeros
        under = self.family.cdf(self.high, self.means, self.variances) if self.high < most else zeros + 1
        return below, np.maximum(under - below, 1e-300)

    @cached_property
    def _masses(self) -> tuple[Array, Array]:
        below, inside = map(self._average, self._part_masses)
        return below, inside

    @cached_property
    def _cut_parts(self) -> SkewedMixture:
        """Three moments of what is left of each part, by quadrature."""
        below, inside = (each.T for each in self._part_masses)
        weights, means, variances, skewness = (each.copy() for each in self._whole.skewed().arrays)
        weights *= inside / self._masses[1]
        cut = (inside < 1 - 1e-9) & (weights > 1e-9)
        centre, sd, sums = np.clip(means[cut], self.low, self.high), np.sqrt(variances[cut]), np.zeros((3, 1))
        for node, weight in normal_nodes(7):
            score = special().ndtri(
                np.clip(below[cut] + special().ndtr(node) * inside[cut], 1e-300, 1 - 1e-16)
            )
            value = np.clip(means[cut] + sd * from_normal(score, skewness[cut]), self.low, self.high)
            step = (value - centre) / sd
            sums = sums + weight * np.array([step, step * step, step * step * step])
        offset, share, skewness[cut] = from_sums(*sums)
        means[cut], variances[cut] = centre + sd * offset, share * sd * sd
        return SkewedMixture(weights, means, variances, skewness)
