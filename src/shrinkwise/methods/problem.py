"""What a method is told before it looks at the rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

from shrinkwise.core.arrays import Values
from shrinkwise.core.design import Design
from shrinkwise.core.plan import Plan
from shrinkwise.core.rows import Structure
from shrinkwise.families import Family
from shrinkwise.prior.predictor import Predictor
from shrinkwise.rules.base import Rule
from shrinkwise.summaries.overview import Overview

Toward: TypeAlias = Literal["fitted", "ols", "wls", "given", "biased"]
"""With "given" the rows have a `target`. With "biased", for `combine`, they have `biased` too."""


@dataclass(frozen=True)
class Problem:
    family: Family
    toward: Toward
    overview: Overview
    design: Design
    common_df: float = math.inf
    """If every row has one variance, which was estimated: its degrees of freedom."""
    sizes: Literal["fixed", "adaptive"] | None = None
    structure: Structure | None = None
    skew: float = 0.0
    """From 0 to 1, how clearly the samples' variances show their observations to be skewed."""
    zeros_differ: float = 0.0
    """As in `NoiseModel`."""
    end_room: float = 0.0
    """As in `Predictor`."""

    @cached_property
    def margin(self) -> Values:
        """How far targets stay from the ends of a bounded range: half an event in all the rows could hold."""
        family, overview = self.family, self.overview
        if family.is_quasi:
            # Values come in any units, and need not be counts, so they must set the scale themselves.
            (low, high), span = family.range, overview.most_value - overview.least_value
            nearest = min(overview.least_value - low, high - overview.most_value)
            return max(family.margin_for(overview.least_noise) / overview.count, nearest / 10, 1e-9 * span)
        if family.coefficients[:2] == (0, 0):
            # The variance is proportional to θ², so only the values themselves set a scale.
            return 1e-3 * (overview.least_value or 1e-3 * overview.most_value or 1)
        return 0.5 * overview.least_noise / (overview.count + overview.least_noise * (family.range[1] == 1))

    @cached_property
    def predictor(self) -> Predictor:
        """On the link's scale, with no offset or columns yet."""
        return Predictor(self.family, self.margin, linked=True, end_room=self.end_room)

    def require_rows(self, needed: int) -> None:
        if self.overview.count < max(needed, 2):
            raise TooFewRows


class TooFewRows(Exception):
    """The method can't be fitted to so few rows. They keep their raw values."""


Fit: TypeAlias = Callable[[Problem], Plan[Rule]]
