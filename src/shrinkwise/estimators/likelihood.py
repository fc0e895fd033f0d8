"""Maximum likelihood and restricted maximum likelihood, for y ~ N(Xβ, A + λ)."""

import numpy as np

from shrinkwise.core.arrays import Array, Values, dot
from shrinkwise.core.matrix import log_determinant
from shrinkwise.estimators.shrinkage import Solution, precisions
from shrinkwise.summaries.bins import Bins


def deviance(bins: Bins, spreads: Array) -> Array:
    """−2 log likelihood at the best β for each λ: Σ[log(A + λ) + r²/(A + λ)]."""
    weights = 1 / (bins.noise + spreads[:, None])
    return bins.regress(weights).squares - dot(np.log(weights), bins.count)


def restricted_deviance(bins: Bins, spreads: Array) -> Array:
    """The same with β integrated out, which adds log det XᵀWX."""
    weights = 1 / (bins.noise + spreads[:, None])
    fit = bins.regress(weights)
    return fit.squares - dot(np.log(weights), bins.count) + log_determinant(fit.gram)


def ml(bins: Bins) -> Solution:
    return Solution.conjugate(bins, bins.minimise(deviance, _widest(bins)))


def reml(bins: Bins) -> Solution:
    return Solution.conjugate(bins, bins.minimise(restricted_deviance, _widest(bins)))


def spread_se(bins: Bins, spread: Values) -> Values:
    """The standard error of λ, from its information ½Σ(A + λ)⁻²."""
    return (bins.noise[0] + spread) * np.sqrt(2 / dot(precisions(bins, spread) ** 2, bins.count))


def _widest(bins: Bins) -> Values:
    return bins.widest_spread() * max(1, bins.width / 25)
