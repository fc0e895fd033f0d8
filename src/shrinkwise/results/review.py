"""The sums that a summary is written from. Those of the pieces of a table add up."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.plan import merge
from shrinkwise.models.part import Part
from shrinkwise.models.status import Status
from shrinkwise.results.estimates import Estimates
from shrinkwise.results.evidence import Evidence
from shrinkwise.results.gain import Gain, GainSums, gain
from shrinkwise.results.tally import Tally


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
    tally: Tally = field(default_factory=Tally)
    evidence: Evidence = field(default_factory=Evidence)
    gain_sums: GainSums = field(default_factory=GainSums)
    targets: dict[str | None, Span] = field(default_factory=dict)
    """Those of the ordinary rows: for each `by` group, or else under None."""
    values: Span = Span()
    """Of the rows that were observed with some error."""
    moved: int = 0
    """How many rows were moved so as to add up to a known total."""
    in_sample: int = 0
    """How many rows the model was fitted to."""

    @staticmethod
    def of(result: Estimates) -> "Review":
        tally, scale = result.tally, result.settings.scale

        def review(part: Part) -> Review:
            rows, own = part.rows, result.estimate[part.at]
            moved = 0 if rows.move is None else int(np.count_nonzero(rows.move))
            if not 0 < rows.noise[0] < np.inf:
                return Review(moved=moved)
            estimate, target = scale.from_user(own), scale.from_user(result.target[part.at])
            shrinkage, targets = result.shrinkage[part.at], {}
            if part.status == Status.OK and np.isfinite(target[0]):
                group = None if rows.by is None else str(rows.by.names[rows.by.codes[0]])
                targets[group] = Span.of(target)
            return Review(
                evidence=Evidence.of(part, estimate, target, shrinkage, in_sample=result.in_sample),
                gain_sums=GainSums.of(part, estimate, result.se[part.at] / scale.slope(own)),
                targets=targets,
                values=Span.of(rows.value),
                moved=moved,
            )

        whole = sum(result.map_parts(review), Review(tally, in_sample=len(result) * result.in_sample))
        return replace(whole, evidence=whole.evidence.spanning(len(result)))

    def __add__(self, other: "Review") -> "Review":
        return Review(*merge(tuple(vars(self).values()), tuple(vars(other).values())))

    @property
    def gain(self) -> Gain | None:
        return gain(self.tally.sums, self.gain_sums)
