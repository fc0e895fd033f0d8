"""How large the errors of the estimates are likely to be, and how large those of the raw values.

There are two estimates to hand. The rule's own mean `se`² is steady and allows for the fitting, but trusts
its prior. Stein's needs no prior, but is noisy, and too hopeful by the rule's `optimism`. The risk is the
first, moved just enough to lie within a standard error of the second, if the rule gives its slopes.

Stein's term for a row is about as noisy as the row's variance is large. Where that dwarfs the variance of
the true values, the term could swamp all the others while saying nothing, so the rule is taken at its word.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from shrinkwise.core.arrays import Array, norm
from shrinkwise.core.plan import merge
from shrinkwise.models.part import Part
from shrinkwise.models.status import Status
from shrinkwise.results.estimates import Estimates

# Stein's term counts half where a row's variance is this many times that of the true values.
_DWARFS = 15
_BINS_AN_OCTAVE = 4
# A row is among the noisiest if its variance is this many octaves above the median: four times the se.
_NOISIEST = 4


@dataclass(frozen=True)
class RiskSums:
    weight: float = 0
    naive: float = 0
    believed: float = 0
    stein: float = 0
    stein_norm: float = 0
    """The root of a sum of squares: the squares themselves could overflow."""
    floor: float = 0
    unchecked: float = 0
    """How far off the rule may be where Stein's estimate can't check it: between its se² and the raw one."""

    @staticmethod
    def of(result: Estimates, part: Part, slope: Array) -> "RiskSums":
        """`slope` is NaN for a rule that wants no check."""
        rows, family, scale = part.rows, part.family, result.settings.scale
        weight = np.ones(len(rows)) if rows.loss_weight is None else rows.loss_weight
        if part.status == Status.EXACT:
            return RiskSums(float(weight.sum()))
        if not np.isfinite(rows.noise[0]):
            return RiskSums()
        own = result.estimate[part.at]
        estimate, se = scale.from_user(own), result.se[part.at] / scale.slope(own)
        # Under the rule's beliefs, E V(θ) = V(estimate) + v₂·se².
        expected = np.maximum(family.variance(estimate) + family.coefficients[2] * se**2, 0) * rows.noise
        if (unshrunk := (slope == 1) & (estimate == rows.value) & (rows.shared_noise is None)).any():
            # A raw count's se has half an event in it, which would dwarf the error of a rare rate.
            known = unshrunk & family.can_estimate_variance(rows.noise)
            se = se.copy()
            se[known] = np.sqrt(np.maximum(family.unbiased_variance(rows.value[known], rows.noise[known]), 0))
            expected = np.where(unshrunk, se**2, expected)
        shared = 0 if rows.shared_noise is None else rows.shared_noise
        naive, believed = float(weight @ (expected + shared)), float(weight @ se**2)
        if np.isnan(slope[0]):
            stein_norm = norm(weight * np.abs(expected - se**2))
            return RiskSums(float(weight.sum()), naive, believed, believed, stein_norm)
        optimism = part.rule.optimism() if result.in_sample else 0
        stein = weight * ((estimate - rows.value) ** 2 + expected * (2 * slope - 1) + shared + optimism)
        # How much each row's Stein term counts. To depend on the row's value would bias the sum.
        variance = family.variance(scale.from_user(result.target[part.at])) * rows.noise
        limit = _DWARFS * part.rule.true_variance() + 1e-300
        checked = (limit / np.hypot(limit, variance)) ** 2 if limit < math.inf else 1
        surprise = checked * (stein - weight * se**2)
        # The terms are skewed, so a few of them usually look steadier than they are.
        term_sd = np.maximum(np.abs(surprise), checked * weight * np.abs(expected - se**2))
        return RiskSums(
            weight=float(weight.sum()),
            naive=naive,
            believed=believed,
            stein=believed + float(surprise.sum()),
            stein_norm=norm(term_sd),
            floor=float(weight @ (expected * np.clip(slope, 0, 1) ** 2)),
            unchecked=float(weight @ ((1 - checked) * se * np.sqrt(expected)) / 2),
        )

    def __add__(self, other: "RiskSums") -> "RiskSums":
        stein_norm = math.hypot(self.stein_norm, other.stein_norm)
        return RiskSums(**merge(vars(self), vars(other)) | {"stein_norm": stein_norm})

    @property
    def shrunk(self) -> float:
        held = min(max(self.believed, self.stein - self.stein_norm), self.stein + self.stein_norm)
        # No rule escapes the noise that it lets through.
        return max(held, min(self.floor, self.believed), self.believed / 10)

    def risks(self, per: float) -> tuple[float, float]:
        """The mean squared errors of the estimates and of the raw values, by any loss weights."""
        weight = self.weight or math.nan
        return self.shrunk / weight * per**2, self.naive / weight * per**2


def risks(result: Estimates) -> tuple[float, float]:
    # Worked out before the threads start, so that they don't each begin on it.
    slope = result.slope
    sums = sum(result.map_parts(lambda part: RiskSums.of(result, part, slope[part.at])), RiskSums())
    return sums.risks(result.settings.scale.per)


@dataclass(frozen=True)
class Typical:
    """The gain without the `noisiest` rows, so many of which hold most of the raw values' error."""

    estimate: float
    noisiest: int


@dataclass(frozen=True)
class Gain:
    """The share of the raw values' squared error that was removed, and two standard errors each way."""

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
