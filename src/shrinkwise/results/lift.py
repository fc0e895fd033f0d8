"""Each unit's lift over the control of its group."""

from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.labels import Labels
from shrinkwise.core.newton import find_roots
from shrinkwise.errors import InputError
from shrinkwise.families import NormalFamily
from shrinkwise.observations.base import full
from shrinkwise.posterior.skewed import SkewedMixture
from shrinkwise.results.best import by_simulation
from shrinkwise.results.digits import written
from shrinkwise.results.estimates import Estimates
from shrinkwise.results.joint import Joint
from shrinkwise.results.rivals import rival_groups
from shrinkwise.tables.columns import Column

_BLOCK_ROWS, _PAIRS_AT_ONCE = 2**15, 2**16
_SHOWN_ROWS = 3


@dataclass(frozen=True, repr=False)
class Lift:
    """Each row's true value less its control's, in the user's units; for ratios, the one over the other.

    A relative lift is a share of the control's true value. A control has no lift and no error. Where a group
    has no control, everything is NaN.

    Attributes
    ----------
    estimate, se, lower, upper : ndarray
        One for each row.
    probability : ndarray
        The chance of being above the control.
    level : float
        The coverage of the intervals.
    relative : bool

    Examples
    --------
    >>> import shrinkwise as sw
    >>> sw.shrink(sw.Normal([10, 15], se=1), method="naive").lift([True, False]).lower.round(2)
    array([0.  , 2.23])
    """

    estimate: Array
    se: Array
    lower: Array
    upper: Array
    probability: Array
    level: float
    relative: bool

    def columns(self, name: str = "lift") -> dict[str, Array]:
        """The arrays by the names `lift`, `lift_se`, `lift_lower`, `lift_upper` and `lift_probability`."""
        parts = "se", "lower", "upper", "probability"
        return {name: self.estimate} | {f"{name}_{part}": getattr(self, part) for part in parts}

    def __repr__(self) -> str:
        at = np.flatnonzero((self.se > 0) | (self.probability > 0))
        tail, chance = (1 - self.level) / 2, self.probability[at]
        above, below = np.count_nonzero(chance > 1 - tail), np.count_nonzero(chance < tail)
        heading = (
            f"{'Relative lift' if self.relative else 'Lift'} over the control, for {len(at):,} "
            f"row{'' if len(at) == 1 else 's'}: {above:,} clearly above it, {below:,} clearly below."
        )
        highest = at[np.argsort(-self.estimate[at], kind="stable")[:_SHOWN_ROWS]]
        rest = ["  The others are lower: see .estimate, .lower, .upper and .probability."] * (
            len(at) > _SHOWN_ROWS
        )
        return "\n".join([heading, *map(self._line, highest), *rest])

    def _line(self, at: int) -> str:
        factor, unit = (100, "%") if self.relative else (1, "")
        estimate, lower, upper = (
            written(factor * each[at], factor * self.se[at]) + unit
            if np.isfinite(each[at])
            else str(each[at])
            for each in (self.estimate, self.lower, self.upper)
        )
        interval = f"{self.level * 100:g}% interval {lower} to {upper}"
        return f"  position {at}: {estimate} ({interval}), above with probability {self.probability[at]:.2f}"


def lift(result: Estimates, control: Column, within: Column, relative: bool) -> Lift:
    settings, scale = result.settings, result.settings.scale
    controls = _controls(result, rival_groups(result, within), control)
    # On the log scale a difference is a ratio already.
    is_share, rows = relative and not scale.log, np.arange(len(result))
    with np.errstate(all="ignore"):
        shrunk = np.where(result.is_total, np.nan, scale.from_user(result.estimate))
        base = np.where(controls < 0, np.nan, shrunk[controls])
        estimate = np.where(controls == rows, 0, (shrunk - base) / (np.abs(base) if is_share else 1))
        found = np.where(controls == rows, 0, np.full((5, len(rows)), np.nan))
        joint = Joint.of(result)
        arms = np.flatnonzero(
            (controls >= 0) & (controls != rows) & ~np.isnan(joint.mean + joint.mean[controls])
        )
        covariance = joint.shared.covariance(arms, controls[arms])
        for start in range(0, len(arms), _BLOCK_ROWS):
            at = arms[start : start + _BLOCK_ROWS]
            distinct, which = np.unique(controls[at], return_inverse=True)
            pairs = _Pairs(
                joint.parts(at), joint.parts(distinct)[which], covariance[start : start + _BLOCK_ROWS]
            )
            step = _PAIRS_AT_ONCE // (len(pairs.arms.weights) * len(pairs.controls.weights))
            for some in (slice(first, first + step) for first in range(0, len(at), step)):
                is_positive = result.range[0] >= 0
                found[:, at[some]] = (
                    pairs[some].share(settings.level, is_positive)
                    if is_share
                    else pairs[some].difference(settings.level)
                )
        mean, sd, lower, upper, probability = found
        if len(at := arms[joint.is_pressed[arms] & joint.is_pressed[controls[arms]]]):
            probability[at] = by_simulation(joint, [np.column_stack([at, controls[at]])], 1)[0][0, :, 0]
        columns = [
            estimate,
            np.hypot(sd, mean - estimate),
            np.minimum(lower, estimate),
            np.maximum(upper, estimate),
        ]
        if not is_share:
            user = [scale.to_user(each) for each in columns]
            columns = [each - relative for each in user]
            columns[1] = np.hypot(sd, mean - estimate) * scale.slope(user[0])
    return Lift(columns[0], columns[1], columns[2], columns[3], probability, settings.level, relative)


@dataclass(frozen=True)
class _Pairs:
    """`difference` and `share` give a mean, an sd, two limits, and the probability that the arm is ahead."""

    arms: SkewedMixture
    controls: SkewedMixture
    covariance: Array

    def __getitem__(self, at: slice | Codes) -> "_Pairs":
        return _Pairs(self.arms[at], self.controls[at], self.covariance[at])

    def contrast(self, first: Array | float, second: Array | float) -> SkewedMixture:
        return self.arms.times(first).plus(self.controls.times(-second), -first * second * self.covariance)

    def difference(self, level: float) -> list[Array]:
        gap = self.contrast(1, 1)
        return [
            gap.mean,
            np.sqrt(gap.variance),
            *gap.quantiles((1 - level) / 2, (1 + level) / 2),
            self._ahead(gap),
        ]

    def share(self, level: float, is_positive: bool) -> list[Array]:
        """Fieller's limits: the ratio is under r where arm − r·control is under 0."""
        tail, sign = (1 - level) / 2, np.where(self.controls.mean < 0, -1, 1)
        flipped = _Pairs(self.arms, self.controls.times(sign), self.covariance * sign)
        ratio = self.arms.mean / flipped.controls.mean
        sd = np.sqrt(flipped.contrast(1, ratio).variance) / flipped.controls.mean
        # No share of a control that may be 0 has a limit.
        may_be_zero = ~(flipped.controls.cdf(0) < tail)
        lower, upper = (np.full(len(sd), end) for end in (-np.inf, np.inf))
        for end, probability, at in (
            (lower, tail, ~may_be_zero | is_positive),
            (upper, 1 - tail, ~may_be_zero),
        ):
            if at.any():
                end[at] = flipped[np.flatnonzero(at)]._ratio_quantile(probability)
        lower = np.maximum(lower, 0) if is_positive else lower
        return [ratio - sign, sd, lower - sign, upper - sign, self._ahead(self.contrast(1, 1))]

    def _ratio_quantile(self, probability: float) -> Array:
        """The ratio is the tangent of an angle, in units that make the two alike in size."""
        one, two = (1 / np.sqrt(each.mean**2 + each.variance) for each in (self.arms, self.controls))
        pairs = _Pairs(self.arms.times(one), self.controls.times(two), self.covariance * one * two)

        def gap(angle: Array, which: Codes) -> tuple[Array, Array]:
            some, cos, sin = pairs[which], np.cos(angle), np.sin(angle)
            contrast = some.contrast(cos, sin)
            (end,), sd = contrast.quantiles(probability), np.sqrt(contrast.variance)
            widening = sin * cos * (some.controls.variance - some.arms.variance) - some.covariance * np.cos(
                2 * angle
            )
            slope = some.arms.mean * sin + some.controls.mean * cos - (end - contrast.mean) * widening / sd**2
            return -end / (sd + 1e-12), slope / (sd + 1e-12)

        middle = np.arctan2(pairs.arms.mean, pairs.controls.mean)
        reach = NormalFamily().quantile(
            probability, 0, pairs.contrast(np.cos(middle), np.sin(middle)).variance
        )
        angle = find_roots(
            gap, middle + reach, "the limits of the lifts", tolerance=1e-3, low=-np.pi / 2, high=np.pi / 2
        )
        return np.tan(angle) * two / one

    @staticmethod
    def _ahead(gap: SkewedMixture) -> Array:
        return np.where(gap.variance > 1e-300, np.clip(gap.times(-1).cdf(0), 0, 1), gap.mean > 0)


def _controls(result: Estimates, groups: Labels, control: Column) -> Codes:
    """The position of each row's control; -1 if it has none."""
    columns, codes = result.table.columns(), groups.codes
    marks = columns.numbers(control, "control")
    advice = "is neither true nor false; control marks one row of each group"
    marks.refuse((marks.values != 0) & (marks.values != 1) & ~np.isnan(marks.values), advice)
    marked = np.flatnonzero((full(marks.values, columns) == 1) & (codes >= 0))
    if not len(marked):
        raise InputError(f"{marks.where} marks no row as a control; make it true for one row of each group")
    place = np.full(len(groups.names) + 1, -1)
    place[codes[marked]] = marked
    if len(extra := marked[place[codes[marked]] != marked]):
        row, group = int(extra[0]) + 1, codes[extra[0]]
        raise InputError(
            f"{marks.where}: rows {row} and {place[group] + 1} are both controls of the group "
            f'"{groups.names[group]}"; mark one, or say which rows are compared with within',
            row,
        )
    return place[codes]
