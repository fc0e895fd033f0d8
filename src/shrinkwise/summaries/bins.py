"""The summary behind every linear rule: a few sums over each narrow bin of precision.

A linear rule treats rows of equal precision alike, so once these sums are in hand a fit costs the same
for any number of rows. A small table gets a bin for each distinct precision, and its fit is exact.

Many small groups are fitted at once as a stack: each array then has a column for each group, and whatever
a fit finds, such as its spread, has an entry for each. Sums over the bins are written with `dot`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Selection, Values, dot, sum_by, sum_down, summing_by
from shrinkwise.core.grid import Edges, Grid
from shrinkwise.core.matrix import Matrix, solve
from shrinkwise.core.plan import Plan, gather
from shrinkwise.core.rows import Rows
from shrinkwise.core.search import Criterion, first_root, in_batches, minimise
from shrinkwise.summaries.grams import BinGrams, Grams, RowGrams, SharedGrams
from shrinkwise.summaries.overview import Overview

EXACT_ROWS = 10_000
_FINE_BINS = 2**15
_COARSE_BINS = 32
_GRAM_CELLS = 2**20
_STIFF = 1e8
# Noises within this ratio differ only by rounding.
_TIE = 1 + 1e-12


@dataclass(frozen=True)
class Terms:
    """What each row of a chunk adds to its bin."""

    residual: Array
    variance: Array
    """The covariance of the row's value with its residual, or an unbiased estimate of it.

    If this is the rows' own `noise` array, it isn't summed: a bin's `noise` stands for it."""
    weight: Array | None = None
    matrix: Matrix | None = None
    """The columns that the residuals may be regressed on. None is the intercept alone, or no column."""


FindTerms: TypeAlias = Callable[[Rows], Terms]
_Sums: TypeAlias = dict[str, Array]


class Regression(NamedTuple):
    coefficients: Array
    squares: Values
    """The weighted sum of squares that the coefficients leave."""
    gram: Array
    """XᵀWX."""


@dataclass(frozen=True)
class Bins:
    """Sums over the rows of each bin, most precise first. Row weights multiply each sum but the count."""

    noise: Array
    """A mean, not a sum. Rows count by their squared residuals, so that an outlier is treated exactly."""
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
        return self.cross.shape[-1]

    @property
    def rows(self) -> Values:
        return self.count.sum(axis=0)

    def regress(self, weights: Array) -> Regression:
        """Regress the residuals with a weight for each bin, or with each of several sets of weights."""
        is_stack = self.noise.ndim == 2
        cross = np.einsum("...bg,bgi->...gi", weights, self.cross) if is_stack else weights @ self.cross
        gram = self.grams.weighted(weights)
        coefficients = solve(gram, cross[..., None])[..., 0]
        return Regression(
            coefficients, dot(weights, self.squares) - (coefficients * cross).sum(axis=-1), gram
        )

    def squares_after(self, coefficients: Array) -> Array:
        """Each bin's sum of squares once X·coefficients is taken from the residuals."""
        fitted = self.grams.traces(coefficients[..., None] * coefficients[..., None, :])
        return np.maximum(self.squares - 2 * np.einsum("...i,...i", self.cross, coefficients) + fitted, 0)

    def after(self, coefficients: Array, intercept: int) -> "Bins":
        """The bins of those residuals, given which column is the intercept, if any is."""
        cross = self.cross - self.grams.times(coefficients)
        squares = np.maximum(self.squares - np.einsum("...i,...i", self.cross + cross, coefficients), 0)
        total = cross[..., intercept] if intercept < self.width else self.total
        return replace(self, total=total, squares=squares, cross=cross)

    def widest_spread(self, unit_variance: Values = 1) -> Values:
        """A spread far above any that these residuals could call for, if V(θ) is about `unit_variance`."""
        worst = (self.squares / np.where(self.weight > 0, self.weight, 1)).max(axis=0)
        return 100 * np.maximum(self.noise[-1], worst / np.where(unit_variance > 0, unit_variance, 1))

    def minimise(self, criterion: Callable[["Bins", Array], Array], most: Values) -> Values:
        """The spread, up to `most`, at which a criterion of the bins and some spreads is least."""
        exact, sketch = (
            in_batches(partial(criterion, each), each.noise.size) for each in (self, self._sketch())
        )
        return minimise(exact, self.noise[0], most, sketch)

    def first_root(self, function: Criterion, most: Values) -> Values:
        """The least spread, up to `most`, at which a function of some spreads is no longer positive."""
        return first_root(in_batches(function, self.noise.size), self.noise[0], most)

    def first(self, size: int) -> "Bins":
        """Only the `size` most precise bins."""
        arrays: dict[str, Any] = {
            name: each[:size] for name, each in vars(self).items() if isinstance(each, np.ndarray)
        }
        return replace(self, **arrays, grams=self.grams.first(size))

    def _sketch(self) -> "Bins":
        """Neighbouring bins merged to about 32 an octave, if there are enough for that to save time."""
        if len(self.noise) < 500 or self.noise.ndim == 2 or not isinstance(self.grams, BinGrams):
            return self
        cell = np.floor(46 * (np.log(self.noise) - np.log(self.noise[0])))
        starts = np.flatnonzero(np.append(True, cell[1:] > cell[:-1]))
        sums = (
            self.noise * self.count,
            self.count,
            self.weight,
            self.variance,
            self.total,
            self.squares,
            self.cross,
        )
        noise, count, weight, variance, total, squares, cross = (
            np.add.reduceat(each, starts) for each in sums
        )
        grams = BinGrams(np.add.reduceat(self.grams.stack, starts))
        return Bins(noise / count, count, weight, variance, total, squares, cross, grams)

    def without_columns(self) -> "Bins":
        """The same residuals, with nothing left to regress them on."""
        return replace(self, cross=self.cross[..., :0], grams=BinGrams(np.zeros((*self.noise.shape, 0, 0))))

    def lookup(self, values: Values) -> tuple[Grid | Edges, Values]:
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


def is_stiff(overview: Overview) -> bool:
    """Whether the noises span so many orders that an error too small for most rows is large for some."""
    return bool(overview.most_noise > _STIFF * overview.least_noise)


def exact_bins(find_terms: FindTerms, width: int) -> Plan[Bins]:
    rows = yield from gather()
    terms = find_terms(rows)
    if rows.noise.ndim == 2:
        return _stacked_bins(rows, terms, width)
    noise, bins = _distinct(rows.noise)
    sums = _sums(rows, terms, bins, len(noise), noise[0])
    grams: Grams
    if terms.matrix is not None and len(noise) * width**2 > _GRAM_CELLS:
        weight = np.ones(len(rows)) if terms.weight is None else terms.weight
        grams = RowGrams(terms.matrix, bins, weight, len(noise))
    else:
        grams = _bin_grams(sums, _stack(terms, bins, len(noise)), width, slice(None))
    return _as_bins(sums, noise, width, grams)


def _stacked_bins(rows: Rows, terms: Terms, width: int) -> Bins:
    """A stack's rows are in order of noise. Those that pad a group have no value, and leave empty bins."""
    count = 1.0 - np.isnan(rows.value)
    weight, residual = count if terms.weight is None else count * terms.weight, np.nan_to_num(terms.residual)
    sums = {"count": count, "weight": weight, "total": weight * residual, "variance": weight * terms.variance}
    sums["squares"] = sums["total"] * residual
    # Rows that tie share the bin of the first of them.
    first = np.arange(len(rows))[:, None] * (rows.noise > np.roll(rows.noise, 1, axis=0) * _TIE)
    bins = np.maximum.accumulate(first)
    sums = {name: sum_down(bins, each, len(rows)) for name, each in sums.items()}
    return _as_bins(sums, rows.noise, width, _bin_grams(sums, None, width, slice(None)))


def grid_bins(overview: Overview, find_terms: FindTerms, width: int) -> Plan[Bins]:
    """Bin finely, or for a wide design coarsely: a first fit, for `refined_bins` to improve on."""
    grid = _coarse_grid(overview, width) if is_wide(overview, width) else fine_grid(overview)

    def summarise(rows: Rows) -> tuple[_Sums, Array | None]:
        terms, bins = find_terms(rows), grid.locate(rows.noise)
        return _sums(rows, terms, bins, grid.size, grid.least), _stack(terms, bins, grid.size)

    sums, stack = yield summarise
    cells = np.flatnonzero(sums["count"])
    return _occupied(sums, width, _bin_grams(sums, stack, width, cells), grid, cells)


def refined_bins(overview: Overview, find_terms: FindTerms, width: int, expected: Array) -> Plan[Bins]:
    """Bin a wide design finely. `expected` is the regression weight that each fine cell is likely to get."""
    grid, coarse = fine_grid(overview), _coarse_grid(overview, width)
    run = np.arange(grid.size) >> (coarse.shift - grid.shift)

    def summarise(rows: Rows) -> tuple[_Sums, Array]:
        terms, bins = find_terms(rows), grid.locate(rows.noise)
        assert terms.matrix is not None
        weights = expected[bins] if terms.weight is None else expected[bins] * terms.weight
        stack = terms.matrix.gram_by(run[bins], coarse.size, weights)
        return _sums(rows, terms, bins, grid.size, grid.least), stack

    sums, stack = yield summarise
    cells, weight = np.flatnonzero(sums["count"]), sums.get("weight", sums["count"])
    run_weights = sum_by(run, weight * expected, coarse.size)[run[cells]]
    shares = weight[cells] / np.where(run_weights > 0, run_weights, 1)
    return _occupied(sums, width, SharedGrams(BinGrams(stack), run[cells], shares), grid, cells)


def _coarse_grid(overview: Overview, width: int) -> Grid:
    size = max(4, min(_COARSE_BINS ** (1 + is_stiff(overview)), 4 * _GRAM_CELLS // width**2))
    return Grid.spanning(overview.least_noise, overview.most_noise, size)


def _distinct(noise: Array) -> tuple[Array, Codes]:
    """Like `np.unique`, but noises that differ only by rounding are one. Each bin is named by its largest."""
    order = np.argsort(noise)
    ordered = noise[order]
    rises = ordered[1:] > ordered[:-1] * _TIE
    bins = np.zeros(len(noise), np.intp)
    bins[order[1:]] = np.cumsum(rises)
    return ordered[np.append(rises, True)], bins


def _sums(rows: Rows, terms: Terms, bins: Codes, size: int, least: float) -> _Sums:
    """Sum only what can't be had from the other sums. `least` noise keeps a product from overflowing."""
    add = summing_by(bins, size)
    weighted = terms.residual if terms.weight is None else terms.weight * terms.residual
    squares = weighted * terms.residual
    # Rows that sit right on the target must still give their bin a noise.
    squares += 1e-300
    sums = {"count": add(1.0), "total": add(weighted)}
    sums["squares"] = add(squares)
    squares *= rows.noise * (1 / least)
    sums["noise"] = add(squares)
    if terms.weight is not None:
        sums["weight"] = add(terms.weight)
    if terms.variance is not rows.noise:
        sums["variance"] = add(terms.variance if terms.weight is None else terms.weight * terms.variance)
    if terms.matrix is not None:
        sums["cross"] = terms.matrix.cross_by(bins, size, weighted)
    return sums


def _stack(terms: Terms, bins: Codes, size: int) -> Array | None:
    return None if terms.matrix is None else terms.matrix.gram_by(bins, size, terms.weight)


def _bin_grams(sums: _Sums, stack: Array | None, width: int, cells: Selection) -> BinGrams:
    if stack is None:
        stack = sums.get("weight", sums["count"])[..., None, None][..., :width, :width]
    return BinGrams(stack[cells])


def _occupied(sums: _Sums, width: int, grams: Grams, grid: Grid, cells: Codes) -> Bins:
    sums = {name: each[cells] for name, each in sums.items()}
    bins = _as_bins(sums, sums["noise"] / sums["squares"] * grid.least, width, grams)
    return replace(bins, grid=grid, cells=cells)


def _as_bins(sums: _Sums, noise: Array, width: int, grams: Grams) -> Bins:
    weight, total = sums.get("weight", sums["count"]), sums["total"]
    variance, cross = sums.get("variance", weight * noise), sums.get("cross", total[..., None][..., :width])
    return Bins(noise, sums["count"], weight, variance, total, sums["squares"], cross, grams)
