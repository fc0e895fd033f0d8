"""Each bin's XᵀX, held in whichever way is affordable."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from shrinkwise.core.arrays import Array, Codes, sum_by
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

    def first(self, size: int) -> "BinGrams":
        return BinGrams(self.stack[:size])


@dataclass(frozen=True)
class RowGrams:
    """The rows themselves, when they are few and the design is wide."""

    matrix: Matrix
    bins: Codes
    row_weights: Array
    size: int

    def weighted(self, weights: Array) -> Array:
        if weights.ndim == 2:
            return np.array([self.weighted(each) for each in weights])
        return self.matrix.gram(self.row_weights * weights[self.bins])

    def traces(self, inner: Array) -> Array:
        return sum_by(self.bins, self.row_weights * self.matrix.quadratic(inner), self.size)

    def times(self, coefficients: Array) -> Array:
        return self.matrix.cross_by(self.bins, self.size, self.row_weights * (self.matrix @ coefficients))

    def first(self, size: int) -> "RowGrams":
        return RowGrams(
            self.matrix, np.minimum(self.bins, size - 1), self.row_weights * (self.bins < size), size
        )


@dataclass(frozen=True)
class SharedGrams:
    """One matrix for each run of neighbouring bins, when the rows are many and the design is wide.

    The rows were weighted as the fit expects to weight them, and at those weights the sum is exact.
    """

    runs: BinGrams
    run: Codes
    shares: Array
    """Each bin's rows, over its run's expected weight."""

    def weighted(self, weights: Array) -> Array:
        if weights.ndim == 2:
            return self.runs.weighted(np.array([self._run_weights(each) for each in weights]))
        return self.runs.weighted(self._run_weights(weights))

    def traces(self, inner: Array) -> Array:
        return self.runs.traces(inner)[self.run] * self.shares

    def times(self, coefficients: Array) -> Array:
        return self.runs.times(coefficients)[self.run] * self.shares[:, None]

    def first(self, size: int) -> "SharedGrams":
        return SharedGrams(self.runs, self.run[:size], self.shares[:size])

    def _run_weights(self, weights: Array) -> Array:
        return sum_by(self.run, weights * self.shares, len(self.runs.stack))


Grams: TypeAlias = BinGrams | RowGrams | SharedGrams
