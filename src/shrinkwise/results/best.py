"""Each unit's chance of having the highest true value in its group, by quadrature.

The group's maximum has the distribution function ΠF. Its mass in each cell of a grid is shared among the
units in proportion to the rise in their log F, so a group's chances add up to 1.
"""

import numpy as np

from shrinkwise.core.arrays import Array, Codes, sum_by
from shrinkwise.models.group import Part
from shrinkwise.results.blocks import collect_blocks
from shrinkwise.results.estimates import Estimates
from shrinkwise.results.rivals import Rivals
from shrinkwise.rules.posterior import Posterior

# Finest at the bottom, where a narrow unit that has any chance must lie.
_GRID = np.linspace(0, 1, 40) ** 2
_REACH = 4.5
_LOG_ZERO = -700
_MOST_PARTS = 5


def chance_best(result: Estimates, rivals: Rivals, sign: int) -> Array:
    """With `sign` -1, the best is the lowest."""
    # Rows with no group take a spare slot at the end.
    codes, size = rivals.groups.codes, len(rivals.groups.names) + 1
    mean, sd = sign * rivals.mean, np.sqrt(_independent_variance(rivals, size))
    stretch = np.nan_to_num(np.sqrt(rivals.variance) / sd, nan=1)
    low, high = (_greatest(codes, mean + reach * sd, size) for reach in (-_REACH, _REACH))

    def log_cdfs(part: Part) -> tuple[Array, ...]:
        posterior, at = _coarse(part.rule.posterior(part.rows)), part.at
        points = mean[at] + (low[at] - mean[at] + _GRID[:, None] * (high[at] - low[at])) * stretch[at]
        below = np.array([posterior.cdf(sign * each) for each in points])
        return tuple(np.fmax(np.log(below if sign > 0 else 1 - below), _LOG_ZERO))

    chance = np.zeros(len(mean))
    logs = collect_blocks(result, log_cdfs, len(_GRID))
    # The grid starts where the maximum has no mass yet, and ends where it has it all.
    first = np.where(mean - _REACH * sd == low, _LOG_ZERO, logs[0])
    last, last_total = first, sum_by(codes, first, size)
    for log in [*logs[1:], np.zeros(len(mean))]:
        total = sum_by(codes, log, size)
        rise = total - last_total
        chance += (log - last) * np.where(rise > 0, (np.exp(total) - np.exp(last_total)) / rise, 0)[codes]
        last, last_total = log, total
    return np.where(codes < 0, np.nan, np.clip(chance, 0, 1))


def _coarse(posterior: Posterior) -> Posterior:
    """Merge neighbouring parts, keeping their mean and variance: each part costs a distribution function."""
    rows, parts = posterior.weights.shape
    if parts <= _MOST_PARTS:
        return posterior
    order = np.argsort(posterior.means, axis=1)
    each = posterior.weights, posterior.means - posterior.mean[:, None], posterior.variances
    weights, offsets, variances = (np.take_along_axis(values, order, axis=1) for values in each)
    place = np.minimum((weights.cumsum(axis=1) - weights / 2) * _MOST_PARTS, _MOST_PARTS - 1).astype(np.intp)
    cells = (place + _MOST_PARTS * np.arange(rows)[:, None]).ravel()
    weight, first, second = (
        sum_by(cells, (weights * moment).ravel(), rows * _MOST_PARTS).reshape(rows, -1)
        for moment in (1, offsets, variances + offsets**2)
    )
    offset = np.nan_to_num(first / weight)
    variance = np.fmax(second / weight - offset**2, 1e-12 * posterior.variance[:, None])
    return Posterior(posterior.family, weight, posterior.mean[:, None] + offset, variance)


def _independent_variance(rivals: Rivals, size: int) -> Array:
    """An error that moves a whole group alike changes no order. What is left is treated as independent.

    For a group of two this gives their difference its exact variance.
    """
    codes, variance = rivals.groups.codes, rivals.variance.copy()
    count = sum_by(codes, 1.0, size)[codes]
    for factor in rivals.shared.T:
        apart = factor - sum_by(codes, factor, size)[codes] / count
        variance += apart**2 * count / np.maximum(count - 1, 1) - factor**2
    return np.maximum(variance, 1e-9 * rivals.variance)


def _greatest(codes: Codes, values: Array, size: int) -> Array:
    greatest = np.full(size, -np.inf)
    np.maximum.at(greatest, codes, values)
    return greatest[codes]
