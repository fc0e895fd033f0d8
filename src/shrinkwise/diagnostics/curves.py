"""Curves that describe a fit as a whole."""

import numpy as np

from shrinkwise.core.arrays import Array, sum_by
from shrinkwise.families import Family, NormalFamily
from shrinkwise.models.part import Part
from shrinkwise.results.estimates import Estimates

_BINS_AN_OCTAVE = 8
_POINTS = 120


def risk_curve(result: Estimates) -> tuple[Array, Array]:
    """The unbiased estimate of risk, over the raw values', for shrinking each row toward its present target.

    It is given against λ, the variance of the true values about their targets, on the scale that is shrunk.
    Both arrays are empty if no row has a target and a variance.
    """
    family, scale = result.family, result.settings.scale
    (noise,) = result.collect(lambda part: (part.rows.noise,), 1)
    target, value = scale.from_user(result.target), result.rows.value
    weight = np.ones(len(noise)) if result.rows.loss_weight is None else result.rows.loss_weight
    used = np.isfinite(value + noise + target) & (noise > 0) & family.can_estimate_variance(noise)
    noise, target, value, weight = noise[used], target[used], value[used], weight[used]
    variance = weight * family.unbiased_variance(value, noise)
    if not variance.sum() > 0:
        return np.zeros(0), np.zeros(0)

    bins = ((np.log2(noise) - np.log2(noise.min())) * _BINS_AN_OCTAVE).astype(np.intp)
    terms = 1, noise, weight * (value - target) ** 2, variance
    count, noises, squares, variances = (sum_by(bins, each, bins.max() + 1) for each in terms)
    noises, typical = noises / np.maximum(count, 1), np.median(target)
    widest = max(noise @ (variance / variance.sum()), squares.sum() / weight.sum() / family.variance(typical))
    # Near this spread a conjugate prior's variance stops growing, or stops existing.
    heaviest = (0.95 / v2 if v2 > 0 else 10 / -v2) if (v2 := family.coefficients[2]) else np.inf
    spreads = np.geomspace(np.median(noise) / 300, min(30 * widest, heaviest), _POINTS)
    shrinkage = noises / (noises + spreads[:, None])
    risk = 1 + (shrinkage**2 @ squares - 2 * shrinkage @ variances) / variances.sum()
    return family.prior_variance(typical, spreads), risk


def funnel_limits(result: Estimates) -> tuple[Array, Array, list[Array]] | None:
    """Where raw values should lie: some noises, the centre at each, and two sets of limits, as 2 × points.

    The first is for noise alone. The second adds the variance of the true values (Spiegelhalter 2005), and
    that of the targets.
    """
    settings, known = result.settings, np.isfinite(result.target)
    if not known.any():
        return None
    family, scale = settings.family, settings.scale
    logs, target = np.log(result.rows.noise[known]), scale.from_user(result.target[known])
    true_variance = result.collect(_true_variances, 1)[0][known]
    pad = max(0.03 * np.ptp(logs), 0.05)
    grid = np.linspace(logs.min() - pad, logs.max() + pad, 60)
    # Targets may follow precision, so average them over a moving window.
    distance = ((grid[:, None] - logs) / (np.ptp(grid) * len(logs) ** -0.4)) ** 2
    weights = np.exp((distance.min(axis=1, keepdims=True) - distance) / 2)
    weights /= weights.sum(axis=1, keepdims=True)
    centre, noise = weights @ target, np.exp(grid)
    between = np.vecdot(weights, true_variance + (target - centre[:, None]) ** 2)
    alone = family.variance(centre) * noise
    both = alone + between * (1 + family.coefficients[2] * noise)
    limits = [scale.to_user(_limits(family, centre, each, settings.level)) for each in (alone, both)]
    return noise, scale.to_user(centre), limits


def _true_variances(part: Part) -> tuple[Array]:
    """The rule's figure is for a typical row. Its prior says how that changes from row to row."""
    variances = part.prior().variance
    return (part.rule.true_variance() * (variances / np.median(variances)),)


def _limits(family: Family, mean: Array, variance: Array, level: float) -> Array:
    """The wider of two: the conjugate distribution has the long tail of a count, but never reaches 0."""
    ends = []
    for probability, outer in (((1 - level) / 2, np.fmin), ((1 + level) / 2, np.fmax)):
        normal = NormalFamily().quantile(probability, mean, variance)
        ends.append(outer(normal, family.quantile(probability, mean, variance)))
    return np.clip(ends, *family.range)


def prior_shares(result: Estimates, edges: Array) -> Array:
    """The share of the true values that the rows' priors put between each two edges. NaN with no prior."""
    priors = result.map_parts(Part.prior)
    below = np.hstack([[prior.cdf(edge) for edge in edges] for prior in priors])
    below = below[:, np.isfinite(below).all(axis=0)]
    return np.diff(below.sum(axis=1)) / below.shape[1]
