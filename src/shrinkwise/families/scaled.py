"""Another family, moved and stretched: for estimates whose standard errors show how variance follows mean."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.families.base import Family
from shrinkwise.families.links import Link


@dataclass(frozen=True)
class ScaledFamily(Family):
    """θ = origin + unit·x, where x is in `base`. Amounts with many zeros are scaled counts, for one.

    The likelihood is a quasi-likelihood (Wedderburn 1974): values need not be whole counts, and one beyond
    the range is read as if it were at its end. A negative `unit` suits values that are all below 0.
    """

    name = "normal"

    base: Family
    origin: float
    unit: float
    softening: float = 0.0
    """Added to x before its link, so that effects are additive near the origin, and multiply far from it."""

    @property
    def is_quasi(self) -> bool:
        return (self.origin, self.unit) != (0, 1)

    @property
    def coefficients(self) -> tuple[float, float, float]:
        v0, v1, v2 = self.base.coefficients
        origin, unit = self.origin, self.unit
        return v0 * unit**2 - origin * (v1 * unit - v2 * origin), v1 * unit - 2 * v2 * origin, v2

    @cached_property
    def range(self) -> tuple[float, float]:
        low, high = sorted(self.origin + self.unit * end for end in self.base.range)
        return low, high

    @property
    def link(self) -> Link:
        base, sign = self.base.link, np.sign(self.unit)
        # A range with two ends is softened at both.
        low, span = self.softening, 1 + 2 * self.softening * np.isfinite(self.base.range[1])
        return Link(
            base.name,
            lambda mean: sign * base.forward((self._to_base(mean) + low) / span),
            lambda linear: self._from_base(span * base.inverse(sign * linear) - low),
            lambda mean: abs(self.unit) * span * base.slope((self._to_base(mean) + low) / span),
        )

    def variance(self, mean: Values) -> Values:
        return self.unit**2 * self.base.variance(self._to_base(mean))

    def log_marginal(self, value: Values, noise: Values, mean: Values, spread: Values) -> Array:
        return self.base.log_marginal(self._to_base(value), noise, self._to_base(mean), spread)

    def update(self, value: Values, noise: Values, mean: Values, spread: Values) -> tuple[Array, Array]:
        return super().update(np.clip(value, *self.range), noise, mean, spread)

    def cdf(self, x: Values, mean: Values, variance: Values) -> Array:
        below = self.base.cdf(self._to_base(x), self._to_base(mean), variance / self.unit**2)
        return below if self.unit > 0 else 1 - below

    def quantile(self, probability: Values, mean: Values, variance: Values) -> Array:
        moments = self._to_base(mean), variance / self.unit**2
        return self._from_base(self.base.quantile(self._facing(probability), *moments))

    def raw_quantile(self, probability: float, value: Array, noise: Array) -> Array:
        return self._from_base(self.base.raw_quantile(self._facing(probability), self._to_base(value), noise))

    def draw(self, rng: np.random.Generator, mean: Array, variance: Array) -> Array:
        return self._from_base(self.base.draw(rng, self._to_base(mean), variance / self.unit**2))

    def _to_base(self, values: Values) -> Values:
        return np.clip((values - self.origin) / self.unit, *self.base.range)

    def _from_base(self, values: Values) -> Values:
        return self.origin + self.unit * values

    def _facing(self, probability: Values) -> Values:
        return probability if self.unit > 0 else 1 - probability
