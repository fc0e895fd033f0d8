"""The steps that linear methods share: bin the rows, call an estimator on the bins, and assemble the rule."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.core.grid import Grid
from shrinkwise.core.matrix import inverse, solve
from shrinkwise.core.newton import iterations
from shrinkwise.core.plan import Plan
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
    exact_bins,
    fine_grid,
    grid_bins,
    is_stiff,
    is_wide,
    refined_bins,
)


@dataclass(frozen=True)
class Fitted:
    target: Predictor
    bins: Bins
    """Of the residuals about `target`."""
    solution: Solution

    def moved(self, step: Array) -> "Fitted":
        """Add `step` to the target's coefficients."""
        target = replace(self.target, coefficients=self.target.coefficients + step)
        return Fitted(target, self.bins.after(step, target.intercept), self.solution)


RowTerms: TypeAlias = Callable[[Predictor, Rows], Terms]


def fit_linear(problem: Problem, estimator: Estimator) -> Plan[LinearRule]:
    """The whole of a method that needs only its estimator."""
    return (yield from assemble(problem, (yield from fit_on_bins(problem, estimator))))


def starting_target(problem: Problem) -> Predictor:
    """The target to be fitted, set for now to pass through the most precise row."""
    anchor, given = problem.overview.anchor, problem.toward in ("given", "biased")
    design = problem.design.centred_on(anchor) if problem.design.names or not given else None
    blended = 0 if anchor.biased is None else anchor.biased.shape[-1] - 1
    offset: Offset = "biased" if blended else "target" if given else "none"
    coefficients = np.zeros((*anchor.value.shape[1:], blended + (design.width if design else 0)))
    if design:
        coefficients[..., blended] = (
            anchor.value if anchor.target is None else anchor.value - anchor.target
        )[0]
    covariance = np.zeros((*coefficients.shape, coefficients.shape[-1]))
    leading = (Blend(blended),) if blended else ()
    return Predictor(problem.family, problem.margin, offset, design, leading, False, coefficients, covariance)


def plain_terms(target: Predictor, rows: Rows) -> Terms:
    """Every row counts once."""
    at, variance = target.at(rows), target.family.unbiased_variance(rows.value, rows.noise)
    return Terms(rows.value - (at.linear if target.width else at.mean), variance, None, at.matrix)


def residual_terms(target: Predictor, rows: Rows) -> Terms:
    """Residuals about a target that is already fitted."""
    return Terms(rows.value - target.at(rows).mean, target.family.unbiased_variance(rows.value, rows.noise))


def bin_rows(
    problem: Problem,
    target: Predictor,
    terms: RowTerms = residual_terms,
    width: int = 0,
    exact: int = EXACT_ROWS,
) -> Plan[Bins]:
    if problem.overview.count <= (exact if width < 10 else EXACT_ROWS):
        return exact_bins(partial(terms, target), width)
    return grid_bins(problem.overview, partial(terms, target), width)


def fit_on_bins(
    problem: Problem,
    estimator: Estimator,
    terms: RowTerms = plain_terms,
    exact: int = EXACT_ROWS,
    *,
    needs_variances: bool = False,
) -> Plan[Fitted]:
    """Fit the target and the shrinkage together, in one pass unless the design is wide or stiff."""

    def solved(target: Predictor, bins: Bins) -> Fitted:
        bins = with_variances(problem.family, bins) if needs_variances else bins
        solution = estimator(bins)
        return Fitted(target, bins, solution).moved(bins.regress(solution.weights).coefficients)

    overview, target = problem.overview, starting_target(problem)
    require_rows(problem, target.width + 1)
    fitted = solved(target, (yield from bin_rows(problem, target, terms, target.width, exact)))
    if fitted.bins.grid and is_wide(overview, target.width):
        for _ in iterations(20, "the regression on many covariates"):
            before, expected = fitted, _on_grid(fitted, fine_grid(overview))
            bins = yield from refined_bins(overview, partial(terms, fitted.target), target.width, expected)
            fitted = solved(fitted.target, bins)
            if _is_settled(before, fitted, expected):
                break
    elif target.width > 1 and is_stiff(overview):
        # Residuals about the starting target dwarf the precise rows' noise, which their sums would lose.
        fitted = solved(
            fitted.target, (yield from bin_rows(problem, fitted.target, terms, target.width, exact))
        )
    if fitted.bins.grid and target.width and is_stiff(overview):
        gram, cross = yield partial(_exact_regression, fitted.target, terms, _row_weights(fitted))
        fitted = fitted.moved(solve(gram, cross[:, None])[:, 0])
    return fitted


def _is_settled(before: Fitted, fitted: Fitted, expected: Array) -> bool:
    """Whether the rows were weighted as they should have been, or else the target has stopped moving."""
    bins, weights = fitted.bins, fitted.solution.weights
    surprise = np.log(np.maximum(weights, 1e-300) / expected[bins.cells])
    step = fitted.target.coefficients - before.target.coefficients
    move = step @ bins.grams.weighted(weights) @ step
    return bool(np.abs(np.diff(surprise)).sum() < 0.1 or move <= 1e-4 * (weights @ bins.squares) / bins.rows)


def _row_weights(fitted: Fitted) -> Callable[[Array], Array]:
    """A row's weight in the regression, from its own noise: its bin's, times a power law within the bin."""
    bins, logs = fitted.bins, np.log(np.maximum(fitted.solution.weights, 1e-300))
    grid, index = bins.lookup(np.arange(len(logs)))
    # No weight changes faster than the square of the noise, save at a step of the monotone rule.
    powers = np.gradient(logs, np.log(bins.noise)).clip(-2, 2) if len(logs) > 1 else 0 * logs

    def weights(noise: Array) -> Array:
        own = index[grid.locate(noise)]
        return np.exp(logs[own] + powers[own] * np.log(noise / bins.noise[own]))

    return weights


def _exact_regression(
    target: Predictor, terms: RowTerms, weigh: Callable[[Array], Array], rows: Rows
) -> tuple[Array, Array]:
    """XᵀWX and XᵀW·residual. A bin's rows differ in weight by a thousandth, and a precise row shows that."""
    found = terms(target, rows)
    matrix, weights = found.matrix or target.matrix(rows), weigh(rows.noise)
    weights = weights if found.weight is None else weights * found.weight
    return matrix.gram(weights), matrix.cross(weights * found.residual)


def with_variances(family: Family, bins: Bins) -> Bins:
    """Leave out the rows, such as single trials, whose variance has no unbiased estimate."""
    usable = family.can_estimate_variance(bins.noise)
    if np.any((bins.count * (usable & (bins.weight > 0))).sum(axis=0) <= bins.width):
        raise TooFewRows
    return bins if usable.all() else bins.first(int(usable.sum()))


def _on_grid(fitted: Fitted, grid: Grid) -> Array:
    """Carry the regression weights over to a finer grid, as a power law between the bins."""
    cells = grid.locate(fitted.bins.noise)
    return np.exp(np.interp(np.arange(grid.size), cells, np.log(np.maximum(fitted.solution.weights, 1e-300))))


def require_rows(problem: Problem, needed: int) -> None:
    if problem.overview.count < max(needed, 2):
        raise TooFewRows


def typical_mean(problem: Problem) -> Plan[float]:
    """The pooled target or value, where the variance depends on the mean. Otherwise it doesn't matter."""
    if problem.family.has_constant_variance:
        return 0.0

    def pooled(rows: Rows) -> tuple[float, float]:
        sizes = problem.overview.least_noise / rows.noise
        return float(sizes @ (rows.value if rows.target is None else rows.target)), float(sizes.sum())

    total, size = yield pooled
    return float(problem.family.inside(total / size, problem.margin))


def assemble(problem: Problem, fitted: Fitted) -> Plan[LinearRule]:
    """Add to the estimates' rule all that its errors need: the errors of the spread and of the target."""
    family, target, bins, solution = problem.family, fitted.target, fitted.bins, fitted.solution
    typical = (
        target.to_mean(target.coefficients[..., 0])
        if target.is_constant
        else (yield from typical_mean(problem))
    )
    # Every row gets an interval, however little it counts in the loss.
    unweighted = bins if np.array_equal(bins.weight, bins.count) else (yield from bin_rows(problem, target))
    working = yield from working_prior(problem, target, unweighted, target.width)
    median = working.spreads[1]
    spread = solution.shrinkage.spread if isinstance(solution.shrinkage, Conjugate) else median
    finite = np.where(np.isfinite(spread), spread, median)

    # Each tuned parameter costs what James-Stein's one does: 4·shrinkage·variance.
    leaks, count = 4 * solution.tuned, np.maximum(bins.count, 1)
    if bins.width:
        bread = inverse(bins.grams.weighted(solution.weights))
        leaks = leaks + 2 * solution.weights * bins.grams.traces(bread)
        variance = family.marginal_variance(bins.noise, typical, finite) * bins.weight / count
        target = replace(target, covariance=_sandwich(bins, solution.weights, variance, bread))
    fitting_bias = (leaks * solution.factors * bins.variance / count).sum(axis=0) / bins.weight.sum(axis=0)
    between: Values = np.where(
        np.isfinite(spread), family.prior_variance(typical, finite), family.widest(typical)
    )
    return LinearRule(target, solution.shrinkage, working, between[()], fitting_bias)


def _sandwich(bins: Bins, weights: Array, variance: Values, bread: Array) -> Array:
    """The covariance of a weighted regression's coefficients, if each bin's rows have this variance."""
    # Biased estimates are columns in the data's own units, so their sums could overflow with the variance.
    unit = variance.max(axis=0)
    return bread @ bins.grams.weighted(weights**2 * (variance / unit)) @ bread * unit[..., None, None]
