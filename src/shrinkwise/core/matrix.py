"""A design matrix that keeps its categories as codes, so that its cost doesn't grow with their number."""

from dataclasses import dataclass
from itertools import combinations_with_replacement, pairwise

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Selection, Values, dot, summing_by

# With more numeric columns than this, one call to BLAS beats a product for each pair.
_FEW_COLUMNS = 8


@dataclass(frozen=True)
class Matrix:
    """Numeric columns, then 0/1 columns.

    Each of `slots` is a categorical covariate, and says which column holds each row's 1.
    A level with no column of its own has the slot `width`.
    """

    numbers: Array
    """Columns × rows, so that each column is contiguous."""
    slots: tuple[Codes, ...]
    width: int

    def __matmul__(self, coefficients: Array) -> Array:
        product = coefficients[: len(self.numbers)] @ self.numbers
        for slot in self.slots:
            product += np.append(coefficients, 0)[slot]
        return product

    def __getitem__(self, rows: Selection) -> "Matrix":
        return Matrix(self.numbers[:, rows], tuple(slot[rows] for slot in self.slots), self.width)

    def after(self, *columns: Array) -> "Matrix":
        """With more numeric columns in front."""
        numbers = np.vstack([*columns, self.numbers])
        more = len(numbers) - len(self.numbers)
        return Matrix(numbers, tuple(slot + more for slot in self.slots), self.width + more)

    def dense(self) -> Array:
        """Spell the matrix out, as rows × columns."""
        columns = np.zeros((self.width + 1, self.numbers.shape[1]))
        columns[: len(self.numbers)] = self.numbers
        for slot in self.slots:
            columns[slot, np.arange(len(slot))] = 1
        return columns[:-1].T

    def quadratic(self, inner: Array, other: "Matrix | None" = None) -> Array:
        """xᵀ·inner·z for each row x, where z is that row of `other`, or else x. `inner` is symmetric."""
        numeric, padded = len(self.numbers), np.pad(inner, (0, 1)) if self.slots else inner
        other = other or self
        total = dot(inner[:numeric, :numeric] @ self.numbers, other.numbers)
        for slot, theirs in zip(self.slots, other.slots, strict=True):
            mixed = dot(padded[:numeric, slot], other.numbers)
            total += mixed + (mixed if other is self else dot(padded[:numeric, theirs], self.numbers))
            total += sum(padded[slot, each] for each in other.slots)
        return total

    def cross(self, values: Array) -> Array:
        """Xᵀ·values."""
        sums = np.zeros(self.width + 1)
        sums[: len(self.numbers)] = self.numbers @ values
        for slot in self.slots:
            np.add.at(sums, slot, values)
        return sums[:-1]

    def cross_by(self, bins: Codes, size: int, values: Array) -> Array:
        """Xᵀ·values over the rows of each bin, as bins × columns."""
        add, sums = summing_by(bins, size), np.zeros((size, self.width + 1))
        for j, column in enumerate(self.numbers):
            sums[:, j] = add(column * values)
        for slot in self.slots:
            np.add.at(sums.ravel(), bins * (self.width + 1) + slot, values)
        return sums[:, :-1]

    def gram(self, weights: Array | None = None) -> Array:
        """Xᵀ·diag(weights)·X."""
        return self.gram_by(0, 1, weights)[0]

    def gram_by(self, bins: Values, size: int, weights: Array | None = None) -> Array:
        """Xᵀ·diag(weights)·X over the rows of each bin, as bins × columns × columns."""
        numeric, side = len(self.numbers), self.width + 1
        if numeric == self.width:
            return _numeric_grams(self.numbers, weights, bins, size)
        grams = np.zeros((size, side, side))
        grams[:, :numeric, :numeric] = _numeric_grams(self.numbers, weights, bins, size)
        for slot in self.slots:
            start = (bins * side + slot) * side
            for j, column in enumerate(self.numbers):
                np.add.at(grams.ravel(), start + j, column if weights is None else column * weights)
            for other in self.slots:
                np.add.at(grams.ravel(), start + other, 1.0 if weights is None else weights)
        grams[:, :numeric, numeric:] = grams[:, numeric:, :numeric].swapaxes(1, 2)
        return grams[:, :-1, :-1]


def _numeric_grams(columns: Array, weights: Array | None, bins: Codes, size: int) -> Array:
    """Weights may be negative only if there is one bin."""
    if size == 1 and weights is not None and (len(columns) <= _FEW_COLUMNS or (weights < 0).any()):
        return ((columns * weights) @ columns.T)[None]
    # BLAS does half the work for a matrix times its own transpose.
    columns = columns if weights is None else columns * np.sqrt(weights)
    if size == 1:
        # On a few long columns, it is quicker at one product at a time.
        is_thin = len(columns) <= _FEW_COLUMNS and columns.shape[1] > 4096
        return (np.vecdot(columns[:, None], columns) if is_thin else columns @ columns.T)[None]
    # With bins, BLAS needs the rows sorted into them, which pays only later.
    if len(columns) <= 2 * _FEW_COLUMNS:
        add, grams = summing_by(bins, size), np.empty((len(columns), len(columns), size))
        for i, j in combinations_with_replacement(range(len(columns)), 2):
            grams[i, j] = grams[j, i] = add(columns[i] * columns[j])
        return grams.T
    columns = columns.take(np.argsort(bins.astype(np.min_scalar_type(size)), kind="stable"), axis=1)
    ends = np.cumsum(np.bincount(bins, minlength=size)).tolist()
    parts = (columns[:, start:end] for start, end in pairwise([0, *ends]))
    return np.array([part @ part.T for part in parts])


def solve(gram: Array, right: Array) -> Array:
    """Solve normal equations, or a stack of them, whose columns may be on wildly different scales.

    `right` has a column for each system. A trace of ridge keeps a singular system finite.
    """
    if gram.shape[-1] <= 1:
        return right / np.maximum(gram, np.finfo(float).tiny) if gram.size else right
    balanced, scale = _balance(gram)
    return np.linalg.solve(balanced, right / scale[..., None]) / scale[..., None]


def inverse(gram: Array) -> Array:
    return solve(gram, np.eye(gram.shape[-1]))


def log_determinant(gram: Array) -> Array:
    if gram.shape[-1] <= 1:
        return np.log(gram).sum(axis=(-2, -1))
    balanced, scale = _balance(gram)
    return np.linalg.slogdet(balanced)[1] + 2 * np.log(scale).sum(axis=-1)


def _balance(gram: Array) -> tuple[Array, Array]:
    diagonal = gram.diagonal(0, -2, -1)
    scale = np.sqrt(np.where(diagonal > 0, diagonal, 1))
    return gram / scale[..., None] / scale[..., None, :] + 1e-14 * np.eye(gram.shape[-1]), scale
