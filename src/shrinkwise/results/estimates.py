"""A model's answers for a set of rows, each worked out when it is first wanted."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.typing import NDArray

from shrinkwise.core.arrays import Array
from shrinkwise.core.rows import Rows
from shrinkwise.errors import InputError
from shrinkwise.models.group import Part
from shrinkwise.models.settings import Settings
from shrinkwise.models.status import Status
from shrinkwise.models.table import TableModel
from shrinkwise.observations.table import Table
from shrinkwise.results.risk import RiskSums
from shrinkwise.results.tally import Tally

T = TypeVar("T")


class Estimates:
    """Read-only arrays in the order of the rows, and in the user's units.

    `in_sample` says that the model was fitted to these very rows.
    """

    fitted: TableModel
    table: Table
    in_sample: bool
    estimate: Array

    def __init__(self, fitted: TableModel, table: Table, *, in_sample: bool) -> None:
        vars(self).update(fitted=fitted, table=table, in_sample=in_sample)
        vars(self).update(estimate=self._estimate())

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"a result can't be changed, so {name} can't be set")

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def rows(self) -> Rows:
        return self.table.rows

    @property
    def settings(self) -> Settings:
        return self.fitted.settings

    def map_parts(self, function: Callable[[Part], T]) -> Iterator[T]:
        """Call `function` on each set of rows that the model treats alike. Parts are on the shrunk scale."""
        if self.table.borrowed and "estimate" in vars(self):
            again = Estimates(self.fitted, self.table, in_sample=self.in_sample).estimate
            if not np.array_equal(again.view(np.int64), self.estimate.view(np.int64)):
                raise InputError("the input arrays changed after the fit; fit again, or pass copies of them")
        return self.fitted.map_parts(function, self.rows)

    def collect(self, function: Callable[[Part], tuple[Any, ...]], count: int) -> list[Array]:
        """Gather the `count` arrays that `function` gives for each part into arrays for all the rows."""
        outputs = [np.empty(len(self)) for _ in range(count)]

        def fill(part: Part) -> None:
            for output, values in zip(outputs, function(part), strict=True):
                output[part.at] = values

        for _ in self.map_parts(fill):
            pass
        return list(map(_read_only, outputs))

    def _estimate(self) -> Array:
        return self.collect(lambda part: (self.settings.scale.to_user(part.rule.estimate(part.rows)),), 1)[0]

    @cached_property
    def _described(self) -> tuple[list[Array], NDArray[np.int8], Tally]:
        scale, family = self.settings.scale, self.settings.family
        codes, tallies = np.empty(len(self), np.int8), {}

        def describe(part: Part) -> tuple[Array, Array, Array]:
            found, estimate = part.rule.describe(part.rows), self.estimate[part.at]
            optimism = part.rule.optimism() if self.in_sample else 0
            sums = RiskSums.of(family, part, found, scale.from_user(estimate), optimism)
            # Keyed by position, so that the sums are added in one order however the threads ran.
            tallies[part.at.start if isinstance(part.at, slice) else int(part.at[0])] = Tally.of(part, sums)
            codes[part.at] = part.status
            return found.se * scale.slope(estimate), scale.to_user(found.target), found.shrinkage

        arrays = self.collect(describe, 3)
        return arrays, _read_only(codes), sum((tallies[start] for start in sorted(tallies)), Tally())

    @cached_property
    def _interval(self) -> list[Array]:
        settings = self.settings
        low, high = np.clip(settings.family.range, *settings.bounds)

        def interval(part: Part) -> tuple[Array, Array]:
            lower, upper = part.rule.interval(part.rows, settings.level)
            # A rule far from the data, such as `pooled`, still has its estimate inside its interval.
            estimate = self.estimate[part.at]
            return (
                np.minimum(settings.scale.to_user(np.maximum(lower, low)), estimate),
                np.maximum(settings.scale.to_user(np.minimum(upper, high)), estimate),
            )

        return self.collect(interval, 2)

    @property
    def se(self) -> Array:
        """The root mean squared error of each estimate."""
        return self._described[0][0]

    @property
    def target(self) -> Array:
        return self._described[0][1]

    @property
    def shrinkage(self) -> Array:
        """How far each row moved toward its target, from 0 to 1; for a mixture, its posterior mean."""
        return self._described[0][2]

    @property
    def lower(self) -> Array:
        return self._interval[0]

    @property
    def upper(self) -> Array:
        return self._interval[1]

    @property
    def status_codes(self) -> NDArray[np.int8]:
        return self._described[1]

    @cached_property
    def status(self) -> NDArray[np.object_]:
        return _read_only(np.array([each.label for each in Status], object)[self.status_codes])

    @cached_property
    def raw(self) -> Array:
        """The values before shrinking, such as successes/trials. NaN where nothing was observed."""
        return self.collect(lambda part: (self.settings.scale.to_user(part.rows.value),), 1)[0]

    @property
    def tally(self) -> Tally:
        return self._described[2]

    @property
    def risk(self) -> float:
        """The estimated mean squared error of the estimates; for ratios, of their logs."""
        return self.tally.sums.risk().shrunk * self.settings.scale.per**2

    @property
    def naive_risk(self) -> float:
        """The same for the raw values."""
        return self.tally.sums.risk().naive * self.settings.scale.per**2


def _read_only(array: Any) -> Any:
    array.flags.writeable = False
    return array
