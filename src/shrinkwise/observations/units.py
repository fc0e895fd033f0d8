"""Turn raw rows, wherever they are, into a table of units and an ordinary observation of each."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.labels import Labels
from shrinkwise.errors import InputError
from shrinkwise.families import Family
from shrinkwise.observations.arguments import Unsaved, columns_of
from shrinkwise.observations.base import Observed, full
from shrinkwise.observations.carried import Carried
from shrinkwise.observations.counts import Binomial, Poisson
from shrinkwise.observations.grouped import FAMILIES, Grouped
from shrinkwise.observations.layout import Layout
from shrinkwise.observations.normal import Normal
from shrinkwise.observations.unit_sums import Census, Moments, Pile, UnitSums
from shrinkwise.tables.columns import Column, Columns
from shrinkwise.tables.engines.base import Rehearsal
from shrinkwise.tables.factorise import as_labels, joint_codes
from shrinkwise.tables.frames import Frame
from shrinkwise.tables.gathering import frame_of, joined, sort_order
from shrinkwise.tables.sources import Batches, as_source, collected

# A row with no value sets its unit's covariates only if no other row does.
_LAST_RESORT = 1e-100


@dataclass(frozen=True)
class Units:
    """`layout` reads `frame`, which has a row for each unit. `count` is the raw rows behind each."""

    layout: Layout
    frame: Frame
    count: Array
    census: Census
    unmatched: Frame
    """The ids of raw rows that the table of units lacks."""
    as_given: Mapping[str, Any]
    """The arguments that `layout` has in another form."""

    def saved(self, layout: Layout) -> Layout:
        """Make a checked `layout` read raw rows again, with none of these in it."""
        given, columns = dict(self.as_given), Columns(self.frame)
        grouped = given.pop("observed")
        return replace(replace(layout, **given).without_arrays(columns), observed=grouped)


def find_units(layout: Layout, grouped: Grouped, data: Any) -> Units:
    source, table = as_source(data), columns_of(collected(grouped.units))
    raw = columns_of(data) if source is None else Rehearsal(source.sample())
    keys = _keys(raw, grouped.unit)
    carried = Carried(raw, table)
    carried.find(layout)
    labels, numbers = (
        {name: column for name, column in each.items() if name not in keys}
        for each in (carried.labels, carried.numbers)
    )
    summarise = partial(_summarise, replace(grouped, units=None), keys, labels, numbers)
    pile = summarise(raw) if source is None else source.scan(summarise)
    if pile is None or not pile.census.rows:
        raise InputError("the table has no rows")
    sums = pile.pooled()
    if not len(sums):
        raise InputError(f"no row says which unit it belongs to: {', '.join(keys)} is always missing")
    if source is not None and not isinstance(source, Batches):
        sums = sums[sort_order(sums.ids)]

    columns = {**sums.labels, **{name: each.mean for name, each in sums.numbers.items()}}
    if table.frame is None:
        at, frame = np.arange(len(sums)), frame_of({**sums.ids, **columns}, raw.frame)
    else:
        at = _match(table, sums)
        frame = joined(table.frame, columns, at)
    left_out = sums[np.flatnonzero(np.bincount(at + 1, minlength=len(sums) + 1)[1:] == 0)]
    family = grouped.family or FAMILIES["normal" if pile.census.not_binary else "binomial"]
    count = np.append(sums.count, 0)[at]
    as_given = {part: getattr(layout, part) for part in carried.renamed}
    return Units(
        replace(layout, observed=_observed(family, sums, at), **carried.renamed),
        frame,
        count,
        pile.census,
        frame_of(left_out.ids, frame),
        as_given | {"observed": _without_arrays(grouped, family, keys)},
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


def _summarise(
    grouped: Grouped,
    keys: Mapping[str, Column],
    labels: Mapping[str, Column],
    numbers: Mapping[str, Column],
    raw: Columns,
) -> Pile:
    ids = {name: raw.native(column, "unit") for name, column in keys.items()}
    codes, size = joint_codes(list(ids.values()))
    with np.errstate(all="ignore"):
        value = _values(grouped, raw)
        used = value.weight > 0
        count = 1.0 if used.all() else used.astype(float)
        say = np.maximum(value.weight, _LAST_RESORT) if numbers else value.weight
        means = {
            name: _moments(say, full(raw.numbers(column, name).finite("a number"), raw))
            for name, column in numbers.items()
        }
        native = {name: raw.native(column, name) for name, column in labels.items()}
        sums = UnitSums(ids, native, count, value, means).pooled(codes, size)
    nameless = codes < 0
    not_binary = used & (value.mean != 0) & (value.mean != 1)
    counts = map(np.count_nonzero, (nameless, ~(used | nameless), not_binary & ~nameless))
    return Pile((sums,), Census(len(raw), *map(int, counts)))


def _values(grouped: Grouped, raw: Columns) -> Moments:
    values, family = raw.numbers(grouped.value, "value"), grouped.distribution
    values.finite("a value")
    low, high = family.range
    advice = "with a weight, each value is a rate: the count over that weight"
    values.within(low, high, f"is outside {low:g} to {high:g}, the range of {family.name} values; {advice}")
    weight = raw.numbers(1.0 if grouped.weight is None else grouped.weight, "weight").amount("a weight")
    return _moments(np.broadcast_to(weight, len(raw)), full(values.values, raw))


def _moments(weight: Array, values: Array) -> Moments:
    gaps = np.isnan(values) | np.isnan(weight)
    return Moments(np.where(gaps, 0, weight) if gaps.any() else weight, values)


def _match(table: Columns, sums: UnitSums) -> Codes:
    """Find each row of the table of units among the sums; -1 if it has no raw rows."""
    for name in sums.ids:
        if not table.has(name):
            raise InputError(f'the table of units has no column "{name}" to join on; name it as in the rows')
    if not len(table):
        raise InputError("the table of units has no rows")
    wanted, held = table.labels(list(sums.ids), "unit"), as_labels(list(sums.ids.values()))
    _require_distinct(wanted)
    order = np.argsort(held.names[held.codes])
    at = np.append(order, -1)[wanted.locate(held.names[held.codes[order]])]
    if at.max() < 0 and len(wanted.names):
        raise InputError(
            f'no id in the rows, such as "{held.names[0]}", is in the table of units, which has ids such as '
            f'"{wanted.names[0]}"; write them alike in both'
        )
    return at


def _require_distinct(ids: Labels) -> None:
    repeats = np.bincount(ids.codes + 1)[1:] > 1
    if repeats.any():
        first, second = (np.flatnonzero(ids.codes == repeats.argmax())[:2] + 1).tolist()
        raise InputError(
            f'the table of units has "{ids.names[repeats.argmax()]}" in rows {first} and {second}; '
            "give each unit one row"
        )


def _observed(family: Family, sums: UnitSums, at: Codes) -> Observed:
    assert sums.value.squares is not None
    mean = np.append(sums.value.mean, np.nan)[at]
    count, weight, squares = (
        np.append(each, 0)[at] for each in (sums.count, sums.value.weight, sums.value.squares)
    )
    if not family.has_constant_variance:
        counted = {FAMILIES["binomial"]: Binomial, FAMILIES["poisson"]: Poisson}[family]
        return counted(np.clip(mean, *family.range) * weight, weight)
    # A unit of one row has no scatter of its own, so it takes the others'.
    df = np.maximum(count - 1, 0)
    scatter = np.where(df > 0, squares / np.maximum(df, 1), squares.sum() / max(df.sum(), 1))
    return Normal(mean, variance=scatter / np.where(weight > 0, weight, 1), n=weight, df=df)


def _without_arrays(grouped: Grouped, family: Family, keys: Mapping[str, Column]) -> Grouped:
    def savable(column: Column) -> Column:
        return column if column is None or np.isscalar(column) else Unsaved()

    names = tuple(each for each in keys.values() if isinstance(each, str))
    unit = Unsaved() if not names else names if len(names) > 1 else names[0]
    return Grouped(savable(grouped.value), unit=unit, weight=savable(grouped.weight), family=family)
