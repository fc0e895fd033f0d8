"""Choose the columns that the prior's mean may depend on."""

from dataclasses import replace

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.design import Design
from shrinkwise.core.plan import Plan
from shrinkwise.core.rows import Rows
from shrinkwise.families import ScaledFamily
from shrinkwise.families.links import IDENTITY
from shrinkwise.methods.auto.sample import Specification, natural_variance, quantile, with_half_event
from shrinkwise.methods.problem import Problem
from shrinkwise.prior.predictor import Leading
from shrinkwise.prior.trend import Slopes, Trend, log_size

_ROWS_FOR_TREND = 10
_ROWS_FOR_BENDS = 40
# A row that expects so many events seldom has none.
_EVENTS_FOR_TREND = 3


def allow_for_ends(problem: Problem) -> Plan[Problem]:
    """On a log scale, a target at an end of the range would be exact, so it gets an error of its own.

    It stands for the mean of such rows' values, and at least for half the next target, as if rounded. As far
    as such targets are common, the others' errors are additive too, and the link is softened to suit.
    """
    family, count, (low, high) = problem.family, problem.overview.count, problem.family.range
    if problem.overview.anchor.target is None or family.link is IDENTITY or not family.has_likelihood:
        return problem

    def sums(rows: Rows) -> tuple[Array, list[float]]:
        target = np.clip(np.asarray(rows.target), low, high)
        room = np.minimum(target - low, high - target)
        at_end = room < problem.margin
        missed = np.abs(rows.value - target) @ at_end
        return np.array([at_end.sum(), missed, room.sum()]), [room.min(where=~at_end, initial=np.inf)]

    (at_ends, missed, room), least_rooms = yield sums
    rounded = float(min(least_rooms) / 2 if at_ends < count else problem.margin)
    moved = replace(problem, end_room=max(float(missed / max(at_ends, 1)), rounded))
    if at_ends in (0, count) or family.is_quasi or problem.structure is not None:
        return moved
    softening = float(min(10 * at_ends / count, 1) * room / count)
    if problem.toward == "given":
        return replace(moved, family=ScaledFamily(family, 0.0, 1.0, softening / 3))
    # On a softened link, the bias that is fitted finds those rows' level by itself.
    return replace(problem, family=ScaledFamily(family, 0.0, 1.0, softening), end_room=rounded)


def biased_sums(problem: Problem, rows: Rows) -> Array:
    """The sums of the biased estimates and of their squares, on the link's scale, about one value."""
    if rows.biased is None:
        return np.zeros((2, 0))
    linear = problem.predictor.linear_target
    gaps = linear(rows.biased) - linear(problem.overview.most_value)
    return np.array([gaps.sum(axis=0), (gaps**2).sum(axis=0)])


def specify(problem: Problem, rows: Rows, count: Array, biased: Array) -> Specification:
    """`rows` may be the cells of a histogram. `biased` holds the sums of `biased_sums`."""
    trend = None if problem.sizes == "adaptive" else _trend(problem, rows, count)
    leading: list[Leading] = [] if trend is None else [trend]
    if biased.size:
        leading.append(_slopes(problem, biased / count.sum()))
    is_fixed = problem.toward == "given"
    predictor = replace(
        problem.predictor,
        offset="none" if rows.target is None else "target",
        design=Design() if is_fixed else problem.design,
        leading=tuple(leading),
    )
    origin = float(problem.predictor.linear_target(_middle(problem, rows, count)))
    return Specification(predictor, trend, origin, is_fixed)


def _slopes(problem: Problem, moments: Array) -> Slopes:
    mean, squares = moments
    sd = np.sqrt(np.maximum(squares - mean**2, 0))
    slopes = Slopes.of(mean, sd, problem.overview.anchor.shared_noise is not None)
    return replace(slopes, mean=mean + problem.predictor.linear_target(problem.overview.most_value))


def _middle(problem: Problem, rows: Rows, count: Array) -> float:
    """The median; but most of a table of counts may be 0, so there the mean, with half an event added."""
    if np.isinf(natural_variance(problem.family)):
        return float(quantile(rows.value, count, 0.5))
    weights = count / np.maximum(rows.noise, quantile(rows.noise, count, 0.5))
    mean = weights @ rows.value / weights.sum()
    return float(with_half_event(problem.family, mean, 1 / weights.sum()))


def _trend(problem: Problem, rows: Rows, count: Array) -> Trend | None:
    family, overview, total = problem.family, problem.overview, count.sum()
    if total < _ROWS_FOR_TREND:
        return None
    # A unit's own standard error moves with its mean, so its sample size is the safer measure of precision.
    uses_size = rows.size is not None and bool(np.isfinite(log_size(rows, True)).all())
    sizes = log_size(rows, uses_size)
    if not uses_size and family.is_quasi and {overview.least_value, overview.most_value} & {*family.range}:
        # A row with no event states no error, so among small rows the result decides whose precision is
        # known. They all get one place on the trend.
        mean = np.average(rows.value, weights=count)
        room = np.abs(mean - np.array(family.range)).min()
        sizes = np.maximum(sizes, np.log(_EVENTS_FOR_TREND * family.variance(mean) / room**2))
    low, lower, upper, high = quantile(sizes, count, np.array([0.1, 0.3, 0.7, 0.9])).tolist()
    if high - low < 1e-6:
        return None
    sizes = sizes.clip(low - 0.6 * (high - low), high + 0.6 * (high - low))
    middle = float(count @ sizes / total)
    sd = float(np.sqrt(count @ (sizes - middle) ** 2 / total))
    knots = (np.array([low, lower, upper] if total >= _ROWS_FOR_BENDS else []) - middle) / sd
    position = (sizes - middle) / sd
    ends = float(position.min()), float(position.max())
    averages = Trend(uses_size, middle, sd, *ends, knots, np.zeros(1)).basis(position) @ count / total
    return Trend(uses_size, middle, sd, *ends, knots, averages)
