"""The member of a class of linear rules that has the least loss, given the true values.

With error e = value − truth and residual r, the loss Σ(e − b·r)² is Σ[b²r² − 2b·e·r] and a constant:
the unbiased estimate of risk, with e·r in place of the variance. A fitted target adds a term in Xᵀe.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.core.matrix import solve
from shrinkwise.core.newton import iterations
from shrinkwise.core.plan import Plan, gather
from shrinkwise.core.rows import Rows
from shrinkwise.core.search import in_batches, minimise
from shrinkwise.estimators.shrinkage import Conjugate, Monotone, Shrinkage
from shrinkwise.estimators.ure_monotone import isotonic_shrinkage
from shrinkwise.methods.linear.plans import fit_ure, fit_ure_monotone
from shrinkwise.methods.problem import Problem
from shrinkwise.rules.linear import LinearRule
from shrinkwise.summaries.bins import Bins, Terms, exact_bins

_MOST_ROUNDS = 5000


@dataclass(frozen=True)
class _Loss:
    """The loss, less that of the raw values, for any shrinkage of each bin and any step in the target."""

    bins: Bins
    errors: Array
    """Xᵀe, as bins × columns."""
    reach: Array
    """How far a lone intercept can step before it leaves the family's range."""

    def profile(self, shrinkage: Array) -> tuple[Array, Array]:
        """The best step and the loss there, for a shrinkage or each of a stack of them."""
        bins, weights = self.bins, shrinkage**2
        gram, pull = bins.grams.weighted(weights), weights @ bins.cross - shrinkage @ self.errors
        step = np.clip(solve(gram, pull[..., None])[..., 0], self.reach[0], self.reach[1])
        gain = np.vecdot(step, 2 * pull - (gram @ step[..., None])[..., 0])
        return step, weights @ bins.squares - 2 * (shrinkage @ bins.variance) - gain

    def conjugate(self, spread: Values) -> tuple[Array, Array]:
        """`profile`, at b = noise/(noise + spread)."""
        return self.profile(self.bins.noise / (self.bins.noise + spread))

    def best_spread(self) -> float:
        bins = self.bins
        profile = in_batches(lambda spreads: self.conjugate(spreads[:, None])[1], len(bins.noise))
        return minimise(profile, bins.noise[0], 1e3 * bins.widest_spread(bins.unit_variance))


_Search: TypeAlias = Callable[[_Loss], Iterator[tuple[Shrinkage, Array]]]
"""Yields candidates: a shrinkage, and a step in the target's coefficients."""


def conjugate_oracle(problem: Problem) -> Plan[LinearRule]:
    estimated = yield from fit_ure(problem)
    return _least_loss(problem, (yield from gather()), _conjugate, estimated)


def monotone_oracle(problem: Problem) -> Plan[LinearRule]:
    estimated, parametric = (yield from fit_ure_monotone(problem)), (yield from conjugate_oracle(problem))
    return _least_loss(problem, (yield from gather()), _monotone, estimated, parametric)


def _least_loss(problem: Problem, rows: Rows, search: _Search, *estimated: LinearRule) -> LinearRule:
    """The sums can't see which targets will be clipped to the range, so candidates are judged on the rows."""
    first, truth, family = estimated[0], rows.truth, problem.family
    assert truth is not None
    error, width = rows.value - truth, first.target.width if problem.toward == "fitted" else 0

    def true_loss(rule: LinearRule) -> float:
        return float(np.average(np.square(rule.estimate(rows) - truth), weights=rows.loss_weight))

    def candidates(start: LinearRule, clipped: bool) -> Iterator[LinearRule]:
        target, at = start.target, start.target.at(rows)
        residual, matrix = rows.value - (at.mean if clipped else at.linear), at.matrix if width else None
        if clipped and matrix:
            # A target that is clipped to the range doesn't move with the coefficients.
            moves = at.linear == at.mean
            slots = tuple(np.where(moves, slot, matrix.width) for slot in matrix.slots)
            matrix = replace(matrix, numbers=matrix.numbers * moves, slots=slots)
        terms = Terms(residual, residual * error, rows.loss_weight, matrix)
        errors = exact_bins(rows, replace(terms, residual=error), width).cross
        reach = np.array([-np.inf, np.inf])
        reach = family.inside(reach, problem.margin) - target.coefficients[0] if width == 1 else reach
        for shrinkage, step in search(_Loss(exact_bins(rows, terms, width), errors, reach)):
            moved = replace(target, coefficients=target.coefficients + step) if width else target
            yield replace(start, target=moved, shrinkage=shrinkage)

    best = min([*estimated, *candidates(first, clipped=not width)], key=true_loss)
    if width > 1 and np.isfinite(family.range).any():
        for _ in iterations(_MOST_ROUNDS, "the oracle's clipped target"):
            previous, best = best, min([best, *candidates(best, clipped=True)], key=true_loss)
            if true_loss(best) >= true_loss(previous) * (1 - 1e-6):
                break
    spread = first.spread
    if isinstance(best.shrinkage, Conjugate):
        typical = np.mean(best.target.at(problem.overview.anchor).mean)
        spread = float(family.prior_variance(typical, best.shrinkage.spread))
    return LinearRule(best.target, best.shrinkage, replace(first.working, centre=first.target), spread, 0.0)


def _conjugate(loss: _Loss) -> Iterator[tuple[Shrinkage, Array]]:
    spread = loss.best_spread()
    yield Conjugate(spread), loss.conjugate(spread)[0]
    yield Conjugate(np.inf), np.zeros(loss.bins.width)


def _monotone(loss: _Loss) -> Iterator[tuple[Shrinkage, Array]]:
    """Alternate between shrinkage and target. That can stop at a local minimum, so start more than once."""
    bins = loss.bins
    spreads = (loss.best_spread(), 0, 10 * bins.noise[-1]) if bins.width else ()
    for step in np.zeros(bins.width), *(loss.conjugate(spread)[0] for spread in spreads):
        least: Values = np.inf
        for _ in iterations(_MOST_ROUNDS, "the oracle's monotone shrinkage"):
            factors = isotonic_shrinkage(bins.variance - loss.errors @ step, bins.squares_after(step))
            if not bins.width or not factors.any():
                break
            # The target may recede for ever as the shrinkage fades, so it is the loss that must settle.
            previous, (step, least) = least, loss.profile(factors)
            if previous - least <= 1e-7 * abs(least):
                break
        yield Monotone(*bins.lookup(factors)), step
