"""The user's choices, as a model remembers them."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from shrinkwise.core.arrays import Values
from shrinkwise.core.rows import Structure
from shrinkwise.families import Family
from shrinkwise.methods.problem import Toward


@dataclass(frozen=True)
class Scale:
    """How the user's numbers relate to those that are shrunk: a rate `per` so many, or a ratio's `log`."""

    per: float = 1
    log: bool = False

    def to_user(self, values: Values) -> Values:
        if self.log:
            return np.exp(values)
        return values if self.per == 1 else values * self.per

    def from_user(self, values: Values) -> Values:
        if self.log:
            with np.errstate(divide="ignore"):
                return np.log(np.maximum(values, 0))
        return values if self.per == 1 else values / self.per

    def slope(self, user_values: Values) -> Values:
        """What turns a standard error into the user's units, near `user_values`."""
        return user_values if self.log else self.per


@dataclass(frozen=True)
class Settings:
    family: Family
    method: str
    toward: Toward
    scale: Scale
    is_rate: bool = False
    level: float = 0.95
    bounds: tuple[float, float] = (-math.inf, math.inf)
    """On the scale that is shrunk."""
    max_move: float = math.inf
    estimated_variances: bool = False
    common_df: float = math.inf
    sizes: Literal["fixed", "adaptive"] | None = None
    """Whether sample sizes were set without a look at the results, or followed them. None if unknown."""
    structure: Structure | None = None
    """None unless the rows have groups, times or places."""
