"""Questions that people ask of a result in order to decide."""

from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.errors import InputError
from shrinkwise.models.group import Part
from shrinkwise.results import totals
from shrinkwise.results.estimates import Estimates
from shrinkwise.results.evidence import Evidence
from shrinkwise.results.gain import Luck
from shrinkwise.results.probability import probability
from shrinkwise.results.ranks import rank
from shrinkwise.results.tally import Tally
from shrinkwise.tables.columns import Column
from shrinkwise.tables.frames import with_columns


class Decisions(Estimates):
    @cached_property
    def tally(self) -> Tally:
        """The sums that the summary is written from, with the evidence on the assumptions."""
        scale = self.settings.scale

        def weigh(part: Part) -> Tally:
            own = self.estimate[part.at]
            estimate, target = scale.from_user(own), scale.from_user(self.target[part.at])
            return Tally(
                evidence=Evidence.of(self.fitted, part, estimate, target, self.shrinkage[part.at]),
                luck=Luck.of(part, estimate, self.se[part.at] / scale.slope(own)),
                moved=0 if part.rows.move is None else int(np.count_nonzero(part.rows.move)),
            )

        described = super().tally
        tally = sum(self.map_parts(weigh), described)
        return replace(tally, evidence=tally.evidence.spanning(len(self)))

    def probability(self, *, above: Column = None, below: Column = None) -> Array:
        """The chance that each row's true value is above a threshold, below one, or between two.

        A threshold is a number, an array or a column, in the units of `estimate`.
        """
        return probability(self, above, below)

    def ranks(self, top: int | None = None, *, lowest: bool = False, name: str = "rank") -> Any:
        """The input table with each row's expected rank, its interval, and its chance of being in the `top`.

        Rank 1 is the highest true value, or with `lowest` the lowest. `top` is 10 by default, or a quarter
        of a short table. The new columns are `expected_rank`, `rank_lower`, `rank_upper` and `rank_top_10`.
        """
        return with_columns(self.table.frame, self.rank_columns(top, lowest=lowest, name=name))

    def rank_columns(
        self, top: int | None = None, *, lowest: bool = False, name: str = "rank"
    ) -> dict[str, Array]:
        """The new columns of `ranks`, as arrays."""
        top = min(10, max(len(self) // 4, 1)) if top is None else top
        if isinstance(top, bool) or not isinstance(top, Integral) or top < 1:
            raise InputError(f"top must be a whole number, 1 or more, not {top!r}")
        found = rank(self, int(top), -1 if lowest else 1)
        return {
            f"expected_{name}": found.expected,
            f"{name}_lower": found.lower,
            f"{name}_upper": found.upper,
            f"{name}_top_{top}": found.top,
        }

    def total(self, rows: Any = None, *, weights: Column = None) -> totals.Total:
        """The total of the true values over some rows, even rows chosen for their high estimates.

        `rows` is true or false for each row, the name of such a column, or positions from 0; by default, all.
        `weights` are such as areas or populations. Ratios are multiplied, not added.
        """
        return totals.total(self, rows, weights)

    def mean(self, rows: Any = None, *, weights: Column = None) -> totals.Total:
        """Like `total`, but the weighted mean; for ratios, the geometric mean."""
        return totals.mean(self, rows, weights)
