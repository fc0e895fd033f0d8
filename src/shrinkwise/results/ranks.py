"""Where each row's true value stands among all the others' (Laird & Louis 1989).

A small group is ranked in joint draws. In a large one, a rank is nearly a fixed function of the row's own
true value: the number of rows expected above it. That function is tabled once, and each row is read off it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from numbers import Integral

import numpy as np

from shrinkwise.core.arrays import Array, Codes, sum_by
from shrinkwise.core.newton import find_roots
from shrinkwise.errors import InputError
from shrinkwise.families import NormalFamily
from shrinkwise.models.part import Part
from shrinkwise.models.status import Status
from shrinkwise.posterior import Posterior
from shrinkwise.posterior.search import single
from shrinkwise.posterior.skewed import SkewedMixture, from_normal, normal_nodes
from shrinkwise.results.blocks import Interpolated, blocks
from shrinkwise.results.estimates import Estimates, some_rows
from shrinkwise.results.joint import Joint
from shrinkwise.results.rivals import equal_groups, one_group, simulated
from shrinkwise.tables.columns import Column

SIMULATED_ROWS = 1000
_COUNTED_AT_ONCE = 20_000_000
_DRAWN_VALUES, _FEWEST_DRAWS = 2_000_000, 2
_CURVE_POINTS, _GRID_POINTS = 16_384, 2**16
_THRESHOLDS = 8


def rank_columns(
    result: Estimates, top: int | None, within: Column, lowest: bool, name: str
) -> dict[str, Array]:
    """Each row's expected rank, its interval, and its chance of being in the `top`. 1 is the first place.

    They are NaN for a row with no group or no posterior.
    """
    groups = one_group(len(result)) if within is None else result.table.columns().labels(within, "within")
    if top is None:
        sizes = np.bincount(groups.codes + 1)[1:]
        top = min(10, max(int(np.median(sizes[sizes > 0])) // 4, 1)) if sizes.any() else 1
    if isinstance(top, bool) or not isinstance(top, Integral) or top < 1:
        raise InputError(f"top must be a whole number, 1 or more, not {top!r}")
    sign, found = -1 if lowest else 1, np.full((4, len(result)), np.nan)
    tables = list(equal_groups(groups, ~np.isnan(result.se), _COUNTED_AT_ONCE // SIMULATED_ROWS))
    with np.errstate(all="ignore"):
        for at in (at for members in tables if members.shape[1] > SIMULATED_ROWS for at in members):
            rows = result if len(at) == len(result) else some_rows(result, at)
            found[:, at] = _by_curve(rows, min(int(top), len(at)), sign)
        if small := [members for members in tables if members.shape[1] <= SIMULATED_ROWS]:
            joint, batches = (
                Joint.of(result),
                np.cumsum([each.size * each.shape[1] for each in small]) // _COUNTED_AT_ONCE,
            )
            for batch in np.unique(batches):
                for members, counts in _count_places(joint, list(compress(small, batches == batch)), sign):
                    found[:, members.ravel()] = _from_counts(counts, int(top), result.settings.level)
    return dict(
        zip([f"expected_{name}", f"{name}_lower", f"{name}_upper", f"{name}_top_{top}"], found, strict=True)
    )


def _count_places(joint: Joint, tables: list[Codes], sign: int) -> Iterator[tuple[Codes, Array]]:
    """For each table of groups × members: its rows, and how often each took each place."""
    # Sorted, so that the draws don't depend on the order of a group's rows.
    tables = [
        np.take_along_axis(each, np.lexsort((joint.variance[each], joint.mean[each])), 1) for each in tables
    ]
    # Rows that are alike pool their draws, which also shares out the places of exact ties.
    new = (
        (np.diff(joint.mean[each], prepend=np.nan) != 0)
        | (np.diff(joint.variance[each], prepend=np.nan) != 0)
        for each in tables
    )
    kinds = [each.cumsum().reshape(each.shape) - 1 for each in new]
    counts = [np.zeros((each[-1, -1] + 1, each.shape[1])) for each in kinds]
    for number, drawn in simulated(joint, tables):
        kind, size = np.take_along_axis(kinds[number][None], np.argsort(-sign * drawn), 2), drawn.shape[2]
        np.add.at(counts[number].ravel(), (kind * size + np.arange(size)).ravel(), 1.0)
    return ((table, count[kind.ravel()]) for table, count, kind in zip(tables, counts, kinds, strict=True))


def _from_counts(counts: Array, top: int, level: float) -> tuple[Array, ...]:
    size, reached = counts.shape[1], counts.cumsum(axis=1) / counts.sum(axis=1, keepdims=True)
    lower, upper = (1 + (reached < (1 + side) / 2).sum(axis=1) for side in (-level, level))
    return counts @ np.arange(1, size + 1) / counts.sum(axis=1), lower, upper, reached[:, min(top, size) - 1]


def _independent_draws(result: Estimates) -> Array:
    """Among so many rows, an error that they share hardly changes who is ahead."""
    drawn = np.empty((max(_DRAWN_VALUES // len(result), _FEWEST_DRAWS), len(result)))

    def fill(part: Part) -> None:
        for block in blocks(part):
            posterior, rng = block.infer().posterior, np.random.default_rng(block.positions[0])
            drawn[:, block.at] = (
                posterior.mean if part.status == Status.EXACT else posterior.draw(rng, len(drawn))
            )

    list(result.map_parts(fill))
    return drawn


@dataclass(frozen=True)
class _Curve:
    """How many rows are expected ahead of a true value, counting ties as half."""

    values: Array
    ahead: Array

    @staticmethod
    def of(draws: Array, sign: int) -> "_Curve":
        pooled = np.sort(draws, axis=None)
        # Evenly spaced in the middle, and ever closer toward each end, where single places matter.
        ends = np.geomspace(1, len(pooled) / 2, _CURVE_POINTS // 32).astype(int)
        middle = np.linspace(0, len(pooled) - 1, _CURVE_POINTS).astype(int)
        values = np.unique(pooled[np.concatenate([ends - 1, middle, -ends])])
        tied = values[pooled.searchsorted(values, "right") - pooled.searchsorted(values) > 1]
        values = np.unique(np.concatenate([values, np.nextafter(tied, -np.inf), np.nextafter(tied, np.inf)]))
        below = (pooled.searchsorted(values) + pooled.searchsorted(values, "right")) / (2 * len(draws))
        return _Curve(values, draws.shape[1] - below if sign > 0 else below)

    def at(self, values: Array) -> Array:
        return np.interp(values, self.values, self.ahead)

    def expected(self, parts: SkewedMixture) -> Array:
        """By Gauss-Hermite quadrature over each part that has any weight."""
        count, size = parts.weights.shape
        cell = np.flatnonzero(parts.weights > 2e-3 / count)
        weight, means, variances, skewness = (each.take(cell) for each in parts.arrays)
        middle, unit, start, step, table = self._grid
        mean, sd = single((means - middle) / unit), single(np.sqrt(variances) / unit)
        ahead, bend = np.zeros(len(cell)), single(skewness) if skewness.any() else 0
        for node, share in normal_nodes(9 if count == 1 else 5):
            place = (np.arcsinh(mean + sd * from_normal(node, bend)) - start) / step
            ahead += share * table.take((place + 0.5).astype(np.intp), mode="clip")
        narrow = np.flatnonzero(sd < 3 * step * (1 + np.abs(mean)))
        ahead[narrow] = self.at(means[narrow])
        return sum_by(cell % size, weight * ahead, size) / sum_by(cell % size, weight, size)

    @cached_property
    def _grid(self) -> tuple[float, float, float, float, Array]:
        """The curve at even steps of arsinh((value − middle)/unit), where no search is needed."""
        low, middle, high = np.quantile(self.values, [0.25, 0.5, 0.75])
        unit = max(high - low, 1e-9 * np.ptp(self.values), np.finfo(float).tiny)
        start, end = np.arcsinh((self.values[[0, -1]] - middle) / unit).tolist()
        places, step = np.linspace(start, end + 1e-3, _GRID_POINTS, retstep=True)
        return middle, unit, start, float(step), self.at(middle + unit * np.sinh(places))


def _by_curve(result: Estimates, top: int, sign: int) -> tuple[Array, ...]:
    draws, size = _independent_draws(result), len(result)
    curve, thresholds = _Curve.of(draws, sign), _thresholds(sign * draws, top) * sign

    def read_off(part: Part) -> tuple[Array, Array]:
        posterior = part.infer().posterior
        if part.status == Status.EXACT:
            return curve.at(posterior.mean), _chance_past(posterior, thresholds, sign)
        return curve.expected(posterior.skewed()), _chance_past(posterior, thresholds, sign)

    def tolerance(_: Part, columns: Array) -> Array:
        return 0.03 * np.array(
            [np.minimum(columns[0], size - columns[0]).clip(10, size / 10), columns[1] + 1e-4]
        )

    ahead, chance = result.collect(Interpolated(read_off, tolerance, result.fitted, result.rows), 2)
    settings = result.settings
    low, high = (settings.scale.from_user(end) for end in (result.lower, result.upper))
    # An end that a bound cut short may tie with every row beyond it.
    ends = (
        curve.at(np.where(low <= settings.bounds[0], -np.inf, low)),
        curve.at(np.where(high >= settings.bounds[1], np.inf, high)),
    )
    expected = np.clip(ahead + 0.5, 1, size)
    # The others' places are uncertain too: by at most a binomial count, and less if they are precise.
    half = np.abs(ends[0] - ends[1]) / 2
    z = NormalFamily().quantile((1 + settings.level) / 2, 0, 1)
    jostle = [
        np.minimum(end * (1 - end / size), half / z) * (result.se > 0)
        for end in (np.minimum(*ends), np.maximum(*ends))
    ]
    extra = [np.sqrt(half**2 + z**2 * each) - half for each in jostle]
    lower = np.floor(np.minimum(np.minimum(*ends) + 1 - extra[0], expected + 0.5))
    upper = np.ceil(np.maximum(np.maximum(*ends) + extra[1], expected - 0.5))
    chance = _adding_up_to(chance, top) if top < size else np.ones(size)
    return expected, np.clip(lower, 1, size), np.clip(upper, 1, size), chance


def _thresholds(draws: Array, top: int) -> Array:
    """Likely values of the line between the first `top` and the rest, the easiest first."""
    last = draws.shape[1] - top
    lines = np.partition(draws, [max(last - 1, 0), last], axis=1)[:, [max(last - 1, 0), last]].mean(axis=1)
    count = min(len(lines), _THRESHOLDS)
    return np.quantile(lines, (np.arange(count) + 0.5) / count, method="inverted_cdf")


def _chance_past(posterior: Posterior, thresholds: Array, sign: int) -> Array:
    """Most rows have none, and their moments show it."""
    distance = sign * (thresholds[0] - posterior.means) / np.sqrt(posterior.variances)
    hopeful = np.flatnonzero((distance < (6 if posterior.family.has_constant_variance else 12)).any(axis=1))
    chance, parts = np.zeros(len(distance)), posterior[hopeful].skewed().times(-sign)
    chance[hopeful] = parts.cdf(-sign * thresholds[0])
    likely = chance[hopeful] > 1e-7
    contenders = parts[likely]
    chance[hopeful[likely]] += sum(contenders.cdf(-sign * threshold) for threshold in thresholds[1:])
    return np.clip(chance / len(thresholds), 0, 1)


def _adding_up_to(chance: Array, top: int) -> Array:
    """Scale all the odds alike until the chances add up to the number of places, as they must."""
    at = np.flatnonzero(chance)

    def scaled(log_factor: Array) -> Array:
        raised = chance[at] * np.exp(log_factor)
        return raised / (1 - chance[at] + raised)

    def excess(log_factor: Array, _: Codes) -> tuple[Array, Array]:
        some = scaled(log_factor)
        return np.array([some.sum() - top]), np.array([some @ (1 - some)])

    found = np.zeros(len(chance))
    found[at] = scaled(
        find_roots(excess, 0, "the chances of the top places", tolerance=1e-9 * top, low=-40, high=40)
    )
    return found
