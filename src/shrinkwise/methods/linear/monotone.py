"""The semiparametric rule: any shrinkage in [0, 1] that rises with the noise (Xie, Kou & Brown 2012)."""

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.plan import Plan
from shrinkwise.methods.linear.fitting import Solution
from shrinkwise.methods.linear.ure import best_conjugate, minimise_risk
from shrinkwise.methods.problem import Problem
from shrinkwise.rules.linear import LinearRule
from shrinkwise.rules.shrinkage import Monotone
from shrinkwise.summaries.bins import Bins

# A step can fall between any two rows, so this rule gains more from exact bins than the smooth ones do.
_EXACT_ROWS = 100_000
_MOST_ROUNDS = 500


def ure_monotone(problem: Problem) -> Plan[LinearRule]:
    return minimise_risk(problem, best_monotone, _EXACT_ROWS)


def best_monotone(bins: Bins) -> Solution:
    """Alternate between the best shrinkage for a target and the best target for a shrinkage."""
    weights = best_conjugate(bins).weights if bins.width else np.ones(len(bins.noise))
    factors = np.zeros(len(bins.noise))
    for _ in range(_MOST_ROUNDS):
        previous, factors = (
            factors,
            isotonic_shrinkage(bins.variance, bins.squares_after(bins.regress(weights)[0])),
        )
        if not bins.width or not factors.any():
            break
        # The floor decides the target only where no row is shrunk at all.
        weights = np.maximum(factors / factors[-1], 1e-9) ** 2
        if np.abs(factors - previous).max() < 1e-10:
            break
    starts_step = np.append(True, np.diff(factors) > 0) & (factors < 1)
    return Solution(Monotone(*bins.lookup(factors)), factors, weights, starts_step.astype(float))


def isotonic_shrinkage(variance: Array, squares: Array) -> Array:
    """Minimise Σ[b²·squares − 2b·variance] over rising b: a weighted isotonic regression, clipped."""
    from scipy.optimize import isotonic_regression

    scale = max(np.abs(variance).max(), squares.max())
    if not scale:
        return np.ones(len(variance))
    weights = np.maximum(squares / scale, 1e-150)
    return np.clip(isotonic_regression(variance / scale / weights, weights=weights).x, 0, 1)
