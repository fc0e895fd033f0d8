"""The posterior of the spread of the true values about a fitted target, from which intervals come.

The spread gets a prior that never rules out a positive value. Its likelihood is a normal one, which needs
only the bins and the variances to be right, or else the family's own. Precise rows dominate either, so
where the precise or the noisy rows clearly sit to one side of the target, their spread is widened to match.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkwise.core.arrays import Array, Values, dot, pick, summing_by
from shrinkwise.core.newton import iterations
from shrinkwise.core.search import in_batches
from shrinkwise.families import Family
from shrinkwise.summaries.bins import Bins

# Three-point Gauss-Hermite quadrature, moved to the posterior's own quantiles.
QUANTILES = np.array([0.0416, 0.5, 0.9584])
WEIGHTS = np.array([1, 4, 1]) / 6
_POINTS = 48
_NEGLIGIBLE = 10
_NODE_STEP = 0.8
_WIDEST = 20


@dataclass(frozen=True)
class CoarseBins:
    """Sums in wide bins, some of them empty. Spreads are tried at places u, where spread = floor·sinh(u)."""

    family: Family
    typical: Values
    """A typical mean, at which the variance function is taken."""
    free_share: Values
    """The residuals' degrees of freedom, over their number."""
    noise: Array
    count: Array
    total: Array
    squares: Array

    @staticmethod
    def of(bins: Bins, family: Family, typical: Values, coefficients: float) -> "CoarseBins":
        """Merge the bins to about four an octave. So many `coefficients` were fitted to them."""
        cell = ((np.log(bins.noise) - np.log(bins.noise[0])) * 5.77).astype(np.intp)
        add = summing_by(cell, cell.max() + 1)
        count, total, squares = add(bins.count), add(bins.total), add(bins.squares)
        noise = np.maximum.accumulate(add(bins.noise * bins.count) / np.maximum(count, 1))
        free_share = np.maximum(bins.rows - coefficients, 1) / bins.rows
        return CoarseBins(family, typical, free_share, noise, count, total, squares)

    @cached_property
    def median_noise(self) -> Values:
        return pick(self.noise, (self.count.cumsum(axis=0) < self.count.sum(axis=0) / 2).sum(axis=0))

    def noticeable(self, noise: Values) -> Values:
        """The spread that about doubles the variance of a row with this noise."""
        return noise / (1 + max(self.family.coefficients[2], 0) * noise)

    @cached_property
    def floor(self) -> Values:
        return self.noticeable(self.noise[0]) / 4

    @cached_property
    def farthest(self) -> Values:
        """The place of a spread far above any that these residuals could call for."""
        v2, worst = self.family.coefficients[2], (self.squares / np.maximum(self.count, 1)).max(axis=0)
        most = 1e3 * np.maximum(self.median_noise, worst / self.family.variance(self.typical))
        # A beta prior this wide has all its mass at the ends; a heavy-tailed one has long had no variance.
        most = min(most, _WIDEST / -v2) if v2 < 0 else max(most, _WIDEST / v2) if v2 else most
        return np.maximum(np.log(2) + np.log(most) - np.log(self.floor), 1)

    def spreads(self, places: Array) -> Array:
        return self.floor * np.sinh(places)

    def margins(self, spreads: Values) -> Values:
        """A lopsided prior may suit the table as a whole, so the typical mean is held back far less."""
        margins, (low, high) = self.family.margin_for(spreads), self.family.range
        return np.minimum(np.maximum(min(self.typical - low, high - self.typical) / 2, margins / 10), margins)

    def log_prior(self, spreads: Array, power: int) -> Array:
        return -power * np.log1p(spreads / self.noticeable(self.median_noise))

    def variances(self, spreads: Array) -> Array:
        """Of each bin's residuals, at each spread."""
        return self.family.marginal_variance(self.noise, self.typical, spreads[:, None])


def normal_spreads(residuals: CoarseBins) -> Array:
    """The spread's `QUANTILES`. A skewed value's square is noisier than a normal one's, and counts less."""
    trust = 1 / (1 + residuals.family.skewness(residuals.typical, residuals.noise) ** 2 / 2)
    df, squares = trust * residuals.count * residuals.free_share, trust * residuals.squares

    def log_density(places: Array) -> Array:
        spreads = residuals.spreads(places)
        precision = 1 / residuals.variances(spreads)
        return residuals.log_prior(spreads, 1) + (dot(np.log(precision), df) - dot(precision, squares)) / 2

    return _quantiles(residuals, in_batches(log_density, residuals.noise.size))


def conjugate_spreads(residuals: CoarseBins, value: Array, noise: Array, mean: Values, count: Array) -> Array:
    """The same by the family's own likelihood, for `count` rows at each value, noise and target.

    That is costly, so it is a cubic through the four nearest of a few nodes. Rows with no events suit any
    large spread, so the prior is proper: uniform in a typical shrinkage.
    """
    family = residuals.family

    def log_likelihood(spreads: Array) -> Array:
        centre = family.inside(mean, residuals.margins(spreads)[:, None])
        return family.log_marginal(value, noise, centre, spreads[:, None]) @ count

    nodes = np.arange(0.5, residuals.farthest / _NODE_STEP + 3) * _NODE_STEP
    heights = in_batches(log_likelihood, len(value))(residuals.spreads(nodes))

    def log_density(places: Array) -> Array:
        position, spreads = places / _NODE_STEP - 0.5, residuals.spreads(places)
        first = np.clip(position.astype(np.intp) - 1, 0, len(heights) - 4)
        likelihood, term = np.zeros(len(places)), np.ones(len(places))
        for order in range(4):
            likelihood += term * np.diff(heights, order)[first]
            term *= (position - first - order) / (order + 1)
        # As in REML, each fitted coefficient takes away one row's worth of evidence for a small spread.
        fitting = np.log1p(spreads[:, None] / residuals.noise) @ residuals.count * (1 - residuals.free_share)
        return residuals.log_prior(spreads, 2) + likelihood + fitting / 2

    return _quantiles(residuals, log_density)


def _quantiles(residuals: CoarseBins, log_density: Callable[[Array], Array]) -> Array:
    """Zoom in until a grid of places resolves the posterior."""
    start, step = 0 * residuals.farthest, residuals.farthest / _POINTS
    for _ in iterations(30, "the posterior of the spread"):
        middle = start + np.multiply.outer(np.arange(0.5, _POINTS), step)
        height = log_density(middle) + np.log(np.cosh(middle))
        height -= height.max(axis=0)
        likely = height >= -_NEGLIGIBLE
        first, last = likely.argmax(axis=0), _POINTS - 1 - likely[::-1].argmax(axis=0)
        resolved = (last - first >= _POINTS // 4) | (step < 1e-6)
        if resolved.all():
            break
        low, high = np.maximum(first - 1, 0) * ~resolved, np.minimum(last + 2 + _POINTS * resolved, _POINTS)
        start, step = start + low * step, step * ((high - low) / _POINTS)
    mass = np.exp(height)
    below = mass.cumsum(axis=0)
    wanted = np.multiply.outer(QUANTILES, below[-1])
    cell = (below < wanted[:, None]).sum(axis=1)
    return residuals.spreads(start + step * (cell + 1 - (pick(below, cell) - wanted) / pick(mass, cell)))


def extra_spreads(residuals: CoarseBins, spread: Values) -> tuple[Array, Array]:
    """Each third of the rows' typical noise, and the spread that its mean residual calls for.

    That is the squared mean, less two standard errors.
    """
    family, count, variance = residuals.family, residuals.count, residuals.variances(spread[None])[0]
    third = ((count.cumsum(axis=0) - count / 2) * (2.9999 / count.sum(axis=0))).astype(np.intp)
    weights = np.equal.outer(np.arange(3), third) * (variance[0] / variance)
    weight, noises, totals = (dot(weights, x) for x in (count, count * residuals.noise, residuals.total))
    # A miss that all rows share is already in the spread, unless they are single trials, which show none.
    is_new = ((weight > 0).sum(axis=0) > 1) | ~family.can_estimate_variance(residuals.median_noise)
    # An empty third repeats the heaviest.
    held = np.sort(np.where(weight.T > 0, np.arange(3), weight.argmax(axis=0)[..., None])).T
    weight, noises, totals = pick(weight, held), pick(noises, held), pick(totals, held)
    misses = np.maximum((totals / weight) ** 2 - 4 * variance[0] / weight, 0) * is_new
    most = residuals.spreads(residuals.farthest) / 10
    return noises / weight, np.minimum(misses / family.variance(residuals.typical), most)
