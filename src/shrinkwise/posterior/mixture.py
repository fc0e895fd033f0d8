"""What is believed about each row's true value: a mixture of its family's conjugate distributions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkwise.core.arrays import Array, Selection, Values
from shrinkwise.families import Family
from shrinkwise.families.special import special

_MOST_STEPS = 60
_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Posterior:
    """`weights`, `means` and `variances` are rows × parts. Every variance is positive."""

    family: Family
    weights: Array
    means: Array
    variances: Array

    @staticmethod
    def single(family: Family, mean: Array, variance: Array) -> "Posterior":
        return Posterior(family, np.ones((len(mean), 1)), mean[:, None], variance[:, None])

    def either(self, other: "Posterior") -> "Posterior":
        """An even mixture of two beliefs about the same rows."""
        weights, means = np.hstack([self.weights, other.weights]) / 2, np.hstack([self.means, other.means])
        return Posterior(self.family, weights, means, np.hstack([self.variances, other.variances]))

    def __getitem__(self, rows: Selection) -> "Posterior":
        return Posterior(self.family, self.weights[rows], self.means[rows], self.variances[rows])

    @property
    def _is_single(self) -> bool:
        return self.weights.shape[1] == 1

    @cached_property
    def mean(self) -> Array:
        return self.means[:, 0] if self._is_single else np.vecdot(self.weights, self.means)

    @cached_property
    def variance(self) -> Array:
        if self._is_single:
            return self.variances[:, 0]
        return np.vecdot(self.weights, self.variances + (self.means - self.mean[:, None]) ** 2)

    def stretched(self, factor: Array) -> "Posterior":
        """The same beliefs, `factor` times as wide about each row's mean."""
        centre, factor = self.mean[:, None], factor[:, None]
        return Posterior(
            self.family, self.weights, centre + factor * (self.means - centre), factor**2 * self.variances
        )

    def cdf(self, x: Values) -> Array:
        """The chance that each true value is at most `x`, which is a number or has one for each row."""
        return np.vecdot(self.weights, self.family.cdf(np.asarray(x)[..., None], self.means, self.variances))

    def draw(self, rng: np.random.Generator, draws: int) -> Array:
        """Draw true values, as draws × rows."""
        rows, parts = self.weights.shape
        part = np.broadcast_to(np.arange(rows), (draws, rows))
        if not self._is_single:
            # Row i's cumulative weights run from i to i + 1, so one search serves every row.
            found = np.searchsorted(np.cumsum(self.weights), part.T + rng.random((rows, draws))).T
            part = np.clip(found, part * parts, (part + 1) * parts - 1)
        return self.family.draw(rng, self.means.ravel()[part], self.variances.ravel()[part])

    def interval(self, level: float) -> tuple[Array, Array]:
        lower, upper = self.quantile((1 - level) / 2), self.quantile((1 + level) / 2)
        low, high = self.family.range
        if low == -np.inf and high == np.inf:
            return lower, upper
        # Pressed hard against an end of the range, as when no row has an event, a beta or gamma puts even
        # its far quantiles at that end. Such a row's interval reaches out by its standard deviation instead.
        sd = np.sqrt(self.variance)
        reach = sd * special().ndtri((1 + level) / 2)
        upper = np.where(self.mean - low < sd / 2, np.clip(self.mean + reach, upper, high), upper)
        return np.where(high - self.mean < sd / 2, np.clip(self.mean - reach, low, lower), lower), upper

    def quantile(self, probability: float) -> Array:
        guess = self.family.quantile(probability, self.mean, self.variance)
        return guess if self._is_single else self._search(probability, guess)

    def _search(self, probability: float, guess: Array) -> Array:
        """Secant steps on the probit scale, where a distribution function is nearly straight."""
        sd = np.sqrt(self.variance)
        # Cantelli's inequality brackets the quantile.
        odds = np.sqrt(probability / (1 - probability))
        low = np.maximum(self.mean - sd / odds, self.family.range[0])
        high = np.minimum(self.mean + sd * odds, self.family.range[1])
        found = np.clip(guess, low, high)
        active, x, step_per_gap = np.arange(len(found)), found.copy(), sd
        last = None
        for _ in range(_MOST_STEPS):
            reached = np.clip(self[active].cdf(x), 1e-15, 1 - 1e-15)
            gap = special().ndtri(reached) - special().ndtri(probability)
            low, high = np.where(gap < 0, x, low), np.where(gap < 0, high, x)
            if last is not None:
                rise = gap - last[1]
                step_per_gap = (x - last[0]) / np.where(rise == 0, 1e-30, rise)
            proposal = x - gap * step_per_gap
            proposal = np.where((low <= proposal) & (proposal <= high), proposal, (low + high) / 2)
            found[active] = proposal
            going = (np.abs(gap) > _TOLERANCE) & (high - low > _TOLERANCE * sd[active])
            if not going.any():
                break
            last = x[going], gap[going]
            active, x, low, high = active[going], proposal[going], low[going], high[going]
        return found
