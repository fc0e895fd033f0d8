"""What an estimator finds: how far each row moves, from 0 (it keeps its value) to 1 (it gets the target)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.core.grid import Edges, Grid
from shrinkwise.core.rows import Rows
from shrinkwise.summaries.bins import Bins


@dataclass(frozen=True)
class Conjugate:
    spread: float

    def at(self, rows: Rows) -> Values:
        total = rows.noise + self.spread
        return np.divide(rows.noise, total, out=total)


@dataclass(frozen=True)
class Monotone:
    bins: Grid | Edges
    values: Array

    def at(self, rows: Rows) -> Values:
        return self.values.take(self.bins.locate(rows.noise), mode="clip")


@dataclass(frozen=True)
class Constant:
    value: float

    def at(self, rows: Rows) -> Values:
        return self.value


@dataclass(frozen=True)
class Minimax:
    """Rows whose weighted variance is at most `full_below` are shrunk all the way."""

    full_below: float

    def at(self, rows: Rows) -> Values:
        cost = rows.noise if rows.loss_weight is None else rows.noise * rows.loss_weight
        shrinkage = self.full_below / cost
        return np.minimum(shrinkage, 1, out=shrinkage)


@dataclass(frozen=True)
class InverseVariance:
    def at(self, rows: Rows) -> Values:
        assert rows.target_noise is not None
        return rows.noise / (rows.noise + rows.target_noise)


Shrinkage: TypeAlias = Conjugate | Monotone | Constant | Minimax | InverseVariance


def precisions(bins: Bins, spread: Values = 0) -> Array:
    """1/(noise + spread), scaled so that the largest is 1: the weights of generalised least squares."""
    return (bins.noise[0] + spread) / (bins.noise + spread)


@dataclass(frozen=True)
class Solution:
    """An estimator's answer. The arrays have a value for each bin."""

    shrinkage: Shrinkage
    factors: Array
    """The shrinkage of each bin."""
    weights: Array
    """The weights of the regression that gives the target."""
    tuned: Array
    """How many tuned parameters of the shrinkage each bin answers for."""

    @staticmethod
    def constant(bins: Bins, factor: Values, weights: Array, tuned: int = 1) -> "Solution":
        factors = np.zeros_like(bins.noise) + factor
        return Solution(Constant(factor), factors, weights, tuned * bins.count / bins.rows)

    @staticmethod
    def conjugate(bins: Bins, spread: Values, weigh: Callable[..., Array] = precisions) -> "Solution":
        """b = noise/(noise + spread). `weigh` gives the target's weights, from the bins and the spread."""
        factors = bins.noise / (bins.noise + spread)
        influence = factors * (1 - factors) * bins.weight
        tuned = influence / np.maximum(influence.sum(axis=0), np.finfo(float).tiny)
        weights = weigh(bins, np.minimum(spread, 1e20 * bins.noise[-1]))
        return Solution(Conjugate(spread), factors, weights, tuned)


Estimator: TypeAlias = Callable[[Bins], Solution]
