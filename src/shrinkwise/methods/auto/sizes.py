"""How far to believe a trend with sample size, which may be the luck that set the sizes.

Losers are dropped and winners get more traffic, so small rows can look bad without being so. A prior with no
trend is right under any such stopping rule, and no data can refute it. They can refute a real trend.
"""

from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.methods.auto.deviations import Deviations
from shrinkwise.prior.trend import OwnErrors, Trend

# The probability, before any data, that a trend that is seen is real.
_REAL = 0.55
# Even for very skewed data, the correlation of a sample's mean with its log variance, and the sd of that log.
_MOST_CORRELATION, _MOST_LUCK = 0.7, 1.3
# The variance of the log of a sample variance with ten degrees of freedom.
_LEAST_LUCK = 0.2
# Sizes that differ by less than this, on a log scale, are too alike to carry a real trend.
_ALIKE = 0.15
# The share of the true values' apparent variance that understated errors may account for.
_MOST_TAKEN = 0.4
_MOST_Z = 5
# The centres of overlapping bands of size, in standard deviations, and their width.
_BANDS, _BAND_WIDTH = np.array([-1.2, 0, 1.2]), 0.6
# A trend that moves the estimates by less than this, in squared standard errors, is not worth a second fit.
_NEGLIGIBLE = 0.008


@dataclass(frozen=True)
class Sizes:
    """What a fit with a trend shows of how the sizes came about."""

    weight: float
    """That of the prior that follows the trend, against one that has none."""
    matters: bool = False
    """Whether the trend moves the estimates enough to notice."""
    selected_side: float = 0.0
    """If the noisy rows clearly lie to one side, its sign. Their skew toward it may be selection's doing."""
    own_errors: OwnErrors | None = None
    suspicion: float = 0.0
    """From 0 to 1, how far the stated errors look like the samples' own."""

    @staticmethod
    def of(deviations: Deviations, is_fixed: bool) -> "Sizes":
        trend = deviations.centre.specification.trend
        if is_fixed:
            return Sizes(1.0)
        if trend is None:
            return Sizes(1.0, selected_side=_selected_side(deviations, 0.0))
        sample, at = deviations.sample, deviations.residuals
        rise = deviations.centre.coefficients[: trend.width] @ sample.matrix.numbers[: trend.width]
        side, share = _selected_side(deviations, rise), sample.count / sample.size
        weights = share / at.total
        squares = (rise - weights @ rise / weights.sum()) ** 2
        moved = share @ (squares / deviations.location.variance * (at.noise / at.total))
        matters = min((moved + deviations.centre.growth**2 / 4) / _NEGLIGIBLE - 1, 1)
        if matters <= 0:
            return Sizes(0.0, selected_side=side)
        luck = _luck(deviations)
        explained = min(luck / float(share @ (squares / at.noise) + 1e-300), 1)
        is_real = _REAL * (1 - explained) ** 2 * (1 - luck) ** 5 / (1 + (_ALIKE / trend.sd) ** 2)
        # Errors that take only two values were set by a design. For them alone this is 0 (Pearson 1916).
        variety = float(share @ sample.position**4 - (share @ sample.position**3) ** 2 - 1)
        suspicion = float(matters) * min(max(2 * variety, 0), 1)
        return Sizes(
            float(matters * is_real), True, side, _own_errors(deviations, trend, rise, suspicion), suspicion
        )


def _selected_side(deviations: Deviations, rise: Values) -> float:
    sample, at = deviations.sample, deviations.residuals
    weights = sample.count / at.total
    logs = np.log(sample.noise if sample.sizes is None else 1 / sample.sizes)
    logs -= weights @ logs / weights.sum()
    score = (weights * logs) @ (at.gap + rise)
    return float(np.sign(score)) if score**2 > 3**2 * (weights @ logs**2) else 0.0


def _own_errors(deviations: Deviations, trend: Trend, rise: Array, suspicion: float) -> OwnErrors | None:
    """The account of a trend with precision as the luck of skewed samples, as far as that can go."""
    centre, sample = deviations.centre, deviations.sample
    if trend.uses_size or not deviations.family.has_constant_variance:
        return None
    share = sample.count / sample.size
    weights = share / (sample.noise + deviations.noise * centre.variance)
    correlation = float(np.sqrt(weights @ rise**2 / (weights @ sample.noise)))
    most = _MOST_CORRELATION * min(_MOST_LUCK / trend.sd, 1) * suspicion
    kept = min(most / (correlation + 1e-300), 1)
    # Rows whose errors came out too small seem to vary more than the others, never less.
    luck = np.clip((kept * correlation) ** 2 + centre.growth / 2 + _LEAST_LUCK / trend.sd**2, 0, most**2)
    luck *= np.exp(2 * min(centre.growth, 0))
    # The precise rows can't have hidden more error than they show variance.
    weights = share * (deviations.residuals.total.min() / deviations.residuals.total) ** 2
    added = weights @ (sample.noise * np.expm1(luck * trend.sd * (sample.position + min(trend.sd, 1) / 2)))
    luck *= min(_MOST_TAKEN * np.sum(weights * deviations.location.variance) / max(added, 1e-300), 1)
    return OwnErrors(trend, kept * centre.coefficients[: trend.width], float(luck))


def _luck(deviations: Deviations) -> float:
    """How much of the noise's variance the sizes must have taken up.

    Luck that sets the sizes leaves rows of one size more alike than their noise allows. A real trend can't.
    """
    sample, at = deviations.sample, deviations.residuals
    bands = np.exp(-0.5 * ((sample.position - _BANDS[:, None]) / _BAND_WIDTH) ** 2) + 1e-12
    bands *= sample.count / bands.sum(axis=0)
    rows = bands.sum(axis=1)
    z = np.clip(at.gap / np.sqrt(at.noise * (1 - deviations.leverage)), -_MOST_Z, _MOST_Z)
    squares, slack = bands @ z**2 / rows, np.sqrt(0.5 * (bands**2 @ (1 / sample.count))) / rows
    # A test that stops when it is significant either way leaves its rows alike but for their signs.
    unsigned = squares - (bands @ np.abs(z) / rows) ** 2
    is_inside = 1 - bands @ (np.abs(z) == _MOST_Z) / rows
    deficits = (
        1 - squares - slack,
        (1 - np.exp(2 - squares.clip(2)) - unsigned - 2 * slack) * (is_inside > 0.8),
    )
    return float(max(rows @ deficits[0].clip(0) / sample.size, deficits[1].max()))
