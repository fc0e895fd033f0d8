"""Minimise an unbiased estimate of the risk (Xie, Kou & Brown 2012, 2016; Kou & Yang 2017).

For shrinkage b, residual r and variance A, that estimate is Σ[b²r² + A − 2bA]. Its middle term doesn't
depend on the rule, and is left out here.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.matrix import inverse
from shrinkwise.core.plan import Plan
from shrinkwise.core.rows import Rows
from shrinkwise.families import Family
from shrinkwise.methods.linear import fitting
from shrinkwise.methods.linear.fitting import Solution, Solve
from shrinkwise.methods.linear.pooled import least_squares
from shrinkwise.methods.problem import Problem, TooFewRows
from shrinkwise.methods.search import in_batches, minimise
from shrinkwise.rules.linear import LinearRule
from shrinkwise.rules.target import Target
from shrinkwise.summaries.bins import EXACT_ROWS, Bins, Terms


def ure(problem: Problem) -> Plan[LinearRule]:
    return minimise_risk(problem, best_conjugate)


def best_conjugate(bins: Bins) -> Solution:
    """For a given spread, the best target is the regression whose weights are the squared shrinkage."""

    def risk(spreads: Array) -> Array:
        shrinkage = bins.noise / (bins.noise + spreads[:, None])
        largest = shrinkage[:, -1]
        _, squares = bins.regress(np.square(shrinkage / largest[:, None]))
        return largest * (largest * squares) - 2 * (shrinkage @ bins.variance)

    unit_variance = np.abs(bins.variance).sum() / (bins.weight @ bins.noise)
    widest = fitting.widest_spread(bins, unit_variance or 1)
    spread = minimise(in_batches(risk, len(bins.noise)), bins.noise[0], widest)
    # Not shrinking at all scores 0.
    return fitting.conjugate(bins, spread if risk(np.array([spread]))[0] <= 0 else np.inf, power=2)


def minimise_risk(problem: Problem, solve: Solve, exact: int = EXACT_ROWS) -> Plan[LinearRule]:
    """Fit by `solve`, which minimises the risk over some class of shrinkage, toward the problem's target."""
    typical = yield from fitting.typical_mean(problem)
    if problem.toward not in ("ols", "wls"):
        fitted = yield from fitting.fit_on_bins(problem, solve, _loss_terms, exact)
        return fitting.assemble(problem, fitted, typical)

    regression = yield from fitting.fit_on_bins(problem, partial(least_squares, problem.toward), exact=exact)
    bread = inverse(regression.bins.grams.weighted(regression.solution.weights))
    least_noise = regression.bins.noise[0] if problem.toward == "wls" else None
    terms = partial(_projected_terms, bread, least_noise)
    bins = yield from fitting.bin_rows(problem, regression.target, terms, 0, exact)
    if not bins.weight.any():
        raise TooFewRows
    solution = solve(bins)
    # The working prior and the target's errors come from the regression's own, unweighted bins.
    factors = np.interp(regression.bins.noise, bins.noise, solution.factors)
    tuned = np.sum(solution.tuned) * regression.bins.count / problem.overview.count
    both = replace(regression.solution, shrinkage=solution.shrinkage, factors=factors, tuned=tuned)
    return fitting.assemble(problem, replace(regression, solution=both), typical)


def usable_rows(family: Family, rows: Rows) -> Array | None:
    """A weight of 0 for each row whose variance has no unbiased estimate; None if there is no such row."""
    if family.coefficients[2] >= 0 or family.can_estimate_variance(rows.noise.max()):
        return None
    return family.can_estimate_variance(rows.noise).astype(float)


def _loss_weights(target: Target, rows: Rows) -> Array | None:
    usable = usable_rows(target.family, rows)
    if usable is None or rows.loss_weight is None:
        return rows.loss_weight if usable is None else usable
    return usable * rows.loss_weight


def _loss_terms(target: Target, rows: Rows) -> Terms:
    return replace(fitting.plain_terms(target, rows), weight=_loss_weights(target, rows))


def _projected_terms(bread: Array, least_noise: float | None, target: Target, rows: Rows) -> Terms:
    """A row is part of its own target, so its variance counts for only 1 − leverage."""
    terms, matrix = fitting.residual_terms(target, rows), target.matrix(rows)
    leverage = bread.sum() if matrix is None else matrix.quadratic(bread)
    if least_noise is not None:
        leverage = leverage * least_noise / rows.noise
    return Terms(terms.residual, terms.variance * (1 - leverage), _loss_weights(target, rows))
