"""How much of the raw values' squared error shrinking removed on this very table, and how sure that is."""

import math
from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, norm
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
    noise: float = 0
    noise_sum: float = 0
    """The norm of the rows' noise, and its sum."""

    @property
    def effective_rows(self) -> float:
        """How many equally noisy rows would share the raw values' error as evenly (Kish 1965)."""
        return (self.noise_sum / self.noise) ** 2 if self.noise else math.inf

    @staticmethod
    def of(part: Part, estimate: Array, se: Array) -> "Luck":
        rows = part.rows
        if not 0 < rows.noise[0] < np.inf:
            return Luck()
        weight = 1 if rows.loss_weight is None else rows.loss_weight
        move, noise = np.abs(rows.value - estimate), weight * rows.noise
        return Luck(norm(weight * se * se), norm(weight * se * move), norm(noise), float(noise.sum()))

    def __add__(self, other: "Luck") -> "Luck":
        own, cross = math.hypot(self.own, other.own), math.hypot(self.cross, other.cross)
        return Luck(own, cross, math.hypot(self.noise, other.noise), self.noise_sum + other.noise_sum)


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
