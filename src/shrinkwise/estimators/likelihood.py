"""Maximum likelihood and restricted maximum likelihood, for y ~ N(Xβ, A + λ)."""

import numpy as np

from shrinkwise.core.arrays import Array, Values, dot
from shrinkwise.core.matrix import log_determinant
from shrinkwise.estimators.shrinkage import Solution, precisions
from shrinkwise.summaries.bins import Bins


def deviance(bins: Bins, spreads: Array) -> Array:
    """−2 log likelihood at the best β for each λ: Σ[log(A + λ) + r²/(A + λ)]."""
    return _deviance_and_gram(bins, spreads)[0]


def restricted_deviance(bins: Bins, spreads: Array) -> Array:
    """The same with β integrated out, which adds log det XᵀWX."""
    plain, gram = _deviance_and_gram(bins, spreads)
    return plain + log_determinant(gram)


def _deviance_and_gram(bins: Bins, spreads: Array) -> tuple[Array, Array]:
    weights = bins.noise + spreads[:, None]
    fit = bins.regress(np.reciprocal(weights, out=weights))
    return fit.squares - dot(np.log(weights, out=weights), bins.count), fit.gram


def ml(bins: Bins) -> Solution:
    return Solution.conjugate(bins, bins.minimise(deviance, _widest(bins)))


def reml(bins: Bins) -> Solution:
    return Solution.conjugate(bins, bins.minimise(restricted_deviance, _widest(bins)))


def spread_se(bins: Bins, spread: Values) -> Values:
    """The standard error of λ, from its information ½Σ(A + λ)⁻²."""
    return (bins.noise[0] + spread) * np.sqrt(2 / dot(precisions(bins, spread) ** 2, bins.count))


def _widest(bins: Bins) -> Values:
    return bins.widest_spread() * max(1, bins.width / 25)
