"""Make the weighted estimates add up to known totals (Datta, Ghosh, Steorts & Maples 2011).

Each row moves in proportion to its weight and its squared error, which is what learning the total would
do to normal posteriors. The moves are made on the family's link scale, so that they stay in range.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Values, sum_by
from shrinkwise.core.labels import Labels
from shrinkwise.errors import InputError, unknown
from shrinkwise.models.part import Part
from shrinkwise.observations.base import full
from shrinkwise.observations.table import Table
from shrinkwise.posterior.mixture import stepped
from shrinkwise.results.estimates import Estimates
from shrinkwise.tables.columns import Column, Columns

_MOST_STEPS = 200
_TOLERANCE = 1e-13


def moved_table(result: Estimates, total: Any, weights: Column, by: Column) -> Table:
    """The result's table, with the step that each row must take. Rows with no group in `by` stay put."""
    if result.rows.move is not None:
        raise InputError("these estimates already add up to a known total; start from the first result")
    columns, family, scale = result.table.columns(), result.family, result.settings.scale
    one_group = Labels(np.zeros(len(result), np.intp), np.array([""]))
    groups = one_group if by is None else columns.labels(by, "by")
    given = columns.numbers(1 if weights is None else weights, "weights")
    given.refuse(np.isnan(given.amount("a weight")), "is missing; give a row that doesn't count the weight 0")
    weight = full(given.values, columns)
    at = np.flatnonzero((groups.codes >= 0) & (weight > 0) & ~result.is_total)
    _require_all(result.estimate, at, "has no estimate, as too little was observed")
    codes, weight, size = groups.codes[at], weight[at], len(groups.names)
    wanted = _totals(result, columns, total, groups[at], at, weight)

    with np.errstate(all="ignore"):
        start, (low, high) = scale.from_user(result.estimate[at]), (each[at] for each in _limits(result))
        # How far each row's link moves for a unit of pull, in a unit that keeps the squares finite.
        se = np.nan_to_num(result.se[at])
        se /= se.max(initial=0) or 1
        give = weight * se**2 / (scale.slope(result.estimate[at]) * family.link.slope(start))
        give = np.where(np.isfinite(give), give, 0)
        low, high = np.where(give > 0, low, start), np.where(give > 0, high, start)

        def moved(pull: Array) -> Array:
            return np.clip(stepped(family, start, pull[codes] * give), low, high)

        def sums(values: Values) -> Array:
            return sum_by(codes, weight * values, size)

        def excess(pull: Array) -> tuple[Array, Array]:
            values = moved(pull)
            slope = scale.slope(scale.to_user(values)) * family.link.slope(values) * give
            return sums(scale.to_user(values)) - wanted, sums(slope * ((low < values) & (values < high)))

        slack = _TOLERANCE * np.maximum(sums(np.abs(result.estimate[at])), np.abs(wanted))
        _require_possible(wanted, sums(scale.to_user(low)), sums(scale.to_user(high)), slack, groups)
        first_slope = sums(scale.slope(result.estimate[at]) * family.link.slope(start) * give)
        end, move = moved(_root(excess, first_slope, slack)), np.zeros(len(result))
        move[at] = np.where(end == start, 0, family.link.forward(end) - family.link.forward(start))
    return replace(result.table, rows=replace(result.rows, move=move))


def _totals(
    result: Estimates, columns: Columns, total: Any, groups: Labels, at: Codes, weight: Array
) -> Array:
    """Each group's total, from "raw", a mapping by group, or a number or column with its rows' total."""
    size = len(groups.names)
    if isinstance(total, str) and total == "raw":
        if columns.has("raw"):
            raise InputError('total="raw" is both a keyword and a column; rename the column')
        _require_all(result.raw, at, 'has no raw value for total="raw" to add up')
        return sum_by(groups.codes, weight * result.raw[at], size)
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
    values, totals, counted[at] = full(given.finite("a total"), columns), np.zeros(size), True
    given.refuse(counted & np.isnan(values), "is missing; every group needs its total")
    totals[groups.codes[::-1]] = values[at][::-1]
    counted[at] = values[at] != totals[groups.codes]
    given.refuse(counted, "differs from the total on its group's first row; give each row its group's total")
    return totals


def _require_all(values: Array, at: Codes, complaint: str) -> None:
    if (missing := np.isnan(values[at])).any():
        row = int(at[missing.argmax()]) + 1
        raise InputError(f"row {row} {complaint}; give it the weight 0", row)


def _limits(result: Estimates) -> list[Array]:
    """The family's range, the user's bounds, and `max_move`."""

    def limits(part: Part) -> tuple[Values, Values]:
        (low, high), reach, value = part.range, part.reach(), part.rows.value
        return np.clip(np.fmax(value - reach, low), low, high), np.clip(
            np.fmin(value + reach, high), low, high
        )

    return result.collect(limits, 2)


def _require_possible(wanted: Array, least: Array, most: Array, slack: Array, groups: Labels) -> None:
    for code in np.flatnonzero((wanted < least - slack) | (wanted > most + slack)):
        of = f' of group "{groups.names[code]}"' if groups.names[code] else ""
        raise InputError(
            f"the total{of} can't be {wanted[code]:.12g}: within their limits, the weighted estimates "
            f"can add up to only {least[code]:.12g} to {most[code]:.12g}; check its units, and the weights"
        )


def _root(function: Callable[[Array], tuple[Array, Array]], first_slope: Array, slack: Array) -> Array:
    """Newton's method on many rising functions at once, with bisection wherever it would overshoot."""
    x, low, high = np.zeros(len(slack)), np.full(len(slack), -np.inf), np.full(len(slack), np.inf)
    last_step = high
    for _ in range(_MOST_STEPS):
        gap, slope = function(x)
        if (done := np.abs(gap) <= slack).all():
            break
        low, high = np.where(gap < 0, x, low), np.where(gap < 0, high, x)
        newton = x - gap / slope
        slow = np.isfinite(high - low) & (np.abs(newton - x) > last_step / 2)
        proposal = np.where((low < newton) & (newton < high) & ~slow, newton, (low + high) / 2)
        proposal = np.where(np.isfinite(proposal), proposal, 2 * x - gap / first_slope)
        x, last_step = np.where(done, x, proposal), np.abs(proposal - x)
    return x
