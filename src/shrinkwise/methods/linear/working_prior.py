"""How widely the true values may scatter about a linear rule's target.

The spread gets the prior density 1/(typical noise + spread), which never rules out a positive spread,
and a normal likelihood, which needs only the variances to be right. Precise rows dominate that likelihood, so
where the precise or the noisy rows clearly sit to one side of the target, their prior is widened to match.
"""

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.families import Family
from shrinkwise.rules.linear import WorkingPrior
from shrinkwise.summaries.bins import Bins

# Three-point Gauss-Hermite quadrature, moved to the posterior's own quantiles.
_QUANTILES = np.array([0.0416, 0.5, 0.9584])
_WEIGHTS = np.array([1, 4, 1]) / 6
_POINTS = 48
_NEGLIGIBLE = 10


def working_prior(family: Family, typical: float, bins: Bins, width: int) -> WorkingPrior:
    """Weigh spreads against the bins' scatter about a target with `width` fitted coefficients."""
    noise, count, total, squares = _coarsen(bins)
    rows = count.sum()
    median = noise[np.searchsorted(np.cumsum(count), rows / 2)]
    free_share = max(1 - width / rows, 1 / rows)
    floor, most = noise[0] / 4, 1e3 * max(median, (squares / count).max() / family.variance(typical))
    edges = np.linspace(0, np.log(2) + np.log(most) - np.log(floor), _POINTS + 1)
    for _ in range(6):
        middle = (edges[1:] + edges[:-1]) / 2
        spreads = floor * np.sinh(middle)
        variance = family.marginal_variance(noise, typical, spreads[:, None])
        log_density = -0.5 * (np.log(variance / variance[0]) @ count * free_share + (1 / variance) @ squares)
        log_density += np.log(np.cosh(middle) * (floor / (median + spreads)))
        likely = np.flatnonzero(log_density > log_density.max() - _NEGLIGIBLE)
        if likely[-1] - likely[0] >= _POINTS // 4:
            break
        edges = np.linspace(edges[max(likely[0] - 1, 0)], edges[min(likely[-1] + 2, _POINTS)], _POINTS + 1)
    mass = np.append(0, np.cumsum(np.exp(log_density - log_density.max())))
    spreads = floor * np.sinh(np.interp(_QUANTILES * mass[-1], mass, edges))
    noises, misses = _misses(noise, count, total, family.marginal_variance(noise, typical, spreads[1]))
    return WorkingPrior(spreads, _WEIGHTS, noises, misses / family.variance(typical))


def _misses(noise: Array, count: Array, total: Array, variance: Array) -> tuple[Array, Array]:
    """Each third of the rows' typical noise, and its squared mean residual beyond two standard errors."""
    third = ((np.cumsum(count) - count / 2) * (2.9999 / count.sum())).astype(np.intp)
    weights = variance[0] / variance
    weight, noises, totals = (np.bincount(third, weights * each) for each in (count, count * noise, total))
    weight, noises, totals = weight[weight > 0], noises[weight > 0], totals[weight > 0]
    misses = np.maximum((totals / weight) ** 2 - 4 * variance[0] / weight, 0)
    return noises / weight, misses * (len(weight) > 1)


def _coarsen(bins: Bins) -> tuple[Array, Array, Array, Array]:
    """Merge the bins to about four an octave, and take the loss weights out of their sums."""
    used = bins.weight > 0
    noise, count = bins.noise[used], bins.count[used]
    cell = np.floor(np.log(noise / noise[0]) * 5.77)
    starts = np.flatnonzero(np.append(True, cell[1:] > cell[:-1]))
    scale = count / bins.weight[used]
    sums = np.add.reduceat(
        [noise * count, count, bins.total[used] * scale, bins.squares[used] * scale], starts, axis=1
    )
    return sums[0] / sums[1], sums[1], sums[2], sums[3]
