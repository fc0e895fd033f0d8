"""A model's answers for a set of rows, each worked out when it is first wanted."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from shrinkwise.core.arrays import Array, Codes, Mask, Selection
from shrinkwise.core.rows import Rows
from shrinkwise.errors import InputError
from shrinkwise.families import Family
from shrinkwise.models.part import Part
from shrinkwise.models.settings import Settings
from shrinkwise.models.status import Status
from shrinkwise.models.table import TableModel
from shrinkwise.observations.table import Table
from shrinkwise.results.blocks import Interpolated, Reader, blocks, in_blocks

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Estimates:
    """Read-only arrays in the order of the rows, and in the user's units."""

    fitted: TableModel
    table: Table
    in_sample: bool
    """Whether the model was fitted to these very rows."""
    estimate: Array = field(init=False)
    _checksums: dict[int, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        (estimate,) = self.collect(lambda part: (self.settings.scale.to_user(part.estimate()),), 1)
        object.__setattr__(self, "estimate", estimate)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def rows(self) -> Rows:
        return self.table.rows

    @property
    def settings(self) -> Settings:
        return self.fitted.settings

    @property
    def family(self) -> Family:
        """The one that the whole table was fitted in."""
        return self.fitted.overall.family(self.settings.family)

    @property
    def range(self) -> tuple[float, float]:
        """The least and greatest possible true value, on the scale that is shrunk."""
        models = self.fitted.overall, *self.fitted.groups.values()
        ranges = [each.family(self.settings.family).range for each in models]
        if any(each.noise and each.noise.refutes(self.rows).any() for each in models):
            ranges.append(self.settings.family.range)
        lows, highs = zip(*ranges, strict=True)
        low, high = np.clip([min(lows), max(highs)], *self.settings.bounds)
        return low, high

    def map_parts(self, function: Callable[[Part], T]) -> Iterator[T]:
        """Call `function` on each set of rows that the model treats alike. Parts are on the shrunk scale."""

        def checked(part: Part) -> T:
            start = part.at.start if isinstance(part.at, slice) else int(part.at[0])
            checksum = _checksum(part.rows)
            if self._checksums.setdefault(start, checksum) != checksum:
                raise InputError("the input arrays changed after the fit; fit again, or pass copies of them")
            return function(part)

        return self.fitted.map_parts(checked if self.table.borrowed else function, self.rows)

    def require_unchanged(self) -> None:
        """For an answer that reads `rows` without going through `map_parts`."""
        if self.table.borrowed:
            list(self.map_parts(lambda part: None))

    def map_blocks(self, function: Callable[[Part], T], at: Selection) -> list[T]:
        """The same for the rows `at`, a few thousand at a time. A block's positions are among those."""
        found = self.fitted.map_parts(lambda part: list(map(function, blocks(part))), self.rows[at])
        return [each for some in found for each in some]

    def collect(self, function: Reader, count: int) -> list[Array]:
        """Gather the `count` arrays that `function` gives for each part into arrays for all the rows."""
        outputs = [np.empty(len(self)) for _ in range(count)]

        def fill(part: Part) -> None:
            for output, values in zip(outputs, function(part), strict=True):
                output[part.at] = values

        list(self.map_parts(fill))
        return list(map(_read_only, outputs))

    def collect_blocks(self, function: Reader, count: int, reads: Sequence[Array] = ()) -> list[Array]:
        """`collect`, for a function that looks at posteriors. `reads` is as for `in_blocks`."""
        return self.collect(partial(in_blocks, function, reads=reads), count)

    @cached_property
    def _inferred(self) -> list[Array]:
        """All that one look at each posterior gives."""
        scale, level = self.settings.scale, self.settings.level
        read = Interpolated(partial(_read, level), partial(_tolerance, level), self.fitted, self.rows)

        def infer(part: Part) -> tuple[Any, ...]:
            (lower, upper, mean, sd, target, shrinkage, slope), estimate = read(part), self.estimate[part.at]
            se = np.sqrt(np.fmax(np.square(mean - scale.from_user(estimate)), 0) + sd * sd)
            # A rule far from the data, such as `pooled`, still has its estimate inside its interval.
            limits = np.minimum(scale.to_user(lower), estimate), np.maximum(scale.to_user(upper), estimate)
            return se * scale.slope(estimate), *limits, scale.to_user(target), shrinkage, slope

        return self.collect(infer, 6)

    @property
    def se(self) -> Array:
        """The root mean squared error of each estimate."""
        return self._inferred[0]

    @property
    def lower(self) -> Array:
        return self._inferred[1]

    @property
    def upper(self) -> Array:
        return self._inferred[2]

    @property
    def target(self) -> Array:
        return self._inferred[3]

    @property
    def shrinkage(self) -> Array:
        return self._inferred[4]

    @cached_property
    def status_codes(self) -> NDArray[np.int8]:
        codes = np.empty(len(self), np.int8)
        for at, status in self.map_parts(lambda part: (part.at, part.status)):
            codes[at] = status
        return _read_only(codes)

    @property
    def is_total(self) -> Mask:
        """Which rows are the total of others, and so take no part in ranks, sums and lifts."""
        return np.zeros(len(self), bool) if self.rows.skip is None else self.status_codes == Status.TOTAL

    @cached_property
    def status(self) -> NDArray[np.object_]:
        return _read_only(np.array([each.label for each in Status], object)[self.status_codes])

    @cached_property
    def raw(self) -> Array:
        """The values before shrinking, such as successes/trials. NaN where nothing was observed."""
        return self.collect(lambda part: (self.settings.scale.to_user(part.rows.value),), 1)[0]

    @property
    def slope(self) -> Array:
        """How far each estimate follows its own value. NaN if the rule doesn't say."""
        return self._inferred[5]


def some_rows(result: Estimates, at: Codes) -> Estimates:
    """The same answers for a few of the rows, without the cost of the others."""
    table = replace(result.table, frame=None, rows=result.rows[at], borrowed=False)
    return Estimates(result.fitted, table, in_sample=result.in_sample)


def require_all(values: Array, at: Codes, complaint: str) -> None:
    if (missing := np.isnan(values[at])).any():
        row = int(at[missing.argmax()]) + 1
        raise InputError(f"row {row} {complaint}", row)


def _read(level: float, part: Part) -> tuple[Any, ...]:
    """The se is the root of sd² + (mean − estimate)². One that is published has no mean."""
    found = part.infer()
    posterior, slope = found.posterior, np.nan if found.slope is None else found.slope
    limits = (np.clip(each, *part.range) for each in part.interval(posterior, level))
    mean, sd = (posterior.mean, np.sqrt(posterior.variance)) if found.se is None else (np.nan, found.se)
    return *limits, mean, sd, found.target, found.shrinkage, slope


def _tolerance(level: float, part: Part, columns: Array) -> Array:
    """For `_read`. Where a posterior is dense, a limit must be close in probability as well as in sds."""
    sd, ones, inner = columns[3], np.ones(len(part.rows)), _read(0.995 * level, part)[:2]
    ends = np.minimum(np.abs(columns[:2] - inner), 0.02 * sd)
    return np.array([*ends, 0.1 * sd, 0.015 * sd, 0.02 * sd, 0.015 * ones, 0.015 * ones])


def _checksum(rows: Rows) -> int:
    """Large arrays are not copied, so the caller could change them before they are read again."""
    columns = rows.columns().values()
    arrays = [each for each in columns if isinstance(each, np.ndarray) and each.dtype == float]
    arrays += [rows.covariates.numbers] if rows.covariates else []
    return hash(tuple(int(each.view(np.uint64).sum()) for each in arrays))


def _read_only(array: Any) -> Any:
    array.flags.writeable = False
    return array
