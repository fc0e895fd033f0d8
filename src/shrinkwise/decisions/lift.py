"""Each unit's lift over the control of its group."""

from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Values, slices
from shrinkwise.core.labels import Labels
from shrinkwise.core.newton import find_roots
from shrinkwise.decisions.joint import Joint
from shrinkwise.decisions.rivals import rival_groups, simulated
from shrinkwise.errors import InputError
from shrinkwise.families.special import special
from shrinkwise.observations.base import full
from shrinkwise.posterior.skewed import SkewedMixture
from shrinkwise.results.digits import counted, written
from shrinkwise.results.estimates import Estimates
from shrinkwise.tables.columns import Column

_BLOCK_ROWS, _PAIRS_AT_ONCE = 2**15, 2**17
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
        kind = "Relative lift" if self.relative else "Lift"
        lines = [
            f"{kind} over the control, for {counted(len(at), 'row')}: "
            f"{above:,} clearly above it, {below:,} clearly below.",
            *map(self._line, at[np.argsort(-self.estimate[at], kind="stable")[:_SHOWN_ROWS]]),
            "  The others are lower: see .estimate, .lower, .upper and .probability.",
        ]
        return "\n".join(lines if len(at) > _SHOWN_ROWS else lines[:-1])

    def _line(self, at: int) -> str:
        factor, unit = (100, "%") if self.relative else (1, "")
        estimate, lower, upper = (
            written(factor * float(each), factor * self.se[at]) + unit if np.isfinite(each) else str(each)
            for each in (self.estimate[at], self.lower[at], self.upper[at])
        )
        interval = f"{self.level * 100:g}% interval {lower} to {upper}"
        return f"  position {at}: {estimate} ({interval}), above with probability {self.probability[at]:.2f}"


@np.errstate(all="ignore")
def lift(result: Estimates, control: Column, within: Column, relative: bool) -> Lift:
    scale, controls = result.settings.scale, _controls(result, rival_groups(result, within), control)
    # On the log scale a difference is a ratio already.
    is_share, is_control = relative and not scale.log, controls == np.arange(len(result))
    shrunk = np.where(result.is_total, np.nan, scale.from_user(result.estimate))
    estimate = _gap(shrunk, np.where(controls < 0, np.nan, shrunk[controls]), is_share)
    joint, found = Joint.of(result), np.full((5, len(result)), np.nan)
    arms = np.flatnonzero((controls >= 0) & ~is_control & ~np.isnan(joint.mean + joint.mean[controls]))
    found[:, arms] = _compare(joint, arms, controls[arms], is_share)
    estimate[is_control], found[:, is_control] = 0, 0
    mean, sd, lower, upper, probability = found
    se, lower, upper = np.hypot(sd, mean - estimate), np.minimum(lower, estimate), np.maximum(upper, estimate)
    if not is_share:
        se *= scale.slope(scale.to_user(estimate))
        estimate, lower, upper = (scale.to_user(each) - relative for each in (estimate, lower, upper))
    return Lift(estimate, se, lower, upper, probability, result.settings.level, relative)


def _gap(arm: Array, control: Array, is_share: bool) -> Array:
    return (arm - control) / np.abs(control) if is_share else arm - control


def _compare(joint: Joint, arms: Codes, controls: Codes, is_share: bool) -> Array:
    """For each pair: a mean, an sd, two limits, and the probability that the arm is ahead."""
    tails = (1 + np.array([-1, 1]) * joint.result.settings.level) / 2
    found, covariance = np.empty((5, len(arms))), joint.shared.covariance(arms, controls)
    is_hard = joint.need_draws(arms, controls)
    for block in slices(len(arms), _BLOCK_ROWS):
        distinct, which = np.unique(controls[block], return_inverse=True)
        pairs = _Pairs(joint.parts(arms[block]), joint.parts(distinct)[which], covariance[block])
        step = _PAIRS_AT_ONCE // (len(pairs.arms.weights) * len(pairs.controls.weights))
        for some in slices(len(which), step):
            found[:, block][:, some] = pairs[some].compare(tails, is_share)
        if is_share and joint.result.range[0] >= 0:
            # Moments can't say how small a value near 0 may be, least of all if they let it pass 0.
            for each in pairs.arms, pairs.controls:
                is_hard[block] |= (each.sd**2 > each.mean**2 / 2) | (each.cdf(0) > tails[0] / 25)
            found[2, block] = np.maximum(found[2, block], -1)
    if is_hard.any():
        batches = simulated(joint, [np.column_stack([arms, controls])[is_hard]])
        drawn = np.vstack([each for _, each, _ in batches])
        gaps = np.nan_to_num(_gap(drawn[..., 0], drawn[..., 1], is_share), posinf=np.inf, neginf=-np.inf)
        found[2:4, is_hard] = np.quantile(gaps, tails, axis=0, method="nearest")
        found[4, is_hard] = (1 + np.sign(gaps).mean(axis=0)) / 2
    return found


@dataclass(frozen=True)
class _Pairs:
    """The posteriors of some arms and of their controls."""

    arms: SkewedMixture
    controls: SkewedMixture
    covariance: Array

    def __getitem__(self, at: slice | Codes) -> "_Pairs":
        return _Pairs(self.arms[at], self.controls[at], self.covariance[at])

    def times(self, first: Values, second: Values) -> "_Pairs":
        return _Pairs(self.arms.times(first), self.controls.times(second), self.covariance * first * second)

    def contrast(self, first: Values, second: Values) -> SkewedMixture:
        scaled = self.times(first, -second)
        return scaled.arms.plus(scaled.controls, scaled.covariance)

    def compare(self, tails: Array, is_share: bool) -> list[Array]:
        gap = self.contrast(1, 1)
        ahead = np.where(gap.sd > 1e-150, gap.survival(0), gap.mean > 0)
        if not is_share:
            return [gap.mean, gap.sd, *map(gap.quantile, tails), ahead]
        sign = np.where(self.controls.mean < 0, -1, 1)
        flipped = self.times(1, sign)
        ratio = self.arms.mean / flipped.controls.mean
        # No share of a control that may be 0 has a limit.
        limits = np.outer([-np.inf, np.inf], np.ones(len(sign)))
        if len(at := np.flatnonzero(flipped.controls.cdf(0) < tails[0])):
            limits[:, at] = [flipped[at]._ratio_quantile(each) for each in tails]
        return [ratio - sign, flipped.contrast(1, ratio).sd / flipped.controls.mean, *(limits - sign), ahead]

    def _ratio_quantile(self, probability: float) -> Array:
        """Fieller's limit: the ratio is under r where arm − r·control is under 0.

        The ratio is the tangent of an angle, in units that make the two alike in size.
        """
        one, two = (1 / np.hypot(each.mean, each.sd) for each in (self.arms, self.controls))
        pairs = self.times(one, two)

        def gap(angle: Array, which: Codes) -> tuple[Array, Array]:
            some, cos, sin = pairs[which], np.cos(angle), np.sin(angle)
            contrast = some.contrast(cos, sin)
            end, sd = contrast.quantile(probability), contrast.sd + 1e-12
            excess = some.controls.sd**2 - some.arms.sd**2
            widening = sin * cos * excess - some.covariance * np.cos(2 * angle)
            slope = some.arms.mean * sin + some.controls.mean * cos - (end - contrast.mean) * widening / sd**2
            return -end / sd, slope / sd

        start = np.arctan2(pairs.arms.mean, pairs.controls.mean)
        start += special().ndtri(probability) * pairs.contrast(np.cos(start), np.sin(start)).sd
        angle = find_roots(gap, start, "the lifts' limits", tolerance=1e-3, low=-np.pi / 2, high=np.pi / 2)
        return np.tan(angle) * two / one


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
            f'"{groups.names[group]}"; mark one, or compare within smaller groups',
            row,
        )
    return place[codes]
