"""The posterior of the true values' variance, which a few rows leave very uncertain."""

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.methods.auto.candidates import Candidate
from shrinkwise.methods.auto.survey import Survey
from shrinkwise.prior.shape import Shape

_PROBABILITIES = (np.arange(41) + 0.5) / 41


def spread_quantiles(survey: Survey, candidates: list[Candidate], weights: Array, conjugate: Shape) -> Array:
    """That under the conjugate prior, rescaled toward the best other shape by the weight of the others."""
    centre, logs = survey.complete(candidates[0].deviations.centre), np.log(conjugate.variances)
    half_step = (logs[1] - logs[0]) / 2
    edges = np.append(logs - half_step, logs[-1] + half_step)
    quantiles = np.exp(np.interp(_PROBABILITIES, np.append(0, np.cumsum(conjugate.weights)), edges))
    median, typical = quantiles[len(quantiles) // 2], centre.specification.origin
    variance = centre.component(Shape.of(1, 0, median)).true_variance(typical)
    if len(candidates) > 1:
        best = candidates[1 + int(weights[1:].argmax())]
        other = best.deviations.centre.component(best.fitted.shape).true_variance(typical)
        variance *= (other / variance) ** (1 - weights[0])
    return variance * quantiles / median
