"""How covariates become the columns of a regression, and how its coefficients get their names."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Mask, slices
from shrinkwise.core.labels import Names
from shrinkwise.core.matrix import Matrix
from shrinkwise.core.rows import Rows


@dataclass(frozen=True)
class Category:
    levels: Names
    """Sorted."""
    shares: Array
    kept: Mask
    """Which levels have a column: not the first, nor any that other columns already determine."""


@dataclass(frozen=True)
class Design:
    """Columns of full rank: the intercept, standardised numeric covariates, then a 0/1 column for each level.

    `Design()` is the intercept alone.
    """

    names: tuple[str, ...] = ()
    mean: Array = field(default_factory=lambda: np.zeros(0))
    sd: Array = field(default_factory=lambda: np.zeros(0))
    origin: Array = field(default_factory=lambda: np.zeros(0))
    """What is subtracted from each numeric covariate: its mean, unless `centred_on` moved it."""
    kept: Codes = field(default_factory=lambda: np.zeros(0, np.intp))
    """The numeric covariates that have a column."""
    categories: tuple[Category, ...] = ()

    @cached_property
    def width(self) -> int:
        return 1 + len(self.kept) + sum(int(category.kept.sum()) for category in self.categories)

    def centred_on(self, row: Rows) -> "Design":
        """Put one row at the origin. However heavy its weight, it then can't swamp the slopes' sums."""
        return self if row.covariates is None else replace(self, origin=row.covariates.numbers[0].copy())

    def levels_of(self, rows: Rows) -> list[Codes]:
        """For each category, each row's place among its levels; -1 if it has none, or a new one."""
        given = rows.covariates.categories if rows.covariates and self.categories else ()
        return [labels.locate(each.levels) for labels, each in zip(given, self.categories, strict=True)]

    def matrix(self, rows: Rows) -> Matrix:
        numbers = np.empty((1 + len(self.kept), len(rows)))
        numbers[0] = 1
        if rows.covariates is None or not self.names:
            return Matrix(numbers, (), 1)
        given = rows.covariates.numbers
        given = given if len(self.kept) == given.shape[1] else given[:, self.kept]
        # Turning a wide table over in small tiles keeps it in cache.
        is_tiled = given.shape[1] > 8 and given.strides[0] > given.strides[1]
        for at in slices(len(rows), 1024) if is_tiled else [slice(None)]:
            np.subtract(given[at].T, self.origin[self.kept, None], out=numbers[1:, at])
        numbers[1:] *= 1 / self.sd[self.kept, None]
        slots, start, width = [], len(numbers), self.width
        for category, levels in zip(self.categories, self.levels_of(rows), strict=True):
            slots.append(np.where(category.kept, start + np.cumsum(category.kept) - 1, width)[levels])
            start += int(category.kept.sum())
        return Matrix(numbers, tuple(slots), width)

    def column_names(self) -> list[str]:
        categories = zip(self.names[len(self.mean) :], self.categories, strict=True)
        levels = [f"{name}[{level}]" for name, each in categories for level in each.levels[each.kept]]
        return ["intercept", *(self.names[j] for j in self.kept), *levels]

    def to_user_units(self) -> Array:
        """The matrix that turns coefficients of these columns into those of the covariates as given."""
        change, slopes = np.eye(self.width), np.arange(1, 1 + len(self.kept))
        change[slopes, slopes] = 1 / self.sd[self.kept]
        change[0, slopes] = -self.origin[self.kept] / self.sd[self.kept]
        return change


@dataclass(frozen=True)
class Coefficients:
    """A regression's named coefficients, in the covariates' own units, on the scale of `link`."""

    names: tuple[str, ...]
    values: Array
    se: Array
    link: str = "identity"

    @staticmethod
    def of(design: Design, values: Array, covariance: Array, link: str = "identity") -> "Coefficients":
        """Name the coefficients of a design's columns."""
        change = design.to_user_units()
        se = np.sqrt(np.maximum(np.vecdot(change @ covariance, change), 0))
        return Coefficients(tuple(design.column_names()), change @ values, se, link)
