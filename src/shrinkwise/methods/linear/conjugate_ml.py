"""Maximum likelihood for a conjugate prior whose mean is linear on the family's link scale.

Newton's method, one pass a step. The derivatives are central differences of the family's marginal
likelihood, so a new family needs to supply none.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.core.matrix import inverse
from shrinkwise.core.newton import Expansion, Newton
from shrinkwise.core.plan import Plan
from shrinkwise.core.rows import Rows
from shrinkwise.estimators.pooled import wls
from shrinkwise.estimators.shrinkage import Solution
from shrinkwise.methods.linear.fitting import Fitted, assemble, fit_on_bins, residual_bins, typical_mean
from shrinkwise.methods.linear.working_prior import working_prior
from shrinkwise.methods.problem import Problem
from shrinkwise.prior.predictor import Predictor
from shrinkwise.rules.linear import LinearRule

_DELTA = 1e-3
_LEAST = 2 * _DELTA
_MOST = 40


def conjugate_ml(problem: Problem) -> Plan[LinearRule]:
    overview, rough = problem.overview, (yield from fit_on_bins(problem, wls))
    if overview.least_value == overview.most_value and problem.toward == "fitted":
        # With no events at all, or nothing else, the likelihood has no maximum.
        pooled = Solution.conjugate(rough.bins, 0)
        return (yield from assemble(problem, replace(rough, solution=pooled)))
    design = rough.target.design and problem.design
    target = replace(rough.target, linked=bool(rough.target.width), design=design)
    rough_spread = (yield from working_prior(problem, rough.target, rough.bins, target.width)).spreads[1]

    unit, unbounded = overview.least_noise / 2, np.full(target.width, np.inf)
    start = np.append(np.zeros(target.width), np.log1p(min(rough_spread, 1e3 * overview.most_noise) / unit))
    if target.offset == "none":
        start[0] = target.to_linear((yield from typical_mean(problem)))
    most = np.clip(np.log1p(_widest(problem) / unit), _LEAST, _MOST)
    newton = Newton("maximum likelihood", np.append(-unbounded, _LEAST), np.append(unbounded, most))
    best = yield from newton.maximise_sum(partial(_expand, target, unit), start)

    coefficients, u = best.parameters[:-1], best.parameters[-1]
    target = replace(target, coefficients=coefficients, covariance=inverse(best.information[:-1, :-1]))
    spread = float(unit * np.expm1(u)) if u > _LEAST else 0.0
    bins = yield from residual_bins(problem, target)
    solution = Solution.conjugate(bins, spread)
    tuned = solution.tuned + target.width / 2 * bins.count / bins.rows
    return (yield from assemble(problem, Fitted(target, bins, replace(solution, tuned=tuned))))


def _expand(target: Predictor, unit: float, parameters: Array, rows: Rows) -> Expansion:
    """The log likelihood, in the target's coefficients and then u, where spread = unit·(eᵘ − 1)."""
    family, prediction = target.family, replace(target, coefficients=parameters[:-1]).at(rows)
    linear = prediction.linear if target.width else family.link.forward(prediction.mean)

    def at(mean_step: int, spread_step: int) -> Values:
        mean = family.link.inverse(linear + mean_step * _DELTA)
        spread = unit * np.expm1(parameters[-1] + spread_step * _DELTA)
        return family.log_marginal(rows.value, rows.noise, mean, spread)

    here, wider, narrower = at(0, 0), at(0, 1), at(0, -1)
    gradient, curvature = np.zeros(len(parameters)), np.zeros((len(parameters), len(parameters)))
    gradient[-1], curvature[-1, -1] = (wider - narrower).sum() / 2, (wider - 2 * here + narrower).sum()
    if target.width:
        matrix, higher, lower = prediction.matrix or target.matrix(rows), at(1, 0), at(-1, 0)
        gradient[:-1] = matrix.cross(higher - lower) / 2
        curvature[:-1, :-1] = matrix.gram(higher - 2 * here + lower)
        curvature[-1, :-1] = curvature[:-1, -1] = matrix.cross(at(1, 1) - higher - wider + here)
    return float(here.sum()), gradient / _DELTA, -curvature / _DELTA**2


def _widest(problem: Problem) -> float:
    """The greatest spread that the likelihood can judge."""
    v2 = problem.family.coefficients[2]
    if v2 > 0:
        # As the spread grows, the prior's tail nears one with no mean, and the target runs off to infinity.
        return 20 / v2
    # Single trials are as likely under any spread as under none.
    return np.inf if problem.family.can_estimate_variance(problem.overview.least_noise) else 0
