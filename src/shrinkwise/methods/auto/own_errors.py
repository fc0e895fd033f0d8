"""Notice standard errors that move with their own estimates, as those of skewed data, rates and totals do."""

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.methods.auto.centres import MEAN, fit_centre
from shrinkwise.methods.auto.sample import Sample, quantile
from shrinkwise.methods.auto.survey import Survey
from shrinkwise.rules.centre import Centre
from shrinkwise.rules.steadying import Steadying

_LEAST_SHARE, _MOST_SHARE = 0.3, 0.8
# The variance of the log of a sample variance is about this over n, for data as skewed as an exponential.
_LUCK = 8
# Variances that take so few values were set by a design, not worked out from each row's sample.
_FEW_VARIANCES = 9


def errors_are_proportional(survey: Survey) -> bool:
    """Whether variances span orders of magnitude, and the noisiest rows are still clearly the largest.

    The many precise rows then set a prior that the few noisy ones, which hold most of the error, don't share.
    """
    sample = survey.sample
    if not survey.start.terms.family.has_constant_variance or sample.size < 10:
        return False
    sizes = sample.known_sizes
    logs = np.log(sample.noise if sizes is None else sample.noise * sizes)
    lower, middle, upper, top = quantile(logs, sample.count, [0.25, 0.5, 0.75, 0.8])
    luck = 0 if sizes is None else _LUCK / quantile(sizes, sample.count, 0.5)
    if ((upper - lower) / 1.35) ** 2 < 1.5 + luck:
        return False
    gap, precise = sample.value - sample.offset, logs <= middle + 1e-9
    z = ((gap - quantile(gap[precise], sample.count[precise], 0.5)) / np.sqrt(sample.noise)).clip(-3, 3)
    noisy, noisiest = sample.count * (logs >= middle - 1e-9), sample.count * (logs >= top - 1e-9)
    lean = np.average(z, weights=noisy)
    doubt = max(float(np.average((z - lean) ** 2, weights=noisy)), 1) / noisy.sum()
    return bool(lean**2 > 4**2 * doubt and np.sign(lean) * np.average(z, weights=noisiest) > 1.5)


def find_steadying(survey: Survey) -> Steadying | None:
    """Rows that came out low look precise, which drags the centre down and hides the scatter."""
    sample, sizes = survey.sample, survey.sample.known_sizes
    if sizes is None or not survey.start.terms.family.has_constant_variance:
        return None
    logs = np.log(sample.noise * sizes)
    if np.cov(logs, aweights=sample.count, bias=True) < 0.2**2:
        return None
    at = sample.against(fit_centre(survey.start, sample, MEAN))
    # Chance alone explains about 1/rows of the log variances.
    share = 3 * (_explained(logs, (at.gap / np.sqrt(at.total)).clip(-3, 3), sample) - 2 / sample.size)
    if share < _LEAST_SHARE:
        return None
    return Steadying(min(share, _MOST_SHARE), float(np.average(sample.noise * sizes, weights=sample.count)))


def target_is_off(survey: Survey) -> bool:
    """Whether values miss their targets on average. Unweighted, as weights from such errors would hide it."""
    sample = survey.sample
    gap = sample.value - sample.offset
    mean = np.average(gap, weights=sample.count)
    return bool(sample.size * mean**2 > 2.5**2 * np.average((gap - mean) ** 2, weights=sample.count))


def trend_may_be_noise(survey: Survey, centre: Centre) -> bool:
    """Whether the centre follows the standard errors, and there are no sample sizes to say why.

    True values that differ with precision look just like errors that each sample worked out for itself.
    """
    trend = centre.terms.trend
    if trend is None or trend.uses_size or not centre.terms.family.has_constant_variance:
        return False
    rise, doubt = centre.rise()
    return (
        rise**2 > max(0.1 * centre.variance, doubt) and len(np.unique(survey.sample.noise)) > _FEW_VARIANCES
    )


def _explained(first: Array, second: Array, sample: Sample) -> float:
    """Their squared correlation."""
    covariance = np.cov(first, second, aweights=sample.count, bias=True)
    return float(covariance[0, 1] ** 2 / (covariance[0, 0] * covariance[1, 1] + 1e-300))
