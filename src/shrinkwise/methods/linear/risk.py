"""Gather the sums behind the unbiased estimate of risk, toward any kind of target."""

from dataclasses import replace

import numpy as np

from shrinkwise.core.matrix import inverse
from shrinkwise.core.plan import Plan
from shrinkwise.core.rows import Rows
from shrinkwise.estimators.pooled import ols, wls
from shrinkwise.estimators.shrinkage import Estimator
from shrinkwise.methods.linear.fitting import (
    Fitted,
    assemble,
    bin_rows,
    fit_on_bins,
    plain_terms,
    with_variances,
)
from shrinkwise.methods.problem import Problem
from shrinkwise.prior.predictor import Predictor
from shrinkwise.rules.linear import LinearRule
from shrinkwise.summaries.bins import EXACT_ROWS, Bins, Terms


def minimise_risk(problem: Problem, estimator: Estimator, exact: int = EXACT_ROWS) -> Plan[LinearRule]:
    """`estimator` minimises the risk over some class of shrinkage."""
    if problem.toward not in ("ols", "wls"):
        fitted = yield from fit_on_bins(problem, estimator, _loss_terms, exact, needs_variances=True)
        return (yield from assemble(problem, fitted))

    regression = yield from fit_on_bins(problem, wls if problem.toward == "wls" else ols, exact=exact)
    bins = with_variances(problem.family, (yield from _about_projection(problem, regression, exact)))
    solution = estimator(bins)
    # The working prior and the target's errors come from the regression's own, unweighted bins.
    own = regression.bins
    factors = solution.factors if bins.noise.ndim == 2 else np.interp(own.noise, bins.noise, solution.factors)
    tuned = solution.tuned.sum(axis=0) * own.count / own.rows
    both = replace(solution, factors=factors, weights=regression.solution.weights, tuned=tuned)
    return (yield from assemble(problem, replace(regression, solution=both)))


def _loss_terms(target: Predictor, rows: Rows) -> Terms:
    return replace(plain_terms(target, rows), weight=rows.loss_weight)


def _about_projection(problem: Problem, regression: Fitted, exact: int) -> Plan[Bins]:
    """A row is part of its own target, so its variance counts for only 1 − leverage."""
    family, bins, weights = problem.family, regression.bins, regression.solution.weights
    bread = inverse(bins.grams.weighted(weights))
    if problem.overview.anchor.loss_weight is None and (family.has_constant_variance or bins.width == 1):
        # The rows of a bin share their variance or their leverage, so no second pass is needed.
        leverage = weights * bins.grams.traces(bread) / np.maximum(bins.count, 1)
        return replace(bins.without_columns(), variance=bins.variance * (1 - leverage))

    def terms(target: Predictor, rows: Rows) -> Terms:
        at, variance = target.at(rows), family.unbiased_variance(rows.value, rows.noise)
        leverage = at.linear_variance * (bins.noise[0] / rows.noise if problem.toward == "wls" else 1)
        return Terms(rows.value - at.mean, variance * (1 - leverage), rows.loss_weight)

    return (yield from bin_rows(problem, replace(regression.target, covariance=bread), terms, 0, exact))
