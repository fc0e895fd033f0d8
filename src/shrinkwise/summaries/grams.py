"""Each bin's XᵀX, held in whichever way is affordable."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from shrinkwise.core.arrays import Array, Codes, sum_by, summing_by
from shrinkwise.core.matrix import Matrix


@dataclass(frozen=True)
class BinGrams:
    """One matrix for each bin; or with a stack of groups, for each bin and group."""

    stack: Array

    def weighted(self, weights: Array) -> Array:
        """Σ weight·XᵀX over the bins, for each row of `weights`."""
        if self.stack.ndim == 4:
            return np.einsum("...bg,bgij->...gij", weights, self.stack)
        bins, width, _ = self.stack.shape
        return (weights @ self.stack.reshape(bins, -1)).reshape(*weights.shape[:-1], width, width)

    def traces(self, inner: Array) -> Array:
        """Σ xᵀ·inner·x over the rows of each bin."""
        if self.stack.ndim == 4:
            return np.einsum("bgij,gij->bg", self.stack, inner)
        return self.stack.reshape(len(self.stack), -1) @ inner.ravel()

    def times(self, coefficients: Array) -> Array:
        """XᵀX·coefficients for each bin."""
        return np.einsum("...ij,...j->...i", self.stack, coefficients)

    def merged(self, starts: Codes, end: int) -> "BinGrams":
        """As for `Bins.merged`."""
        return BinGrams(np.add.reduceat(self.stack[:end], starts))


@dataclass(frozen=True)
class RowGrams:
    """The rows themselves, when they are few and the design is wide."""

    matrix: Matrix
    bins: Codes
    row_weights: Array
    size: int

    def weighted(self, weights: Array) -> Array:
        return np.apply_along_axis(self.matrix.gram, -1, self.row_weights * weights[..., self.bins])

    def traces(self, inner: Array) -> Array:
        return sum_by(self.bins, self.row_weights * self.matrix.quadratic(inner), self.size)

    def times(self, coefficients: Array) -> Array:
        return self.matrix.cross_by(self.bins, self.size, self.row_weights * (self.matrix @ coefficients))

    def merged(self, starts: Codes, end: int) -> "RowGrams":
        bins = np.searchsorted(starts, self.bins, side="right") - 1
        return RowGrams(self.matrix, bins, self.row_weights * (self.bins < end), len(starts))


@dataclass(frozen=True)
class SharedGrams:
    """One matrix for each run of neighbouring bins, when there are too many for one each.

    The rows were weighted as the fit expects to weight them, and at those weights the sum is exact.
    """

    runs: BinGrams
    run: Codes
    shares: Array
    """Each bin's rows, over its run's expected weight."""

    def weighted(self, weights: Array) -> Array:
        size = len(self.runs.stack)
        return self.runs.weighted(np.apply_along_axis(summing_by(self.run, size), -1, weights * self.shares))

    def traces(self, inner: Array) -> Array:
        return self.runs.traces(inner)[self.run] * self.shares

    def times(self, coefficients: Array) -> Array:
        return self.runs.times(coefficients)[self.run] * self.shares[:, None]

    def merged(self, starts: Codes, end: int) -> "SharedGrams":
        return SharedGrams(self.runs, self.run[starts], np.add.reduceat(self.shares[:end], starts))


Grams: TypeAlias = BinGrams | RowGrams | SharedGrams
