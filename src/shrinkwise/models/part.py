"""Rows that are treated alike, and what is done to a rule's answers for them."""

import math
from dataclasses import dataclass, replace

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Selection, Values
from shrinkwise.core.rows import Rows
from shrinkwise.families import Family, NormalFamily
from shrinkwise.models.status import Status
from shrinkwise.posterior import Posterior
from shrinkwise.posterior.mixture import stepped, stretch
from shrinkwise.posterior.truncated import Truncated
from shrinkwise.rules.base import Inference, Rule
from shrinkwise.rules.raw import raw_se

CERTAIN = np.finfo(float).tiny
"""The variance that stands for 0."""
_UNBOUNDED = -math.inf, math.inf


@dataclass(frozen=True)
class Part:
    """`at` is where the rows are in the table. Everything is on the scale that is shrunk."""

    at: Selection
    status: Status
    rule: Rule
    rows: Rows
    family: Family
    """The family that `rows.noise` belongs to. The noise model may have learnt it from the stated errors."""
    common_scale: bool = False
    """Whether one estimated variance serves all rows, so that its error doesn't average out in the fit."""
    bounds: tuple[float, float] = _UNBOUNDED
    max_move: float = math.inf
    """In standard errors of the raw value (Efron & Morris 1972)."""

    def __getitem__(self, rows: Selection) -> "Part":
        if isinstance(self.at, slice) and isinstance(rows, slice):
            run = range(self.at.start or 0, (self.at.start or 0) + len(self.rows))[rows]
            return replace(self, at=slice(run.start, run.stop), rows=self.rows[rows])
        return replace(self, at=self.positions[rows], rows=self.rows[rows])

    @property
    def positions(self) -> Codes:
        if isinstance(self.at, slice):
            return (self.at.start or 0) + np.arange(len(self.rows))
        return np.asarray(self.at, np.intp)

    @property
    def range(self) -> tuple[float, float]:
        """The least and greatest possible true value."""
        low, high = np.clip(self.family.range, *self.bounds)
        return low, high

    @property
    def is_unobserved(self) -> bool:
        return bool(self.rows.noise[0] == np.inf)

    def estimate(self) -> Array:
        estimate = self._capped(self._free_estimate())
        if self.bounds != _UNBOUNDED:
            estimate = np.clip(estimate, *self.bounds)
        if self.rows.move is None:
            return estimate
        return np.clip(stepped(self.family, estimate, self.rows.move), *self.range)

    def prior(self) -> Posterior:
        rows = self.rows
        return self.rule.prior(replace(rows, noise=np.full(len(rows), np.inf)) if self._is_exact else rows)

    def infer(self) -> Inference:
        """The one posterior that every error, interval and decision is read from."""
        rows = self.rows
        if self._is_exact:
            certain = Posterior.single(NormalFamily(), self.estimate(), np.full(len(rows), CERTAIN))
            found = Inference(certain, self.prior().mean, 0, 1, se=np.zeros(len(rows)))
        elif self.is_unobserved:
            prior = self.prior()
            found = Inference(prior, prior.mean, 1, 0)
        else:
            found = self._widened(self.rule.infer(rows))
        if self.bounds != _UNBOUNDED or self.max_move < math.inf:
            found = self._limited(found)
        if self._is_exact:
            return found
        posterior, se = found.posterior, found.se
        if rows.move is not None:
            factor = stretch(self.family, posterior.mean, stepped(self.family, posterior.mean, rows.move))
            posterior, se = posterior.moved(self.family, rows.move), None if se is None else se * factor
        if self.rule.parts > 1:
            posterior = posterior.without_atoms()
        if self.bounds != _UNBOUNDED and self.range != self.family.range:
            posterior = Truncated.of(posterior, *self.bounds)
        return replace(found, posterior=posterior, se=se)

    def interval(self, posterior: Posterior, level: float) -> tuple[Array, Array]:
        """`posterior` is that of `infer`."""
        if self._is_exact:
            return posterior.mean, posterior.mean
        is_plain = self.rows.move is None and self.range == self.family.range and not self.is_unobserved
        return (is_plain and self.rule.published_interval(self.rows, level)) or posterior.interval(level)

    def reach(self) -> Values:
        """How far each row may move from its value."""
        return math.inf if self.max_move == math.inf else self.max_move * raw_se(self.family, self.rows)

    @property
    def _is_exact(self) -> bool:
        return self.status == Status.EXACT

    def _free_estimate(self) -> Array:
        if self._is_exact:
            return self.rows.value
        return self.prior().mean if self.is_unobserved else self.rule.estimate(self.rows)

    def _capped(self, free: Array) -> Array:
        if self.max_move == math.inf:
            return free
        reach = self.reach()
        return np.fmin(np.fmax(free, self.rows.value - reach), self.rows.value + reach)

    def _widened(self, found: Inference) -> Inference:
        """Allow for an error that the target shares, and for a variance that was estimated."""
        rows, df = self.rows, self.rows.df
        if rows.shared_noise is not None or (self.common_scale and df is not None):
            estimate, unseen = self.rule.estimate(rows), np.zeros(len(rows))
            se = found.standard_error(estimate)
            if rows.shared_noise is not None:
                # The error that the target shares is in the estimate too. A negative one counts only in part.
                unseen += rows.shared_noise * np.where(rows.shared_noise > 0, 1, se**2 / rows.noise)
            if self.common_scale and df is not None:
                # Every move is in proportion to the one variance, whose relative error is √(2/df).
                unseen += np.square(rows.value - estimate) * np.minimum(2 / df, 1)
            factor = np.sqrt(1 + unseen / se**2)
            found = replace(found, posterior=found.posterior.stretched(factor), se=se * factor)
        if df is None:
            return found
        # The more a row is shrunk, the less its own variance matters.
        own_df = np.nan_to_num(df / np.clip(1 - found.shrinkage, 0, 1))
        return replace(found, posterior=found.posterior.with_student_tails(own_df))

    def _limited(self, found: Inference) -> Inference:
        """Say what `max_move` and the bounds did to each estimate."""
        free = self._free_estimate()
        capped, distance = self._capped(free), self.rows.value - found.target
        held, clipped = capped != free, np.clip(capped, *self.bounds) != capped
        shrinkage = np.clip((self.rows.value - capped) / np.where(distance == 0, np.inf, distance), 0, 1)
        return replace(
            found,
            target=np.clip(found.target, *self.bounds),
            shrinkage=np.where(held, shrinkage, found.shrinkage),
            slope=None if found.slope is None else np.where(clipped, 0, np.where(held, 1, found.slope)),
            se=None if found.se is None else np.hypot(found.se, capped - free),
        )
