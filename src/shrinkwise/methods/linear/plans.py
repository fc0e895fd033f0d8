"""Each linear method's plan: which sums it gathers, and which of `estimators` it hands them to."""

from dataclasses import replace
from functools import partial

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.core.matrix import inverse
from shrinkwise.core.plan import Plan
from shrinkwise.core.rows import Rows
from shrinkwise.errors import InputError
from shrinkwise.estimators.dersimonian_laird import dersimonian_laird
from shrinkwise.estimators.george import george
from shrinkwise.estimators.james_stein import james_stein
from shrinkwise.estimators.likelihood import ml, reml, spread_se
from shrinkwise.estimators.minimax import minimax
from shrinkwise.estimators.moments import moments
from shrinkwise.estimators.pooled import ols, wls
from shrinkwise.estimators.shrinkage import Estimator, InverseVariance, Solution
from shrinkwise.estimators.ure import ure
from shrinkwise.estimators.ure_monotone import ure_monotone
from shrinkwise.methods.linear import fitting
from shrinkwise.methods.linear.conjugate_ml import conjugate_ml
from shrinkwise.methods.linear.fitting import Fitted, assemble, fit_linear, fit_on_bins, plain_terms
from shrinkwise.methods.problem import Problem
from shrinkwise.prior.predictor import Predictor
from shrinkwise.rules.linear import LinearRule
from shrinkwise.rules.raw import RawRule
from shrinkwise.summaries.bins import EXACT_ROWS, Terms


def fit_ure(problem: Problem, estimator: Estimator = ure, exact: int = EXACT_ROWS) -> Plan[LinearRule]:
    """`estimator` minimises the unbiased estimate of risk over some class of shrinkage."""
    estimator = fitting.needing_variances(estimator, problem.family)
    if problem.toward in ("ols", "wls"):
        return _fit_toward_projection(problem, estimator, exact)
    return fit_linear(
        problem, estimator, lambda target, rows: plain_terms(target, rows, rows.loss_weight), exact
    )


def fit_ure_monotone(problem: Problem) -> Plan[LinearRule]:
    """A step can fall between any two rows, so this rule gains more from exact bins than smooth ones do."""
    return fit_ure(problem, ure_monotone, exact=100_000)


def _fit_toward_projection(problem: Problem, estimator: Estimator, exact: int) -> Plan[LinearRule]:
    """A row is part of its own target, so its variance counts for only 1 − leverage."""
    regression = yield from fit_on_bins(problem, wls if problem.toward == "wls" else ols, exact=exact)
    family, own, weights = problem.family, regression.bins, regression.solution.weights
    target = replace(regression.target, covariance=inverse(own.grams.weighted(weights)))

    def terms(rows: Rows) -> Terms:
        at, variance = target.at(rows), family.unbiased_variance(rows.value, rows.noise)
        leverage = at.linear_variance * (own.noise[0] / rows.noise if problem.toward == "wls" else 1)
        return Terms(rows.value - at.mean, variance * (1 - leverage), rows.loss_weight)

    if problem.overview.anchor.loss_weight is None and (family.has_constant_variance or own.width == 1):
        # The rows of a bin share their variance or their leverage, so no second pass is needed.
        leverage = weights * own.grams.traces(target.covariance) / np.maximum(own.count, 1)
        bins = replace(own.without_columns(), variance=own.variance * (1 - leverage))
    else:
        bins = yield from fitting.bin_rows(problem, terms, 0, exact)
    found = estimator(bins)
    # The working prior and the target's errors come from the regression's own, unweighted bins.
    noise, tuned = bins.noise[: len(found.factors)], found.tuned.sum(axis=0) * own.count / own.rows
    factors = found.factors if noise.ndim == 2 else np.interp(own.noise, noise, found.factors)
    solution = Solution(found.shrinkage, factors, weights, tuned)
    return (yield from assemble(problem, Fitted(regression.target, own, solution)))


def fit_ml(problem: Problem) -> Plan[LinearRule]:
    """A constant variance makes the likelihood a function of the bins. Otherwise it needs the rows."""
    return fit_linear(problem, ml) if problem.family.has_constant_variance else conjugate_ml(problem)


def fit_reml(problem: Problem) -> Plan[LinearRule]:
    fitted = yield from fit_on_bins(problem, reml)
    rule = yield from assemble(problem, fitted)
    return replace(rule, spread_se=spread_se(fitted.bins, rule.spread))


def fit_moments(problem: Problem) -> Plan[LinearRule]:
    overview, start = problem.overview, fitting.starting_target(problem)
    typical = None if start.is_constant else (yield from fitting.typical_mean(problem))

    def mean(steps: Array) -> Values:
        return start.to_mean((start.coefficients + steps)[..., 0]) if typical is None else typical

    def terms(target: Predictor, rows: Rows) -> Terms:
        """Over a wide span the noisiest few bins make up the mean variance, so it is summed row by row."""
        plain, is_narrow = plain_terms(target, rows), np.all(overview.most_noise < 100 * overview.least_noise)
        return plain if is_narrow else replace(plain, variance=plain.variance.copy())

    estimator = fitting.needing_variances(partial(moments, family=problem.family, mean=mean), problem.family)
    return (yield from fit_linear(problem, estimator, terms))


def fit_dersimonian_laird(problem: Problem) -> Plan[LinearRule]:
    typical = yield from fitting.typical_mean(problem)
    return (yield from fit_linear(problem, lambda bins: dersimonian_laird(bins, problem.family, typical)))


def fit_james_stein(problem: Problem, ceiling: float = 1) -> Plan[LinearRule]:
    target = fitting.starting_target(problem)
    if target.leading:
        return _fit_george(problem, target, ceiling)
    problem.require_rows(target.width + 3)
    return fit_linear(problem, partial(james_stein, ceiling=ceiling, df=problem.common_df))


def _fit_george(problem: Problem, target: Predictor, ceiling: float) -> Plan[LinearRule]:
    """An average of rules toward each biased estimate is itself one linear rule, toward a blend of them."""
    if problem.design.names:
        raise InputError(
            'James-Stein toward several biased estimates takes no covariates; use "ure" or "auto"'
        )
    problem.require_rows(3)
    distances = yield lambda rows: np.square(rows.value - target.biased(rows)) @ (1 / rows.noise)
    moves = george(distances, problem.overview.count, ceiling, problem.common_df)
    blend = replace(target, coefficients=(moves[:-1] - moves[-1]) / moves.sum())
    bins = yield from fitting.residual_bins(problem, blend)
    solution = Solution.constant(bins, moves.sum(), np.ones_like(bins.noise))
    return (yield from assemble(problem, Fitted(blend, bins, solution)))


def fit_minimax(problem: Problem) -> Plan[LinearRule]:
    if fitting.starting_target(problem).width:
        raise InputError('method "minimax" needs a fixed target: one biased estimate, and no covariates')
    problem.require_rows(3)
    return fit_linear(problem, partial(minimax, df=problem.common_df), _over_loss_weights)


def _over_loss_weights(target: Predictor, rows: Rows) -> Terms:
    if rows.loss_weight is not None and not rows.loss_weight.all():
        raise InputError('method "minimax" needs every loss weight to be above 0')
    return plain_terms(target, rows, None if rows.loss_weight is None else 1 / rows.loss_weight)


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
