"""The sums that the assumptions are checked from. Those of the pieces of a table add up."""

from dataclasses import dataclass, field, replace

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.labels import Labels
from shrinkwise.core.plan import merge
from shrinkwise.families import Family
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
    """A histogram of the large z-scores, and the very largest with their rows' positions."""

    counts: Array = field(default_factory=lambda: np.zeros(Z_BINS))
    largest: tuple[tuple[float, int], ...] = ()
    span: int = 0
    """How far the positions of the rows that come next must be moved on."""

    @staticmethod
    def of(part: Part, sizes: Array) -> "Extremes":
        large = np.flatnonzero(sizes >= 2.5)
        if not len(large):
            return Extremes()
        at = large[np.argsort(-sizes[large], kind="stable")[:_NAMED_ROWS]]
        places = part.at.start + at if isinstance(part.at, slice) else part.at[at]
        return Extremes(
            _histogram(sizes[large]), tuple(zip(sizes[at].tolist(), places.tolist(), strict=True))
        )

    def __add__(self, other: "Extremes") -> "Extremes":
        both = [*self.largest, *((size, place + self.span) for size, place in other.largest)]
        both.sort(key=lambda each: (-each[0], each[1]))
        return Extremes(self.counts + other.counts, tuple(both[:_NAMED_ROWS]), self.span + other.span)


@dataclass(frozen=True)
class ChiSquare:
    """A sum of squared z-scores, with the mean and variance that it would have from noise alone."""

    squares: float = 0
    df: float = 0
    variance: float = 0

    def __add__(self, other: "ChiSquare") -> "ChiSquare":
        return ChiSquare(self.squares + other.squares, self.df + other.df, self.variance + other.variance)


@dataclass(frozen=True)
class Evidence:
    """Over the rows that were observed with some error, and have a target."""

    count: int = 0
    between: ChiSquare = ChiSquare()
    """Of the rows about their targets; with `within`, of the groups' means about theirs."""
    within: ChiSquare = ChiSquare()
    """Of the rows about their groups' means."""
    products: Array = field(default_factory=lambda: np.zeros((2, 3, 3)))
    """Weighted sums of products of 1, the log standard error and the value; then their sandwich's filling."""
    significance: Array = field(default_factory=lambda: np.zeros(Z_BINS))
    moves: Extremes = field(default_factory=Extremes)
    distances: Extremes = field(default_factory=Extremes)
    rounding: Extremes = field(default_factory=Extremes)
    """The rows whose standard error is only rounding, all scored alike."""
    unlike_sizes: int = 0

    @staticmethod
    def of(part: Part, estimate: Array, target: Array, shrinkage: Array, *, in_sample: bool) -> "Evidence":
        family, rows = part.family, part.rows
        if not np.isfinite(target).all():
            return Evidence(rounding=_rounding(part))
        variance, distance = family.variance(target) * rows.noise, np.abs(rows.value - target)
        true_variance, normal = part.rule.true_variance(), family.has_constant_variance
        # A move that bounds or a known total made is no surprise, nor is a target that a mixture ignored.
        move = np.minimum(np.abs(rows.value - estimate), shrinkage * distance)
        spread = family.spread_of(target, true_variance)
        return Evidence(
            len(rows),
            *_chi_squares(part, target, variance),
            _products(part, target, true_variance) if normal else np.zeros((2, 3, 3)),
            # Normal estimates are sifted by tests against 0, and rates by tests against the norm.
            _histogram((np.abs(rows.value) if normal else distance) / np.sqrt(variance)),
            _surprises(family, part, target, move / np.sqrt(rows.noise * shrinkage)),
            _surprises(family, part, target, distance / np.sqrt(rows.noise + spread)),
            _rounding(part),
            0 if in_sample else int(part.rule.unlike_sizes(rows).sum()),
        )

    def spanning(self, rows: int) -> "Evidence":
        """Mark this as the evidence of a whole piece of a table, so that the next piece's rows follow on."""
        moves, distances, rounding = (
            replace(each, span=rows) for each in (self.moves, self.distances, self.rounding)
        )
        return replace(self, moves=moves, distances=distances, rounding=rounding)

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(*merge(tuple(vars(self).values()), tuple(vars(other).values())))


def _chi_squares(part: Part, target: Array, variance: Array) -> tuple[ChiSquare, ChiSquare]:
    """An analysis of variance. The rows of a group that fall in different chunks count as two groups."""
    rows, (_, v1, v2) = part.rows, part.family.coefficients
    # The excess kurtosis of a quadratic-variance family (Morris 1982).
    kurtosis = rows.noise * ((v1 + 2 * v2 * target) ** 2 * rows.noise / variance + 2 * v2) if v1 or v2 else 0
    each_variance = max(2 + float(np.mean(kurtosis)), 2)

    def chi_square(z: Array, df: int) -> ChiSquare:
        return ChiSquare(float(z @ z), df, df * each_variance)

    if rows.within is None or rows.within.codes.min() < 0:
        return chi_square((rows.value - target) / np.sqrt(variance), len(rows)), ChiSquare()
    # A target holds its group's other rows, and so any error that they share. Take that of a new group.
    strangers = replace(rows, within=Labels(np.full(len(rows), -1), rows.within.names[:0]))
    alike = rows.covariates is None and rows.target is None and rows.factors is None
    residual, weight = (
        rows.value - part.rule.prior(strangers[:1] if alike else strangers).mean,
        variance.min() / variance,
    )
    groups, group = np.unique(rows.within.codes, return_inverse=True)
    weights = np.bincount(group, weight)
    means = np.bincount(group, weight * residual) / weights
    return (
        chi_square(means * np.sqrt(weights) / np.sqrt(variance.min()), len(groups)),
        chi_square((residual - means[group]) / np.sqrt(variance), len(rows) - len(groups)),
    )


def _rounding(part: Part) -> Extremes:
    """The sd of equal values comes out near ε times their size; from sums of squares, near √ε times.

    A real error can be as small as the second, but is then not dwarfed by those of the other rows.
    """
    if not part.family.has_constant_variance:
        return Extremes()
    se, size = np.sqrt(part.rows.noise), np.abs(part.rows.value)
    dwarfed = (se < 10 * np.sqrt(_EPSILON) * size) & (se < 1e-5 * se.max())
    return Extremes.of(part, np.where(dwarfed | (se < 16 * _EPSILON * size), np.inf, 0))


def _histogram(sizes: Array) -> Array:
    return np.bincount(np.fmin(sizes / Z_STEP, Z_BINS - 1).astype(np.intp), minlength=Z_BINS).astype(float)


def _surprises(family: Family, part: Part, target: Array, sizes: Array) -> Extremes:
    """Turn sizes, in sds if the variance function were 1, into normal z-scores."""
    value, df = part.rows.value, part.rows.df
    if not family.has_constant_variance:
        # The largest variance on the way from target to value allows for skewness.
        ends = np.maximum(family.variance(target), family.variance(value))
        sizes = sizes / np.sqrt(np.maximum(ends, family.variance((value + target) / 2)))
    if not family.has_likelihood:
        sizes = _t_to_normal(sizes * np.sqrt(_ROUGH_DF / (_ROUGH_DF - 2)), _ROUGH_DF)
    elif df is not None:
        sizes = _t_to_normal(sizes, np.clip(df, 1, 1e6))
    return Extremes.of(part, sizes)


def _t_to_normal(t: Array, df: Array | int) -> Array:
    """Wallace's (1959) bound, which is close."""
    return np.sqrt((df - 0.5) * np.log1p(t**2 / df))


def _products(part: Part, target: Array, true_variance: float) -> Array:
    rows = part.rows
    columns = np.empty((3, len(rows)))
    columns[0] = 1 / np.sqrt(rows.noise + true_variance)
    # Means may well vary with sample size. It is a sample's own sd that must not vary with its mean.
    columns[1] = columns[0] * np.log(rows.noise if rows.size is None else rows.noise * rows.size) / 2
    columns[2] = np.clip(columns[0] * (rows.value - target), -4, 4)
    scores = columns * columns[2]
    return np.nan_to_num([columns @ columns.T, scores @ scores.T])
