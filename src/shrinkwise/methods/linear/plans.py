"""Each linear method's plan: which sums it gathers, and which of `estimators` it hands them to."""

from dataclasses import replace
from functools import partial

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.core.plan import Plan
from shrinkwise.core.rows import Rows
from shrinkwise.errors import InputError
from shrinkwise.estimators import likelihood
from shrinkwise.estimators.dersimonian_laird import dersimonian_laird
from shrinkwise.estimators.george import george
from shrinkwise.estimators.james_stein import james_stein
from shrinkwise.estimators.minimax import minimax
from shrinkwise.estimators.moments import moments
from shrinkwise.estimators.pooled import ols, wls
from shrinkwise.estimators.shrinkage import InverseVariance, Solution
from shrinkwise.estimators.ure import ure
from shrinkwise.estimators.ure_monotone import ure_monotone
from shrinkwise.methods.linear.conjugate_ml import conjugate_ml
from shrinkwise.methods.linear.fitting import (
    Fitted,
    assemble,
    bin_rows,
    fit_linear,
    fit_on_bins,
    plain_terms,
    require_rows,
    starting_target,
    typical_mean,
)
from shrinkwise.methods.linear.risk import minimise_risk
from shrinkwise.methods.problem import Problem
from shrinkwise.prior.predictor import Predictor
from shrinkwise.rules.linear import LinearRule
from shrinkwise.rules.raw import RawRule
from shrinkwise.summaries.bins import Terms


def fit_ure(problem: Problem) -> Plan[LinearRule]:
    return minimise_risk(problem, ure)


def fit_ure_monotone(problem: Problem) -> Plan[LinearRule]:
    """A step can fall between any two rows, so this rule gains more from exact bins than smooth ones do."""
    return minimise_risk(problem, ure_monotone, exact=100_000)


def fit_ml(problem: Problem) -> Plan[LinearRule]:
    """A constant variance makes the likelihood a function of the bins. Otherwise it needs the rows."""
    return (
        fit_linear(problem, likelihood.ml) if problem.family.has_constant_variance else conjugate_ml(problem)
    )


def fit_reml(problem: Problem) -> Plan[LinearRule]:
    fitted = yield from fit_on_bins(problem, likelihood.reml)
    rule = yield from assemble(problem, fitted)
    return replace(rule, spread_se=likelihood.spread_se(fitted.bins, rule.spread))


def fit_moments(problem: Problem) -> Plan[LinearRule]:
    overview, start = problem.overview, starting_target(problem)
    typical = None if start.is_constant else (yield from typical_mean(problem))

    def mean(steps: Array) -> Values:
        return start.to_mean((start.coefficients + steps)[..., 0]) if typical is None else typical

    def terms(target: Predictor, rows: Rows) -> Terms:
        """Over a wide span the noisiest few bins make up the mean variance, so it is summed row by row."""
        plain, is_narrow = plain_terms(target, rows), np.all(overview.most_noise < 100 * overview.least_noise)
        return plain if is_narrow else replace(plain, variance=plain.variance.copy())

    estimator = partial(moments, family=problem.family, mean=mean)
    return (
        yield from assemble(
            problem, (yield from fit_on_bins(problem, estimator, terms, needs_variances=True))
        )
    )


def fit_dersimonian_laird(problem: Problem) -> Plan[LinearRule]:
    typical = yield from typical_mean(problem)
    return (yield from fit_linear(problem, lambda bins: dersimonian_laird(bins, problem.family, typical)))


def fit_james_stein(problem: Problem, ceiling: float = 1) -> Plan[LinearRule]:
    target = starting_target(problem)
    if target.leading:
        return _fit_george(problem, target, ceiling)
    require_rows(problem, target.width + 3)
    return fit_linear(problem, partial(james_stein, ceiling=ceiling, df=problem.common_df))


def _fit_george(problem: Problem, target: Predictor, ceiling: float) -> Plan[LinearRule]:
    """An average of rules toward each biased estimate is itself one linear rule, toward a blend of them."""
    if problem.design.names:
        raise InputError(
            'James-Stein toward several biased estimates takes no covariates; use "ure" or "auto"'
        )
    require_rows(problem, 3)
    distances = yield lambda rows: np.square(rows.value - target.biased(rows)) @ (1 / rows.noise)
    moves = george(distances, problem.overview.count, ceiling, problem.common_df)
    blend = replace(target, coefficients=(moves[:-1] - moves[-1]) / moves.sum())
    bins = yield from bin_rows(problem, blend)
    solution = Solution.constant(bins, moves.sum(), np.ones_like(bins.noise))
    return (yield from assemble(problem, Fitted(blend, bins, solution)))


def fit_minimax(problem: Problem) -> Plan[LinearRule]:
    if starting_target(problem).width:
        raise InputError('method "minimax" needs a fixed target: one biased estimate, and no covariates')
    require_rows(problem, 3)
    fitted = yield from fit_on_bins(problem, partial(minimax, df=problem.common_df), _over_loss_weights)
    return (yield from assemble(problem, fitted))


def _over_loss_weights(target: Predictor, rows: Rows) -> Terms:
    if rows.loss_weight is not None and not rows.loss_weight.all():
        raise InputError('method "minimax" needs every loss weight to be above 0')
    return replace(
        plain_terms(target, rows), weight=None if rows.loss_weight is None else 1 / rows.loss_weight
    )


def fit_pooled(problem: Problem) -> Plan[LinearRule]:
    return fit_linear(problem, wls if problem.toward == "wls" else ols)


def fit_naive(problem: Problem) -> Plan[RawRule]:
    return RawRule(problem.family, (yield from fit_pooled(problem)))


def fit_inverse_variance(problem: Problem) -> Plan[LinearRule]:
    """Weight each estimate by its precision, as if none were biased. The errors reported allow for a bias."""
    anchor = problem.overview.anchor
    if anchor.target_noise is None:
        raise InputError(
            'method "inverse-variance" needs the standard error of each biased estimate: biased_se'
        )
    if problem.design.names:
        raise InputError('method "inverse-variance" takes no covariates')
    unblended = replace(problem, overview=replace(problem.overview, anchor=replace(anchor, biased=None)))
    return replace((yield from fit_pooled(unblended)), shrinkage=InverseVariance())
