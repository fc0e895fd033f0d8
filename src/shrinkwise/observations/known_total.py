"""What is kept of a total that the estimates were made to add up to."""

from dataclasses import dataclass, field

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.labels import Labels, Names
from shrinkwise.observations.base import full
from shrinkwise.tables.columns import Column, Columns


@dataclass(frozen=True, eq=False)
class KnownTotal:
    """A row moves by its weight, times its squared error, times its group's Lagrange multiplier."""

    weights: Column
    by: Column
    groups: Names = field(default_factory=lambda: np.zeros(0, str))
    """Sorted."""
    multipliers: Array = field(default_factory=lambda: np.zeros(0))
    unit: float = 1
    """What errors are measured in, which keeps their squares finite."""

    def read(self, columns: Columns) -> tuple[Labels, Array]:
        """Each row's group and weight."""
        one_group = Labels(np.zeros(len(columns), np.intp), np.array([""]))
        groups = one_group if self.by is None else columns.labels(self.by, "by")
        given = columns.numbers(1.0 if self.weights is None else self.weights, "weights")
        given.refuse(
            np.isnan(given.amount("a weight")), "is missing; give a row that doesn't count the weight 0"
        )
        return groups, full(given.values, columns)
