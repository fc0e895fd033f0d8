"""The member of a class of linear rules that has the least loss, given the true values.

With error e = value − truth and residual r, the loss Σ(e − b·r)² is Σ[b²r² − 2b·e·r] and a constant:
the unbiased estimate of risk, with e·r in place of the variance. A fitted target adds a term in Xᵀe.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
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
from shrinkwise.methods.linear.fitting import RowTerms
from shrinkwise.methods.linear.plans import fit_ure, fit_ure_monotone
from shrinkwise.methods.problem import Problem
from shrinkwise.prior.predictor import Predictor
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


_Search: TypeAlias = Callable[[_Loss], Iterator[tuple[Shrinkage, Array]]]


def conjugate_oracle(problem: Problem) -> Plan[LinearRule]:
    return (yield from _least_loss(problem, (yield from fit_ure(problem)), _conjugate))


def monotone_oracle(problem: Problem) -> Plan[LinearRule]:
    parametric = yield from conjugate_oracle(problem)
    return (yield from _least_loss(problem, (yield from fit_ure_monotone(problem)), _monotone, parametric))


def _least_loss(
    problem: Problem, estimated: LinearRule, search: _Search, *rivals: LinearRule
) -> Plan[LinearRule]:
    """The sums can't see which targets will be clipped to the range, so candidates are judged on the rows."""
    true_loss = partial(_true_loss, (yield from gather()))
    found = yield from _candidates(
        problem, estimated, search, _free_terms if problem.toward == "fitted" else _fixed_terms
    )
    best = min([estimated, *rivals, *found], key=true_loss)
    may_clip = (
        problem.toward == "fitted" and best.target.width > 1 and np.isfinite(problem.family.range).any()
    )
    for _ in iterations(_MOST_ROUNDS, "the oracle's clipped target") if may_clip else ():
        found = yield from _candidates(problem, best, search, _clipped_terms)
        previous, best = best, min([best, *found], key=true_loss)
        if true_loss(best) >= true_loss(previous) * (1 - 1e-6):
            break
    spread = estimated.spread
    if isinstance(best.shrinkage, Conjugate):
        typical = np.mean(best.target.at(problem.overview.anchor).mean)
        spread = float(problem.family.prior_variance(typical, best.shrinkage.spread))
    working = replace(estimated.working, centre=estimated.target)
    return LinearRule(best.target, best.shrinkage, working, spread, 0.0)


def _candidates(
    problem: Problem, start: LinearRule, search: _Search, row_terms: RowTerms
) -> Plan[list[LinearRule]]:
    target = start.target
    width = target.width if problem.toward == "fitted" else 0
    terms = partial(row_terms, target)
    bins = yield from exact_bins(terms, width)
    errors = yield from exact_bins(lambda rows: replace(terms(rows), residual=_error(rows)), width)
    reach = np.array([-np.inf, np.inf])
    if width == 1:
        reach = problem.family.inside(reach, problem.margin) - target.coefficients[0]
    return [
        replace(
            start,
            target=replace(target, coefficients=target.coefficients + step) if width else target,
            shrinkage=shrinkage,
        )
        for shrinkage, step in search(_Loss(bins, errors.cross, reach))
    ]


def _conjugate(loss: _Loss) -> Iterator[tuple[Shrinkage, Array]]:
    bins = loss.bins
    spread = _best_spread(loss)
    yield Conjugate(spread), loss.profile(bins.noise / (bins.noise + spread))[0]
    yield Conjugate(np.inf), np.zeros(bins.width)


def _best_spread(loss: _Loss) -> float:
    noise = loss.bins.noise
    profile = in_batches(lambda spreads: loss.profile(noise / (noise + spreads[:, None]))[1], len(noise))
    unit_variance = np.abs(loss.bins.variance).sum() / (loss.bins.weight @ noise)
    return minimise(profile, noise[0], 1e3 * loss.bins.widest_spread(unit_variance))


def _monotone(loss: _Loss) -> Iterator[tuple[Shrinkage, Array]]:
    """Alternate between shrinkage and target. That can stop at a local minimum, so start more than once."""
    bins, starts = loss.bins, [np.zeros(loss.bins.width)]
    if bins.width:
        spreads = _best_spread(loss), 0, 10 * bins.noise[-1]
        starts += [loss.profile(bins.noise / (bins.noise + spread))[0] for spread in spreads]
    for step in starts:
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


def _free_terms(target: Predictor, rows: Rows) -> Terms:
    at = target.at(rows)
    residual = rows.value - at.linear
    return Terms(residual, residual * _error(rows), rows.loss_weight, at.matrix)


def _fixed_terms(target: Predictor, rows: Rows) -> Terms:
    residual = rows.value - target.at(rows).mean
    return Terms(residual, residual * _error(rows), rows.loss_weight)


def _clipped_terms(target: Predictor, rows: Rows) -> Terms:
    """A target that is clipped to the range doesn't move with the coefficients."""
    at = target.at(rows)
    matrix, moves = at.matrix, at.linear == at.mean
    assert matrix is not None
    slots = tuple(np.where(moves, slot, matrix.width) for slot in matrix.slots)
    return replace(
        _fixed_terms(target, rows), matrix=replace(matrix, numbers=matrix.numbers * moves, slots=slots)
    )


def _error(rows: Rows) -> Array:
    assert rows.truth is not None
    return rows.value - rows.truth


def _true_loss(rows: Rows, rule: LinearRule) -> float:
    assert rows.truth is not None
    return float(np.average(np.square(rule.estimate(rows) - rows.truth), weights=rows.loss_weight))
