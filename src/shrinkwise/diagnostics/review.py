"""The sums that a summary is written from. Those of the pieces of a table add up."""

import math
from dataclasses import dataclass, field

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.plan import merge
from shrinkwise.diagnostics.evidence import Evidence
from shrinkwise.diagnostics.risk import GainSums, RiskSums
from shrinkwise.models.part import Part
from shrinkwise.models.status import Status
from shrinkwise.results.estimates import Estimates


@dataclass(frozen=True)
class Span:
    """The number, sum and extremes of some values, on the scale that is shrunk."""

    count: int = 0
    total: float = 0
    low: float = math.inf
    high: float = -math.inf

    @staticmethod
    def of(values: Array) -> "Span":
        return Span(len(values), float(values.sum()), float(values.min()), float(values.max()))

    def __add__(self, other: "Span") -> "Span":
        ends = min(self.low, other.low), max(self.high, other.high)
        return Span(self.count + other.count, self.total + other.total, *ends)


@dataclass(frozen=True)
class Review:
    statuses: dict[Status, int] = field(default_factory=dict)
    in_sample: int = 0
    """How many of the rows the model was fitted to."""
    moved: int = 0
    """How many were moved so as to add up to a known total."""
    risk: RiskSums = field(default_factory=RiskSums)
    gain: GainSums = field(default_factory=GainSums)
    evidence: Evidence = field(default_factory=Evidence)
    targets: dict[str | None, Span] = field(default_factory=dict)
    """Those of the ordinary rows: for each `by` group, or else under None."""
    values: Span = Span()
    """Of the rows that were observed with some error."""
    events: float = 0
    exposure: float = 0

    @staticmethod
    def of(result: Estimates, first_row: int = 1) -> "Review":
        """`first_row` is the number of the result's first row, if it is a piece of a longer table."""
        scale, slope = result.settings.scale, result.slope

        def review(part: Part) -> Review:
            rows, at = part.rows, part.at
            moved = 0 if rows.move is None else int(np.count_nonzero(rows.move))
            risk = RiskSums.of(result, part, slope[at])
            counts = {part.status: len(rows)}, len(rows) * result.in_sample, moved, risk
            if not 0 < rows.noise[0] < np.inf:
                return Review(*counts)
            estimate, target = scale.from_user(result.estimate[at]), scale.from_user(result.target[at])
            targets, exposure = {}, 1 / rows.noise
            if part.status == Status.OK and np.isfinite(target[0]):
                targets[None if rows.by is None else str(rows.by.names[rows.by.codes[0]])] = Span.of(target)
            return Review(
                *counts,
                GainSums.of(part, estimate, result.se[at] / scale.slope(result.estimate[at])),
                Evidence.of(part, estimate, target, result.shrinkage[at], first_row, result.in_sample),
                targets,
                Span.of(rows.value),
                float(exposure @ rows.value),
                float(exposure.sum()),
            )

        return sum(result.map_parts(review), Review())

    def __add__(self, other: "Review") -> "Review":
        return Review(**merge(vars(self), vars(other)))

    @property
    def count(self) -> int:
        return sum(self.statuses.values())
