"""Make the weighted estimates add up to known totals (Datta, Ghosh, Steorts & Maples 2011).

Each row moves in proportion to its weight and its squared error, which is what learning the total would
do to normal posteriors. The moves are made on the family's link scale, so that they stay in range.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Selection, Values, sum_by
from shrinkwise.core.newton import find_roots
from shrinkwise.errors import InputError, unknown
from shrinkwise.families import Family
from shrinkwise.models.part import Part
from shrinkwise.observations.base import full
from shrinkwise.observations.layout import KnownTotal
from shrinkwise.observations.table import Table
from shrinkwise.posterior.mixture import stepped
from shrinkwise.results.estimates import Estimates, require_all
from shrinkwise.tables.columns import Column, Columns

_TOLERANCE = 1e-13


class _Movable:
    """The rows that count toward a total, and how each moves with its group's Lagrange multiplier."""

    def __init__(self, result: Estimates, known: KnownTotal) -> None:
        if result.rows.move is not None:
            raise InputError("these estimates already add up to a known total; start from the first result")
        groups, weight = known.read(result.table.columns())
        self.at = at = np.flatnonzero((groups.codes >= 0) & (weight > 0) & ~result.is_total)
        self.groups, self.weight, self.scale = groups[at], weight[at], result.settings.scale
        self._families = _families(result, at)
        self.start, (low, high) = self.scale.from_user(result.estimate[at]), result.collect(_limits, 2)
        give = self.weight * (result.se[at] / known.unit) ** 2 / self.slope(self.start)
        self.give = np.where(np.isfinite(give), give, 0)
        self.low, self.high = (np.where(self.give > 0, limit[at], self.start) for limit in (low, high))

    def slope(self, values: Array) -> Array:
        """Of each value in the user's units, with respect to its link."""
        slope = self._each(lambda family, value: family.link.slope(value), values)
        return self.scale.slope(self.scale.to_user(values)) * slope

    def moved(self, multipliers: Array) -> Array:
        return np.clip(self._each(stepped, self.start, multipliers * self.give), self.low, self.high)

    def table(self, result: Estimates, multipliers: Array) -> Table:
        """With how far each row moves on the link scale."""
        end, move = self.moved(multipliers), np.zeros(len(result))
        linked = partial(self._each, lambda family, value: family.link.forward(value))
        move[self.at] = np.where((self.give == 0) | (end == self.start), 0, linked(end) - linked(self.start))
        return replace(result.table, rows=replace(result.rows, move=move))

    def sums(self, values: Values) -> Array:
        return sum_by(self.groups.codes, self.weight * values, len(self.groups.names))

    def _each(self, function: Callable[..., Values], *arrays: Array) -> Array:
        found = np.empty(len(self.at))
        for family, at in self._families.items():
            found[at] = function(family, *(each[at] for each in arrays))
        return found


def _families(result: Estimates, at: Codes) -> dict[Family, Selection]:
    """Which of the rows `at` were fitted in each family: every `by` group may have learnt its own."""
    if {each.family(result.settings.family) for each in result.fitted.groups.values()} <= {result.family}:
        return {result.family: slice(None)}
    places, parts = np.full(len(result), -1), defaultdict(list)
    places[at] = np.arange(len(at))
    for family, positions in result.map_parts(lambda part: (part.family, places[part.at])):
        parts[family].append(positions[positions >= 0])
    return {family: np.concatenate(positions) for family, positions in parts.items()}


@np.errstate(all="ignore")
def benchmark(result: Estimates, total: Any, weights: Column, by: Column) -> tuple[KnownTotal, Table]:
    """Each group's multiplier, and the result's table with the step that each row must take."""
    known = KnownTotal(weights, by, unit=np.nan_to_num(result.se, posinf=0).max(initial=0) or 1)
    rows, to_user = _Movable(result, known), result.settings.scale.to_user
    require_all(result.estimate, rows.at, "has no estimate, as too little was observed; give it the weight 0")
    wanted = _totals(result, total, rows)
    slack = _TOLERANCE * np.maximum(rows.sums(np.abs(result.estimate[rows.at])), np.abs(wanted))
    least, most = rows.sums(to_user(rows.low)), rows.sums(to_user(rows.high))
    for code in np.flatnonzero((wanted < least - slack) | (wanted > most + slack)):
        of = f' of group "{name}"' if (name := rows.groups.names[code]) else ""
        raise InputError(
            f"the total{of} can't be {wanted[code]:.12g}: within their limits, the weighted estimates "
            f"can add up to only {least[code]:.12g} to {most[code]:.12g}; check its units, and the weights"
        )
    multipliers = np.zeros(len(wanted))

    def excess(x: Array, which: Codes) -> tuple[Array, Array]:
        multipliers[which] = x
        values = rows.moved(multipliers[rows.groups.codes])
        slope = rows.slope(values) * rows.give * ((rows.low < values) & (values < rows.high))
        return (rows.sums(to_user(values)) - wanted)[which], rows.sums(slope)[which]

    gap = rows.sums(result.estimate[rows.at]) - wanted
    stride = np.abs(gap) / rows.sums(rows.slope(rows.start) * rows.give)
    found = find_roots(excess, multipliers, "the moves toward a total", tolerance=slack, scale=stride)
    order = np.argsort(rows.groups.names)
    known = replace(known, groups=rows.groups.names[order], multipliers=found[order])
    return known, rows.table(result, found[rows.groups.codes])


@np.errstate(all="ignore")
def moved_table(result: Estimates, known: KnownTotal) -> Table:
    """The same table for any rows, from multipliers that are known. A row in a new group stays put."""
    rows = _Movable(result, known)
    return rows.table(result, np.append(known.multipliers, 0)[rows.groups.locate(known.groups)])


def shares(result: Estimates, known: KnownTotal) -> Array:
    """How much of a small gap in its group's total each row makes up."""
    rows, found = _Movable(result, known), np.zeros(len(result))
    taken = rows.slope(rows.start) * rows.give
    found[rows.at] = rows.weight * taken / rows.sums(taken)[rows.groups.codes]
    return np.nan_to_num(found)


def _totals(result: Estimates, total: Any, rows: _Movable) -> Array:
    """Each group's total, from "raw", a mapping by group, or a number or column with its rows' total."""
    columns, groups, at = result.table.columns(), rows.groups, rows.at
    if isinstance(total, str) and total == "raw":
        if columns.has("raw"):
            raise InputError('total="raw" is both a keyword and a column; rename the column')
        require_all(result.raw, at, 'has no raw value for total="raw" to add up; give it the weight 0')
        return rows.sums(result.raw[at])
    if isinstance(total, Mapping):
        names = Columns().labels(list(total), "total")
        known = dict(zip(names.names[names.codes].tolist(), total.values(), strict=True))
        for name in sorted(known.keys() - set(groups.names.tolist())):
            raise unknown("group", name, groups.names)
        for name in sorted(groups.counts().keys() - known.keys()):
            raise InputError(f'total has no entry for group "{name}"')
        by_group = [known.get(name) for name in groups.names.tolist()]
        total = np.full(len(result), np.nan)
        total[at] = Columns().numbers(by_group, "total").values[groups.codes]
    given, counted = columns.numbers(total, "total"), np.zeros(len(result), bool)
    values, totals, counted[at] = full(given.finite("a total"), columns), np.zeros(len(groups.names)), True
    given.refuse(counted & np.isnan(values), "is missing; every group needs its total")
    totals[groups.codes[::-1]] = values[at][::-1]
    counted[at] = values[at] != totals[groups.codes]
    given.refuse(counted, "differs from the total on its group's first row; give each row its group's total")
    return totals


def _limits(part: Part) -> tuple[Values, Values]:
    """The family's range, the user's bounds, and `max_move`."""
    (low, high), reach, value = part.range, part.reach(), part.rows.value
    return np.clip(np.fmax(value - reach, low), low, high), np.clip(np.fmin(value + reach, high), low, high)
