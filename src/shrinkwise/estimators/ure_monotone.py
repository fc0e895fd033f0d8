"""The least unbiased estimate of risk, over every b in [0, 1] that rises with A (Xie, Kou & Brown 2012)."""

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.newton import iterations
from shrinkwise.estimators.shrinkage import Monotone, Solution
from shrinkwise.estimators.ure import ure
from shrinkwise.summaries.bins import Bins


def isotonic_shrinkage(variance: Array, squares: Array) -> Array:
    """Minimise Σ[b²r² − 2bA] over rising b: the isotonic regression of A/r² with weights r², clipped."""
    from scipy.optimize import isotonic_regression

    scale = max(np.abs(variance).max(), squares.max())
    if not scale:
        return np.ones(len(variance))
    weights = np.maximum(squares / scale, 1e-150)
    return np.clip(isotonic_regression(variance / scale / weights, weights=weights).x, 0, 1)


def ure_monotone(bins: Bins) -> Solution:
    """Starting from `ure`, alternate between the best b for a target and the best target for a b."""
    weights = ure(bins).weights if bins.width else np.ones(len(bins.noise))
    risk = np.inf
    for _ in iterations(5000, "the monotone shrinkage and its target"):
        squares = bins.squares_after(bins.regress(weights).coefficients)
        b = isotonic_shrinkage(bins.variance, squares)
        if not bins.width or not b.any():
            break
        # The floor decides the target only where no row is shrunk at all.
        weights = np.maximum(b / b[-1], 1e-9) ** 2
        # Each step lowers the risk, until rounding hides the gain.
        previous, risk = risk, float((b * b) @ squares - 2 * (b @ bins.variance))
        if risk >= previous:
            break
    starts_step = np.append(True, np.diff(b) > 0) & (b < 1)
    return Solution(Monotone(*bins.lookup(b)), b, weights, starts_step.astype(float))
