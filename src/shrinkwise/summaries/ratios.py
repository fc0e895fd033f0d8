"""Positive values in narrow cells, so that a costly likelihood is worked out once a cell."""

from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.core.rows import Rows
from shrinkwise.families import Family
from shrinkwise.summaries.histogram import Histogram

# Cells to a unit of each coordinate. Averaging in a cell hides under 0.1% of the residuals' variance.
_PER_SCORE, _PER_LOG_NOISE, _PER_LOG_MEAN = 12, 3, 4
# Below this share of its mean, a value is as good as 0.
_LEAST_RATIO = 1e-9


@dataclass(frozen=True)
class RatioCells:
    """Rows by their noise, their mean, and a score: the log of value/mean over its standard deviation."""

    histogram: Histogram
    shared_mean: float | None

    @staticmethod
    def of(family: Family, rows: Rows, mean: Values) -> "RatioCells":
        shift, sd = _shift_and_sd(family, rows.noise, mean)
        score = rows.value + shift
        score /= mean + shift
        np.log(score, out=score)
        score /= sd
        # Single precision is ample for finding a row's cell, and twice as quick.
        rough_score, log_noise = score.astype(np.float32), np.log(rows.noise, dtype=np.float32)
        coordinates = [_PER_SCORE * np.arcsinh(rough_score), _PER_LOG_NOISE * log_noise]
        # Where the variance is in proportion to the square of the mean, only the ratio matters.
        if np.ndim(mean) and family.coefficients[1]:
            coordinates.append(_PER_LOG_MEAN * np.log(mean))
        if np.ndim(mean):
            return RatioCells(Histogram.of(coordinates, [score, rows.noise, mean]), None)
        return RatioCells(Histogram.of(coordinates, [score, rows.noise]), mean)

    def __add__(self, other: "RatioCells") -> "RatioCells":
        return RatioCells(self.histogram + other.histogram, self.shared_mean)

    def unpacked(self, family: Family) -> tuple[Array, Array, Array, Array]:
        """Each cell's value, noise, mean and count."""
        score, noise, *means = self.histogram.means
        mean: Values = means[0] if means else self.shared_mean
        shift, sd = _shift_and_sd(family, noise, mean)
        return np.maximum((mean + shift) * np.exp(score * sd) - shift, 0), noise, mean, self.histogram.counts


def _shift_and_sd(family: Family, noise: Array, mean: Values) -> tuple[Values, Array]:
    """Half an event, which gives a count of 0 a log; and about the standard deviation of that log."""
    v1 = family.coefficients[1]
    shift = v1 / 2 * noise if v1 else _LEAST_RATIO * mean
    return shift, np.sqrt(np.minimum(noise * (family.variance(mean) / mean / mean), 1))
