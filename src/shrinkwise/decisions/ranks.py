"""Where each row's true value stands among all the others' (Laird & Louis 1989).

A small group is ranked in joint draws. In a large one, a rank is nearly a fixed function of the row's own
true value: the number of rows expected above it. That function is tabled once, and each row is read off it.
"""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Values, sum_by
from shrinkwise.core.labels import Labels
from shrinkwise.core.newton import find_roots
from shrinkwise.decisions.joint import Joint
from shrinkwise.decisions.rivals import equal_groups, simulated
from shrinkwise.errors import whole_number
from shrinkwise.families.special import special
from shrinkwise.models.part import Part
from shrinkwise.models.status import Status
from shrinkwise.posterior.skewed import SkewedMixture, from_normal, normal_nodes
from shrinkwise.results.blocks import Interpolated, ValueAxis
from shrinkwise.results.estimates import Estimates, some_rows
from shrinkwise.tables.columns import Column

SIMULATED_ROWS = 1000
_COUNTED_AT_ONCE = 20_000_000
_DRAWN_VALUES, _FEWEST_DRAWS = 2_000_000, 2
_CURVE_POINTS, _GRID_POINTS = 16_384, 2**16
_THRESHOLDS = 8


@np.errstate(all="ignore")
def rank_columns(
    result: Estimates, top: int | None, within: Column, lowest: bool, name: str
) -> dict[str, Array]:
    """Each row's expected rank, its interval, and its chance of being in the `top`. 1 is the first place.

    They are NaN for a row with no group or no posterior.
    """
    groups = Labels.alike(len(result)) if within is None else result.table.columns().labels(within, "within")
    if top is None:
        sizes = np.bincount(groups.codes + 1)[1:]
        top = min(10, max(int(np.median(sizes[sizes > 0])) // 4, 1)) if sizes.any() else 1
    top, sign, found = whole_number("top", top, 1), -1 if lowest else 1, np.full((4, len(result)), np.nan)
    tables = list(equal_groups(groups, ~np.isnan(result.se), _COUNTED_AT_ONCE // SIMULATED_ROWS))
    for at in (at for members in tables if members.shape[1] > SIMULATED_ROWS for at in members):
        rows, places = (result, slice(None)) if len(at) == len(result) else (some_rows(result, at), at)
        for column, values in zip(found, _by_curve(rows, min(top, len(at)), sign), strict=True):
            column[places] = values
    if small := [members for members in tables if members.shape[1] <= SIMULATED_ROWS]:
        joint = Joint.of(result)
        batches = np.cumsum([each.size * each.shape[1] for each in small]) // _COUNTED_AT_ONCE
        for batch in np.unique(batches):
            for members, counts in _count_places(joint, list(compress(small, batches == batch)), sign):
                found[:, members.ravel()] = _from_counts(counts, top, result.settings.level)
    names = f"expected_{name}", f"{name}_lower", f"{name}_upper", f"{name}_top_{top}"
    return dict(zip(names, found, strict=True))


def _count_places(joint: Joint, tables: list[Codes], sign: int) -> Iterator[tuple[Codes, Array]]:
    """For each table of groups × members: its rows, and how often each took each place."""
    # Sorted, so that the draws don't depend on the order of a group's rows.
    moments = joint.mean + 1j * joint.variance
    tables = [np.take_along_axis(each, np.argsort(moments[each], kind="stable"), 1) for each in tables]
    # Rows that are alike pool their draws, which also shares out the places of exact ties.
    is_new = (np.diff(moments[each], prepend=np.nan) != 0 for each in tables)
    kinds = [each.cumsum().reshape(each.shape) - 1 for each in is_new]
    counts = [np.zeros((each[-1, -1] + 1, each.shape[1])) for each in kinds]
    for number, drawn, _ in simulated(joint, tables):
        kind, size = np.take_along_axis(kinds[number][None], np.argsort(-sign * drawn), 2), drawn.shape[2]
        np.add.at(counts[number].ravel(), (kind * size + np.arange(size)).ravel(), 1.0)
    return ((table, count[kind.ravel()]) for table, count, kind in zip(tables, counts, kinds, strict=True))


def _from_counts(counts: Array, top: int, level: float) -> tuple[Array, ...]:
    size, reached = counts.shape[1], counts.cumsum(axis=1) / counts.sum(axis=1, keepdims=True)
    lower, upper = (1 + (reached < (1 + side) / 2).sum(axis=1) for side in (-level, level))
    return counts @ np.arange(1, size + 1) / counts.sum(axis=1), lower, upper, reached[:, min(top, size) - 1]


class _Curve:
    """How many rows are expected ahead of a true value, counting ties as half."""

    def __init__(self, draws: Array, sign: int) -> None:
        pooled = np.sort(draws, axis=None)
        # Evenly spaced in the middle, and ever closer toward each end, where single places matter.
        ends = np.geomspace(1, len(pooled) / 2, _CURVE_POINTS // 32).astype(int)
        middle = np.linspace(0, len(pooled) - 1, _CURVE_POINTS).astype(int)
        values = np.unique(pooled[np.concatenate([ends - 1, middle, -ends])])
        tied = values[pooled.searchsorted(values, "right") - pooled.searchsorted(values) > 1]
        values = np.unique(np.concatenate([values, np.nextafter(tied, -np.inf), np.nextafter(tied, np.inf)]))
        below = (pooled.searchsorted(values) + pooled.searchsorted(values, "right")) / (2 * len(draws))
        self._points = values, draws.shape[1] - below if sign > 0 else below
        self._axis = ValueAxis.of(values, _GRID_POINTS)
        self._table = np.interp(self._axis.knots[:-1] + self._axis.widths / 2, *self._points)

    def at(self, values: Array, sd: Values) -> Array:
        """A value whose sd spans several cells of a fine grid is given its cell's count, with no search."""
        cell = self._axis.cell(values)
        ahead, sharp = self._table.take(cell), ~(sd > 3 * self._axis.widths.take(cell))
        ahead[sharp] = np.interp(values[sharp], *self._points)
        return ahead

    def expected(self, parts: SkewedMixture) -> Array:
        """By Gauss-Hermite quadrature over each part that has any weight."""
        count, size = parts.weights.shape
        cell = np.flatnonzero(parts.weights > 2e-3 / count)
        (weight, offsets, variances, skewness), row = (each.take(cell) for each in parts.cells), cell % size
        mean, sd = parts.mean[row] + parts.sd[row] * offsets, parts.sd[row] * np.sqrt(variances)
        nodes, bend = normal_nodes(9 if count == 1 else 5), skewness if skewness.any() else 0
        ahead = sum(share * self.at(mean + sd * from_normal(z, bend), sd) for z, share in nodes)
        return sum_by(row, weight * ahead, size) / sum_by(row, weight.astype(float), size)


def _by_curve(result: Estimates, top: int, sign: int) -> tuple[Array, ...]:
    size, settings, draws = len(result), result.settings, _independent_draws(result)
    curve, thresholds = _Curve(draws, sign), _thresholds(sign * draws, top)

    def read_off(part: Part) -> tuple[Array, Array]:
        parts = part.infer().posterior.skewed()
        return curve.expected(parts) + 0.5, _chance_past(parts.times(sign), thresholds)

    def tolerance(_: Part, columns: Array) -> Array:
        ranks = np.minimum(columns[0], size - columns[0]).clip(10, size / 10)
        return 0.03 * np.array([ranks, columns[1] + 1e-4])

    def limits(part: Part) -> tuple[Array, ...]:
        low, high = (settings.scale.from_user(end[part.at]) for end in (result.lower, result.upper))
        z = special().ndtri((1 + settings.level) / 2)
        sd = (high - low) / (2 * z)
        # An end that a bound cut short may tie with every row beyond it.
        low = np.where(low <= part.bounds[0], -np.inf, low)
        high = np.where(high >= part.bounds[1], np.inf, high)
        last, first = (curve.at(end, sd) for end in (low, high)[::sign])
        # The others' places are uncertain too: by at most a binomial count, and less if they are precise.
        half = (last - first) / 2
        jostle = (np.minimum(end * (1 - end / size), half / z) * (sd > 0) for end in (first, last))
        before, after = (np.sqrt(half**2 + z**2 * each) - half for each in jostle)
        expected, chance = interpolated(part)
        lower = np.floor(np.minimum(first + 1 - before, expected + 0.5))
        upper = np.ceil(np.maximum(last + after, expected - 0.5))
        return *(np.clip(each, 1, size) for each in (expected, lower, upper)), chance

    interpolated = Interpolated(read_off, tolerance, result.fitted, result.rows)
    *ranks, chance = result.collect(limits, 4)
    return *ranks, _adding_up_to(chance, top) if top < size else np.ones(size)


def _independent_draws(result: Estimates) -> Array:
    """Among so many rows, an error that they share hardly changes who is ahead."""
    drawn = np.empty((max(_DRAWN_VALUES // len(result), _FEWEST_DRAWS), len(result)))

    def fill(block: Part) -> None:
        posterior, rng = block.infer().posterior, np.random.default_rng(block.positions[0])
        drawn[:, block.at] = (
            posterior.mean if block.status == Status.EXACT else posterior.draw(rng, len(drawn))
        )

    result.map_blocks(fill, slice(None))
    return drawn


def _thresholds(draws: Array, top: int) -> Array:
    """Likely values of the line between the first `top` and the rest, the easiest first."""
    either_side = [max(draws.shape[1] - top - 1, 0), draws.shape[1] - top]
    lines = np.partition(draws, either_side, axis=1)[:, either_side].mean(axis=1)
    count = min(len(lines), _THRESHOLDS)
    return np.quantile(lines, (np.arange(count) + 0.5) / count, method="inverted_cdf")


def _chance_past(parts: SkewedMixture, thresholds: Array) -> Array:
    """Most rows have none, and the quick distribution function shows it."""
    chance, hopeful = np.zeros(len(parts.mean)), np.flatnonzero(parts.survival(thresholds[0]) > 1e-9)
    mirrored = parts[hopeful].times(-1)
    chance[hopeful] = np.mean([mirrored.cdf(-each) for each in thresholds], axis=0)
    return chance.clip(0, 1)


def _adding_up_to(chance: Array, top: int) -> Array:
    """Scale all the odds alike until the chances add up to the number of places, as they must."""
    at = np.flatnonzero(chance)

    def scaled(log_factor: Array) -> Array:
        raised = chance[at] * np.exp(log_factor)
        return raised / (1 - chance[at] + raised)

    def excess(log_factor: Array, _: Codes) -> tuple[Array, Array]:
        some = scaled(log_factor)
        return np.array([some.sum() - top]), np.array([some @ (1 - some)])

    found, what = np.zeros(len(chance)), "the chances of the top places"
    found[at] = scaled(find_roots(excess, 0, what, tolerance=1e-9 * top, low=-40, high=40))
    return found
