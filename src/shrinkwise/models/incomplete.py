"""The rule for rows with a covariate that is missing, or a category that the fit never saw."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.design import Design
from shrinkwise.core.labels import Labels
from shrinkwise.core.rows import Covariates, Rows
from shrinkwise.posterior import Posterior
from shrinkwise.rules.base import Inference, Rule

# A missing category is averaged over this many of its commonest levels.
_MOST_LEVELS = 20
GAP_POINTS = 9
"""Enough to follow a bend."""


@dataclass(frozen=True)
class Incomplete(Rule):
    """The target is averaged over the values that the covariate might have had.

    Its variance over them widens the prior, so the row is shrunk less than `complete` would shrink it.
    """

    complete: Rule
    design: Design
    points: int
    """A missing number takes so many values: binomial ones, with the covariate's mean and variance."""

    @property
    def parts(self) -> int:
        return self.complete.parts

    def estimate(self, rows: Rows) -> Array:
        found = self.infer(rows)
        return rows.value - found.shrinkage * (rows.value - found.target)

    def infer(self, rows: Rows) -> Inference:
        (prior, from_gaps), whole = self._widened_prior(rows), filled(self.design, rows)
        usual, pull = self.complete.infer(whole), self.complete.pull(whole)
        family, (low, high) = prior.family, prior.family.range
        spread = family.spread_of(prior.mean, from_gaps + 1e-300)
        shrinkage = pull / (1 + pull * spread / rows.noise)
        whole_spread = family.spread_of(prior.mean, prior.variance)
        mean, variance = family.update(rows.value, rows.noise, prior.mean, whole_spread)
        estimate = rows.value - shrinkage * (rows.value - prior.mean)
        # So near an end, one conjugate prior has nearly all its mass on it, and no event would be proof.
        is_pressed = family.inside(prior.mean, np.sqrt(prior.variance) / 2) != prior.mean
        mean = np.where(is_pressed, usual.posterior.mean, mean)
        variance = np.where(is_pressed, usual.posterior.variance + pull**2 * from_gaps, variance)
        # No conjugate distribution has its mean at an end of the range.
        centre = np.where((low < estimate) & (estimate < high) & ~is_pressed, estimate, mean)
        posterior = Posterior.single(family, centre, variance + (mean - centre) ** 2)
        return Inference(posterior, prior.mean, shrinkage, None if usual.slope is None else 1 - shrinkage)

    def prior(self, rows: Rows) -> Posterior:
        return self._widened_prior(rows)[0]

    def true_variance(self) -> float:
        return self.complete.true_variance()

    def optimism(self) -> float:
        return self.complete.optimism()

    def _widened_prior(self, rows: Rows) -> tuple[Posterior, Array]:
        """The prior, and the part of its variance that is due to the gaps."""
        whole = filled(self.design, rows)
        prior = self.complete.prior(whole)
        shift, variance = np.zeros(len(rows)), np.zeros(len(rows))
        for gaps, shares, options in _alternatives(self.design, self.points, rows, whole):
            chosen = whole[gaps]
            means = [self.complete.prior(replace(chosen, covariates=option)).mean for option in options]
            moves, shares = np.array(means) - prior.mean[gaps], shares / shares.sum()
            shift[gaps] += shares @ moves
            variance[gaps] += shares @ (moves - shares @ moves) ** 2
        (low, high), shifted = prior.family.range, prior.mean + shift
        mean = np.where((low < shifted) & (shifted < high), shifted, prior.mean)
        return Posterior.single(prior.family, mean, prior.variance + variance), variance


def _alternatives(
    design: Design, points: int, rows: Rows, whole: Rows
) -> Iterator[tuple[Codes, Array, list[Covariates]]]:
    """For each covariate: the rows that lack it, the weights of its typical values, and `whole` at each."""
    assert rows.covariates is not None
    assert whole.covariates is not None
    scores, steps = np.linspace(-1, 1, points) * (points - 1) ** 0.5, np.diag(design.sd)
    binomial = np.array([math.comb(points - 1, k) for k in range(points)])
    for column, step in zip(rows.covariates.numbers.T, steps, strict=True):
        if len(gaps := np.flatnonzero(np.isnan(column))):
            own = whole.covariates[gaps]
            yield gaps, binomial, [replace(own, numbers=own.numbers + score * step) for score in scores]
    for i, (levels, category) in enumerate(zip(design.levels_of(rows), design.categories, strict=True)):
        if len(gaps := np.flatnonzero(levels < 0)):
            own = whole.covariates[gaps]
            commonest = np.argsort(-category.shares, kind="stable")[:_MOST_LEVELS]
            labels = (Labels(np.full(len(gaps), level), category.levels) for level in commonest)
            options = ((*own.categories[:i], each, *own.categories[i + 1 :]) for each in labels)
            yield gaps, category.shares[commonest], [replace(own, categories=each) for each in options]


def filled(design: Design, rows: Rows) -> Rows:
    """Put the mean, or the commonest level, in each gap."""
    assert rows.covariates is not None
    numbers = np.where(np.isnan(rows.covariates.numbers), design.mean, rows.covariates.numbers)
    categories = tuple(
        Labels(np.where(levels < 0, category.shares.argmax(), levels), category.levels)
        for levels, category in zip(design.levels_of(rows), design.categories, strict=True)
    )
    return replace(rows, covariates=Covariates(rows.covariates.names, numbers, categories))
