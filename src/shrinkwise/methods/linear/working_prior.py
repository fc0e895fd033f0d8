"""How widely the true values may scatter about a linear rule's target.

The spread gets a prior that never rules out a positive value. Its likelihood is a normal one, which needs
only the bins and the variances to be right, unless the values are too skewed for that. Precise rows dominate
either likelihood, so where the precise or the noisy rows clearly sit to one side of the target, their prior
is widened to match.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.plan import Plan
from shrinkwise.core.rows import Rows
from shrinkwise.families import Family
from shrinkwise.methods.search import in_batches
from shrinkwise.prior.predictor import Predictor
from shrinkwise.rules.linear import WorkingPrior
from shrinkwise.summaries.bins import Bins

# Three-point Gauss-Hermite quadrature, moved to the posterior's own quantiles.
_QUANTILES = np.array([0.0416, 0.5, 0.9584])
_WEIGHTS = np.array([1, 4, 1]) / 6
_POINTS = 48
_NEGLIGIBLE = 10
# That of a Poisson count whose mean is 2.
_MILD_SKEWNESS = 0.7
_FEW_ROWS = 1000
_NODE_STEP = 0.8
_WIDEST = 20


@dataclass(frozen=True)
class _Scatter:
    """The residuals in wide bins. Spreads are tried at places u, where spread = floor·sinh(u)."""

    family: Family
    typical: float
    noise: Array
    count: Array
    total: Array
    squares: Array

    @staticmethod
    def of(family: Family, typical: float, bins: Bins) -> "_Scatter":
        """Merge the bins to about four an octave."""
        cell = np.floor(np.log(bins.noise / bins.noise[0]) * 5.77)
        starts = np.flatnonzero(np.append(True, cell[1:] > cell[:-1]))
        sums = [bins.noise * bins.count, bins.count, bins.total, bins.squares]
        noise, count, total, squares = np.add.reduceat(sums, starts, axis=1)
        return _Scatter(family, typical, noise / count, count, total, squares)

    @property
    def median_noise(self) -> float:
        return float(self.noise[np.searchsorted(np.cumsum(self.count), self.count.sum() / 2)])

    def noticeable(self, noise: float) -> float:
        """The spread that about doubles the variance of a row with this noise."""
        return noise / (1 + max(self.family.coefficients[2], 0) * noise)

    @property
    def farthest(self) -> float:
        """The place of a spread far above any that these residuals could call for."""
        v2, variance = self.family.coefficients[2], self.family.variance(self.typical)
        most = 1e3 * max(self.median_noise, (self.squares / self.count).max() / variance)
        # A beta prior this wide has all its mass at the ends; a heavy-tailed one has long had no variance.
        most = min(most, _WIDEST / -v2) if v2 < 0 else max(most, _WIDEST / v2) if v2 else most
        return max(float(np.log(8) + np.log(most) - np.log(self.noticeable(self.noise[0]))), 1)

    def spreads(self, places: Array) -> Array:
        return self.noticeable(self.noise[0]) / 4 * np.sinh(places)

    def margins(self, places: Array) -> Array:
        """A lopsided prior may suit the table as a whole, so the typical mean is held back far less."""
        margins, (low, high) = self.family.margin_for(self.spreads(places)), self.family.range
        return np.clip(min(self.typical - low, high - self.typical) / 2, margins / 10, margins)

    def log_prior(self, places: Array, power: int) -> Array:
        return -power * np.log1p(self.spreads(places) / self.noticeable(self.median_noise))

    def variances(self, places: Array) -> Array:
        """Of each bin's residuals, as places × bins."""
        return self.family.marginal_variance(self.noise, self.typical, self.spreads(places)[:, None])


def working_prior(target: Predictor, bins: Bins) -> Plan[WorkingPrior]:
    """Weigh spreads against the scatter about a fitted target. `bins` must have no loss weights."""
    family, scatter = target.family, _Scatter.of(target.family, (yield from _typical(target, bins)), bins)
    rows = scatter.count.sum()
    free_share = max(1 - target.width / rows, 1 / rows)
    if _is_too_skewed(scatter):
        nodes = np.arange(0.5, scatter.farthest / _NODE_STEP + 3) * _NODE_STEP
        heights = yield partial(_log_likelihoods, scatter, target, nodes)
        places = _quantiles(scatter, partial(_own_log_density, scatter, free_share, heights))
    else:
        places = _quantiles(scatter, partial(_normal_log_density, scatter, free_share))
    noises, misses = _misses(scatter, scatter.variances(places)[1])
    extra = np.minimum(
        misses / family.variance(scatter.typical), scatter.spreads(np.array(scatter.farthest)) / 10
    )
    return WorkingPrior(scatter.spreads(places), _WEIGHTS, noises, extra, float(scatter.margins(places)[1]))


def _typical(target: Predictor, bins: Bins) -> Plan[float]:
    """The mean target or the mean value, whichever is noisier. Rows count alike, so that none dominates."""
    family, count = target.family, bins.count.sum()
    if family.has_constant_variance:
        return 0.0
    if target.width == 1 and target.offset == "none":
        mean = target.family.link.inverse(target.coefficients[0]) if target.linked else target.coefficients[0]
    else:
        mean = (yield lambda rows: target.at(rows).mean.sum()) / count
    means = family.inside(np.array([mean, mean + bins.total.sum() / count]), target.margin)
    return float(max(means, key=family.variance))


def _is_too_skewed(scatter: _Scatter) -> bool:
    """Whether a few values could decide a sum of squares. Where v₂ > 0, no number of rows rules that out."""
    family = scatter.family
    if family.has_constant_variance or not family.has_likelihood:
        return False
    is_skewed = abs(float(family.skewness(scatter.typical, scatter.median_noise))) > _MILD_SKEWNESS
    return family.coefficients[2] > 0 or (is_skewed and int(scatter.count.sum()) < _FEW_ROWS)


def _normal_log_density(scatter: _Scatter, free_share: float, places: Array) -> Array:
    """The square of a skewed value is noisier than a normal one's, and counts for that much less."""
    variance = scatter.variances(places)
    trust = 1 / (1 + scatter.family.skewness(scatter.typical, scatter.noise) ** 2 / 2)
    deviance = np.log(variance / variance[0]) @ (trust * scatter.count * free_share)
    deviance += (1 / variance) @ (trust * scatter.squares)
    return scatter.log_prior(places, 1) - deviance / 2


def _log_likelihoods(scatter: _Scatter, target: Predictor, nodes: Array, rows: Rows) -> Array:
    family, mean = target.family, target.at(rows).mean

    def at(places: Array) -> Array:
        centre, spreads = (
            family.inside(mean, scatter.margins(places)[:, None]),
            scatter.spreads(places)[:, None],
        )
        return family.log_marginal(rows.value, rows.noise, centre, spreads).sum(axis=1)

    return in_batches(at, len(rows))(nodes)


def _own_log_density(scatter: _Scatter, free_share: float, heights: Array, places: Array) -> Array:
    """The family's own likelihood, as a cubic through its `heights` at the four nearest nodes.

    Rows with no events suit any large spread, so the prior is proper: uniform in a typical shrinkage.
    """
    position = places / _NODE_STEP - 0.5
    first = np.clip(position.astype(np.intp) - 1, 0, len(heights) - 4)
    likelihood, term = np.zeros(len(places)), np.ones(len(places))
    for order in range(4):
        likelihood += term * np.diff(heights, order)[first]
        term *= (position - first - order) / (order + 1)
    # As in REML, each fitted coefficient takes away one row's worth of evidence for a small spread.
    fitting = (
        np.log1p(scatter.spreads(places)[:, None] / scatter.noise) @ scatter.count * (1 - free_share) / 2
    )
    return scatter.log_prior(places, 2) + likelihood + fitting


def _quantiles(scatter: _Scatter, log_density: Callable[[Array], Array]) -> Array:
    """Zoom in until the grid resolves the spread's posterior, and give the places of its `_QUANTILES`."""
    edges = np.linspace(0, scatter.farthest, _POINTS + 1)
    for zooms_left in reversed(range(6)):
        middle = (edges[1:] + edges[:-1]) / 2
        height = log_density(middle) + np.log(np.cosh(middle))
        likely = np.flatnonzero(height >= height.max() - _NEGLIGIBLE)
        if likely[-1] - likely[0] >= _POINTS // 4 or not zooms_left:
            break
        edges = np.linspace(edges[max(likely[0] - 1, 0)], edges[min(likely[-1] + 2, _POINTS)], _POINTS + 1)
    mass = np.append(0, np.cumsum(np.exp(height - height.max())))
    return np.interp(_QUANTILES * mass[-1], mass, edges)


def _misses(scatter: _Scatter, variance: Array) -> tuple[Array, Array]:
    """Each third of the rows' typical noise, and its squared mean residual beyond two standard errors."""
    count, weights = scatter.count, variance[0] / variance
    third = ((np.cumsum(count) - count / 2) * (2.9999 / count.sum())).astype(np.intp)
    sums = count, count * scatter.noise, scatter.total
    weight, noises, totals = (np.bincount(third, weights * each) for each in sums)
    weight, noises, totals = weight[weight > 0], noises[weight > 0], totals[weight > 0]
    misses = np.maximum((totals / weight) ** 2 - 4 * variance[0] / weight, 0)
    # A miss that all rows share is already in the spread, unless they are single trials, which show none.
    is_new = len(weight) > 1 or not scatter.family.can_estimate_variance(scatter.median_noise)
    return noises / weight, misses * is_new
