"""How far to believe a trend with sample size, which may be the luck that set the sizes.

Losers are dropped and winners get more traffic, so small rows can look bad without being so. A prior with no
trend is right under any such stopping rule, and no data can refute it. They can refute a real trend.
"""

import numpy as np

from shrinkwise.methods.auto.deviations import Deviations

# The probability, before any data, that a trend that is seen is real.
_REAL = 0.6
# The centres of overlapping bands of size, in standard deviations, and their width.
_BANDS, _BAND_WIDTH = np.array([-1.2, 0, 1.2]), 0.6
# A trend that moves the estimates by less than this, in squared standard errors, is not worth a second fit.
_NEGLIGIBLE = 0.003


def weight_of_trend(deviations: Deviations) -> tuple[float, float]:
    """From 0 to 1, how much the trend matters; and the probability that it is real."""
    centre, sample, at = deviations.centre, deviations.sample, deviations.residuals
    width = centre.specification.trend_width
    if not width:
        return 0.0, 0.0
    trend = centre.coefficients[:width] @ sample.matrix.numbers[:width]
    weights = sample.count / at.total
    trend -= weights @ trend / weights.sum()
    share, variance = sample.count / sample.size, deviations.location.variance
    moved = share @ (trend**2 * at.noise / at.total / variance) + centre.growth**2 / 4
    matters = min(max(moved / _NEGLIGIBLE - 1, 0), 1)
    luck = _luck(deviations)
    explained = min(luck / (share @ (trend**2 / at.noise) + 1e-300), 1)
    sd = centre.specification.trend.sd
    return float(matters), float(_REAL * ((1 - explained) * (1 - luck)) ** 2 * sd**2 / (sd**2 + 0.15**2))


def _luck(deviations: Deviations) -> float:
    """How much of the noise's variance the sizes must have taken up.

    Luck that sets the sizes leaves rows of one size more alike than their noise allows. A real trend can't.
    """
    sample, at = deviations.sample, deviations.residuals
    bands = np.exp(-0.5 * ((sample.position - _BANDS[:, None]) / _BAND_WIDTH) ** 2) + 1e-12
    bands *= sample.count / bands.sum(axis=0)
    rows = bands.sum(axis=1)
    squares = np.minimum(at.gap**2 / at.noise / (1 - deviations.leverage), 16)
    ratio = bands @ squares / rows
    se = np.sqrt(2 * (bands**2 @ (1 / sample.count))) / rows
    return float(rows @ np.maximum(1 - ratio - 0.5 * se, 0) / sample.size)
