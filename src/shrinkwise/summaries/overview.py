"""The first pass: how many rows there are, over what range, and which covariate columns are usable."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkwise.core.arrays import Array, Mask, Values
from shrinkwise.core.design import Category, Design
from shrinkwise.core.plan import Plan, merge
from shrinkwise.core.rows import Covariates, Rows
from shrinkwise.errors import InputError

# A column is dropped if the earlier ones explain all but this share of its sum of squares.
_COLLINEAR = 1e-11
# More are far likelier to be a mistake, such as an id among the covariates, than a design.
_MOST_COLUMNS = 2_000


@dataclass(frozen=True)
class Overview:
    count: int
    least_noise: float
    most_noise: float
    least_value: float
    most_value: float
    anchor: Rows
    """The most precise row. Sums of squares are taken about it, so that they don't cancel."""
    magnitudes: Values = None
    """The largest absolute value of each numeric covariate."""
    levels: tuple[dict[str, int], ...] = ()
    """The count of each level of each categorical one."""

    def __post_init__(self) -> None:
        if self.anchor.covariates is not None:
            _check_width(self.anchor.covariates, self.levels)

    @property
    def is_stiff(self) -> bool:
        """Whether the noises span so many orders that an error too small for most rows is large for some."""
        return bool(self.most_noise > 1e8 * self.least_noise)

    @staticmethod
    def of(rows: Rows) -> "Overview":
        extremes: tuple[float, float, float, float] = rows.extremes
        overview = Overview(len(rows), *extremes, rows[rows.most_precise])
        if rows.covariates is None:
            return overview
        levels = tuple(labels.counts() for labels in rows.covariates.categories)
        return replace(overview, magnitudes=_magnitudes(rows.covariates.numbers), levels=levels)

    def __add__(self, other: "Overview") -> "Overview":
        return replace(
            self if self.least_noise <= other.least_noise else other,
            count=self.count + other.count,
            most_noise=max(self.most_noise, other.most_noise),
            least_value=min(self.least_value, other.least_value),
            most_value=max(self.most_value, other.most_value),
            magnitudes=None if self.magnitudes is None else np.maximum(self.magnitudes, other.magnitudes),
            levels=merge(self.levels, other.levels),
        )


def _magnitudes(numbers: Array) -> Array:
    """NumPy is slow to reduce a tall table row by row, so its two halves are laid together first."""
    sizes = np.abs(numbers)
    while len(sizes) > 256 and sizes.flags.c_contiguous:
        half = (len(sizes) + 1) // 2
        sizes = np.maximum(sizes[:half], sizes[-half:])
    return sizes.max(axis=0)


def _check_width(covariates: Covariates, levels: tuple[dict[str, int], ...]) -> None:
    numeric = covariates.numbers.shape[1]
    width = numeric + sum(map(len, levels))
    if width <= _MOST_COLUMNS:
        return
    message = f"the covariates make {width:,} columns or more, and the limit is {_MOST_COLUMNS:,}"
    if levels:
        count, name = max(zip(map(len, levels), covariates.names[numeric:], strict=True))
        message += (
            f'; "{name}" alone has {count:,}. If it is an id, leave it out; if it names groups, use within'
        )
    raise InputError(message)


def find_design(overview: Overview) -> Plan[Design]:
    """Standardise the covariates, and drop the columns that are constant or that earlier ones determine."""
    covariates, magnitudes = overview.anchor.covariates, overview.magnitudes
    if covariates is None or magnitudes is None:
        return Design()
    categories = tuple(_category(counts, overview.count) for counts in overview.levels)
    origin, unit, numeric = covariates.numbers[0], np.maximum(magnitudes, 1e-280), len(magnitudes)
    rough = Design(covariates.names, origin, unit, origin, np.arange(numeric), categories)
    gram = yield lambda rows: rough.matrix(rows).gram()

    means = gram[0, 1:] / overview.count
    covariance = gram[1:, 1:] / overview.count - np.outer(means, means)
    # A column that varies only in its last few bits is constant but for rounding.
    covariance[np.flatnonzero(covariance.diagonal() < 2e-15**2)] = 0
    mean, sd = origin + means[:numeric] * unit, np.sqrt(covariance.diagonal()[:numeric]) * unit
    sizes = [numeric, *(len(category.levels) - 1 for category in categories)]
    numbers, *levels = np.split(_independent(covariance), np.cumsum(sizes)[:-1])
    kept = (replace(each, kept=np.append(False, free)) for each, free in zip(categories, levels, strict=True))
    return Design(covariates.names, mean, sd, mean, np.flatnonzero(numbers), tuple(kept))


def _category(counts: dict[str, int], total: int) -> Category:
    levels = sorted(counts)
    shares = np.array([counts[level] for level in levels]) / total
    return Category(np.array(levels), shares, np.arange(len(levels)) > 0)


def _independent(scatter: Array) -> Mask:
    """Run a Cholesky factorisation that skips the columns with nothing left to add."""
    factor, kept = np.zeros_like(scatter), np.zeros(len(scatter), bool)
    for j in range(len(scatter)):
        rest = scatter[j:, j] - factor[j:, :j] @ factor[j, :j]
        if rest[0] > _COLLINEAR * scatter[j, j]:
            factor[j:, j], kept[j] = rest / np.sqrt(rest[0]), True
    return kept
