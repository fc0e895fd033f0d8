"""Rows of which nothing is known but their covariates."""

import math
from dataclasses import dataclass

from shrinkwise.core.rows import Rows
from shrinkwise.families import Family
from shrinkwise.models.settings import Scale
from shrinkwise.observations.base import Observed, as_rows
from shrinkwise.tables.columns import Columns


@dataclass(frozen=True, eq=False)
class Unobserved(Observed):
    like: Observed

    @property
    def distribution(self) -> Family:
        return self.like.distribution

    @property
    def is_ratio(self) -> bool:  # type: ignore[override]
        return self.like.is_ratio

    def read(self, columns: Columns, scale: Scale) -> Rows:
        return as_rows(columns, math.nan, math.inf)
