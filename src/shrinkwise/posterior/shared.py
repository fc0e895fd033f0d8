"""Errors that rows have in common, such as that of a fitted regression. They are normal, with mean 0."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from shrinkwise.core.arrays import Array, Codes


class SharedError(Protocol):
    """One error for each of some rows. Their covariance matrix is never built."""

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        """Joint draws, as count × rows."""

    def variance_of_sum(self, weights: Array) -> float:
        """The variance of Σ weight·error, with a weight for every row."""

    def covariance(self, first: Codes, second: Codes) -> Array:
        """For each pair of positions. A row paired with itself gives its variance."""


@dataclass(frozen=True)
class Loadings:
    """A few independent standard normal factors. `loadings` is rows × factors."""

    loadings: Array

    @staticmethod
    def of_regression(columns: Array, covariance: Array) -> "Loadings":
        """The error of `columns @ coefficients`, given the covariance of the coefficients."""
        sd = np.sqrt(np.maximum(np.diagonal(covariance), 0))
        unit = np.where(sd > 0, sd, 1)
        sizes, directions = np.linalg.eigh(covariance / unit / unit[:, None])
        return Loadings(columns @ (sd[:, None] * directions * np.sqrt(np.maximum(sizes, 0))))

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        return rng.standard_normal((count, self.loadings.shape[1])) @ self.loadings.T

    def variance_of_sum(self, weights: Array) -> float:
        return float(np.square(weights @ self.loadings).sum())

    def covariance(self, first: Codes, second: Codes) -> Array:
        return sum((factor[first] * factor[second] for factor in self.loadings.T), np.zeros(len(first)))


@dataclass(frozen=True)
class Scaled:
    """Another error, times a factor for each row."""

    error: SharedError
    factor: Array

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        return self.error.draw(rng, count) * self.factor

    def variance_of_sum(self, weights: Array) -> float:
        return self.error.variance_of_sum(weights * self.factor)

    def covariance(self, first: Codes, second: Codes) -> Array:
        return self.error.covariance(first, second) * self.factor[first] * self.factor[second]


@dataclass(frozen=True)
class Summed:
    """The sum of one or more independent errors of the same rows."""

    errors: tuple[SharedError, ...]

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        return sum((each.draw(rng, count) for each in self.errors), np.zeros(()))

    def variance_of_sum(self, weights: Array) -> float:
        return sum(each.variance_of_sum(weights) for each in self.errors)

    def covariance(self, first: Codes, second: Codes) -> Array:
        return sum((each.covariance(first, second) for each in self.errors), np.zeros(len(first)))
