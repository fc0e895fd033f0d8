"""Changes to any rule's answers: for doubt that the rule doesn't know of, and for the user's limits."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.rows import Rows
from shrinkwise.families import Family, NormalFamily
from shrinkwise.families.special import special
from shrinkwise.models.unusual import Wrapper
from shrinkwise.rules.base import Description
from shrinkwise.rules.posterior import Posterior
from shrinkwise.rules.raw import RawRule


@dataclass(frozen=True)
class Widened(Wrapper):
    """Allows for a variance that was estimated, and for an error that the target shares."""

    common_scale: bool
    """Whether one estimated variance serves all rows, so that its error doesn't average out in the fit."""

    def describe(self, rows: Rows) -> Description:
        description = self.inner.describe(rows)
        return replace(description, se=description.se * self._for_unseen_error(rows, description))

    def posterior(self, rows: Rows) -> Posterior:
        return self.inner.posterior(rows).stretched(self._factor(rows, 0.95))

    def interval(self, rows: Rows, level: float) -> tuple[Array, Array]:
        lower, upper = self.inner.interval(rows, level)
        extra = (self._factor(rows, level) - 1) * (upper - lower) / 2
        return lower - extra, upper + extra

    def _factor(self, rows: Rows, level: float) -> Array:
        description = self.inner.describe(rows)
        factor = self._for_unseen_error(rows, description)
        if rows.df is None:
            return factor
        # The more a row is shrunk, the less its own variance matters.
        doubt = np.clip(1 - description.shrinkage, 0, 1) / rows.df
        return factor * np.exp(np.interp(doubt, *_log_t_over_normal(level)))

    def _for_unseen_error(self, rows: Rows, description: Description) -> Array:
        """The factor that adds to `se` the errors that the rule never saw."""
        unseen = np.zeros(len(rows))
        if rows.shared_noise is not None:
            # The error that the target shares is in the estimate too. A negative one counts only in part.
            unseen += rows.shared_noise * np.where(rows.shared_noise > 0, 1, description.se**2 / rows.noise)
        if self.common_scale and rows.df is not None:
            # Every move is in proportion to the one variance, whose relative error is √(2/df).
            unseen += np.square(rows.value - self.inner.estimate(rows)) * np.minimum(2 / rows.df, 1)
        return np.sqrt(1 + unseen / description.se**2)


@cache
def _log_t_over_normal(level: float) -> tuple[Array, Array]:
    """A table of the log ratio of the two quantiles against 1/df: SciPy's t quantile is slow."""
    doubt, probability = np.linspace(1e-4, 2**0.5, 1000) ** 2, (1 + level) / 2
    return doubt, np.log(special().stdtrit(1 / doubt, probability) / special().ndtri(probability))


@dataclass(frozen=True)
class Limited(Wrapper):
    """Keeps estimates in bounds, and within `max_move` standard errors of their values (Efron & Morris)."""

    family: Family
    bounds: tuple[float, float]
    max_move: float

    def estimate(self, rows: Rows) -> Array:
        return np.clip(self._cap(rows, self.inner.estimate(rows)), *self.bounds)

    def describe(self, rows: Rows) -> Description:
        free, description = self.inner.estimate(rows), self.inner.describe(rows)
        capped, distance = self._cap(rows, free), rows.value - description.target
        held = capped != free
        shrinkage = np.clip((rows.value - capped) / np.where(distance == 0, np.inf, distance), 0, 1)
        return Description(
            np.hypot(description.se, capped - free),
            np.clip(description.target, *self.bounds),
            np.where(held, shrinkage, description.shrinkage),
            np.where(np.clip(capped, *self.bounds) != capped, 0, np.where(held, 1, description.slope)),
        )

    def interval(self, rows: Rows, level: float) -> tuple[Array, Array]:
        lower, upper = self.inner.interval(rows, level)
        low, high = self.bounds
        # An interval that reaches past a bound keeps the width of its truncated distribution.
        upper, lower = _truncated(lower, upper, low, level), -_truncated(-upper, -lower, -high, level)
        return np.clip(lower, low, high), np.clip(upper, low, high)

    def _cap(self, rows: Rows, free: Array) -> Array:
        if self.max_move == np.inf:
            return free
        reach = self.max_move * RawRule(self.family).describe(rows).se
        return np.fmin(np.fmax(free, rows.value - reach), rows.value + reach)


def _truncated(lower: Array, upper: Array, bound: float, level: float) -> Array:
    """The upper end of a normal interval, once the true value is known to be at least `bound`."""
    cut = (lower < bound) & (lower < upper)
    if not cut.any():
        return upper
    centre = (lower + upper)[cut] / 2
    sd = (upper[cut] - centre) / NormalFamily().quantile((1 + level) / 2, 0, 1)
    tail = special().log_ndtr((centre - bound) / sd) + np.log(1 - level)
    upper = upper.copy()
    upper[cut] = np.maximum(upper[cut], centre - sd * special().ndtri_exp(tail))
    return upper
