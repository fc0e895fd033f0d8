"""How much of the raw values' squared error shrinking removed on this very table, and how sure that is."""

import math
from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.models.group import Part
from shrinkwise.results.risk import RiskSums


@dataclass(frozen=True)
class Gain:
    """Shares of the raw values' squared error. `low` to `high` is two standard errors each way."""

    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class Luck:
    """The errors that occur are not their expectations. These norms over the rows say by how much."""

    own: float = 0
    """Of se², for the estimates' squared errors."""
    cross: float = 0
    """Of se × move, for the raw values' excess over them."""

    @staticmethod
    def of(part: Part, estimate: Array, se: Array) -> "Luck":
        rows = part.rows
        if not 0 < rows.noise[0] < np.inf:
            return Luck()
        weighted = se if rows.loss_weight is None else rows.loss_weight * se
        return Luck(_norm(weighted * se), _norm(weighted * np.abs(rows.value - estimate)))

    def __add__(self, other: "Luck") -> "Luck":
        return Luck(math.hypot(self.own, other.own), math.hypot(self.cross, other.cross))


def gain(sums: RiskSums, luck: Luck) -> Gain | None:
    """None if nothing was shrunk."""
    risk = sums.risk()
    if not risk.naive > 0 or not luck.cross > 1e-9 * luck.own:
        return None
    # The delta method for the ratio of Σ error² to Σ(error + move)², with normal errors.
    chance = math.hypot(math.sqrt(2) * risk.gain * luck.own, 2 * (1 - risk.gain) * luck.cross) / sums.weight
    # Values that happen to lie close together raise the estimated gain, and lower the true one as well.
    doubt = 2 * math.hypot(risk.se * (2 - max(risk.gain, 0)), chance) / risk.naive
    return Gain(risk.gain, risk.gain - doubt, min(risk.gain + doubt, 1))


def _norm(values: Array) -> float:
    largest = values.max()
    return float(largest * np.linalg.norm(values / largest)) if largest > 0 else 0.0
