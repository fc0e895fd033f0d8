"""Gather the sums that a linear rule's working prior is estimated from."""

from functools import partial

import numpy as np

from shrinkwise.core.arrays import Array, Values, arcsinh
from shrinkwise.core.plan import Plan, gather
from shrinkwise.core.rows import Rows
from shrinkwise.estimators.spread_posterior import (
    CoarseBins,
    conjugate_spreads,
    extra_spreads,
    normal_spreads,
)
from shrinkwise.families import Family
from shrinkwise.methods.problem import Problem
from shrinkwise.prior.predictor import Predictor
from shrinkwise.rules.linear import WorkingPrior
from shrinkwise.summaries.bins import EXACT_ROWS, Bins
from shrinkwise.summaries.histogram import Histogram

# That of a Poisson count whose mean is 2.
_MILD_SKEWNESS = 0.7
_FEW_ROWS = 1000
# Cells to a unit of each coordinate. Averaging in a cell hides under 0.1% of the residuals' variance.
_PER_SCORE, _PER_LOG_NOISE, _PER_LOG_MEAN = 12, 3, 4
# Below this share of its mean, a value is as good as 0.
_LEAST_RATIO = 1e-9


def working_prior(problem: Problem, target: Predictor, bins: Bins, coefficients: float) -> Plan[WorkingPrior]:
    """`bins` hold the residuals about the fitted `target`, with no loss weights."""
    family = problem.family
    residuals = CoarseBins.of(bins, family, (yield from _typical(target, bins)), coefficients)
    if _is_too_skewed(residuals):
        spreads = conjugate_spreads(residuals, *(yield from _cells(problem, target)))
    else:
        spreads = normal_spreads(residuals)
    return WorkingPrior(spreads, *extra_spreads(residuals, spreads[1]), residuals.margins(spreads[1]))


def _typical(target: Predictor, bins: Bins) -> Plan[float]:
    """The mean target or the mean value, whichever is noisier. Rows count alike, so that none dominates."""
    family = target.family
    if family.has_constant_variance:
        return 0.0
    if target.is_constant:
        mean = target.link.inverse(target.coefficients[0])
    else:
        mean = (yield lambda rows: np.mean(target.at(rows).mean) * len(rows)) / bins.rows
    means = family.inside(np.array([mean, mean + bins.total.sum() / bins.rows]), target.margin)
    return float(max(means, key=family.variance))


def _is_too_skewed(residuals: CoarseBins) -> bool:
    """Whether a few values could decide a sum of squares. Where v₂ > 0, no number of rows rules that out."""
    family = residuals.family
    if family.has_constant_variance or not family.has_likelihood:
        return False
    is_skewed = abs(float(family.skewness(residuals.typical, residuals.median_noise))) > _MILD_SKEWNESS
    return family.coefficients[2] > 0 or (is_skewed and int(residuals.count.sum()) < _FEW_ROWS)


def _cells(problem: Problem, target: Predictor) -> Plan[tuple[Array, Array, Array, Array]]:
    """Values, noises, targets and counts: of the rows themselves, or of narrow cells if they are many."""
    if problem.overview.count <= EXACT_ROWS:
        rows = yield from gather()
        return rows.value, rows.noise, target.at(rows).mean, np.ones(len(rows))
    histogram = yield partial(_histogram, target)
    cells = histogram.means
    score, noise = cells["score"], cells["noise"]
    mean = cells["mean"] if "mean" in cells else target.at(problem.overview.anchor).mean
    shift, sd = _shift_and_sd(problem.family, noise, mean)
    return np.maximum((mean + shift) * np.exp(score * sd) - shift, 0), noise, mean, histogram.counts


def _histogram(target: Predictor, rows: Rows) -> Histogram:
    """Rows by their noise, their mean, and a score: the log of value/mean over its standard deviation."""
    mean = target.at(rows).mean
    shift, sd = _shift_and_sd(target.family, rows.noise, mean)
    score = rows.value + shift
    score /= mean + shift
    # Single precision is ample for a histogram, and twice as quick.
    np.divide(np.log(score, dtype=np.float32), sd, out=score)
    log_noise = np.log(rows.noise, dtype=np.float32)
    coordinates = [_PER_SCORE * arcsinh(score, np.float32), _PER_LOG_NOISE * log_noise]
    # Where the variance is in proportion to the square of the mean, only the ratio matters.
    if np.ndim(mean) and target.family.coefficients[1]:
        coordinates.append(_PER_LOG_MEAN * np.log(mean))
    return Histogram.of(
        coordinates, {"score": score, "noise": rows.noise, "mean": mean if np.ndim(mean) else None}
    )


def _shift_and_sd(family: Family, noise: Array, mean: Values) -> tuple[Values, Array]:
    """Half an event, which gives a count of 0 a log; and about the standard deviation of that log."""
    v1 = family.coefficients[1]
    shift = v1 / 2 * noise if v1 else _LEAST_RATIO * mean
    return shift, np.sqrt(np.minimum(noise * (family.variance(mean) / mean / mean), 1))
