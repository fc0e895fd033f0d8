"""Take out of each unit's mean the factors that vary within it: harsh and mild raters, say.

A unit is adjusted by effects that were learnt from the other units, so its adjusted mean is still an
unbiased observation, only a less precise one. Any method then shrinks it like any other row.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Values
from shrinkwise.core.labels import Labels, Names
from shrinkwise.families import Family, PoissonFamily
from shrinkwise.methods.structure.crossed import Cells, Crossed, Offsets
from shrinkwise.observations.unit_sums import Moments

# Enough points to average a smooth link over.
_STANDARD_POINTS = 32


@dataclass(frozen=True)
class VaryingFactor:
    """Its effects are on the link scale. Rows with no level share one, named ""."""

    name: str
    variance: float
    levels: Names
    """Sorted."""
    effects: Array
    effect_variances: Array


@dataclass(frozen=True)
class Standard:
    """The conditions that every unit is adjusted to, and a working prior to linearise about."""

    effects: Array
    shares: Array
    """Total effects, and how often each occurs. A unit's rate is its mean over them."""
    centre: float
    unit_variance: float
    dispersion: float
    overdispersion: float = 0
    """Unknown effects make Poisson counts negative binomial, with this dispersion."""

    def rate(self, family: Family, linear: Values) -> tuple[Values, Values]:
        """The mean of a unit with this value on the link scale, and its derivative."""
        mean: Values = 0.0
        slope: Values = 0.0
        for effect, share in zip(self.effects, self.shares, strict=True):
            rate = family.link.inverse(linear + effect)
            mean, slope = mean + share * rate, slope + share * family.link.slope(rate)
        return mean, slope

    def variance(self, family: Family, mean: Values) -> Values:
        return self.dispersion * family.variance(mean) + self.overdispersion * mean**2


@dataclass(frozen=True)
class Adjustment:
    factors: tuple[VaryingFactor, ...]
    standard: Standard
    units: Names
    """Sorted. These units' rows are in the effects already, so the same rows get their old adjustment."""
    before: Array
    """Each one's weight and mean."""
    after: Array
    """Its weight, mean and sum of squares."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(factor.name for factor in self.factors)


@dataclass(frozen=True)
class Ratings:
    """Sums of raw rows, one for each unit and combination of levels."""

    family: Family
    value: Moments
    unit: Labels
    factors: Mapping[str, Labels]


def fit_adjustment(ratings: Ratings) -> Adjustment:
    used = ratings.value.weight > 0
    (units, unit), *factors = (_sorted(each[used]) for each in (ratings.unit, *ratings.factors.values()))
    levels = [codes for _, codes in factors]
    # In one order, whatever the rows', so that the fit's random draws are the same.
    order = np.lexsort([*levels, unit])
    value = ratings.value[np.flatnonzero(used)[order]]
    cells = Cells(ratings.family, value.mean, value.weight, unit[order], [each[order] for each in levels])
    fit = Crossed(cells, value.squares.sum(), value.count.sum())
    offsets = fit.without_own_unit()
    standard = Standard(*_typical(cells, offsets.effect), fit.centre, fit.variances[0], fit.dispersion)
    if cells.family == PoissonFamily():
        sampling, unknown = _noises(cells, standard, offsets)
        rate, _ = standard.rate(cells.family, standard.centre)
        standard = replace(standard, overdispersion=float(np.median(unknown / sampling) / rate))
    before = value.pooled(cells.unit, len(units))
    each_factor = zip(
        ratings.factors, fit.variances[1:], factors, fit.effects, fit.effect_variances, strict=True
    )
    return Adjustment(
        tuple(VaryingFactor(name, prior, names, *found) for name, prior, (names, _), *found in each_factor),
        standard,
        units,
        np.array([before.weight, before.mean]),
        _standardised(standard, cells, value, offsets),
    )


def adjusted(adjustment: Adjustment, ratings: Ratings, plain: Moments) -> Moments:
    """The sums of each unit, in the order of `ratings.unit.names`, for the average level of every factor."""
    every_unit = Labels(np.arange(len(plain.weight)), ratings.unit.names)
    place = every_unit.locate(adjustment.units)
    weight, mean = adjustment.before[:, place]
    tolerance = 1e-9 * (np.abs(mean) + adjustment.standard.dispersion**0.5 / np.sqrt(weight))
    is_seen = (place >= 0) & (abs(plain.weight / weight - 1) < 1e-9) & (abs(plain.mean - mean) <= tolerance)
    sums = np.where(is_seen, adjustment.after[:, place], [plain.weight, plain.mean, plain.squares])
    new = np.flatnonzero(~is_seen[ratings.unit.codes] & (ratings.value.weight > 0))
    if len(new):
        units, unit = np.unique(ratings.unit.codes[new], return_inverse=True)
        sums[:, units] = _adjusted_afresh(adjustment, ratings, new, unit)
    return Moments(plain.count, *sums)


def _adjusted_afresh(adjustment: Adjustment, ratings: Ratings, at: Codes, unit: Codes) -> Array:
    """For rows that the effects know nothing of. A level that is new has the prior's mean and variance."""
    value, effect, levels, variances = ratings.value[at], np.zeros(len(at)), [], []
    for factor in adjustment.factors:
        names, codes = _sorted(ratings.factors[factor.name][at])
        place = Labels(np.arange(len(names)), names).locate(factor.levels)
        effect += np.append(factor.effects, 0)[place][codes]
        levels.append(codes)
        variances.append(np.append(factor.effect_variances, factor.variance)[place])
    cells = Cells(ratings.family, value.mean, value.weight, unit, levels)
    _, precision = cells.linearised(adjustment.standard.centre + effect, 1)
    of_cells = np.sum([each[codes] for each, codes in zip(variances, levels, strict=True)], axis=0)
    offsets = Offsets(effect, of_cells, cells.effect_variance(precision, variances))
    offsets = offsets.averaged(ratings.family, adjustment.standard.centre)
    return _standardised(adjustment.standard, cells, value, offsets)


def _typical(cells: Cells, effect: Array) -> tuple[Array, Array]:
    """The distribution of the total effect, where every level counts alike: some points, and their shares."""
    if cells.family.has_constant_variance:
        # On a straight link only the mean matters, and the fitted effects have mean 0.
        return np.zeros(1), np.ones(1)
    weight = np.prod([1 / np.bincount(codes)[codes] for codes in cells.levels], axis=0)
    bins = ((effect - effect.min()) / (np.ptp(effect) or 1) * (_STANDARD_POINTS - 1)).astype(np.intp)
    shares, sums = np.bincount(bins, weight), np.bincount(bins, weight * effect)
    return sums[shares > 0] / shares[shares > 0], shares[shares > 0] / shares.sum()


def _standardised(standard: Standard, cells: Cells, value: Moments, offsets: Offsets) -> Array:
    """Each unit's weight, mean and sum of squares, as if it had been observed under the standard conditions.

    Its mean is the rate expected there, plus its surplus over what its own conditions lead one to expect.
    """
    family, dispersion, unit = cells.family, standard.dispersion, cells.unit
    linear = cells.modes(offsets.effect, standard.centre, standard.unit_variance, dispersion)
    working, precision = cells.linearised(linear[unit] + offsets.effect, dispersion)
    expected, slope = standard.rate(family, linear)
    mean = expected + slope * (cells.unit_means(precision, working - offsets.effect) - linear)
    squares = replace(value, mean=value.mean - offsets.effect).pooled(unit, len(linear)).squares
    inflation = 1 + np.bincount(unit, precision * offsets.variance) / np.bincount(unit, value.count)
    # The weight is that of a typical unit under these conditions. One that followed the unit's own luck would
    # bias every method that weighs by it.
    expected, slope = standard.rate(family, standard.centre)
    weight = standard.variance(family, expected) / (sum(_noises(cells, standard, offsets)) * slope**2)
    return np.array([weight, np.clip(mean, *family.range), squares / inflation])


def _noises(cells: Cells, standard: Standard, offsets: Offsets) -> tuple[Array, Array]:
    """On the link scale, the variance of a typical unit's mean from sampling, and from unknown effects."""
    _, precision = cells.linearised(standard.centre + offsets.effect, standard.dispersion)
    information = np.bincount(cells.unit, precision)
    # An unknown effect adds variance only between a binomial's trials: one trial has none to add.
    alone = cells.family.coefficients[2] * np.bincount(
        cells.unit, precision**2 * offsets.variance / cells.weight
    )
    return 1 / information, np.maximum(offsets.unit_variance + alone / information**2, 0)


def _sorted(labels: Labels) -> tuple[Names, Codes]:
    """The names that occur, in order, and each row's place among them."""
    used, codes = np.unique(labels.codes, return_inverse=True)
    names, place = np.unique(np.append(labels.names, "")[used], return_inverse=True)
    return names, place[codes]
