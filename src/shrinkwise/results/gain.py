"""How much of the raw values' squared error shrinking removed on this very table, and how sure that is."""

import math
from dataclasses import dataclass, field

import numpy as np

from shrinkwise.core.arrays import Array, norm
from shrinkwise.core.plan import merge
from shrinkwise.models.part import Part
from shrinkwise.results.risk import RiskSums

_BINS_AN_OCTAVE = 4
# A row is among the noisiest if its variance is this many octaves above the median: four times the se.
_NOISIEST = 4


@dataclass(frozen=True)
class Typical:
    """The gain without the `noisiest` rows, so many of which hold most of the raw values' error."""

    estimate: float
    noisiest: int


@dataclass(frozen=True)
class Gain:
    """Shares of the raw values' squared error. `lower` to `upper` is two standard errors each way."""

    estimate: float
    lower: float
    upper: float
    typical: Typical | None


@dataclass(frozen=True)
class GainSums:
    """The errors that occur are not their expectations. Two norms over the rows say by how much."""

    own: float = 0
    """Of se², for the estimates' squared errors."""
    cross: float = 0
    """Of se × move, for the raw values' excess over them."""
    by_noise: dict[int, Array] = field(default_factory=dict)
    """In bins of the raw values' variance: the number of rows, that variance, and se²."""

    @staticmethod
    def of(part: Part, estimate: Array, se: Array) -> "GainSums":
        rows, family = part.rows, part.family
        weight = 1 if rows.loss_weight is None else rows.loss_weight
        shrunk, move = weight * se * se, np.abs(rows.value - estimate)
        raw = weight * rows.noise
        if not family.has_constant_variance:
            raw = raw * (family.variance(estimate) + family.coefficients[2] * se * se)
        counted = np.flatnonzero((raw > 0) & (raw < np.inf))
        bins = np.floor(np.log2(raw[counted]) * _BINS_AN_OCTAVE).astype(np.intp)
        first = int(bins.min()) if len(bins) else 0
        sums = np.column_stack(
            [np.bincount(bins - first, each) for each in (None, raw[counted], shrunk[counted])]
        )
        by_noise = {first + place: sums[place] for place in np.flatnonzero(sums[:, 0]).tolist()}
        return GainSums(norm(shrunk), norm(weight * se * move), by_noise)

    def __add__(self, other: "GainSums") -> "GainSums":
        own, cross = math.hypot(self.own, other.own), math.hypot(self.cross, other.cross)
        return GainSums(own, cross, merge(self.by_noise, other.by_noise))

    def gain(self, risk: RiskSums) -> Gain | None:
        """None if nothing was shrunk."""
        if not risk.naive > 0 or not self.cross > 1e-9 * self.own:
            return None
        gain, se = 1 - risk.shrunk / risk.naive, math.hypot(risk.stein_norm, risk.unchecked)
        # The delta method for the ratio of Σ error² to Σ(error + move)², with normal errors.
        chance = math.hypot(math.sqrt(2) * gain * self.own, 2 * (1 - gain) * self.cross)
        # Values that happen to lie close together raise the estimated gain, and lower the true one as well.
        reach = 2 * math.hypot(se * (2 - max(gain, 0)), chance) / risk.naive
        return Gain(gain, gain - reach, min(gain + reach, 1), self._typical() if self.by_noise else None)

    def _typical(self) -> Typical | None:
        bins = np.array(sorted(self.by_noise))
        count, raw, shrunk = np.array([self.by_noise[each] for each in bins]).T
        median = bins[np.searchsorted(np.cumsum(count), count.sum() / 2)]
        usual = bins <= median + _NOISIEST * _BINS_AN_OCTAVE
        if raw[usual].sum() >= raw.sum() / 2:
            return None
        return Typical(float(1 - shrunk[usual].sum() / raw[usual].sum()), int(count[~usual].sum()))
