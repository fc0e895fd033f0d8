"""Fit a centre and the scatter about it, by turns, on the normal model that stands in for any family."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.methods.auto.regression import Sums, regress
from shrinkwise.methods.auto.sample import Residuals, Sample, natural_variance, quantile
from shrinkwise.rules.centre import Centre

_MOST_STEPS = 30
# A step this small, in a typical row's standard deviations, ends the fit.
SETTLED = 0.02
# The prior of the scatter's growth along the trend: the odds that there is any, and then its variance.
# The odds are lower in proportion under 200 rows, where a few large residuals could pass for growth.
_GROWTH_ODDS, _GROWTH_VARIANCE = 0.5, 2.0


@dataclass(frozen=True)
class Loss:
    """Squared error up to `cutoff`; beyond it, a row's weight falls as a power of its squared residual."""

    cutoff: float
    power: float
    normal_mean: float
    """The mean of a χ²₁ variable capped at the cutoff."""
    most_growth: float

    def weights(self, at: Residuals) -> Array:
        return self._inside(at) ** self.power

    def squares(self, at: Residuals) -> Array:
        return self._inside(at) * at.squared / self.normal_mean

    def _inside(self, at: Residuals) -> Array:
        return self.cutoff / np.maximum(at.surprise, self.cutoff)


# Skewed noise averages to 0 only under a loss that is very nearly squared error.
MEAN = Loss(cutoff=6**2, power=0.5, normal_mean=1.0, most_growth=2.5)
# This one finds the peak, even if a third of the rows are far from it. They would pass for growth.
MODE = Loss(cutoff=1.5**2, power=1, normal_mean=0.778, most_growth=0)


def fit_centre(centre: Centre, sample: Sample, loss: Loss) -> Centre:
    for _ in range(_MOST_STEPS):
        before, at = centre, sample.against(centre)
        typical = typical_noise(sample, at) + centre.variance
        sums = regression_sums(sample, at, loss, typical)
        centre = move(centre, sums, typical)
        centre = rescale(centre, sample, loss)
        if change(before, centre, sums, typical) < SETTLED:
            break
    return centre


def typical_noise(sample: Sample, at: Residuals) -> float:
    return float(quantile(at.noise, sample.count, 0.5))


def regression_sums(sample: Sample, at: Residuals, loss: Loss, typical: float) -> Sums:
    weights = sample.count * loss.weights(at) * (typical / at.total)
    score = sample.matrix.cross(weights * (at.gap / np.sqrt(typical)))
    squares, noise_share = sample.count @ loss.squares(at), sample.count @ (at.noise / at.total)
    misfit = sample.matrix.numbers**2 @ (weights * loss.squares(at))
    return Sums(sample.matrix.gram(weights), score, misfit, float(squares), float(noise_share), sample.size)


def move(centre: Centre, sums: Sums, typical: float) -> Centre:
    if centre.terms.is_fixed:
        return centre
    coefficients, covariance = regress(centre, sums, typical)
    step = coefficients - centre.coefficients
    # Far from the answer, a full step on a log scale overshoots.
    step /= max(1.0, np.abs(step).max() / np.sqrt(natural_variance(centre.terms.family)))
    return replace(centre, coefficients=centre.coefficients + step, covariance=covariance)


def change(before: Centre, after: Centre, sums: Sums, typical: float) -> float:
    """How far a step moved the centre and the scatter, in a typical row's total standard deviations."""
    step = (after.coefficients - before.coefficients) / np.sqrt(typical)
    moved = np.sqrt(max(step @ sums.gram @ step, 0) / sums.count)
    widened = abs(after.variance - before.variance) / typical + abs(after.growth - before.growth) / 2
    return float(moved + widened / 2)


def leverage(centre: Centre, sample: Sample, at: Residuals, loss: Loss) -> Array:
    return (loss.weights(at) * (sample.matrix.quadratic(centre.covariance) + sample.doubt) / at.total).clip(
        0, 0.95
    )


def rescale(centre: Centre, sample: Sample, loss: Loss) -> Centre:
    """A step of Fisher scoring on the restricted likelihood, for the variance and for its growth."""
    at = sample.against(centre)
    squares = loss.squares(at)
    excess = squares + leverage(centre, sample, at, loss) - 1
    share = centre.variance * at.exposure / at.total
    weights = sample.count * share**2
    information = weights.sum() / 2 + 1e-12
    likeliest = 1 + sample.count @ (share * excess) / (2 * information)
    # The prior keeps the variance above 0 by about its own standard error.
    noise = typical_noise(sample, at)
    push = noise / (noise + centre.variance) / information
    factor = np.clip((likeliest + np.sqrt(likeliest**2 + 4 * push)) / 2, 1e-3, 1e3)
    variance = min(centre.variance * factor, 9 * natural_variance(centre.terms.family))

    middle = weights @ sample.position / (2 * information)
    position = sample.position - middle
    # Heavy tails make squared residuals noisier than the normal model thinks.
    caution = max(1.0, float(sample.count @ excess**2) / (2 * sample.size))
    precision = weights @ position**2 / (2 * caution)
    pull = centre.growth * precision + sample.count @ (share * excess * position) / (2 * caution)
    growth = _spike_and_slab(pull, precision, _GROWTH_ODDS * min(sample.size / 200, 1))
    growth = (centre.growth + min(max(growth, -loss.most_growth), loss.most_growth)) / 2
    variance *= np.exp((centre.growth - growth) * middle)
    return replace(centre, variance=float(variance), growth=growth)


def _spike_and_slab(pull: float, precision: float, odds: float) -> float:
    """The posterior mean of a slope that is either 0 or normal, given its estimate times its precision."""
    variance = 1 / (precision + 1 / _GROWTH_VARIANCE)
    log_odds = np.log(odds) + 0.5 * (pull**2 * variance + np.log(variance / _GROWTH_VARIANCE))
    return float(pull * variance / (1 + np.exp(-log_odds)))
