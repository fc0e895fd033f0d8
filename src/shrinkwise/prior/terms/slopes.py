"""Slopes that are shrunk toward 0: on time, on each biased estimate, and on the basis of curves."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.labels import Names
from shrinkwise.core.matrix import Matrix
from shrinkwise.core.parallel import one_blas_thread
from shrinkwise.core.rows import Rows
from shrinkwise.posterior import Loadings
from shrinkwise.prior.predictor import Predictor
from shrinkwise.prior.terms.base import Columns
from shrinkwise.prior.terms.blocks import by_blocks

# The columns of this many rows stay in a core's cache.
_BLOCK = 1024


class Basis(Protocol):
    def inputs(self, rows: Rows) -> Array:
        """As inputs × rows."""

    def expand(self, inputs: Array) -> Array:
        """The columns that have slopes, as columns × rows."""

    def shown(self) -> tuple[Names, Array]:
        """The inputs at which the effect is listed, with their names."""


def _product(weights: Array, basis: Basis, inputs: Array) -> Array:
    return by_blocks(lambda at: weights @ basis.expand(inputs[:, at]), inputs.shape[1], _BLOCK)


@dataclass(frozen=True)
class Lines:
    """The biased estimates, beyond taking them as they are; or with no predictor, the time.

    A series fades toward its level, so a steady rise needs a slope of its own.
    """

    predictor: Predictor | None
    centre: Array

    def inputs(self, rows: Rows) -> Array:
        values = self.predictor.biased(rows) if self.predictor else np.asarray(rows.time)[None]
        return values - self.centre[:, None]

    def expand(self, inputs: Array) -> Array:
        """A missing value is at its centre."""
        return np.nan_to_num(inputs)

    def shown(self) -> tuple[Names, Array]:
        return np.array([f"slope {k + 1}" for k in range(len(self.centre))]), np.eye(len(self.centre))


@dataclass(frozen=True)
class SlopeEffects:
    """What a model keeps of `Slopes`, on the link scale."""

    name: str
    variance: float
    basis: Basis
    weights: Array
    """Turns the basis into the effect, then its loadings on independent errors."""
    other_variance: float = 0
    """The mean variance of the errors that have no loading."""

    def predict(self, rows: Rows) -> tuple[Array, Array]:
        return self._moments(self.basis.inputs(rows))

    def table(self) -> tuple[Names, Array, Array]:
        names, inputs = self.basis.shown()
        return names, *self._moments(inputs)

    def shared_error(self, rows: Rows) -> Loadings:
        return Loadings(_product(self.weights[1:], self.basis, self.basis.inputs(rows)).T)

    def _moments(self, inputs: Array) -> tuple[Array, Array]:
        def of_block(at: slice) -> tuple[Array, Array]:
            found = self.weights @ self.basis.expand(inputs[:, at])
            return found[0], np.einsum("ij,ij->j", found[1:], found[1:]) + self.other_variance

        with one_blas_thread(inputs.shape[1]):
            return tuple(by_blocks(of_block, inputs.shape[1], _BLOCK))


class Slopes(Columns):
    """`recipe` turns the basis into columns, whose squares sum to about 1 for a typical row."""

    def __init__(self, name: str, basis: Basis, recipe: Array, inputs: Array) -> None:
        super().__init__(Matrix(_product(recipe, basis, inputs), (), len(recipe)))
        self.name, self.basis, self.recipe, self.inputs = name, basis, recipe, inputs

    @staticmethod
    def of_lines(name: str, predictor: Predictor | None, rows: Rows) -> "Slopes":
        basis = Lines(predictor, np.nanmean(Lines(predictor, np.zeros(1)).inputs(rows), axis=1))
        inputs = basis.inputs(rows)
        scale = np.nanmean(np.abs(inputs)) * len(inputs) ** 0.5 or 1.0
        return Slopes(name, basis, np.eye(len(inputs)) / scale, inputs)

    def at(self, positions: Codes) -> "Slopes":
        return Slopes(self.name, self.basis, self.recipe, self.inputs[:, positions])

    def fitted(self, variance: float, means: Array, covariance: Array) -> SlopeEffects:
        loadings = Loadings.of_regression(self.recipe.T, covariance).loadings.T
        return SlopeEffects(self.name, variance, self.basis, np.vstack([means @ self.recipe, loadings]))
