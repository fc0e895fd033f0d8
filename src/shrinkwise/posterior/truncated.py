"""A posterior, once the true values are known to lie within bounds."""

from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Mask, Values
from shrinkwise.core.parallel import unlocked_property
from shrinkwise.families.special import special
from shrinkwise.posterior.mixture import Posterior
from shrinkwise.posterior.search import add_up
from shrinkwise.posterior.skewed import SkewedMixture, from_normal, from_powers, normal_nodes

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
        far = distance.min(axis=0, where=whole.weights > 1e-6, initial=np.inf) > _FARTHEST
        closer = np.where(far, _FARTHEST / np.maximum(distance, _FARTHEST), 1) ** 2
        means = np.where(far, nearest + (whole.means - nearest) * closer, whole.means)
        weights = whole.weights * np.where(far, np.exp((distance.min(axis=0) ** 2 - distance**2) / 2), 1)
        weights = np.where(weights.sum(axis=0) > 0, weights, whole.weights)
        weights /= weights.sum(axis=0)
        return Truncated(whole.family, weights, means, whole.variances * closer, low, high)

    @unlocked_property
    def mean(self) -> Array:
        return np.clip(self._cut_parts.mean, self.low, self.high)

    @unlocked_property
    def variance(self) -> Array:
        return self._cut_parts.sd**2

    @property
    def responsiveness(self) -> Array:
        return np.minimum(self.variance / self._whole.variance, 1)

    def cdf(self, x: Values) -> Array:
        below, inside = self._masses
        under = self.family.cdf(np.clip(x, self.low, self.high), self.means, self.variances)
        return np.clip((add_up(self.weights, under) - below) / inside, 0, 1)

    def quantiles(self, *probabilities: Values, exact: Values = False) -> list[Array]:
        (below, inside), (low, high) = self._masses, np.clip(self.family.range, self.low, self.high)
        ends = (np.where((each > 0) & (each < 1), below + each * inside, 0.5) for each in probabilities)
        # The quick search errs by a share of the whole mass, which may be much more than what is left.
        exact = exact | (inside < (0.05 if self.family.has_constant_variance else 0.9))
        return [
            np.where(each <= 0, low, np.where(each >= 1, high, np.clip(end, low, high)))
            for each, end in zip(probabilities, self._whole.quantiles(*ends, exact=exact), strict=True)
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

    def skewed(self) -> SkewedMixture:
        return self._cut_parts

    sliced = skewed

    def _needs_copula(self, shared_variance: Array) -> Mask:
        return super()._needs_copula(shared_variance) | (self._masses[1] < 1 - 1e-5)

    @unlocked_property
    def _whole(self) -> Posterior:
        return Posterior(self.family, *self.cells)

    @unlocked_property
    def _part_masses(self) -> tuple[Array, Array]:
        """What each part has below the bounds, and within them."""
        (least, most), zeros = self.family.range, np.zeros(self.means.shape)
        below = self.family.cdf(self.low, self.means, self.variances) if self.low > least else zeros
        under = self.family.cdf(self.high, self.means, self.variances) if self.high < most else zeros + 1
        return below, np.maximum(under - below, 1e-300)

    @unlocked_property
    def _masses(self) -> list[Array]:
        return [add_up(self.weights, each) for each in self._part_masses]

    @unlocked_property
    def _cut_parts(self) -> SkewedMixture:
        """Three moments of what is left of each part, by quadrature."""
        (below, inside), cells = self._part_masses, np.array([self.means, self.variances, self._skewness])
        weights = self.weights * (inside / self._masses[1])
        cut = (inside < 1 - 1e-9) & (weights > 1e-9)
        mean, variance, skewness = cells[:, cut]
        centre, sd, sums = np.clip(mean, self.low, self.high), np.sqrt(variance), np.zeros((3, 1))
        for node, weight in normal_nodes(7):
            chance = np.clip(below[cut] + special().ndtr(node) * inside[cut], 1e-300, 1 - 1e-16)
            value = mean + sd * from_normal(special().ndtri(chance), skewness)
            step = (np.clip(value, self.low, self.high) - centre) / sd
            sums = sums + weight * np.array([step, step * step, step * step * step])
        offset, share, skewness = from_powers(*sums)
        cells[:, cut] = centre + sd * offset, share * variance, skewness
        return SkewedMixture.of(weights, *cells)
