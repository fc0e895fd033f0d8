"""Maximum likelihood for a conjugate prior whose mean is linear on the family's link scale.

Newton's method, one pass a step. The derivatives are central differences of the family's marginal
likelihood, so a new family needs to supply none.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.core.matrix import Matrix, inverse
from shrinkwise.core.plan import Plan
from shrinkwise.core.rows import Rows
from shrinkwise.methods.linear import fitting
from shrinkwise.methods.linear.fitting import Fitted
from shrinkwise.methods.linear.pooled import least_squares
from shrinkwise.methods.linear.working_prior import working_prior
from shrinkwise.methods.problem import Problem
from shrinkwise.prior.predictor import Predictor
from shrinkwise.rules.linear import LinearRule

_DELTA = 1e-3
_LEAST = 2 * _DELTA
_MOST = 40
_LONGEST_STEP = 3
_MOST_STEPS = 60
# In log likelihood. Newton's last step is still taken, and squares this error.
_TOLERANCE = 1e-4


@dataclass(frozen=True)
class _Likelihood:
    """Its parameters are the target's coefficients, then u, where spread = unit·(eᵘ − 1)."""

    target: Predictor
    unit: float
    most: float
    """The greatest u."""

    def expand(self, parameters: Array, rows: Rows) -> tuple[float, Array, Array]:
        """The log likelihood of some rows, its gradient and its information."""
        family, target = self.target.family, replace(self.target, coefficients=parameters[:-1])
        matrix = target.at(rows).matrix
        predictor = target.at(rows).linear if target.width else family.link.forward(target.at(rows).mean)

        def at(mean_step: int, spread_step: int) -> Values:
            mean = family.link.inverse(predictor + mean_step * _DELTA)
            spread = self.unit * np.expm1(parameters[-1] + spread_step * _DELTA)
            return family.log_marginal(rows.value, rows.noise, mean, spread)

        here, wider, narrower = at(0, 0), at(0, 1), at(0, -1)
        gradient, curvature = np.zeros(len(parameters)), np.zeros((len(parameters), len(parameters)))
        gradient[-1], curvature[-1, -1] = (wider - narrower).sum() / 2, (wider - 2 * here + narrower).sum()
        if target.width:
            matrix = matrix or Matrix(np.ones((1, len(rows))), (), 1)
            higher, lower = at(1, 0), at(-1, 0)
            gradient[:-1] = matrix.cross(higher - lower) / 2
            curvature[:-1, :-1] = matrix.gram(higher - 2 * here + lower)
            curvature[-1, :-1] = curvature[:-1, -1] = matrix.cross(at(1, 1) - higher - wider + here)
        return float(here.sum()), gradient / _DELTA, -curvature / _DELTA**2


def conjugate_ml(problem: Problem) -> Plan[LinearRule]:
    typical = yield from fitting.typical_mean(problem)
    rough = yield from fitting.fit_on_bins(problem, partial(least_squares, "wls"))
    overview = problem.overview
    if overview.least_value == overview.most_value and problem.toward == "fitted":
        # With no events at all, or nothing else, the likelihood has no peak to climb to.
        pooled = replace(rough, solution=fitting.conjugate(rough.bins, 0, power=0))
        return (yield from fitting.assemble(problem, pooled, typical))
    rough_spread = (yield from working_prior(rough.target, rough.bins)).spreads[1]

    target = replace(
        rough.target, linked=bool(rough.target.width), design=rough.target.design and problem.design
    )
    unit = overview.least_noise / 2
    most = float(np.clip(np.log1p(_widest(problem) / unit), _LEAST, _MOST))
    likelihood = _Likelihood(target, unit, most)
    start = np.zeros(target.width + 1)
    start[0] = 0 if target.offset != "none" else problem.family.link.forward(typical)
    start[-1] = np.clip(np.log1p(min(rough_spread, 1e3 * overview.most_noise) / unit), _LEAST, most)
    best, information = yield from _climb(likelihood, start)

    target = replace(target, coefficients=best[:-1], covariance=inverse(information[:-1, :-1]))
    spread = float(unit * np.expm1(best[-1])) if best[-1] > _LEAST else 0.0
    bins = yield from fitting.bin_rows(problem, target, fitting.residual_terms, 0)
    solution = fitting.conjugate(bins, spread, power=0)
    tuned = solution.tuned + target.width / 2 * bins.count / bins.count.sum()
    fitted = Fitted(target, bins, replace(solution, tuned=tuned))
    return (yield from fitting.assemble(problem, fitted, typical))


def _widest(problem: Problem) -> float:
    """The greatest spread that the likelihood can judge."""
    v2 = problem.family.coefficients[2]
    if v2 > 0:
        # As the spread grows, the prior's tail nears one with no mean, and the target runs off to infinity.
        return 20 / v2
    # Single trials are as likely under any spread as under none.
    return np.inf if problem.family.can_estimate_variance(problem.overview.least_noise) else 0


def _climb(likelihood: _Likelihood, best: Array) -> Plan[tuple[Array, Array]]:
    height, gradient, information = yield partial(likelihood.expand, best)
    step = _newton_step(best, gradient, information, likelihood.most)
    for _ in range(_MOST_STEPS):
        trial = best + step
        trial[-1] = np.clip(trial[-1], _LEAST, likelihood.most)
        if gradient @ step < _TOLERANCE:
            return trial, information
        expansion = yield partial(likelihood.expand, trial)
        if expansion[0] >= height:
            best, (height, gradient, information) = trial, expansion
            step = _newton_step(best, gradient, information, likelihood.most)
        else:
            step = step / 3
    return best, information


def _newton_step(parameters: Array, gradient: Array, information: Array, most: float) -> Array:
    """Go uphill even where the likelihood isn't concave, and hold the spread if it presses on a bound."""
    pinned = parameters[-1] <= _LEAST if gradient[-1] < 0 else parameters[-1] >= most
    free = slice(None, -1 if pinned else None)
    scale = np.sqrt(np.abs(information.diagonal()[free])) + 1e-12
    values, vectors = np.linalg.eigh(information[free, free] / np.outer(scale, scale))
    step = np.zeros(len(parameters))
    step[free] = vectors @ (vectors.T @ (gradient[free] / scale) / np.maximum(np.abs(values), 1e-10)) / scale
    return step / max(1, np.abs(step).max() / _LONGEST_STEP)
