"""An unbiased variance between units: Bühlmann & Straub (1970), DerSimonian & Laird (1986)."""

import numpy as np

from shrinkwise.core.arrays import Values, dot
from shrinkwise.core.matrix import solve
from shrinkwise.estimators.shrinkage import Solution, precisions
from shrinkwise.families import Family
from shrinkwise.summaries.bins import Bins


def dersimonian_laird(bins: Bins, family: Family, mean: Values) -> Solution:
    """Set Q = Σr²/A to its expected value: Var θ = (Q − (p − k))/tr P, or 0.

    In other families p − k counts V(`mean`) times, and the spread of θ adds to a row's own variance by v₂.
    """
    # Q and tr P are in units of the least noise, so that they can't overflow.
    weights, df = precisions(bins), (bins.rows - bins.width) * bins.noise[0]
    excess = np.maximum(bins.regress(weights).squares - family.variance(mean) * df, 0)
    growth = residual_precision(bins) + family.coefficients[2] * df
    between = excess / np.where(growth > 1e-12, growth, np.inf)
    return Solution.conjugate(bins, family.spread_of(mean, between))


def residual_precision(bins: Bins) -> Values:
    """tr P = tr W − tr[(XᵀWX)⁻¹XᵀW²X], where W holds the precisions, scaled so that the largest is 1."""
    weights = precisions(bins)
    absorbed = solve(bins.grams.weighted(weights), bins.grams.weighted(weights**2))
    return dot(weights, bins.count) - np.linalg.trace(absorbed)
