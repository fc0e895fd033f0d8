"""Each unit's lift over the control of its group."""

from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.errors import InputError
from shrinkwise.families import NormalFamily
from shrinkwise.observations.base import full
from shrinkwise.results.estimates import Estimates
from shrinkwise.results.rivals import Rivals
from shrinkwise.tables.columns import Column


@dataclass(frozen=True)
class Lift:
    """A row's true value less its control's, in the user's units; for ratios, the one over the other.

    A control has no lift and no error. Where a group has no control, everything is NaN.
    """

    estimate: Array
    se: Array
    lower: Array
    upper: Array
    probability: Array
    """The chance of being above the control."""

    def columns(self, name: str = "lift") -> dict[str, Array]:
        return {
            name if part == "estimate" else f"{name}_{part}": values for part, values in vars(self).items()
        }


def lift(result: Estimates, rivals: Rivals, control: Column) -> Lift:
    scale, normal = result.settings.scale, NormalFamily()
    other = _controls(result, rivals, control)
    is_control, known = other == np.arange(len(other)), np.where(other < 0, np.nan, 1)
    shrunk = scale.from_user(result.estimate)
    estimate, mean = (known * (each - each[other]) for each in (shrunk, rivals.mean))
    covariance = np.vecdot(rivals.shared, rivals.shared[other])
    total = rivals.variance + rivals.variance[other]
    variance = known * np.where(is_control, 0, np.maximum(total - 2 * covariance, 1e-9 * total))
    reach = normal.quantile((1 + result.settings.level) / 2, 0, variance)
    ends = np.minimum(mean - reach, estimate), np.maximum(mean + reach, estimate)
    se = np.sqrt(variance + (mean - estimate) ** 2) * scale.slope(scale.to_user(estimate))
    probability = np.where(is_control, 0, normal.cdf(mean, 0, variance))
    return Lift(scale.to_user(estimate), se, scale.to_user(ends[0]), scale.to_user(ends[1]), probability)


def _controls(result: Estimates, rivals: Rivals, control: Column) -> Codes:
    """The position of each row's control; -1 if it has none."""
    columns, codes = result.table.columns(), rivals.groups.codes
    marks = columns.numbers(control, "control")
    advice = "is neither true nor false; control marks one row of each group"
    marks.refuse((marks.values != 0) & (marks.values != 1) & ~np.isnan(marks.values), advice)
    marked = np.flatnonzero((full(marks.values, columns) == 1) & (codes >= 0))
    if not len(marked):
        raise InputError(f"{marks.where} marks no row as a control; make it true for one row of each group")
    place = np.full(len(rivals.groups.names) + 1, -1)
    place[codes[marked]] = marked
    if len(extra := marked[place[codes[marked]] != marked]):
        row, group = int(extra[0]) + 1, codes[extra[0]]
        raise InputError(
            f"{marks.where}: rows {row} and {place[group] + 1} are both controls of the group "
            f'"{rivals.groups.names[group]}"; mark one, or say which rows are compared with within',
            row,
        )
    return place[codes]
