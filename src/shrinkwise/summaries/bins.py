"""The summary behind every linear rule: a few sums over each narrow bin of precision.

A linear rule treats rows of equal precision alike, so once these sums are in hand a fit costs the same
for any number of rows. A small table gets a bin for each distinct precision, and its fit is exact.

Many small groups are fitted at once as a stack: each array then has a column for each group, and whatever
a fit finds, such as its spread, has an entry for each. Sums over the bins are written with `dot`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Selection, Values, dot, sum_by, summing_by
from shrinkwise.core.grid import Edges, Grid
from shrinkwise.core.matrix import Matrix, solve
from shrinkwise.core.plan import Plan
from shrinkwise.core.rows import Rows
from shrinkwise.core.search import Criterion, first_root, in_batches, minimise
from shrinkwise.summaries.grams import BinGrams, Grams, RowGrams, SharedGrams
from shrinkwise.summaries.overview import Overview

EXACT_ROWS = 10_000
# Enough for 1,024 to an octave over 38 orders of magnitude.
_FINE_BINS = 2**17
_FEW_RUNS, _MANY_RUNS = 32, 1024
_GRAM_CELLS = 2**20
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


Weigh: TypeAlias = Callable[[Array], Array]
"""A row's weight in a regression, from its noise."""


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

    @property
    def unit_variance(self) -> Values:
        """About V(θ): a row's variance over its noise."""
        return np.abs(self.variance).sum(axis=0) / dot(self.weight, self.noise)

    def regress(self, weights: Array) -> Regression:
        """Regress the residuals with a weight for each bin, or with each of several sets of weights."""
        is_stack = self.noise.ndim == 2
        cross = np.einsum("...bg,bgi->...gi", weights, self.cross) if is_stack else weights @ self.cross
        gram = self.grams.weighted(weights)
        coefficients = solve(gram, cross[..., None])[..., 0]
        squares = dot(weights, self.squares) - (coefficients * cross).sum(axis=-1)
        return Regression(coefficients, squares, gram)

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
        exact, sketch = in_batches(partial(criterion, self), self.noise.size), None
        if len(self.noise) >= 500 and self.noise.ndim == 1:
            # Neighbouring bins, merged to about 32 an octave, show the basins.
            cells = np.floor(46 * (np.log(self.noise) - np.log(self.noise[0])))
            rough = self.merged(np.flatnonzero(np.append(True, cells[1:] > cells[:-1])), len(cells))
            sketch = in_batches(partial(criterion, rough), len(rough.noise))
        return minimise(exact, self.noise[0], most, sketch)

    def first_root(self, function: Criterion, most: Values) -> Values:
        """The least spread, up to `most`, at which a function of some spreads is no longer positive."""
        return first_root(in_batches(function, self.noise.size), self.noise[0], most)

    def merged(self, starts: Codes, end: int) -> "Bins":
        """One bin for those from each of `starts` up to the next, or to `end`."""
        sums = self.count, self.weight, self.variance, self.total, self.squares, self.cross
        count, weight, variance, total, squares, cross = (np.add.reduceat(x[:end], starts) for x in sums)
        noise = np.add.reduceat((self.noise * self.count)[:end], starts) / count
        grams, cells = self.grams.merged(starts, end), None if self.cells is None else self.cells[starts]
        return Bins(noise, count, weight, variance, total, squares, cross, grams, self.grid, cells)

    def first(self, size: int) -> "Bins":
        """Only the `size` most precise bins."""
        return self if size == len(self.noise) else self.merged(np.arange(size), size)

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

    def power_law(self, weights: Array) -> Weigh:
        """Turn a weight for each bin into one for any noise, by a power law within the bin."""
        logs, (grid, index) = np.log(np.maximum(weights, 1e-300)), self.lookup(np.arange(len(weights)))
        # No weight changes faster than the square of the noise, save at a step of the monotone rule.
        powers = np.gradient(logs, np.log(self.noise)).clip(-2, 2) if len(logs) > 1 else 0 * logs

        def weigh(noise: Array) -> Array:
            own = index.take(grid.locate(noise), mode="clip")
            return np.exp(logs[own] + powers[own] * np.log(noise / self.noise[own]))

        return weigh


def exact_bins(rows: Rows, terms: Terms, width: int) -> Bins:
    """A bin for each distinct noise."""
    noise, bins = _distinct(rows.noise) if rows.noise.ndim == 1 else _distinct_in_stack(rows)
    size = len(noise)
    sums = _sums(rows, terms, bins, size + 1)
    if terms.matrix is not None and size * width**2 > _GRAM_CELLS:
        weight = np.ones(len(rows)) if terms.weight is None else terms.weight
        return _as_bins(sums, slice(size), noise, width, RowGrams(terms.matrix, bins, weight, size))
    grams = BinGrams(terms.matrix.gram_by(bins, size, terms.weight)) if terms.matrix else None
    return _as_bins(sums, slice(size), noise, width, grams)


def grid_bins(overview: Overview, find_terms: Callable[[Rows], Terms], width: int) -> Plan[Bins]:
    """Bin finely; or a wide design coarsely, for a first fit that `weighted_bins` can improve on."""
    grid = _runs(overview, width) if is_wide(overview, width) else _grid(overview, _FINE_BINS)

    def summarise(rows: Rows) -> tuple[dict[str, Array], Array | None]:
        terms, (bins, noise) = find_terms(rows), grid.place(rows.noise)
        grams = terms.matrix.gram_by(bins, grid.size, terms.weight) if terms.matrix else None
        return _sums(rows, terms, bins, grid.size, noise), grams

    sums, stack = yield summarise
    return _occupied(sums, grid, width, stack)


def weighted_bins(
    overview: Overview, find_terms: Callable[[Rows], Terms], width: int, expected: Weigh
) -> Plan[Bins]:
    """Fine bins on which a regression with the `expected` weights is that of the rows themselves."""
    grid, runs = _grid(overview, _FINE_BINS), _runs(overview, width)

    def summarise(rows: Rows) -> tuple[dict[str, Array], Array]:
        terms, (bins, noise) = find_terms(rows), grid.place(rows.noise)
        matrix = terms.matrix or Matrix(np.ones((1, len(rows))), (), 1)
        weights = expected(rows.noise) * (1 if terms.weight is None else terms.weight)
        sums = _sums(rows, replace(terms, matrix=None), bins, grid.size, noise)
        sums["cross"] = matrix.cross_by(bins, grid.size, weights * terms.residual)
        return sums, matrix.gram_by(bins >> (runs.shift - grid.shift), runs.size, weights)

    sums, stack = yield summarise
    bins = _occupied(sums, grid, width, None)
    run, weights = np.flatnonzero(sums["count"]) >> (runs.shift - grid.shift), expected(bins.noise)
    run_weights = sum_by(run, bins.weight * weights, runs.size)[run]
    shared = SharedGrams(BinGrams(stack), run, bins.weight / np.where(run_weights > 0, run_weights, 1))
    return replace(bins, cross=bins.cross / weights[:, None], grams=shared)


def is_wide(overview: Overview, width: int) -> bool:
    """Whether a Gram matrix for each fine bin is too much to keep."""
    return _grid(overview, _FINE_BINS).size * width**2 > _GRAM_CELLS


def _grid(overview: Overview, most_bins: int) -> Grid:
    return Grid.spanning(overview.least_noise, overview.most_noise, most_bins)


def _runs(overview: Overview, width: int) -> Grid:
    """Runs of fine bins, few enough to have a Gram matrix each."""
    wanted = _FEW_RUNS if is_wide(overview, width) and not overview.is_stiff else _MANY_RUNS
    return _grid(overview, max(4, min(wanted, 4 * _GRAM_CELLS // width**2)))


def _occupied(sums: dict[str, Array], grid: Grid, width: int, stack: Array | None) -> Bins:
    cells = np.flatnonzero(sums["count"])
    noise = sums["noise"][cells] / sums["squares"][cells] * grid.unit
    bins = _as_bins(sums, cells, noise, width, None if stack is None else BinGrams(stack[cells]))
    return replace(bins, grid=grid, cells=cells)


def _distinct(noise: Array) -> tuple[Array, Codes]:
    """Like `np.unique`, but noises that differ only by rounding are one. Each bin is named by its largest."""
    order = np.argsort(noise)
    ordered = noise[order]
    rises = ordered[1:] > ordered[:-1] * _TIE
    bins = np.zeros(len(noise), np.intp)
    bins[order[1:]] = np.cumsum(rises)
    return ordered[np.append(rises, True)], bins


def _distinct_in_stack(rows: Rows) -> tuple[Array, Codes]:
    """The rows are in order, and ties share the first one's bin. Padding goes to a bin beyond the last."""
    first = np.arange(len(rows))[:, None] * (rows.noise > np.roll(rows.noise, 1, axis=0) * _TIE)
    return rows.noise, np.where(np.isnan(rows.value), len(rows), np.maximum.accumulate(first))


def _sums(rows: Rows, terms: Terms, bins: Codes, size: int, noise: Array | None = None) -> dict[str, Array]:
    """Sum only what can't be had from the other sums. Given `noise`, that is weighted by the squares."""
    add = summing_by(bins, size)
    weighted = terms.residual if terms.weight is None else terms.weight * terms.residual
    squares = weighted * terms.residual
    # Rows that sit right on the target must still give their bin a noise.
    squares += 1e-300
    sums = {"count": add(1.0), "total": add(weighted), "squares": add(squares)}
    if noise is not None:
        sums["noise"] = add(np.multiply(squares, noise, out=squares))
    if terms.weight is not None:
        sums["weight"] = add(terms.weight)
    if terms.variance is not rows.noise:
        sums["variance"] = add(terms.variance if terms.weight is None else terms.weight * terms.variance)
    if terms.matrix is not None:
        sums["cross"] = terms.matrix.cross_by(bins, size, weighted)
    return sums


def _as_bins(sums: dict[str, Array], cells: Selection, noise: Array, width: int, grams: Grams | None) -> Bins:
    """With no `grams`, the only column is the intercept, if `width` has room for it."""
    sums = {name: each[cells] for name, each in sums.items()}
    weight, total = sums.get("weight", sums["count"]), sums["total"]
    variance, cross = sums.get("variance", weight * noise), sums.get("cross", total[..., None][..., :width])
    grams = grams or BinGrams(weight[..., None, None][..., :width, :width])
    return Bins(noise, sums["count"], weight, variance, total, sums["squares"], cross, grams)
