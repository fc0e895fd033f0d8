"""Turn raw rows, wherever they are, into a table of units and an ordinary observation of each."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.labels import Labels
from shrinkwise.errors import InputError
from shrinkwise.families import Family
from shrinkwise.observations.adjustment import Adjustment, Ratings, adjusted, fit_adjustment
from shrinkwise.observations.arguments import Unsaved, columns_of, names_in
from shrinkwise.observations.base import Observed
from shrinkwise.observations.counts import Binomial, NegativeBinomial, Poisson
from shrinkwise.observations.grouped import FAMILIES, Grouped
from shrinkwise.observations.layout import Layout
from shrinkwise.observations.normal import Normal
from shrinkwise.observations.raw_rows import Carrier, RawRows
from shrinkwise.observations.unit_sums import Moments, UnitSums, agreement
from shrinkwise.observations.unit_table import UnitColumns, unit_table
from shrinkwise.tables.columns import Column, Columns
from shrinkwise.tables.engines.base import Rehearsal
from shrinkwise.tables.factorise import as_labels
from shrinkwise.tables.frames import Frame, frame_of, taken
from shrinkwise.tables.sources import Batches, as_source, collected


@dataclass(frozen=True)
class Units:
    """`layout` reads `frame`, which has a row for each unit."""

    layout: Layout
    frame: Frame
    count: Array
    mean: Array
    """Of each unit's raw rows, before any adjustment for factors."""
    census: dict[str, int]
    unmatched: Frame
    """The ids of raw rows that the table of units lacks."""
    raw: RawRows
    as_given: Layout

    def saved(self, layout: Layout) -> Layout:
        """Make a checked `layout` read raw rows again, with none of these in it."""
        toward = None if layout.toward is None else self.as_given.toward
        checked = replace(self.as_given, toward=toward, categories=layout.categories, dates=layout.dates)
        return checked.without_arrays(UnitColumns(self.frame, self.raw))


def find_units(layout: Layout, grouped: Grouped, data: Any, *, fitting: bool) -> Units:
    """When `fitting`, which factors vary within units and what they do is learnt; else `layout` has that."""
    source, table = as_source(data), columns_of(collected(grouped.units))
    columns = columns_of(data) if source is None else Rehearsal(source.sample())
    raw = RawRows(columns, source, replace(grouped, units=None), _keys(columns, grouped.unit))
    layout = replace(layout, factors=layout.named_factors(columns))
    per_unit = Carrier(raw, table, names_in(layout.categories)).layout(layout)
    sums, census = raw.sums()
    if not len(sums):
        raise InputError(f"no row says which unit it belongs to: {', '.join(raw.unit)} is always missing")
    family = grouped.distribution if grouped.family or census["not binary"] else FAMILIES["binomial"]
    with np.errstate(all="ignore"):
        if source is not None and not isinstance(source, Batches):
            ids = frame_of({f"id {j}": column for j, column in enumerate(sums.ids.values())}, None)
            order = ids.with_row_index("place").sort(ids.columns)["place"].to_numpy().astype(np.intp)
            sums = sums.pooled(np.argsort(order), order)
        sums, value, adjustment = _over_factors(sums, raw, family, layout.adjustment, fitting)
    frame, at = unit_table(sums, raw, table)
    left_out = np.flatnonzero(np.bincount(at + 1, minlength=len(sums) + 1)[1:] == 0)
    value = Moments(*(np.append(each, 0)[at] for each in vars(value).values()))
    observed = _observed(family, value, adjustment.standard.overdispersion if adjustment else 0)
    names = tuple(each for each in raw.unit.values() if isinstance(each, str))
    unit = names[0] if len(names) == 1 else names or Unsaved()
    return Units(
        of_units(replace(per_unit, observed=observed, adjustment=adjustment), tuple(raw.unit)),
        frame,
        value.count,
        np.append(sums.value.mean, np.nan)[at],
        census,
        frame_of({name: taken(column, left_out) for name, column in sums.ids.items()}, frame),
        raw,
        replace(layout, observed=replace(raw.grouped, unit=unit, family=family), adjustment=adjustment),
    )


def of_units(layout: Layout, unit: str | tuple[str, ...] | Unsaved) -> Layout:
    """Make a layout of raw rows read units: each is followed through time, and adjusted already."""
    if layout.over is not None and layout.within is None:
        names = tuple(name for name in names_in(unit) if name not in names_in(layout.over))
        within = unit if isinstance(unit, Unsaved) else names[0] if len(names) == 1 else names or None
        layout = replace(layout, within=within)
    if layout.adjustment is None:
        return layout
    given = layout.factors
    kept = tuple(name for name in names_in(given) if name not in layout.adjustment.names)
    if isinstance(given, Mapping):
        return replace(layout, factors={name: given[name] for name in kept} or None)
    return replace(
        layout, factors=None if not kept else Unsaved(kept) if isinstance(given, Unsaved) else kept
    )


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
    cells: UnitSums, raw: RawRows, family: Family, adjustment: Adjustment | None, fitting: bool
) -> tuple[UnitSums, Moments, Adjustment | None]:
    """Pool each unit's cells. A factor that is constant in every unit becomes a label; the rest adjust it."""
    factors = {name: column for name, column in cells.ids.items() if name not in raw.unit | raw.period}
    if not factors:
        return cells, cells.value, None
    cells = replace(cells, ids={name: cells.ids[name] for name in raw.unit | raw.period})
    unit, first = cells.units()
    varying = list(adjustment.names) if adjustment else []
    if fitting and cells.value.weight.any():
        varying = [name for name, column in factors.items() if len(agreement(column, unit, first)[1])]
    constant = {name: column for name, column in factors.items() if name not in varying}
    sums = replace(cells, labels={**constant, **cells.labels}).pooled(unit, first)
    if not varying:
        return sums, sums.value, None
    each_id = (as_labels([column]) for column in sums.ids.values())
    names = as_labels([np.append(each.names, "")[each.codes] for each in each_id])
    levels = {name: as_labels([factors[name]]) for name in varying}
    ratings = Ratings(family, cells.value, Labels(unit, names.names[names.codes]), levels)
    adjustment = adjustment or fit_adjustment(ratings)
    return sums, adjusted(adjustment, ratings, sums.value), adjustment


def _observed(family: Family, value: Moments, overdispersion: float) -> Observed:
    weight, mean = value.weight, np.where(value.weight > 0, value.mean, np.nan)
    if overdispersion:
        return NegativeBinomial(mean * weight, weight, dispersion=overdispersion)
    if not family.has_constant_variance:
        counted = Binomial if family == FAMILIES["binomial"] else Poisson
        return counted(np.clip(mean, *family.range) * weight, weight)
    # A unit of one row has no variance of its own, so it takes the others'.
    df, squares = np.maximum(value.count - 1, 0), value.squares
    variance = np.where(df > 0, squares / np.maximum(df, 1), squares.sum() / max(df.sum(), 1))
    return Normal(mean, variance=variance / np.where(weight > 0, weight, 1), n=weight, df=df)
