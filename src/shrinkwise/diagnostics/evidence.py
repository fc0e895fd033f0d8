"""The sums that the assumptions are checked from. Those of the pieces of a table add up."""

from dataclasses import dataclass, field, replace

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.core.labels import Labels
from shrinkwise.core.plan import merge
from shrinkwise.core.rows import Rows
from shrinkwise.models.part import Part

Z_STEP = 0.05
"""The width of the bins in which z-scores are counted. The last bin has no upper end."""
Z_BINS = 160
_NAMED_ROWS = 5
# Where a family states only a variance, noise may have tails as heavy as those of this t distribution.
_ROUGH_DF = 3
_EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True)
class Extremes:
    """A histogram of the large z-scores, and the very largest with their rows' numbers."""

    counts: Array = field(default_factory=lambda: np.zeros(Z_BINS))
    largest: tuple[tuple[float, int], ...] = ()

    @staticmethod
    def of(sizes: Array, part: Part, first_row: int) -> "Extremes":
        large = np.flatnonzero(sizes >= 2.5)
        if not len(large):
            return Extremes()
        at = large[np.argsort(-sizes[large], kind="stable")[:_NAMED_ROWS]]
        largest = zip(sizes[at].tolist(), (first_row + part.positions[at]).tolist(), strict=True)
        return Extremes(_histogram(sizes[large]), tuple(largest))

    def __add__(self, other: "Extremes") -> "Extremes":
        both = sorted(self.largest + other.largest, key=lambda each: (-each[0], each[1]))
        return Extremes(self.counts + other.counts, tuple(both[:_NAMED_ROWS]))


@dataclass(frozen=True)
class Evidence:
    """Over the rows that were observed with some error, and have a target."""

    rounding: Extremes = field(default_factory=Extremes)
    """The rows whose standard error is only rounding, all scored alike."""
    moves: Extremes = field(default_factory=Extremes)
    distances: Extremes = field(default_factory=Extremes)
    count: int = 0
    chi_squares: Values = 0
    """Sums of squared z-scores, each with the mean and the variance that it would have from noise alone.

    The first is of the rows about their targets, or with `within` of the groups' means about theirs. The
    second is of the rows about their groups' means.
    """
    products: Values = 0
    """Weighted sums of products of 1, the log standard error and the value; then their sandwich's filling."""
    significance: Values = 0
    unlike_sizes: int = 0

    @staticmethod
    def of(
        part: Part, estimate: Array, target: Array, shrinkage: Array, first_row: int, in_sample: bool
    ) -> "Evidence":
        family, rows, normal = part.family, part.rows, part.family.has_constant_variance
        rounding = Extremes.of(_rounding(rows), part, first_row) if normal else Extremes()
        if not np.isfinite(target).all():
            return Evidence(rounding)
        variance, distance = family.variance(target) * rows.noise, np.abs(rows.value - target)
        true_variance = part.rule.true_variance()
        # A move that bounds or a known total made is no surprise, nor is a target that a mixture ignored.
        move = np.minimum(np.abs(rows.value - estimate), shrinkage * distance) / np.sqrt(
            rows.noise * shrinkage
        )
        stray = distance / np.sqrt(rows.noise + family.spread_of(target, true_variance))
        return Evidence(
            rounding,
            Extremes.of(_z_scores(move, part, target), part, first_row),
            Extremes.of(_z_scores(stray, part, target), part, first_row),
            len(rows),
            _chi_squares(part, target, variance),
            _products(rows, target, true_variance) if normal else np.zeros((2, 3, 3)),
            # Normal estimates are sifted by tests against 0, and rates by tests against the norm.
            _histogram((np.abs(rows.value) if normal else distance) / np.sqrt(variance)),
            0 if in_sample else int(part.rule.unlike_sizes(rows).sum()),
        )

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(**merge(vars(self), vars(other)))


def _chi_squares(part: Part, target: Array, variance: Array) -> Array:
    """An analysis of variance. The rows of a group that fall in different chunks count as two groups."""
    rows, (_, v1, v2) = part.rows, part.family.coefficients
    # The excess kurtosis of a quadratic-variance family (Morris 1982).
    kurtosis = rows.noise * ((v1 + 2 * v2 * target) ** 2 * rows.noise / variance + 2 * v2) if v1 or v2 else 0
    between, within, groups = (rows.value - target) / np.sqrt(variance), np.zeros(0), len(rows)
    if rows.within is not None and rows.within.codes.min() >= 0:
        # A target holds its group's other rows, and so any error that they share. Take that of a new group.
        strangers = replace(rows, within=Labels(np.full(len(rows), -1), rows.within.names[:0]))
        alike = rows.covariates is None and rows.target is None and rows.factors is None
        residual = rows.value - part.rule.prior(strangers[:1] if alike else strangers).mean
        group, weight = np.unique(rows.within.codes, return_inverse=True)[1], variance.min() / variance
        weights = np.bincount(group, weight)
        means, groups = np.bincount(group, weight * residual) / weights, len(weights)
        between = means * np.sqrt(weights) / np.sqrt(variance.min())
        within = (residual - means[group]) / np.sqrt(variance)
    df = np.array([groups, len(rows) - groups])
    return np.column_stack([[between @ between, within @ within], df, df * max(2 + np.mean(kurtosis), 2)])


def _rounding(rows: Rows) -> Array:
    """The sd of equal values comes out near ε times their size; from sums of squares, near √ε times.

    A real error can be as small as the second, but is then not dwarfed by those of the other rows.
    """
    se, size = np.sqrt(rows.noise), np.abs(rows.value)
    dwarfed = (se < 10 * np.sqrt(_EPSILON) * size) & (se < 1e-5 * se.max())
    return np.where(dwarfed | (se < 16 * _EPSILON * size), np.inf, 0)


def _histogram(sizes: Array) -> Array:
    return np.bincount(np.fmin(sizes / Z_STEP, Z_BINS - 1).astype(np.intp), minlength=Z_BINS).astype(float)


def _z_scores(sizes: Array, part: Part, target: Array) -> Array:
    """Turn sizes, in sds if the variance function were 1, into normal z-scores."""
    family, value, df = part.family, part.rows.value, part.rows.df
    if not family.has_constant_variance:
        # The largest variance on the way from target to value allows for skewness.
        ends = np.maximum(family.variance(target), family.variance(value))
        sizes = sizes / np.sqrt(np.maximum(ends, family.variance((value + target) / 2)))
    if not family.has_likelihood:
        sizes, df = sizes * np.sqrt(_ROUGH_DF / (_ROUGH_DF - 2)), np.array(_ROUGH_DF)
    if df is None:
        return sizes
    # From t to normal by Wallace's (1959) bound, which is close.
    df = np.clip(df, 1, 1e6)
    return np.sqrt((df - 0.5) * np.log1p(sizes**2 / df))


def _products(rows: Rows, target: Array, true_variance: float) -> Array:
    columns = np.empty((3, len(rows)))
    columns[0] = 1 / np.sqrt(rows.noise + true_variance)
    # Means may well vary with sample size. It is a sample's own sd that must not vary with its mean.
    columns[1] = columns[0] * np.log(rows.noise if rows.size is None else rows.noise * rows.size) / 2
    columns[2] = np.clip(columns[0] * (rows.value - target), -4, 4)
    scores = columns * columns[2]
    return np.nan_to_num([columns @ columns.T, scores @ scores.T])
