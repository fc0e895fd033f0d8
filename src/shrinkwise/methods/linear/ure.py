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
from shrinkwise.methods.linear import fitting
from shrinkwise.methods.linear.fitting import Fitted, Solution, Solve
from shrinkwise.methods.linear.pooled import least_squares
from shrinkwise.methods.problem import Problem
from shrinkwise.prior.predictor import Predictor
from shrinkwise.rules.linear import LinearRule
from shrinkwise.summaries.bins import EXACT_ROWS, Bins, Terms


def ure(problem: Problem) -> Plan[LinearRule]:
    return minimise_risk(problem, best_conjugate)


def best_conjugate(bins: Bins) -> Solution:
    unit_variance = np.abs(bins.variance).sum() / (bins.weight @ bins.noise)
    spread = fitting.best_spread(_risk, bins, fitting.widest_spread(bins, unit_variance or 1))
    # Not shrinking at all scores 0.
    return fitting.conjugate(bins, spread if _risk(bins, np.array([spread]))[0] <= 0 else np.inf, power=2)


def _risk(bins: Bins, spreads: Array) -> Array:
    """For a given spread, the best target is the regression whose weights are the squared shrinkage."""
    shrinkage = bins.noise / (bins.noise + spreads[:, None])
    largest = shrinkage[:, -1]
    _, squares = bins.regress(np.square(shrinkage / largest[:, None]))
    return largest * (largest * squares) - 2 * (shrinkage @ bins.variance)


def minimise_risk(problem: Problem, solve: Solve, exact: int = EXACT_ROWS) -> Plan[LinearRule]:
    """Fit by `solve`, which minimises the risk over some class of shrinkage, toward the problem's target."""
    typical = yield from fitting.typical_mean(problem)
    if problem.toward not in ("ols", "wls"):
        fitted = yield from fitting.fit_on_bins(problem, solve, _loss_terms, exact, needs_variances=True)
        return (yield from fitting.assemble(problem, fitted, typical))

    regression = yield from fitting.fit_on_bins(problem, partial(least_squares, problem.toward), exact=exact)
    bins = fitting.with_variances(problem.family, (yield from _about_projection(problem, regression, exact)))
    solution = solve(bins)
    # The working prior and the target's errors come from the regression's own, unweighted bins.
    factors = np.interp(regression.bins.noise, bins.noise, solution.factors)
    tuned = np.sum(solution.tuned) * regression.bins.count / problem.overview.count
    both = replace(regression.solution, shrinkage=solution.shrinkage, factors=factors, tuned=tuned)
    return (yield from fitting.assemble(problem, replace(regression, solution=both), typical))


def _loss_terms(target: Predictor, rows: Rows) -> Terms:
    return replace(fitting.plain_terms(target, rows), weight=rows.loss_weight)


def _about_projection(problem: Problem, regression: Fitted, exact: int) -> Plan[Bins]:
    """A row is part of its own target, so its variance counts for only 1 − leverage."""
    bins, weights = regression.bins, regression.solution.weights
    bread = inverse(bins.grams.weighted(weights))
    if problem.overview.anchor.loss_weight is None and (
        problem.family.has_constant_variance or bins.width == 1
    ):
        # The rows of a bin share their variance or their leverage, so no second pass is needed.
        leverage = weights * bins.grams.traces(bread) / bins.count
        return replace(bins.without_columns(), variance=bins.variance * (1 - leverage))

    def terms(target: Predictor, rows: Rows) -> Terms:
        plain, matrix = fitting.residual_terms(target, rows), target.at(rows).matrix
        leverage = bread.sum() if matrix is None else matrix.quadratic(bread)
        if problem.toward == "wls":
            leverage = leverage * bins.noise[0] / rows.noise
        return Terms(plain.residual, plain.variance * (1 - leverage), rows.loss_weight)

    return (yield from fitting.bin_rows(problem, regression.target, terms, 0, exact))
