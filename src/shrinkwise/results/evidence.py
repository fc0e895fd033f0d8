"""The sums that the assumptions are checked from. Those of the pieces of a table add up."""

from dataclasses import dataclass, field, replace

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.plan import merge
from shrinkwise.families import Family
from shrinkwise.models.group import Part
from shrinkwise.models.table import TableModel

Z_STEP = 0.05
"""The width of the bins in which z-scores are counted. The last bin has no upper end."""
Z_BINS = 160
_NAMED_ROWS = 5
# Where a family states only a variance, noise may have tails as heavy as those of this t distribution.
_ROUGH_DF = 3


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
class Evidence:
    """Over the rows that were observed with some error, and have a target."""

    count: int = 0
    scatter: float = 0
    """The sum of squared distances from the target, in standard errors."""
    scatter_variance: float = 0
    """The variance of that sum if every true value were on its target."""
    products: Array = field(default_factory=lambda: np.zeros((2, 3, 3)))
    """Weighted sums of products of 1, the log standard error and the value; then their sandwich's filling."""
    significance: Array = field(default_factory=lambda: np.zeros(Z_BINS))
    moves: Extremes = field(default_factory=Extremes)
    distances: Extremes = field(default_factory=Extremes)

    @staticmethod
    def of(model: TableModel, part: Part, estimate: Array, target: Array, shrinkage: Array) -> "Evidence":
        family, rows = part.family, part.rows
        if not 0 < rows.noise[0] < np.inf or not np.isfinite(target).all():
            return Evidence()
        _, v1, v2 = family.coefficients
        variance, distance = family.variance(target), np.abs(rows.value - target)
        z, between = distance / np.sqrt(variance * rows.noise), part.rule.true_variance()
        # The excess kurtosis of a quadratic-variance family (Morris 1982).
        kurtosis = rows.noise * ((v1 + 2 * v2 * target) ** 2 / variance + 2 * v2) if v1 or v2 else 0
        # A move that bounds or a known total made is no surprise, nor is a target that a mixture ignored.
        move = np.minimum(np.abs(rows.value - estimate), shrinkage * distance)
        # Normal estimates are sifted by tests against 0, and rates by tests against the norm.
        tested = np.abs(rows.value) / np.sqrt(rows.noise) if family.has_constant_variance else z
        return Evidence(
            len(rows),
            float(z @ z),
            float(2 * len(rows) + np.sum(kurtosis)) if rows.within is None else 0,
            _products(part, target, between) if family.has_constant_variance else np.zeros((2, 3, 3)),
            _histogram(tested),
            _surprises(family, part, target, move / np.sqrt(rows.noise * shrinkage)),
            _surprises(
                family, part, target, distance / np.sqrt(rows.noise + family.spread_of(target, between))
            ),
        )

    def spanning(self, rows: int) -> "Evidence":
        """Mark this as the evidence of a whole piece of a table, so that the next piece's rows follow on."""
        return replace(
            self, moves=replace(self.moves, span=rows), distances=replace(self.distances, span=rows)
        )

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(*merge(tuple(vars(self).values()), tuple(vars(other).values())))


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


def _without_trend(part: Part, target: Array) -> Array:
    """A target that follows precision would hide errors that follow the estimates, so take that part out."""
    alike = replace(part.rows, noise=np.full(len(target), np.median(part.rows.noise)), size=None)
    return part.rule.prior(alike).mean


def _products(part: Part, target: Array, between: float) -> Array:
    rows = part.rows
    columns = np.empty((3, len(rows)))
    columns[0] = 1 / np.sqrt(rows.noise + between)
    # Means may well vary with sample size. It is a sample's own sd that must not vary with its mean.
    columns[1] = columns[0] * np.log(rows.noise if rows.size is None else rows.noise * rows.size) / 2
    columns[2] = np.clip(columns[0] * (rows.value - _without_trend(part, target)), -4, 4)
    scores = columns * columns[2]
    return np.nan_to_num([columns @ columns.T, scores @ scores.T])
