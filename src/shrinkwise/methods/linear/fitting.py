"""The steps that linear methods share: bin the rows, call an estimator on the bins, and assemble the rule."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias, cast

import numpy as np

from shrinkwise.core.arrays import Array, Values, dot
from shrinkwise.core.matrix import inverse
from shrinkwise.core.newton import iterations
from shrinkwise.core.plan import Plan, gather
from shrinkwise.core.rows import Rows
from shrinkwise.estimators.shrinkage import Conjugate, Estimator, Solution
from shrinkwise.families import Family
from shrinkwise.methods.linear.working_prior import working_prior
from shrinkwise.methods.problem import Problem, TooFewRows
from shrinkwise.prior.predictor import Blend, Offset, Predictor
from shrinkwise.rules.linear import LinearRule
from shrinkwise.summaries.bins import (
    EXACT_ROWS,
    Bins,
    Terms,
    Weigh,
    exact_bins,
    grid_bins,
    is_wide,
    weighted_bins,
)

RowTerms: TypeAlias = Callable[[Predictor, Rows], Terms]


@dataclass(frozen=True)
class Fitted:
    target: Predictor
    bins: Bins
    """Of the residuals about `target`."""
    solution: Solution


def starting_target(problem: Problem) -> Predictor:
    """The target to be fitted, set for now to pass through the most precise row."""
    anchor, given = problem.overview.anchor, problem.toward in ("given", "biased")
    design = problem.design.centred_on(anchor) if problem.design.names or not given else None
    blended = 0 if anchor.biased is None else anchor.biased.shape[-1] - 1
    offset: Offset = "biased" if blended else "target" if given else "none"
    coefficients = np.zeros((*anchor.value.shape[1:], blended + (design.width if design else 0)))
    if design:
        coefficients[..., blended] = anchor.value[0] - (0 if anchor.target is None else anchor.target[0])
    covariance = np.zeros((*coefficients.shape, coefficients.shape[-1]))
    leading = (Blend(blended),) if blended else ()
    return Predictor(problem.family, problem.margin, offset, design, leading, False, coefficients, covariance)


def plain_terms(target: Predictor, rows: Rows, weight: Array | None = None) -> Terms:
    """Residuals about a target that a regression is yet to move."""
    at, variance = target.at(rows), target.family.unbiased_variance(rows.value, rows.noise)
    return Terms(rows.value - (at.linear if target.width else at.mean), variance, weight, at.matrix)


def residual_bins(problem: Problem, target: Predictor) -> Plan[Bins]:
    """Of the residuals about a target that is already fitted."""

    def terms(rows: Rows) -> Terms:
        variance = problem.family.unbiased_variance(rows.value, rows.noise)
        return Terms(rows.value - target.at(rows).mean, variance)

    return bin_rows(problem, terms, 0, EXACT_ROWS)


def bin_rows(problem: Problem, terms: Callable[[Rows], Terms], width: int, exact: int) -> Plan[Bins]:
    """Exactly, up to `exact` rows."""
    if problem.overview.count > (exact if width < 10 else EXACT_ROWS):
        return (yield from grid_bins(problem.overview, terms, width))
    rows = yield from gather()
    return exact_bins(rows, terms(rows), width)


def fit_linear(
    problem: Problem, estimator: Estimator, terms: RowTerms = plain_terms, exact: int = EXACT_ROWS
) -> Plan[LinearRule]:
    """The whole of a method that needs only its estimator."""
    return (yield from assemble(problem, (yield from fit_on_bins(problem, estimator, terms, exact))))


def fit_on_bins(
    problem: Problem, estimator: Estimator, terms: RowTerms = plain_terms, exact: int = EXACT_ROWS
) -> Plan[Fitted]:
    """Fit the target and the shrinkage together, in one pass unless the bins would show in the target."""
    overview, start = problem.overview, starting_target(problem)
    problem.require_rows(start.width + 1)

    def fit(target: Predictor, expected: Weigh | None = None) -> Plan[Fitted]:
        if expected:
            bins = yield from weighted_bins(overview, partial(terms, target), target.width, expected)
        else:
            bins = yield from bin_rows(problem, partial(terms, target), target.width, exact)
        solution = estimator(bins)
        bins = bins.first(len(solution.weights))
        step = bins.regress(solution.weights).coefficients
        moved = replace(target, coefficients=target.coefficients + step)
        return Fitted(moved, bins.after(step, target.intercept), solution)

    fitted = yield from fit(start)
    # Residuals about the starting target may dwarf the noise, or the precise rows', which the sums then lose.
    is_rough = start.width > 1 and (overview.is_stiff or _move(start, fitted) > 1e6)
    if fitted.bins.grid is None:
        return (yield from fit(fitted.target)) if is_rough else fitted
    if is_rough or is_wide(overview, start.width) or _binning_error(fitted) > 1e-4:
        for _ in iterations(20, "the regression for the target"):
            before, expected = fitted.target, fitted.bins.power_law(fitted.solution.weights)
            fitted = yield from fit(before, expected)
            # Either the rows were weighted as they should have been, or the target has stopped moving.
            surprise = np.log(np.maximum(fitted.solution.weights, 1e-300) / expected(fitted.bins.noise))
            if np.abs(np.diff(surprise)).sum() < 0.1 or not _move(before, fitted) > 1e-4 / overview.count:
                break
    return fitted


def _move(before: Predictor, fitted: Fitted) -> float:
    """The weighted sum of squares by which the target moved, over that which it leaves."""
    step, weights = fitted.target.coefficients - before.coefficients, fitted.solution.weights
    return float(step @ fitted.bins.grams.weighted(weights) @ step / (weights @ fitted.bins.squares))


def _binning_error(fitted: Fitted) -> float:
    """About the most that an estimate moves, in raw standard errors, if a bin's rows share one noise."""
    bins, weights = fitted.bins, fitted.solution.weights
    assert bins.cells is not None
    sensitivity = fitted.solution.factors / np.sqrt(bins.noise * bins.unit_variance)
    # A row's own weight is spread evenly over the change from one cell to the next.
    weight_variance = np.append(0, np.diff(weights) / np.diff(bins.cells)) ** 2 / 12
    meat = bins.grams.weighted(weight_variance * bins.squares / np.maximum(bins.weight, 1e-300))
    bread = inverse(bins.grams.weighted(weights))
    of_target = np.sqrt(np.abs(bins.grams.traces(bread @ meat @ bread)) / np.maximum(bins.weight, 1e-300))
    # An outlier's noise moves the spread. It sets its bin's, unless slopes hid it at the starting target.
    between = np.maximum(weights @ (bins.squares - bins.variance) / (weights @ bins.weight), 0)
    outlying = np.maximum(bins.squares - 3 * (bins.variance + between * bins.weight), 0) * (bins.width > 1)
    of_outlier = 1e-3 * weights * outlying / (weights @ bins.squares) * np.sqrt(outlying)
    return (sensitivity * (of_target + of_outlier)).max()


def needing_variances(estimator: Estimator, family: Family) -> Estimator:
    """Show `estimator` no rows, such as single trials, whose variance has no unbiased estimate."""

    def estimate(bins: Bins) -> Solution:
        usable = family.can_estimate_variance(bins.noise)
        if np.any((bins.count * (usable & (bins.weight > 0))).sum(axis=0) <= bins.width):
            raise TooFewRows
        return estimator(bins if usable.all() else bins.first(int(usable.sum())))

    return estimate


def typical_mean(problem: Problem, target: Predictor | None = None) -> Plan[Values]:
    """Where to take the variance function: at a constant `target`, or else at the pooled target or value."""
    if problem.family.has_constant_variance:
        return 0.0
    if target and target.is_constant:
        return target.to_mean(target.coefficients[0])

    def pooled(rows: Rows) -> tuple[float, float]:
        sizes = problem.overview.least_noise / rows.noise
        return float(sizes @ (rows.value if rows.target is None else rows.target)), float(sizes.sum())

    total, size = yield pooled
    return float(problem.family.inside(total / size, problem.margin))


def assemble(problem: Problem, fitted: Fitted) -> Plan[LinearRule]:
    """Add to the estimates' rule all that its errors need: the errors of the spread and of the target."""
    family, target, bins, solution = problem.family, fitted.target, fitted.bins, fitted.solution
    typical = yield from typical_mean(problem, target)
    # Every row gets an interval, however little it counts in the loss.
    plain = bins if np.array_equal(bins.weight, bins.count) else (yield from residual_bins(problem, target))
    working = yield from working_prior(problem, target, plain, target.width)
    median = working.spreads[1]
    spread = solution.shrinkage.spread if isinstance(solution.shrinkage, Conjugate) else median
    finite = np.where(np.isfinite(spread), spread, median)

    leverage: Values = 0
    if bins.width:
        bread = inverse(bins.grams.weighted(solution.weights))
        variance = family.marginal_variance(bins.noise, typical, finite)
        target = replace(target, covariance=_sandwich(fitted, bread, variance))
        leverage = solution.weights * bins.grams.traces(bread)
    between = np.where(np.isinf(spread), family.widest(typical), family.prior_variance(typical, finite))
    optimism = _optimism(fitted, leverage)
    return LinearRule(target, solution.shrinkage, working, cast(float, between[()]), optimism)


def _sandwich(fitted: Fitted, bread: Array, variance: Array) -> Array:
    """The covariance of the target's coefficients, if a row of each bin has this variance about it."""
    bins = fitted.bins
    # Biased estimates are columns in the data's own units, so their sums could overflow with a variance.
    scaled = variance * bins.weight / np.maximum(bins.count, 1)
    scaled /= (unit := scaled.max(axis=0))
    scaled *= fitted.solution.weights**2
    return bread @ bins.grams.weighted(scaled) @ bread * unit[..., None, None]


def _optimism(fitted: Fitted, leverage: Values) -> Values:
    """A tuned parameter costs what James-Stein's does, 4·shrinkage·variance; a row's leverage, half that."""
    bins, solution = fitted.bins, fitted.solution
    leaks = 2 * solution.tuned + leverage
    leaks *= solution.factors
    leaks /= np.maximum(bins.count, 1)
    return 2 * dot(leaks, bins.variance) / bins.weight.sum(axis=0)
