"""The first pass: how many rows there are, over what range, and which covariate columns are usable."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkwise import limits
from shrinkwise.core.arrays import Array, Mask, copy_columns
from shrinkwise.core.design import Category, Design
from shrinkwise.core.plan import Plan, merge
from shrinkwise.core.rows import Covariates, Rows
from shrinkwise.errors import InputError

# A column is dropped if the earlier ones explain all but this share of its sum of squares.
_COLLINEAR = 1e-11


@dataclass(frozen=True)
class Overview:
    count: int
    least_noise: float
    most_noise: float
    least_value: float
    most_value: float
    anchor: Rows
    """The most precise row. Sums of squares are taken about it, so that they don't cancel."""
    least_number: Array | None
    most_number: Array | None
    levels: tuple[dict[str, int], ...]

    @staticmethod
    def of(rows: Rows) -> "Overview":
        least = most = None
        levels: tuple[dict[str, int], ...] = ()
        if rows.covariates is not None:
            columns = copy_columns(rows.covariates.numbers, np.empty(rows.covariates.numbers.shape[::-1]))
            least, most = columns.min(axis=1), columns.max(axis=1)
            levels = tuple(labels.counts() for labels in rows.covariates.categories)
            _check_width(rows.covariates, levels)
        return Overview(len(rows), *rows.extremes, rows[rows.most_precise], least, most, levels)

    def __add__(self, other: "Overview") -> "Overview":
        merged = replace(
            self if self.least_noise <= other.least_noise else other,
            count=self.count + other.count,
            most_noise=max(self.most_noise, other.most_noise),
            least_value=min(self.least_value, other.least_value),
            most_value=max(self.most_value, other.most_value),
        )
        if self.anchor.covariates is None:
            return merged
        levels = merge(self.levels, other.levels)
        _check_width(self.anchor.covariates, levels)
        least = np.min(np.array([self.least_number, other.least_number]), axis=0)
        most = np.max(np.array([self.most_number, other.most_number]), axis=0)
        return replace(merged, least_number=least, most_number=most, levels=levels)


def _check_width(covariates: Covariates, levels: tuple[dict[str, int], ...]) -> None:
    numeric = covariates.numbers.shape[1]
    width = numeric + sum(map(len, levels))
    if width <= limits.COVARIATE_COLUMNS:
        return
    message = f"the covariates make {width:,} columns or more, and the limit is {limits.COVARIATE_COLUMNS:,}"
    if levels:
        count, name = max(zip(map(len, levels), covariates.names[numeric:], strict=True))
        message += (
            f'; "{name}" alone has {count:,}. If it is an id, leave it out; if it names groups, use within'
        )
    raise InputError(message)


def find_design(overview: Overview) -> Plan[Design]:
    """Standardise the covariates, and drop the columns that are constant or that earlier ones determine."""
    covariates, least, most = overview.anchor.covariates, overview.least_number, overview.most_number
    if covariates is None or least is None or most is None:
        return Design()
    categories = tuple(_category(counts, overview.count) for counts in overview.levels)
    # A column that varies only in its last few bits is constant but for rounding.
    varied = np.flatnonzero(most - least > 1e-14 * np.maximum(np.abs(least), np.abs(most)))
    rough = Design(covariates.names, least, most - least, covariates.numbers[0], varied, categories)
    gram = yield lambda rows: rough.matrix(rows).gram()

    means = gram[0] / overview.count
    scatter = (gram - np.outer(gram[0], means))[1:, 1:]
    mean, sd = least.copy(), np.zeros(len(least))
    mean[varied] = rough.origin[varied] + means[1 : 1 + len(varied)] * rough.sd[varied]
    sd[varied] = np.sqrt(scatter.diagonal()[: len(varied)] / overview.count) * rough.sd[varied]
    sizes = [len(varied), *(len(category.levels) - 1 for category in categories)]
    numbers, *levels = np.split(_independent(scatter), np.cumsum(sizes)[:-1])
    kept = (replace(each, kept=np.append(False, free)) for each, free in zip(categories, levels, strict=True))
    return Design(covariates.names, mean, sd, mean, varied[numbers], tuple(kept))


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
