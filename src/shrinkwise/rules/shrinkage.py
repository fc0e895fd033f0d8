"""How far a linear rule moves each row: 0 keeps its value, 1 gives it the target."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.core.grid import Edges, Grid
from shrinkwise.core.rows import Rows
from shrinkwise.core.storage import stored


@stored("conjugate-shrinkage")
@dataclass(frozen=True)
class Conjugate:
    spread: float

    def at(self, rows: Rows) -> Values:
        return rows.noise / (rows.noise + self.spread)


@stored("monotone-shrinkage")
@dataclass(frozen=True)
class Monotone:
    bins: Grid | Edges
    values: Array

    def at(self, rows: Rows) -> Values:
        return self.values.take(self.bins.locate(rows.noise), mode="clip")


@stored("constant-shrinkage")
@dataclass(frozen=True)
class Constant:
    value: float

    def at(self, rows: Rows) -> Values:
        return self.value


@stored("minimax-shrinkage")
@dataclass(frozen=True)
class Minimax:
    """Rows whose weighted variance is at most `full_below` are shrunk all the way."""

    full_below: float

    def at(self, rows: Rows) -> Values:
        cost = rows.noise if rows.loss_weight is None else rows.noise * rows.loss_weight
        shrinkage = self.full_below / cost
        return np.minimum(shrinkage, 1, out=shrinkage)


@stored("inverse-variance-shrinkage")
@dataclass(frozen=True)
class InverseVariance:
    def at(self, rows: Rows) -> Values:
        assert rows.target_noise is not None
        return rows.noise / (rows.noise + rows.target_noise)


Shrinkage: TypeAlias = Conjugate | Monotone | Constant | Minimax | InverseVariance
