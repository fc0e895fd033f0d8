"""The total or mean of the true values over some rows, with an interval.

Shrunken estimates are free of the winner's curse, so the total is simply theirs. Its error has two parts:
each row's own, which averages out, and the one in the fitted prior, which the rows share and so doesn't.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Mask
from shrinkwise.errors import InputError
from shrinkwise.families import NormalFamily
from shrinkwise.observations.base import full
from shrinkwise.results.digits import written
from shrinkwise.results.estimates import Estimates
from shrinkwise.results.shared_error import Beliefs, SumBelief
from shrinkwise.tables.columns import Column, Columns


@dataclass(frozen=True, repr=False)
class Total:
    """A total or a mean over `count` rows, in the user's units. `raw` is the same for the raw values."""

    kind: str
    count: int
    estimate: float
    se: float
    lower: float
    upper: float
    level: float
    raw: float

    def __float__(self) -> float:
        return self.estimate

    def __repr__(self) -> str:
        numbers = self.estimate, self.lower, self.upper, self.raw
        estimate, lower, upper, raw = (written(each, self.se) for each in numbers)
        subject = f"{self.kind.capitalize()} over {self.count:,} row{'' if self.count == 1 else 's'}"
        sentence = f"{subject}: {estimate} ({self.level * 100:g}% interval {lower} to {upper})."
        return f"{sentence} The raw values give {raw}." if raw else sentence


def total(result: Estimates, rows: Any, weights: Column) -> Total:
    chosen, weight = _chosen_weights(result, rows, weights)
    return _summed(result, "product" if result.settings.scale.log else "total", chosen, weight)


def mean(result: Estimates, rows: Any, weights: Column) -> Total:
    chosen, weight = _chosen_weights(result, rows, weights)
    if not weight.sum() > 0:
        raise InputError("a mean needs at least one row, and weights that add up to more than 0")
    kind = "geometric mean" if result.settings.scale.log else "mean"
    return _summed(result, kind, chosen, weight / weight.sum())


def _summed(result: Estimates, kind: str, chosen: Codes, weight: Array) -> Total:
    settings, scale = result.settings, result.settings.scale
    at, weight = chosen[weight != 0], weight[weight != 0]
    if (missing := np.isnan(result.estimate[at])).any():
        row = int(at[missing.argmax()]) + 1
        raise InputError(f"row {row} has no estimate, as too little was observed; leave it out", row)
    with np.errstate(all="ignore"):
        estimate = weight @ scale.from_user(result.estimate[at])
        belief = Beliefs.of(result).of_sum(at, weight) if len(at) else SumBelief(0, 0)
        lower, upper = _interval(result, belief, weight)
        se = np.hypot(belief.sd, belief.mean - estimate) * scale.slope(scale.to_user(estimate))
        ends = min(lower, estimate), max(upper, estimate), weight @ result.rows.value[at]
        lower, upper, raw = (float(scale.to_user(each)) for each in ends)
        return Total(
            kind, len(chosen), float(scale.to_user(estimate)), float(se), lower, upper, settings.level, raw
        )


def _interval(result: Estimates, belief: SumBelief, weight: Array) -> tuple[float, float]:
    """A weighted mean is given its family's conjugate shape, and so is skewed near the end of a range."""
    family, level, size = result.settings.family, result.settings.level, weight.sum()
    if not belief.sd > 0:
        return belief.mean, belief.mean
    low, high = np.clip(family.range, *result.settings.bounds)
    if (weight < 0).any():
        family, size, low, high = NormalFamily(), 1, -np.inf, np.inf
    centre = family.inside(belief.mean / size, belief.sd / size / 4)
    ends = (family.quantile(tail / 2, centre, (belief.sd / size) ** 2) for tail in (1 - level, 1 + level))
    lower, upper = (size * np.clip(end, low, high) for end in ends)
    return lower, upper


def _chosen_weights(result: Estimates, rows: Any, weights: Column) -> tuple[Codes, Array]:
    columns = result.table.columns()
    chosen = _choose(columns, rows)
    given = columns.numbers(1 if weights is None else weights, "weights")
    given.refuse(
        chosen & np.isnan(given.finite("a weight")), "is missing; give it a weight, or leave the row out"
    )
    return np.flatnonzero(chosen), full(given.values, columns)[chosen]


def _choose(columns: Columns, rows: Any) -> Mask:
    """Read None for every row, a column or array of true and false, a slice, or positions from 0."""
    size = len(columns)
    if rows is None or isinstance(rows, slice):
        rows = np.arange(size)[slice(None) if rows is None else rows]
    if isinstance(rows, str) or np.asarray(rows).dtype.kind in "bO":
        marks = columns.numbers(rows, "rows")
        marks.refuse((marks.values != 0) & (marks.values != 1), "is neither true nor false (1 or 0)")
        return full(marks.values, columns) == 1
    places = np.atleast_1d(rows)
    if places.ndim > 1 or (places.size and places.dtype.kind not in "iu"):
        raise InputError(
            "rows must be true or false for each row, whole positions from 0, or a column's name"
        )
    if (outside := (places < -size) | (places >= size)).any():
        raise InputError(f"rows: there is no position {places[outside][0]}; they run from 0 to {size - 1}")
    times = np.bincount(places.astype(np.intp) % size, minlength=size)
    if times.max() > 1:
        raise InputError(
            f"rows: position {times.argmax()} is given more than once; for 0/1 marks, pass true and false"
        )
    return times == 1
