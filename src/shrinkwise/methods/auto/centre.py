"""Fit the prior's mean and its variance by turns, on the normal model that stands in for any family."""

import math
from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.newton import iterations
from shrinkwise.families.links import IDENTITY
from shrinkwise.methods.auto.regression import Sums, regress
from shrinkwise.methods.auto.sample import Centre, Residuals, Sample, Specification, natural_variance

# A step this small, in a typical row's standard deviations, ends the fit. So does one up to twice as long
# that is within this many standard errors of the centre, as the next would be several times smaller still.
SETTLED, _SETTLED_ERRORS = 0.02, 0.4
# Later steps are shortened, as averaging over which columns belong can set up a cycle.
_FULL_STEPS = 15
# If the variance grows along the trend at all, this is the prior variance of its growth.
_GROWTH_VARIANCE = 2.0
_MEDIAN_CHI_SQUARED = 0.455


@dataclass(frozen=True)
class Loss:
    """Squared error up to `cutoff`; beyond it, a row's weight falls as a power of its squared residual."""

    cutoff: float
    power: float
    normal_mean: float
    """The mean of a χ²₁ variable capped at the cutoff."""
    most_growth: float

    def weights_and_squares(self, at: Residuals) -> tuple[Array, Array]:
        inside = self.cutoff / np.maximum(at.surprise, self.cutoff)
        return inside**self.power, inside * at.squared / self.normal_mean


# Skewed noise averages to 0 only under a loss that is very nearly squared error.
MEAN = Loss(cutoff=6**2, power=0.5, normal_mean=1.0, most_growth=2.5)
# This one finds the peak, even if a third of the rows are far from it. They would pass for growth,
# so it keeps the growth that it starts with.
MODE = Loss(cutoff=1.5**2, power=1, normal_mean=0.778, most_growth=0)


def starting_centre(specification: Specification, sample: Sample) -> Centre:
    """The offset as it is, with the variance that the median residual suggests."""
    start = Centre.at_offset(specification, 0.0)
    at = sample.against(start)
    variance = max(sample.typical(at.gap**2 / _MEDIAN_CHI_SQUARED - at.noise), 0.2 * sample.typical(at.noise))
    return start._replace(variance=min(variance, natural_variance(specification.family)))


def fit_centre(centre: Centre, sample: Sample, loss: Loss) -> Centre:
    at = sample.against(centre)
    noise = sample.typical(at.noise)
    settled = min(max(_SETTLED_ERRORS / math.sqrt(sample.size), SETTLED), 2 * SETTLED)
    for step in iterations(200, "the prior's mean and variance"):
        before, typical, length = centre, noise + centre.variance, 0.9 ** max(step - _FULL_STEPS, 0)
        sums = regression_sums(sample, at, loss, typical)
        centre = _rescale(move(centre, sums, typical, length), sample, loss, noise, length)
        if change(before, centre, sums, typical) < settled:
            break
        at = sample.against(centre)
    return centre


def regression_sums(sample: Sample, at: Residuals, loss: Loss, typical: float) -> Sums:
    weights, squares = loss.weights_and_squares(at)
    weights *= sample.count * typical / at.total
    score = sample.matrix.cross(weights * at.gap) / math.sqrt(typical)
    misfit = sample.matrix.numbers**2 @ (weights * squares)
    totals = float(sample.count @ squares), float(sample.count @ (at.noise / at.total)), sample.size
    return Sums(sample.matrix.gram(weights), score, misfit, *totals)


def move(centre: Centre, sums: Sums, typical: float, length: float = 1.0) -> Centre:
    if centre.specification.is_fixed:
        return centre
    coefficients, covariance = regress(centre, sums, typical)
    step = coefficients - centre.coefficients
    if centre.specification.family.link is not IDENTITY:
        # Far from the answer, a full step on a log scale overshoots.
        length /= max(1.0, np.abs(step).max())
    return centre._replace(coefficients=centre.coefficients + length * step, covariance=covariance)


def change(before: Centre, after: Centre, sums: Sums, typical: float) -> float:
    """How far a step moved the mean and the variance, in a typical row's total standard deviations."""
    # With rare events, a row's deviation on the log scale is far too coarse a measure.
    unit = min(typical, natural_variance(after.specification.family))
    step = (after.coefficients - before.coefficients) / math.sqrt(unit)
    moved = math.sqrt(max(float(step @ sums.gram @ step), 0) / sums.count)
    widened = abs(after.variance - before.variance) / typical + abs(after.growth - before.growth) / 2
    return moved + widened / 2


def leverage(centre: Centre, sample: Sample, at: Residuals, weights: Array) -> Array:
    variance = np.maximum(sample.matrix.quadratic(centre.covariance), 0) + sample.fitted_variance
    return np.minimum(weights * variance / at.total, 0.95)


def _rescale(centre: Centre, sample: Sample, loss: Loss, noise: float, length: float) -> Centre:
    """A step of Fisher scoring on the restricted likelihood, for the variance and for its growth."""
    at = sample.against(centre)
    weights, squares = loss.weights_and_squares(at)
    excess = squares + leverage(centre, sample, at, weights) - 1
    share = centre.variance * at.exposure / at.total
    score, weights = sample.count * share * excess, sample.count * share**2
    information = float(weights.sum()) / 2 + 1e-12
    likeliest = 1 + float(score.sum()) / (2 * information)
    # The prior keeps the variance above 0 by about its own standard error.
    push = noise / (noise + centre.variance) / information
    factor = min(max((likeliest + math.sqrt(likeliest**2 + 4 * push)) / 2, 1e-3), 1e3)
    family = centre.specification.family
    variance = min(centre.variance * factor**length, 9 * natural_variance(family))
    # On a log scale, growth would multiply a long tail until the prior had no sensible mean.
    is_logarithmic = family.link is not IDENTITY and not np.isfinite(family.range).all()
    if centre.specification.trend is None or not loss.most_growth or is_logarithmic:
        return centre._replace(variance=variance)

    middle = float(weights @ sample.position) / (2 * information)
    position = sample.position - middle
    # Heavy tails make squared residuals noisier than the normal model thinks.
    caution = 2 * max(1.0, float(sample.count @ excess**2) / (2 * sample.size))
    precision = float(weights @ position**2) / caution
    pull = centre.growth * precision + float(score @ position) / caution
    growth = _spike_and_slab(pull, precision, _odds_of_growth(centre.specification, sample))
    step = length * (min(max(growth, -loss.most_growth), loss.most_growth) - centre.growth) / 2
    return centre._replace(variance=variance * math.exp(-step * middle), growth=centre.growth + step)


def _odds_of_growth(specification: Specification, sample: Sample) -> float:
    if specification.is_fixed and specification.family.link is not IDENTITY:
        # A given rate is often an earlier estimate, which was noisier where the trials were few.
        return 2.0
    # Under 200 rows, a few large residuals could pass for growth.
    return 0.5 * min(sample.size / 200, 1)


def _spike_and_slab(pull: float, precision: float, odds: float) -> float:
    """The posterior mean of a slope that is either 0 or normal, given its estimate times its precision."""
    variance = 1 / (precision + 1 / _GROWTH_VARIANCE)
    log_odds = math.log(odds) + 0.5 * (pull**2 * variance + math.log(variance / _GROWTH_VARIANCE))
    return pull * variance / (1 + math.exp(-log_odds))
