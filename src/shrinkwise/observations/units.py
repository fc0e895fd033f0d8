"""Turn raw rows, wherever they are, into a table of units and an ordinary observation of each."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Values
from shrinkwise.core.labels import Labels
from shrinkwise.errors import InputError
from shrinkwise.families import Family
from shrinkwise.observations.adjustment import Adjustment, Ratings, adjusted, fit_adjustment
from shrinkwise.observations.arguments import Unsaved, columns_of, names_in
from shrinkwise.observations.base import Observed
from shrinkwise.observations.carried import Carried
from shrinkwise.observations.counts import Binomial, NegativeBinomial, Poisson
from shrinkwise.observations.grouped import FAMILIES, Grouped
from shrinkwise.observations.layout import Layout
from shrinkwise.observations.normal import Normal
from shrinkwise.observations.raw_rows import RawRows, UnitColumns
from shrinkwise.observations.unit_sums import Census, Moments, UnitSums, id_codes
from shrinkwise.observations.unit_table import unit_table
from shrinkwise.tables.columns import Column, Columns
from shrinkwise.tables.engines.base import Rehearsal
from shrinkwise.tables.factorise import as_labels, factorise
from shrinkwise.tables.frames import Frame
from shrinkwise.tables.gathering import frame_of, sort_order
from shrinkwise.tables.sources import Batches, as_source, collected


@dataclass(frozen=True)
class Units:
    """`layout` reads `frame`, which has a row for each unit. `count` is the raw rows behind each."""

    layout: Layout
    frame: Frame
    count: Array
    unadjusted: Array | None
    """Each unit's plain mean, if `layout` has it adjusted for factors."""
    census: Census
    unmatched: Frame
    """The ids of raw rows that the table of units lacks."""
    raw: RawRows
    as_given: Layout

    def saved(self, layout: Layout) -> Layout:
        """Make a checked `layout` read raw rows again, with none of these in it."""
        given = replace(self.as_given, categories=layout.categories, dates=layout.dates)
        if layout.toward is None:
            given = replace(given, toward=None)
        saved = replace(given, observed=layout.observed).without_arrays(UnitColumns(self.frame, self.raw))
        return replace(saved, observed=given.observed, factors=given.saved_factors(self.raw.columns))


def find_units(layout: Layout, grouped: Grouped, data: Any, *, fitting: bool) -> Units:
    """When `fitting`, which factors vary within units and what they do is learnt; else `layout` has that."""
    source, table = as_source(data), columns_of(collected(grouped.units))
    columns = columns_of(data) if source is None else Rehearsal(source.sample())
    unit = _keys(columns, grouped.unit)
    carried = Carried(columns, table)
    carried.find(layout)
    keys, period = unit | carried.period, tuple(carried.period)
    raw = RawRows(
        columns, source, replace(grouped, units=None), keys, period, carried.skip, carried.longitude
    )
    labels, numbers, factors = (
        {name: column for name, column in each.items() if name not in keys}
        for each in (carried.labels, carried.numbers, carried.factors)
    )
    pile = raw.sums(labels, numbers, factors)
    cells = pile.pooled()
    if not len(cells):
        raise InputError(f"no row says which unit it belongs to: {', '.join(unit)} is always missing")
    family = grouped.distribution if grouped.family or pile.census.not_binary else FAMILIES["binomial"]
    with np.errstate(all="ignore"):
        sums, value, adjustment = _over_factors(cells, list(factors), family, layout.adjustment, fitting)
    order = np.arange(len(sums)) if source is None or isinstance(source, Batches) else sort_order(sums.ids)
    sums, value = sums[order], value[order]

    frame, at = unit_table(sums, list(unit), table, columns.frame)
    left_out = sums[np.flatnonzero(np.bincount(at + 1, minlength=len(sums) + 1)[1:] == 0)]
    count = np.append(sums.count, 0)[at]
    observed = _observed(
        family, value, sums.count, at, adjustment.standard.overdispersion if adjustment else 0
    )
    per_unit = replace(layout, observed=observed, adjustment=adjustment, **carried.renamed)
    return Units(
        of_units(per_unit, tuple(unit)),
        frame,
        count,
        None if adjustment is None else np.append(sums.value.mean, np.nan)[at],
        pile.census,
        frame_of(left_out.ids, frame),
        raw,
        replace(layout, observed=_without_arrays(grouped, family, unit), adjustment=adjustment),
    )


def of_units(layout: Layout, unit: str | tuple[str, ...] | Unsaved) -> Layout:
    """Make a layout of raw rows read units: each is followed through time, and adjusted already."""
    if layout.over is not None and layout.within is None:
        names = tuple(
            name for name in names_in(unit) if not (isinstance(layout.over, str) and name == layout.over)
        )
        within = unit if isinstance(unit, Unsaved) else names[0] if len(names) == 1 else names or None
        layout = replace(layout, within=within)
    if layout.adjustment is None:
        return layout
    given, kept = (
        layout.factors,
        tuple(name for name in names_in(layout.factors) if name not in layout.adjustment.names),
    )
    factors = Unsaved(kept) if isinstance(given, Unsaved) else kept
    if isinstance(given, Mapping):
        return replace(layout, factors={name: given[name] for name in kept} or None)
    return replace(layout, factors=factors if kept else None)


def _keys(raw: Columns, unit: Column) -> dict[str, Column]:
    """Name the columns that identify a unit. Reading them also settles how many raw rows there are."""
    if isinstance(unit, list | tuple) and unit and all(getattr(each, "shape", ()) for each in unit):
        keys = {f"unit{j + 1}": each for j, each in enumerate(unit)}
    else:
        keys = {each if isinstance(each, str) else "unit": each for each in raw.keys(unit)}
    for column in keys.values():
        raw.native(column, "unit")
    return keys


def _over_factors(
    cells: UnitSums, factors: list[str], family: Family, adjustment: Adjustment | None, fitting: bool
) -> tuple[UnitSums, Moments, Adjustment | None]:
    """Pool each unit's cells. A factor that is constant in every unit becomes a label; the rest adjust it."""
    if not factors:
        return cells, cells.value, None
    ids = {name: column for name, column in cells.ids.items() if name not in factors}
    _, first, codes = np.unique(id_codes(ids, cells.optional)[0], return_index=True, return_inverse=True)
    unit = np.argsort(np.argsort(first))[codes]
    varying = list(adjustment.names) if adjustment else []
    if fitting and cells.value.weight.any():
        varying = [name for name in factors if _varies(factorise(cells.ids[name])[0], unit)]
    labels = {**{name: cells.ids[name] for name in factors if name not in varying}, **cells.labels}
    sums = replace(cells, ids=ids, labels=labels).pooled(unit, len(first))
    if not varying:
        return sums, sums.value, None
    each_id = (as_labels([column]) for column in sums.ids.values())
    names = as_labels([np.append(each.names, "")[each.codes] for each in each_id])
    levels = {name: as_labels([cells.ids[name]]) for name in varying}
    ratings = Ratings(
        family, cells.value, np.asarray(cells.count), Labels(unit, names.names[names.codes]), levels
    )
    adjustment = adjustment or fit_adjustment(ratings)
    return sums, adjusted(adjustment, ratings, sums.value), adjustment


def _varies(levels: Codes, unit: Codes) -> bool:
    levels, unit = levels[levels >= 0], unit[levels >= 0]
    one_of_each = np.zeros(unit.max(initial=0) + 1, np.intp)
    one_of_each[unit] = levels
    return bool((one_of_each[unit] != levels).any())


def _observed(family: Family, value: Moments, counts: Values, at: Codes, overdispersion: float) -> Observed:
    mean = np.append(value.mean, np.nan)[at]
    count, weight, squares = (np.append(each, 0)[at] for each in (counts, value.weight, value.sum_of_squares))
    if overdispersion:
        return NegativeBinomial(mean * weight, weight, dispersion=overdispersion)
    if not family.has_constant_variance:
        counted = {FAMILIES["binomial"]: Binomial, FAMILIES["poisson"]: Poisson}[family]
        return counted(np.clip(mean, *family.range) * weight, weight)
    # A unit of one row has no variance of its own, so it takes the others'.
    df = np.maximum(count - 1, 0)
    variance = np.where(df > 0, squares / np.maximum(df, 1), squares.sum() / max(df.sum(), 1))
    return Normal(mean, variance=variance / np.where(weight > 0, weight, 1), n=weight, df=df)


def _without_arrays(grouped: Grouped, family: Family, keys: Mapping[str, Column]) -> Grouped:
    def savable(column: Column) -> Column:
        return column if column is None or np.isscalar(column) else Unsaved()

    names = tuple(each for each in keys.values() if isinstance(each, str))
    unit = Unsaved() if not names else names if len(names) > 1 else names[0]
    return Grouped(savable(grouped.value), unit=unit, weight=savable(grouped.weight), family=family)
