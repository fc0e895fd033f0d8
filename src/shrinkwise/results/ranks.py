"""Where each row's true value stands among all the others' (Laird & Louis 1989).

A short table is ranked by simulation. In a long one, a rank is nearly a fixed function of the row's own
true value: the number of rows expected above it. That function is tabled once, and each row is read off it.
"""

import zlib
from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Codes, sum_by
from shrinkwise.families import NormalFamily
from shrinkwise.models.group import Part
from shrinkwise.models.status import Status
from shrinkwise.results.blocks import blocks, collect_blocks
from shrinkwise.results.estimates import Estimates
from shrinkwise.rules.posterior import Posterior

SIMULATED_ROWS = 1000
_DRAWN_VALUES = 4_000_000
_MOST_DRAWS, _FEWEST_DRAWS = 100_000, 4
_CURVE_POINTS = 16_384
_THRESHOLDS = 8
_NEGLIGIBLE = 1e-7


@dataclass(frozen=True)
class Ranks:
    """1 is the first place. NaN for a row with no estimate."""

    expected: Array
    lower: Array
    upper: Array
    top: Array
    """The chance of being among the first so many."""


def rank(result: Estimates, top: int, sign: int) -> Ranks:
    """Rank from the highest if `sign` is 1, and from the lowest if it is -1."""
    known = np.flatnonzero(~np.isnan(result.estimate))
    columns = np.full((4, len(result)), np.nan)
    if len(known):
        find = _by_simulation if len(known) <= SIMULATED_ROWS else _by_curve
        columns[:, known] = find(result, known, min(top, len(known)), sign)
    return Ranks(*columns)


def _draw(result: Estimates, known: Codes) -> tuple[Array, Array]:
    """True values as draws × rows, and each row's posterior mean and variance. The seed is fixed."""
    count = int(np.clip(_DRAWN_VALUES // len(result), _FEWEST_DRAWS, _MOST_DRAWS))
    draws, moments = np.zeros((count, len(result))), np.zeros((2, len(result)))

    def fill(part: Part) -> None:
        by = part.rows.by
        kind = f"{part.status} {'' if by is None or by.codes[0] < 0 else by.names[by.codes[0]]}"
        for block in blocks(part, reads=()):
            at, posterior = block.at, part.rule.posterior(block.distinct.rows)[block.kind]
            # Sorted, so that the draws of a short table don't depend on the order of its rows.
            order = np.lexsort((posterior.variance, posterior.mean))
            order = order[~np.isnan(posterior.mean[order])]
            seed = zlib.crc32(kind.encode(errors="replace")), at[0] * (len(known) > SIMULATED_ROWS)
            draws[:, at[order]] = posterior[order].draw(np.random.default_rng(seed), count)
            moments[:, at] = posterior.mean, posterior.variance
            if part.status == Status.EXACT:
                draws[:, at] = posterior.mean

    list(result.map_parts(fill))
    return (draws, moments) if len(known) == len(result) else (draws[:, known], moments[:, known])


def _by_simulation(result: Estimates, known: Codes, top: int, sign: int) -> tuple[Array, ...]:
    draws, moments = _draw(result, known)
    size, places = len(known), np.arange(1, len(known) + 1)
    # Rows that are alike pool their draws, which also shares out the places of exact ties.
    _, kind, repeats = np.unique(moments, axis=1, return_inverse=True, return_counts=True)
    kind = kind.ravel()
    cells = kind[np.argsort(-sign * draws, axis=1)] * size + places - 1
    counts = np.bincount(cells.ravel(), minlength=len(repeats) * size).reshape(-1, size)
    reached = counts.cumsum(axis=1) / counts.sum(axis=1, keepdims=True)
    tail = (1 - result.settings.level) / 2
    lower, upper = (1 + (reached < share).sum(axis=1) for share in (tail, 1 - tail))
    expected = counts @ places / counts.sum(axis=1)
    return expected[kind], lower[kind], upper[kind], reached[kind, top - 1]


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

    def expected(self, posterior: Posterior) -> Array:
        """Gauss-Hermite quadrature over each part, bent to its skewness (Wilson & Hilferty 1931)."""
        family, (size, parts) = posterior.family, posterior.weights.shape
        row, part = np.nonzero(posterior.weights > 1e-3 / parts)
        weight, mean, variance = (
            each[row, part] for each in (posterior.weights, posterior.means, posterior.variances)
        )
        _, v1, v2 = family.coefficients
        sd, spread = np.sqrt(variance), family.spread_of(mean, variance)
        bend = np.clip(
            (v1 + 2 * v2 * mean) * spread / sd / np.maximum(1 - 2 * v2 * spread, 0.1) / 3, -0.7, 0.7
        )
        ahead = np.zeros(len(row))
        for node, share in zip(*np.polynomial.hermite_e.hermegauss(9 if parts == 1 else 4), strict=True):
            step = node - bend
            ahead += share * self.at(mean + sd * step * (1 + bend * step * (1 + bend * step / 3)))
        return sum_by(row, weight * ahead, size) / sum_by(row, weight, size) / np.sqrt(2 * np.pi)


def _by_curve(result: Estimates, known: Codes, top: int, sign: int) -> tuple[Array, ...]:
    draws, (_, variance) = _draw(result, known)
    curve, thresholds, size = _Curve.of(draws, sign), _thresholds(sign * draws, top) * sign, len(known)

    def read_off(part: Part) -> tuple[Array, Array]:
        posterior = part.rule.posterior(part.rows)
        return curve.expected(posterior), _chance_past(posterior, thresholds, sign)

    ahead, chance = (each[known] for each in collect_blocks(result, read_off, 2, reads=()))
    expected = np.clip(ahead + 0.5, 1, size)

    settings = result.settings
    low, high = (settings.scale.from_user(end[known]) for end in (result.lower, result.upper))
    # An end that a bound cut short may tie with every row beyond it.
    ends = (
        curve.at(np.where(low <= settings.bounds[0], -np.inf, low)),
        curve.at(np.where(high >= settings.bounds[1], np.inf, high)),
    )
    # The others' places are uncertain too: by at most a binomial count, and less if they are precise.
    half = np.abs(ends[0] - ends[1]) / 2
    z = NormalFamily().quantile((1 + settings.level) / 2, 0, 1)
    jostle = [
        np.minimum(end * (1 - end / size), half / z) * (variance > 0)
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
    def past(some: Posterior, threshold: float) -> Array:
        return 1 - some.cdf(threshold) if sign > 0 else some.cdf(threshold)

    chance = np.maximum(past(posterior, thresholds[0]), 0)
    hopeful = np.flatnonzero(chance > _NEGLIGIBLE)
    contenders = posterior[hopeful]
    chance[hopeful] += sum(past(contenders, threshold) for threshold in thresholds[1:])
    return np.clip(chance / len(thresholds), 0, 1)


def _adding_up_to(chance: Array, top: int) -> Array:
    """Scale all the odds alike until the chances add up to the number of places, as they must."""
    for _ in range(20):
        excess, slope = chance.sum() - top, chance @ (1 - chance)
        if abs(excess) < 1e-9 * top or slope < 1e-9:
            break
        odds = np.exp(np.clip(-excess / slope, -2, 2))
        chance = chance * odds / (1 - chance + chance * odds)
    return chance
