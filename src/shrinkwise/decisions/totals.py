"""The total or mean of the true values over some rows, with an interval.

Shrunken estimates are free of the winner's curse, so the total is simply theirs. Its error has two parts:
each row's own, which averages out, and the one in the fitted prior, which the rows share and so doesn't.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Mask, sum_by
from shrinkwise.decisions.joint import Joint
from shrinkwise.errors import InputError
from shrinkwise.models.part import CERTAIN
from shrinkwise.observations.base import full
from shrinkwise.posterior.skewed import MOST_SKEWNESS, SkewedMixture, conjugate_skewness
from shrinkwise.results.digits import counted, written
from shrinkwise.results.estimates import Estimates, require_all, some_rows
from shrinkwise.tables.columns import Column, Columns

# The shapes of this many rows' posteriors are kept. The sum of the others is near enough to a gamma.
_SHAPED_ROWS = 8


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
        unit = self.se if self.se >= 0 else abs(self.estimate) / 100
        numbers = self.estimate, self.lower, self.upper, self.raw
        estimate, lower, upper, raw = (written(each, unit) for each in numbers)
        interval = f"{self.level * 100:g}% interval {lower} to {upper}"
        if np.isnan(self.se):
            interval = "no interval, as a row has no standard error"
        sentence = f"{self.kind.capitalize()} over {counted(self.count, 'row')}: {estimate} ({interval})."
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


@np.errstate(all="ignore")
def _summed(result: Estimates, kind: str, chosen: Codes, weight: Array) -> Total:
    scale, at, weight = result.settings.scale, chosen[weight != 0], weight[weight != 0]
    require_all(result.estimate, at, "has no estimate, as too little was observed; leave it out")
    estimate = weight @ scale.from_user(result.estimate[at])
    error, lower, upper = _error_and_limits(result, at, weight, estimate)
    ends = np.minimum(lower, estimate), np.maximum(upper, estimate), weight @ result.rows.value[at]
    estimate, lower, upper, raw = (float(scale.to_user(each)) for each in (estimate, *ends))
    se = float(error * scale.slope(estimate))
    return Total(kind, len(chosen), estimate, se, lower, upper, result.settings.level, raw)


def _error_and_limits(result: Estimates, at: Codes, weight: Array, estimate: float) -> tuple[float, ...]:
    scale, level = result.settings.scale, result.settings.level
    if len(at) == 1:
        result.require_unchanged()
        row = some_rows(result, at)
        ends = np.sort(weight * scale.from_user(np.append(row.lower, row.upper)))
        return abs(weight[0]) * (row.se / scale.slope(row.estimate))[0], *ends
    joint = Joint.of(result)
    # In this unit no square overflows.
    unit = np.abs(weight * np.sqrt(joint.variance[at])).max(initial=0)
    if not unit > 0 or (joint.variance[at] <= CERTAIN).all():
        return unit * 0, estimate + unit * 0, estimate + unit * 0
    summed = _sum(joint, at, weight / unit).times(unit)
    ends = np.ravel([summed.quantile((1 + side) / 2) for side in (-level, level)])
    if (weight > 0).all():
        ends = np.clip(ends, *np.multiply(result.range, weight.sum()))
    return np.hypot(summed.sd[0], summed.mean[0] - estimate), *ends


def _sum(joint: Joint, at: Codes, weight: Array) -> SkewedMixture:
    """The posterior of a weighted sum of true values."""
    sd = weight * np.sqrt(joint.variance[at])
    largest, rest = np.split(np.argpartition(-np.abs(sd), range(min(_SHAPED_ROWS, len(at)))), [_SHAPED_ROWS])
    variance = sd[rest] @ sd[rest] + CERTAIN
    skewness = joint.skewness[at[rest]] @ (sd[rest] / np.sqrt(variance)) ** 3
    moments = np.array([1, weight[rest] @ joint.mean[at[rest]], variance, skewness])
    summed = SkewedMixture.of(*moments.reshape(4, 1, 1))
    parts = joint.parts(at[largest]).times(weight[largest])
    for row in reversed(range(len(largest))):
        summed = summed.coarsened().plus(parts[row : row + 1])
    weights = sum_by(at, weight, len(joint.mean))
    between = joint.shared.variance_of_sum(weights) - (weight * weight) @ joint.shared_variance[at]
    whole = summed.with_variance(np.maximum(summed.sd**2 + between, 1e-9 * summed.sd**2))
    if between <= 0 or (weight < 0).any():
        return whole
    # Like each row, a weighted mean is skewed near the end of its range.
    variances = (np.array([summed.sd, whole.sd]) / weight.sum()) ** 2
    before, after = conjugate_skewness(joint.result.family, whole.mean / weight.sum(), variances)
    added = (after - before * (summed.sd / whole.sd) ** 3) / whole.variances**1.5
    return replace(whole, skewness=np.clip(whole.skewness + added, -MOST_SKEWNESS, MOST_SKEWNESS))


def _chosen_weights(result: Estimates, rows: Any, weights: Column) -> tuple[Codes, Array]:
    columns = result.table.columns()
    chosen = _choose(columns, rows)
    # A row that is the total of others would count them twice.
    if (others := chosen & ~result.is_total).any():
        chosen = others
    given = columns.numbers(1.0 if weights is None else weights, "weights")
    is_missing = chosen & np.isnan(given.finite("a weight"))
    given.refuse(is_missing, "is missing; give it a weight, or leave the row out")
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
