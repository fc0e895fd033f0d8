"""The summary behind every linear rule: a few sums over each narrow bin of precision.

A linear rule treats rows of equal precision alike, so once these sums are in hand a fit costs the same
for any number of rows. A small table gets a bin for each distinct precision, and its fit is exact.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from shrinkwise.core.arrays import Array, Codes, sum_by
from shrinkwise.core.grid import Edges, Grid
from shrinkwise.core.matrix import Matrix, solve
from shrinkwise.core.plan import Plan, gather
from shrinkwise.core.rows import Rows
from shrinkwise.summaries.grams import BinGrams, Grams, RowGrams, SharedGrams
from shrinkwise.summaries.overview import Overview

EXACT_ROWS = 10_000
_FINE_BINS = 2**15
_COARSE_BINS = 32
_GRAM_CELLS = 2**20


@dataclass(frozen=True)
class Terms:
    """What each row of a chunk adds to its bin."""

    residual: Array
    variance: Array
    """The covariance of the row's value with its residual, or an unbiased estimate of it."""
    weight: Array | None = None
    matrix: Matrix | None = None
    """The columns that the residuals may be regressed on. None is the intercept alone, or no column."""


FindTerms: TypeAlias = Callable[[Rows], Terms]


@dataclass(frozen=True)
class Bins:
    """Sums over the rows of each bin, most precise first. Row weights multiply each sum but the count."""

    noise: Array
    """The mean, not the sum."""
    count: Array
    weight: Array
    variance: Array
    total: Array
    """Of the residuals."""
    squares: Array
    cross: Array
    """Xᵀ·residual, as bins × columns."""
    grams: Grams
    grid: Grid | None = None
    cells: Codes | None = None
    """Where each bin is in `grid`, which has empty cells too. Both are None if the bins are exact."""

    @property
    def width(self) -> int:
        return self.cross.shape[1]

    def regress(self, weights: Array) -> tuple[Array, Array]:
        """Regress the residuals with a weight for each bin, or with each row of a stack of weights.

        Returns the coefficients and the weighted sum of squares that they leave.
        """
        cross = weights @ self.cross
        coefficients = solve(self.grams.weighted(weights), cross[..., None])[..., 0]
        return coefficients, weights @ self.squares - np.vecdot(coefficients, cross)

    def squares_after(self, coefficients: Array) -> Array:
        """Each bin's sum of squares once X·coefficients is taken from the residuals."""
        fitted = self.grams.traces(np.outer(coefficients, coefficients))
        return np.maximum(self.squares - 2 * (self.cross @ coefficients) + fitted, 0)

    def total_after(self, coefficients: Array, intercept: int) -> Array:
        """The same for the sum of the residuals, given which column is the intercept."""
        product = np.outer(np.arange(self.width) == intercept, coefficients)
        return self.total - self.grams.traces(product + product.T) / 2

    def lookup(self, values: Array) -> tuple[Grid | Edges, Array]:
        """Turn a value for each bin into a step function of any row's noise."""
        if self.grid is None or self.cells is None:
            steps = np.flatnonzero(np.diff(values))
            # Just off the middle, so that a round noise such as 1/2 between 1/1 and 1/4 is never on an edge.
            edges = self.noise[steps] ** 0.499 * self.noise[steps + 1] ** 0.501
            return Edges(np.maximum(edges, self.noise[steps])), values[np.append(steps, -1)]
        nearest = np.searchsorted((self.cells[1:] + self.cells[:-1]) / 2, np.arange(self.grid.size))
        return self.grid, values[nearest]


def fine_grid(overview: Overview) -> Grid:
    return Grid.spanning(overview.least_noise, overview.most_noise, _FINE_BINS)


def is_wide(overview: Overview, width: int) -> bool:
    """Whether a Gram matrix for each fine bin is too much to keep."""
    return fine_grid(overview).size * width**2 > _GRAM_CELLS and width > 1


def exact_bins(find_terms: FindTerms, width: int) -> Plan[Bins]:
    rows = yield from gather()
    terms = find_terms(rows)
    noise, bins = _distinct(rows.noise)
    sums = _sums(rows, terms, bins, len(noise), width)
    grams: Grams
    if terms.matrix is not None and len(noise) * width**2 > _GRAM_CELLS:
        weight = np.ones(len(rows)) if terms.weight is None else terms.weight
        grams = RowGrams(terms.matrix, bins, weight, len(noise))
    else:
        grams = BinGrams(_grams(terms, bins, sums[2], width))
    return Bins(noise, *sums[1:], grams)


def grid_bins(overview: Overview, find_terms: FindTerms, width: int) -> Plan[Bins]:
    """Bin finely, or for a wide design coarsely: a first fit, for `refined_bins` to improve on."""
    grid = _coarse_grid(overview, width) if is_wide(overview, width) else fine_grid(overview)

    def summarise(rows: Rows) -> tuple[Array, ...]:
        terms, bins = find_terms(rows), grid.locate(rows.noise)
        sums = _sums(rows, terms, bins, grid.size, width)
        return *sums, _grams(terms, bins, sums[2], width)

    *sums, stack = yield summarise
    cells = np.flatnonzero(sums[1])
    return _occupied(sums, BinGrams(stack[cells]), grid, cells)


def refined_bins(overview: Overview, find_terms: FindTerms, width: int, expected: Array) -> Plan[Bins]:
    """Bin a wide design finely. `expected` is the regression weight that each fine cell is likely to get."""
    grid, coarse = fine_grid(overview), _coarse_grid(overview, width)
    run = np.arange(grid.size) >> (coarse.shift - grid.shift)

    def summarise(rows: Rows) -> tuple[Array, ...]:
        terms, bins = find_terms(rows), grid.locate(rows.noise)
        assert terms.matrix is not None
        weights = expected[bins] if terms.weight is None else expected[bins] * terms.weight
        stack = terms.matrix.gram_by(run[bins], coarse.size, weights)
        return *_sums(rows, terms, bins, grid.size, width), stack

    *sums, stack = yield summarise
    cells = np.flatnonzero(sums[1])
    run_weights = sum_by(run, sums[2] * expected, coarse.size)[run[cells]]
    shares = sums[2][cells] / np.where(run_weights > 0, run_weights, 1)
    return _occupied(sums, SharedGrams(BinGrams(stack), run[cells], shares), grid, cells)


def _coarse_grid(overview: Overview, width: int) -> Grid:
    size = max(4, min(_COARSE_BINS, 4 * _GRAM_CELLS // width**2))
    return Grid.spanning(overview.least_noise, overview.most_noise, size)


def _distinct(noise: Array) -> tuple[Array, Codes]:
    """Like `np.unique`, but noises that differ only by rounding are one. Each bin is named by its largest."""
    order = np.argsort(noise)
    ordered = noise[order]
    rises = ordered[1:] > ordered[:-1] * (1 + 1e-12)
    bins = np.zeros(len(noise), np.intp)
    bins[order[1:]] = np.cumsum(rises)
    return ordered[np.append(rises, True)], bins


def _sums(
    rows: Rows, terms: Terms, bins: Codes, size: int, width: int
) -> tuple[Array, Array, Array, Array, Array, Array, Array]:
    """The sums that `Bins` holds, in its order, never summing the same thing twice."""
    noise, count = sum_by(bins, rows.noise, size), np.bincount(bins, minlength=size).astype(float)
    if terms.weight is None:
        weight, weighted = count, terms.residual
        variance = noise if terms.variance is rows.noise else sum_by(bins, terms.variance, size)
    else:
        weight, weighted = sum_by(bins, terms.weight, size), terms.weight * terms.residual
        variance = sum_by(bins, terms.weight * terms.variance, size)
    total = sum_by(bins, weighted, size)
    cross = total[:, None][:, :width] if terms.matrix is None else terms.matrix.cross_by(bins, size, weighted)
    return noise, count, weight, variance, total, sum_by(bins, weighted * terms.residual, size), cross


def _grams(terms: Terms, bins: Codes, weight: Array, width: int) -> Array:
    if terms.matrix is None:
        return weight[:, None, None][:, :width, :width]
    return terms.matrix.gram_by(bins, len(weight), terms.weight)


def _occupied(sums: list[Array], grams: Grams, grid: Grid, cells: Codes) -> Bins:
    noise, count, weight, variance, total, squares, cross = (each[cells] for each in sums)
    return Bins(noise / count, count, weight, variance, total, squares, cross, grams, grid, cells)
