"""The least unbiased estimate of risk, for b = A/(A + λ) (Xie, Kou & Brown 2012, 2016; Kou & Yang 2017)."""

import numpy as np

from shrinkwise.core.arrays import Array, Values, dot
from shrinkwise.estimators.shrinkage import Solution
from shrinkwise.summaries.bins import Bins


def unbiased_risk(bins: Bins, spreads: Array) -> Array:
    """Σ[b²r² − 2bA], which is p times the estimate of risk less ΣA, the raw values' own.

    A fitted target is the best one for each λ: the regression with weights b².
    """
    b = bins.noise / (bins.noise + spreads[:, None])
    return bins.regress(b * b).squares - 2 * dot(b, bins.variance)


def ure(bins: Bins) -> Solution:
    """Search all of [0, ∞], as the risk can have several minima. At ∞ nothing is shrunk, which scores 0."""
    spread = bins.minimise(unbiased_risk, bins.widest_spread(bins.unit_variance))
    if not bins.width and np.any(is_tiny := spread < 1e-6 * bins.noise[-1]):
        spread = np.where(is_tiny, bins.minimise(_risk_less_pooled, 1e-4 * bins.noise[-1]), spread)
    spread = np.where(unbiased_risk(bins, spread[None])[0] <= 0, spread, np.inf)[()]
    return Solution.conjugate(bins, spread, _squared_shrinkage)


def _risk_less_pooled(bins: Bins, spreads: Array) -> Array:
    """The same toward a fixed target, less its value at b = 1, which rounding would let hide a tiny λ."""
    kept = spreads[:, None] / (bins.noise + spreads[:, None])
    return 2 * dot(kept, bins.variance) - dot(kept * (2 - kept), bins.squares)


def _squared_shrinkage(bins: Bins, spread: Values) -> Array:
    b = bins.noise / (bins.noise + spread)
    return (b / b[-1]) ** 2
