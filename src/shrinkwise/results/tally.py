"""A table's statuses, risk and overall rate. Those of the pieces of a table add up."""

from dataclasses import dataclass, field

import numpy as np

from shrinkwise.core.plan import merge
from shrinkwise.models.part import Part
from shrinkwise.models.status import Status
from shrinkwise.results.risk import RiskSums


@dataclass(frozen=True)
class Tally:
    statuses: dict[Status, int] = field(default_factory=dict)
    sums: RiskSums = field(default_factory=RiskSums)
    events: float = 0
    exposure: float = 0
    """For counts, the overall rate is `events` over `exposure`."""

    @staticmethod
    def of(part: Part, sums: RiskSums) -> "Tally":
        rows, statuses = part.rows, {part.status: len(part.rows)}
        if not 0 < rows.noise[0] < np.inf:
            return Tally(statuses, sums)
        exposure = 1 / rows.noise
        return Tally(statuses, sums, float(exposure @ rows.value), float(exposure.sum()))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*merge(tuple(vars(self).values()), tuple(vars(other).values())))

    @property
    def count(self) -> int:
        return sum(self.statuses.values())
