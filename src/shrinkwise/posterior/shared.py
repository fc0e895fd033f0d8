"""Errors that rows have in common, such as that of a fitted regression. They are normal, with mean 0."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.matrix import Matrix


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
class RegressionError:
    """The error of `matrix @ coefficients`. Unlike `Loadings`, it never spells out the categories."""

    matrix: Matrix
    coefficient_covariance: Array

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        root = Loadings.of_regression(np.eye(self.matrix.width), self.coefficient_covariance)
        errors = root.draw(rng, count)
        padded, numbers = np.pad(errors, ((0, 0), (0, 1))), self.matrix.numbers
        return sum((padded[:, slot] for slot in self.matrix.slots), errors[:, : len(numbers)] @ numbers)

    def variance_of_sum(self, weights: Array) -> float:
        pull = self.matrix.cross(weights)
        return float(pull @ self.coefficient_covariance @ pull)

    def covariance(self, first: Codes, second: Codes) -> Array:
        return self.matrix[first].quadratic(self.coefficient_covariance, self.matrix[second])


@dataclass(frozen=True)
class Separate:
    """Independent errors for separate sets of rows. Each comes with its set's positions, in order."""

    errors: list[tuple[SharedError, Codes]]
    size: int

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        drawn = np.zeros((count, self.size))
        for error, at in self.errors:
            drawn[:, at] = error.draw(rng, count)
        return drawn

    def variance_of_sum(self, weights: Array) -> float:
        return sum(each.variance_of_sum(weights[at]) for each, at in self.errors)

    def covariance(self, first: Codes, second: Codes) -> Array:
        (owner, place), found = self._owners_and_places, np.zeros(len(first))
        together = np.flatnonzero((owner[first] == owner[second]) & (owner[first] >= 0))
        together = together[np.argsort(owner[first[together]], kind="stable")]
        owners, starts = np.unique(owner[first[together]], return_index=True)
        for number, pairs in zip(owners, np.split(together, starts)[1:], strict=True):
            found[pairs] = self.errors[number][0].covariance(place[first[pairs]], place[second[pairs]])
        return found

    @cached_property
    def _owners_and_places(self) -> Codes:
        found = np.full((2, self.size), -1)
        for number, (_, at) in enumerate(self.errors):
            found[0, at], found[1, at] = number, np.arange(len(at))
        return found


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
