"""The method of moments: true values vary by as much as the residuals' variance exceeds the noise."""

from collections.abc import Callable

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.estimators.shrinkage import Solution, precisions
from shrinkwise.families import Family
from shrinkwise.summaries.bins import Bins


def moments(bins: Bins, family: Family, mean: Callable[[Array], Values]) -> Solution:
    """Var θ = Σr²/(p − k) − mean A, or 0. The target's weights make r depend on λ, so this is a root.

    `mean` gives the prior's typical mean, from the coefficients of a regression of the residuals.
    """
    rows, plain = bins.weight.sum(axis=0), bins.regress(np.ones_like(bins.noise))

    def excess(spreads: Array) -> Array:
        coefficients = bins.regress(precisions(bins, spreads[:, None])).coefficients
        away = coefficients - plain.coefficients
        squares = plain.squares + np.vecdot(away, (plain.gram @ away[..., None])[..., 0])
        between = squares / (rows - bins.width) - bins.variance.sum(axis=0) / rows
        return between - family.prior_variance(mean(coefficients), spreads)

    widest = bins.widest_spread(family.variance(mean(plain.coefficients))) * max(1, bins.width)
    return Solution.conjugate(bins, bins.first_root(excess, widest))
