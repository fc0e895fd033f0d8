"""Check the options of any call, and run its fit."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from shrinkwise.api.model import Model, Result
from shrinkwise.core.plan import Summarise, scan_rows
from shrinkwise.errors import InputError, unknown
from shrinkwise.methods.nested.fit import nested_form
from shrinkwise.methods.problem import Toward
from shrinkwise.methods.registry import Method
from shrinkwise.models.settings import Scale, Settings
from shrinkwise.models.streamed import Finish, Split, fit_groups_in_passes, fit_in_passes
from shrinkwise.models.table import fit_in_memory
from shrinkwise.observations.base import Observed, number, one_number
from shrinkwise.observations.grouped import Grouped
from shrinkwise.observations.layout import Layout
from shrinkwise.observations.table import columns_of, read_table
from shrinkwise.observations.units import Units, find_units
from shrinkwise.tables.columns import Columns
from shrinkwise.tables.sources import Source, as_source

Bounds = tuple[float | None, float | None]
_KEYWORDS: tuple[Toward, ...] = ("fitted", "ols", "wls")


class DefaultTarget(str):
    """The word "fitted" when the caller didn't say it, and so can't have meant a column."""


FITTED = DefaultTarget("fitted")


@dataclass(frozen=True)
class Request:
    """A call's arguments, apart from its table. `layout.toward` may still be a keyword."""

    method: Method
    layout: Layout
    level: float = 0.95
    per: float | None = None
    bounds: Bounds | None = None
    max_move: float | None = None

    def result(self, data: Any) -> Result:
        """Fit a table in memory, and shrink its rows."""
        if not isinstance(self.layout.observed, Grouped):
            return self._result(columns_of(data), None)
        units = find_units(self.layout, self.layout.observed, data)
        return replace(self, layout=units.layout)._result(Columns(units.frame), units)

    def _result(self, columns: Columns, units: Units | None) -> Result:
        layout, settings = self._checked(columns)
        table = read_table(layout, columns, settings.scale)
        with np.errstate(all="ignore"):
            fitted = fit_in_memory(settings, self._method.fit, table.rows)
        saved = units.saved(layout) if units else layout.without_arrays(columns)
        return Result(Model(fitted, saved), table, in_sample=True, units=units)

    def model(self, data: Any) -> Model:
        """Fit a table wherever it is."""
        source = as_source(data)
        if source is None or isinstance(self.layout.observed, Grouped):
            return self.result(data).model
        columns = Columns(source.sample())
        layout, settings = self._checked(columns)
        scan, scan_in_lots = (
            partial(each, source, layout, settings.scale) for each in (_scan, _scan_in_lots)
        )
        with np.errstate(all="ignore"):
            if layout.by is None:
                fitted = fit_in_passes(settings, self._method.fit, scan)
            else:
                fitted = fit_groups_in_passes(settings, self._method.fit, scan, scan_in_lots)
        return Model(fitted, layout.without_arrays(columns))

    @property
    def _method(self) -> Method:
        return self.method if self.layout.within is None else nested_form(self.method)

    def _checked(self, columns: Columns) -> tuple[Layout, Settings]:
        observed = self.layout.observed
        if not isinstance(observed, Observed):
            raise InputError(
                "the first argument says what was observed, such as sw.Normal(estimate, se) or "
                f"sw.Binomial(successes, trials); got a {type(observed).__name__}"
            )
        toward = _kind_of_target(self.layout, columns)
        target = self.layout.toward if toward == "given" else None
        layout = replace(self.layout, toward=target).resolved(columns)
        family = observed.distribution
        self._method.check(family, toward)
        if toward == "given" and layout.has_covariates:
            raise InputError("a given target leaves nothing for covariates to fit; drop one, or use combine")
        if layout.error_covariance is not None and not family.has_constant_variance:
            raise InputError(
                f"error_covariance is for estimates with known variances, not {family.name} data"
            )
        if self.per is not None and not observed.is_rate:
            raise InputError("per is for counts, whose results are rates")
        scale = Scale(1 if self.per is None else number(self.per, "per"), observed.is_ratio)
        return layout, Settings(
            family,
            self.method.name,
            toward,
            scale,
            observed.is_rate,
            number(self.level, "level", 0, 1),
            _checked_bounds(self.bounds, scale, family.range),
            math.inf if self.max_move is None else number(self.max_move, "max_move"),
            observed.estimated_variances,
            observed.common_df,
        )


def _scan(source: Source, layout: Layout, scale: Scale, summarise: Summarise) -> Any:
    def summarise_piece(columns: Columns) -> Any:
        with np.errstate(all="ignore"):
            return len(columns), scan_rows(layout.read(columns, scale), summarise)

    count, summary = source.scan(summarise_piece) or (0, None)
    if not count:
        raise InputError("the table has no rows")
    return summary


def _scan_in_lots(
    source: Source, layout: Layout, scale: Scale, split: Split, finish: Finish, lots: int
) -> Any:
    def finish_lot(parts: list[Any]) -> Any:
        with np.errstate(all="ignore"):
            return finish(parts)

    return source.scan_in_lots(lambda columns: split(layout.read(columns, scale)), finish_lot, lots)


def _kind_of_target(layout: Layout, columns: Columns) -> Toward:
    if layout.biased is not None:
        return "biased"
    # The default must work whatever the table's columns are called.
    if layout.toward is None or isinstance(layout.toward, DefaultTarget):
        return "fitted"
    for keyword in _KEYWORDS:
        if isinstance(layout.toward, str) and layout.toward == keyword:
            if columns.has(keyword):
                raise InputError(f'toward="{keyword}" is both a keyword and a column; rename the column')
            return keyword
    if isinstance(layout.toward, str) and not columns.has(layout.toward):
        names = [] if columns.frame is None else columns.frame.columns
        raise unknown("target", layout.toward, [*_KEYWORDS, *names])
    if one_number(layout.toward) is not None:
        number(layout.toward, "toward", -math.inf)
    return "given"


def _checked_bounds(
    bounds: Bounds | None, scale: Scale, possible: tuple[float, float]
) -> tuple[float, float]:
    if bounds is None:
        return -math.inf, math.inf
    if not isinstance(bounds, tuple | list) or len(bounds) != 2:
        raise InputError(f"bounds must be a pair such as (0, None), not {bounds!r}")
    low, high = (
        end if given in (None, end) else float(scale.from_user(number(given, "a bound", -math.inf)))
        for given, end in zip(bounds, (-math.inf, math.inf), strict=True)
    )
    if not max(low, possible[0]) < min(high, possible[1]):
        raise InputError(f"bounds {bounds!r} leave no possible value; give the lower bound first")
    return low, high
