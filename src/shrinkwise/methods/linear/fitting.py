"""The steps that linear methods share: bin the rows, solve on the bins, and assemble the rule."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.grid import Grid
from shrinkwise.core.matrix import inverse
from shrinkwise.core.plan import Plan
from shrinkwise.core.rows import Rows
from shrinkwise.families import Family
from shrinkwise.methods.linear.working_prior import working_prior
from shrinkwise.methods.problem import Problem, TooFewRows
from shrinkwise.methods.search import in_batches, minimise
from shrinkwise.prior.predictor import Blend, Offset, Predictor
from shrinkwise.rules.linear import LinearRule
from shrinkwise.rules.shrinkage import Conjugate, Shrinkage
from shrinkwise.summaries.bins import (
    EXACT_ROWS,
    Bins,
    Terms,
    exact_bins,
    fine_grid,
    grid_bins,
    is_wide,
    refined_bins,
)

_MOST_REFINEMENTS = 4


@dataclass(frozen=True)
class Solution:
    """A method's answer on the bins. `factors` and `weights` have a value for each bin."""

    shrinkage: Shrinkage
    factors: Array
    weights: Array
    """The weights of the regression that gives the target."""
    tuned: Array | float = 0
    """How many tuned parameters of the shrinkage each bin answers for."""


@dataclass(frozen=True)
class Fitted:
    target: Predictor
    bins: Bins
    """With `total` and `squares` taken about the fitted target."""
    solution: Solution


Solve: TypeAlias = Callable[[Bins], Solution]
RowTerms: TypeAlias = Callable[[Predictor, Rows], Terms]


def starting_target(problem: Problem) -> Predictor:
    """The target to be fitted, set for now to pass through the most precise row."""
    anchor, given = problem.overview.anchor, problem.toward in ("given", "biased")
    design = (
        problem.design.centred_on(anchor) if problem.design.names or problem.fit_offset or not given else None
    )
    blended = 0 if anchor.biased is None else anchor.biased.shape[1] - 1
    offset: Offset = "biased" if blended else "target" if given else "none"
    target = Predictor(problem.family, problem.margin, offset, design, (Blend(blended),) if blended else ())
    coefficients = np.zeros(target.width)
    if design:
        coefficients[blended] = (anchor.value if anchor.target is None else anchor.value - anchor.target)[0]
    return replace(target, coefficients=coefficients, covariance=np.zeros((target.width, target.width)))


def plain_terms(target: Predictor, rows: Rows) -> Terms:
    """Every row counts once."""
    matrix = target.at(rows).matrix
    centre = target.at(rows).linear if target.width else target.at(rows).mean
    return Terms(rows.value - centre, target.family.unbiased_variance(rows.value, rows.noise), None, matrix)


def residual_terms(target: Predictor, rows: Rows) -> Terms:
    """Residuals about a target that is already fitted."""
    return Terms(rows.value - target.at(rows).mean, target.family.unbiased_variance(rows.value, rows.noise))


def bin_rows(
    problem: Problem, target: Predictor, terms: RowTerms, width: int, exact: int = EXACT_ROWS
) -> Plan[Bins]:
    if problem.overview.count <= (exact if width < 10 else EXACT_ROWS):
        return exact_bins(partial(terms, target), width)
    return grid_bins(problem.overview, partial(terms, target), width)


def fit_on_bins(
    problem: Problem,
    solve: Solve,
    terms: RowTerms = plain_terms,
    exact: int = EXACT_ROWS,
    *,
    needs_variances: bool = False,
) -> Plan[Fitted]:
    """Fit the target and the shrinkage together. One pass is enough unless the design is wide."""

    def solved(target: Predictor, bins: Bins) -> Fitted:
        bins = with_variances(problem.family, bins) if needs_variances else bins
        solution = solve(bins)
        step, _ = bins.regress(solution.weights)
        about = replace(
            bins, total=bins.total_after(step, target.intercept), squares=bins.squares_after(step)
        )
        return Fitted(replace(target, coefficients=target.coefficients + step), about, solution)

    overview, target = problem.overview, starting_target(problem)
    require_rows(problem, target.width + 1)
    fitted = solved(target, (yield from bin_rows(problem, target, terms, target.width, exact)))
    if fitted.bins.grid is None or not is_wide(overview, target.width):
        return fitted
    for _ in range(_MOST_REFINEMENTS):
        expected = _on_grid(fitted, fine_grid(overview))
        bins = yield from refined_bins(overview, partial(terms, fitted.target), target.width, expected)
        fitted = solved(fitted.target, bins)
        surprise = np.log(np.maximum(fitted.solution.weights, 1e-300) / expected[fitted.bins.cells])
        if np.abs(np.diff(surprise)).sum() < 0.1:
            break
    return fitted


def with_variances(family: Family, bins: Bins) -> Bins:
    """Leave out the rows, such as single trials, whose variance has no unbiased estimate."""
    size = int(np.sum(family.can_estimate_variance(bins.noise)))
    if bins.count[:size][bins.weight[:size] > 0].sum() <= bins.width:
        raise TooFewRows
    return bins if size == len(bins.noise) else bins.first(size)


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


def assemble(problem: Problem, fitted: Fitted, typical: float) -> Plan[LinearRule]:
    """Add to the estimates' rule all that its errors need: the doubt in the spread and in the target."""
    family, target, bins, solution = problem.family, fitted.target, fitted.bins, fitted.solution
    # Every row gets an interval, however little it counts in the loss.
    is_weighted = not np.array_equal(bins.weight, bins.count)
    unweighted = (yield from bin_rows(problem, target, residual_terms, 0)) if is_weighted else bins
    working = yield from working_prior(target, unweighted)
    spread = solution.shrinkage.spread if isinstance(solution.shrinkage, Conjugate) else working.spreads[1]
    if target.width == 1 and target.offset == "none":
        typical = float(target.at(problem.overview.anchor).mean)

    # Each tuned parameter costs what James-Stein's one does: 4·shrinkage·variance.
    leaks = 4 * solution.tuned + np.zeros(len(bins.noise))
    if bins.width:
        bread = inverse(bins.grams.weighted(solution.weights))
        leaks += 2 * solution.weights * bins.grams.traces(bread)
        known = spread if np.isfinite(spread) else working.spreads[1]
        scatter = family.marginal_variance(bins.noise, typical, known) * bins.weight / bins.count
        # Biased estimates are columns in the data's own units, so their sums could overflow with the scatter.
        unit = scatter.max()
        meat = bins.grams.weighted(solution.weights**2 * (scatter / unit))
        target = replace(target, covariance=bread @ meat @ bread * unit)
    fitting_bias = float((leaks * solution.factors * bins.variance / bins.count).sum() / bins.weight.sum())
    variance = family.prior_variance(typical, spread) if np.isfinite(spread) else family.widest(typical)
    return LinearRule(target, solution.shrinkage, working, float(variance), fitting_bias)


def fit_linear(problem: Problem, solve: Solve) -> Plan[LinearRule]:
    """The whole of a method that needs only its own solver."""
    fitted = yield from fit_on_bins(problem, solve)
    typical = yield from typical_mean(problem)
    return (yield from assemble(problem, fitted, typical))


def best_spread(criterion: Callable[[Bins, Array], Array], bins: Bins, most: float) -> float:
    """Minimise a criterion of the bins over every spread up to `most`."""
    exact, sketch = (in_batches(partial(criterion, each), len(each.noise)) for each in (bins, bins.sketch()))
    return minimise(exact, bins.noise[0], most, sketch)


def conjugate(bins: Bins, spread: float, power: int) -> Solution:
    """Shrink by noise/(noise + spread). `power` is 0 for the likelihood's weights, and 2 for the loss's."""
    factors = bins.noise / (bins.noise + spread)
    weights = conjugate_weights(bins, np.array(min(spread, 1e20 * bins.noise[-1])), power)
    influence = factors * (1 - factors) * bins.weight
    return Solution(Conjugate(spread), factors, weights, influence / (influence.sum() or 1))


def conjugate_weights(bins: Bins, spreads: Array, power: int) -> Array:
    """1/(noise + spread), or the squared shrinkage, for each spread, scaled so that the largest is 1."""
    total = bins.noise + spreads[..., None]
    if not power:
        return total[..., :1] / total
    relative = bins.noise / total
    relative /= relative[..., -1:]
    return relative * relative


def widest_spread(bins: Bins, unit_variance: float = 1) -> float:
    """A spread far above any that these residuals could call for."""
    worst = (bins.squares / np.where(bins.weight > 0, bins.weight, 1)).max()
    return 100 * max(bins.noise[-1], worst / unit_variance)
