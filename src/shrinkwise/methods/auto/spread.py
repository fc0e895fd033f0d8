"""The posterior of the true values' variance, which a few rows leave very uncertain."""

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.methods.auto.candidates import Candidate
from shrinkwise.methods.auto.deviations import Deviations
from shrinkwise.prior.mixture import Prior, part_variance
from shrinkwise.prior.shape import Shape

# Stated variances are seldom right to better than this share, however many the rows.
_LEVEL_ERROR = 0.12
# The share of its gain in precision that a shape is not given credit for, if the likelihood may be wrong.
_UNPROVEN = 0.3
# Over about so many rows let a shape turn a small error in the noise into a sharp edge. So no detail that is
# finer than this share of the noise is believed.
_SHARP_ROWS, _BLUR = 1000, 0.08
_PROBABILITIES = (np.arange(41) + 0.5) / 41


def spread_quantiles(candidates: list[Candidate], weights: Array, conjugate: Shape) -> Array:
    """That under the conjugate prior, rescaled toward the best other shape by the weight of the others."""
    logs = np.log(conjugate.variances)
    step = logs[1] - logs[0]
    edges = logs[0] + step * (np.arange(len(logs) + 1) - 0.5)
    quantiles = np.exp(np.interp(_PROBABILITIES, [0, *conjugate.weights.cumsum().tolist()], edges))
    median = quantiles[len(quantiles) // 2]
    variance = candidates[0].deviations.centre.true_variance(Shape.of(1, 0, median))
    if len(candidates) > 1:
        best = candidates[1 + int(weights[1:].argmax())]
        variance *= (best.deviations.centre.true_variance(best.fitted.shape) / variance) ** (1 - weights[0])
    return variance * quantiles / median


def hidden_variance(deviations: Deviations) -> float:
    """What overstated errors could be hiding. It matters only where the true values seem hardly to vary."""
    sample, at, family = deviations.sample, deviations.residuals, deviations.family
    if not (family.has_constant_variance or family.is_quasi):
        return 0.0
    weights = sample.count * (at.total.min() / at.total) ** 2
    weights /= weights.sum()
    known = weights @ (sample.offset_variance + np.zeros(len(weights)))
    noise, seen = weights @ at.noise - known, deviations.centre.variance + known
    # Rows that vary less than their noise should show that it is overstated by at least that much.
    shortfall = 1 - sample.count @ np.minimum(at.gap**2 / at.noise, 25) / sample.size
    hidden = max(noise, 0) * (_LEVEL_ERROR + 2 * max(shortfall - 2 / sample.size**0.5, 0))
    # Even if the rows had no noise at all, the true values would vary no more than they do.
    hidden = min(hidden, weights @ at.gap**2 + _LEVEL_ERROR * max(noise, 0))
    return float(hidden * (hidden / (hidden + 2 * seen)))


def unproven_variance(candidates: list[Candidate], weights: Array) -> float:
    """Some of what the best other shape claims to know beyond the conjugate prior, which rests on moments."""
    if len(candidates) == 1 or weights[0] > 0.99:
        return 0.0
    plain = _posterior_variance(candidates[0])[0]
    best, reach = _posterior_variance(candidates[1 + int(weights[1:].argmax())])
    deviations = candidates[0].deviations
    blur = _BLUR * deviations.noise * deviations.centre.variance / (1 + _SHARP_ROWS / deviations.sample.size)
    return float((1 - weights[0]) * (_UNPROVEN * max(plain - best, 0) / reach + blur))


def _posterior_variance(candidate: Candidate) -> tuple[float, float]:
    """Its sum over the rows, and how much that grows for a unit of variance in the predictor."""
    deviations = candidate.deviations
    sample, prior = (
        deviations.sample,
        Prior((deviations.centre.component(deviations.thinned(candidate.fitted.shape)),)),
    )
    weights, means, shrinkage, spreads = prior.update(sample.value, sample.noise, [deviations.location])
    variances = part_variance(prior.family, means, spreads) + (means - (weights * means).sum(axis=0)) ** 2
    reach = np.square(shrinkage * prior.family.link.slope(means))
    return float((weights * variances).sum(axis=0) @ sample.count), float(
        (weights * reach).sum(axis=0) @ sample.count
    )
