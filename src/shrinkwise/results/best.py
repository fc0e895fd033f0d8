"""Each row's chance of having the highest true value in its group, and the expected loss of choosing it.

An error that moves a whole group alike changes no order. If what is left is independent, the group's maximum
has the distribution function ΠF, and quadrature does the rest. Series and rare events are simulated.
"""

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Mask
from shrinkwise.families.special import special
from shrinkwise.models.settings import Scale
from shrinkwise.posterior.skewed import SkewedMixture, from_normal, normal_nodes
from shrinkwise.results.estimates import Estimates
from shrinkwise.results.joint import Joint
from shrinkwise.results.rivals import equal_groups, rival_groups, simulated
from shrinkwise.tables.columns import Column

_BLOCK_ROWS = 2**14
_STEPS = np.linspace(0, 1, 48)
_TAIL = 5e-6
_LOG_ZERO = -700
_MOST_LAGS = 8
# A variance that is off by this share moves the probability that one normal row beats another by 0.005.
_MOST_MISFIT = 0.04


def chance_best(result: Estimates, within: Column, lowest: bool) -> Array:
    return contest(result, within, lowest)[0]


def expected_loss(result: Estimates, within: Column, lowest: bool) -> Array:
    """How far each row is expected to fall short of the best in its group, in the user's units."""
    return contest(result, within, lowest)[1]


def contest(result: Estimates, within: Column, lowest: bool) -> tuple[Array, Array]:
    """Both at once. They are NaN for a row with no group or no posterior."""
    groups, sign, scale = rival_groups(result, within), -1 if lowest else 1, result.settings.scale
    found = np.full((2, len(result)), np.nan)
    with np.errstate(all="ignore"):
        joint, hard = Joint.of(result), []
        for members in equal_groups(groups, ~np.isnan(joint.mean), _BLOCK_ROWS):
            variance, is_easy = _own_variance(joint, members)
            is_easy &= ~joint.is_pressed[members].any(axis=1)
            if len(easy := members[is_easy]):
                parts = joint.parts(easy.ravel()).with_variance(variance[is_easy].ravel())
                found[:, easy] = _by_quadrature(parts.times(sign), easy.shape, sign, scale)
            if not is_easy.all():
                hard.append(members[~is_easy])
        for members, each in zip(hard, _by_simulation(joint, hard, sign) if hard else [], strict=True):
            found[:, members] = each
    return np.clip(found[0], 0, 1), np.maximum(found[1], 0)


def _own_variance(joint: Joint, members: Codes) -> tuple[Array, Mask]:
    """Variances whose sums are those of the rows' differences, and the groups in which there are such."""
    size, variance = members.shape[1], joint.variance[members]
    if size == 1:
        return variance, np.ones(len(members), bool)
    lags = np.unique(np.geomspace(1, size // 2, _MOST_LAGS).round().astype(int))
    pairs = ((members.ravel(), np.roll(members, -lag, 1).ravel()) for lag in lags)
    ahead = [joint.shared.covariance(*each).reshape(members.shape) for each in pairs]
    if size == 2:
        common = 2 * ahead[0] * variance / variance.sum(axis=1, keepdims=True)
    else:
        # The least squares fit of covariance = (common + common′)/2. Opposite rows meet twice.
        times = np.where(2 * lags == size, 0.5, 1)
        sums = sum(
            each * (one + np.roll(one, lag, 1)) for each, one, lag in zip(times, ahead, lags, strict=True)
        )
        mean = sums / (2 * times.sum())
        common = (2 * (size - 1) * mean - size * mean.mean(axis=1, keepdims=True)) / (size - 2)
    own = np.where(variance > np.finfo(float).tiny, np.maximum(variance - common, 1e-9 * variance), variance)
    misfit = [
        np.abs((variance + np.roll(variance, -lag, 1) - 2 * each) / (own + np.roll(own, -lag, 1)) - 1).mean(
            axis=1
        )
        for each, lag in zip(ahead, lags, strict=True)
    ]
    return own, np.max(misfit, axis=0) < _MOST_MISFIT


def _by_quadrature(
    parts: SkewedMixture, shape: tuple[int, ...], sign: int, scale: Scale
) -> tuple[Array, Array]:
    """The maximum's mass in each cell of a grid is shared in proportion to the rise in each row's log F."""
    lows, highs = (side * _reach(parts.times(side)).reshape(shape) for side in (-1, 1))
    low, high = lows.max(axis=1, keepdims=True), highs.max(axis=1, keepdims=True)
    means = _user_means(parts, sign, scale).reshape(shape)
    leader = np.arange(shape[0]) * shape[1] + means.argmax(axis=1)

    def slope(x: Array) -> Array:
        return np.ravel(scale.slope(scale.to_user(sign * x)) * np.ones(x.shape))

    def log_cdf(x: Array) -> Array:
        return np.fmax(np.log1p(-parts.survival(np.repeat(x, shape[1]))), _LOG_ZERO).reshape(shape)

    chance, shortfall = np.zeros(shape), np.zeros(shape[0])
    # The grid starts where the maximum has no mass yet, and ends where it has it all.
    last = np.where(lows == low, _LOG_ZERO, log_cdf(low))
    for step in _STEPS[1:]:
        # Finest at the bottom, where a narrow row that has any chance must lie.
        x = low + step**2 * (high - low)
        log = log_cdf(x) if step < 1 else np.zeros(shape)
        total, last_total = (each.sum(axis=1, keepdims=True) for each in (log, last))
        gained = np.where(total > last_total, (np.exp(total) - np.exp(last_total)) / (total - last_total), 0)
        chance, last = chance + (log - last) * gained, log
        beaten = np.exp(log.ravel()[leader]) - np.exp(total[:, 0])
        shortfall += beaten * slope(x) * 2 * step * _STEPS[1] * (high - low)[:, 0]
    # The leader's loss is ∫(F − ΠF). Below the grid that is ∫F alone.
    leaders, depth = parts[leader], low[:, 0] - lows.ravel()[leader]
    for step in _STEPS[1:]:
        x = low[:, 0] - step**2 * depth
        shortfall += (1 - leaders.survival(x)) * slope(x) * 2 * step * _STEPS[1] * depth
    return chance, shortfall[:, None] + (means.max(axis=1, keepdims=True) - means)


def _reach(parts: SkewedMixture) -> Array:
    """A value that each row is all but sure not to pass."""
    z = -special().ndtri(np.minimum(_TAIL / parts.weights, 0.5))
    ends = parts.means + np.sqrt(parts.variances) * from_normal(z, parts.skewness)
    reach: Array = ends.max(axis=0, where=parts.weights > _TAIL, initial=-np.inf)
    return reach


def _user_means(parts: SkewedMixture, sign: int, scale: Scale) -> Array:
    """Signed like the parts."""
    if not scale.log:
        return parts.mean * scale.per
    values = (
        (share, parts.means + np.sqrt(parts.variances) * from_normal(z, parts.skewness))
        for z, share in normal_nodes(9)
    )
    means: Array = sign * np.sum(
        parts.weights * sum(share * np.exp(sign * each) for share, each in values), axis=0
    )
    return means


def _by_simulation(joint: Joint, tables: list[Codes], sign: int) -> list[Array]:
    """The chances and the losses, for each table of groups × members."""
    sums = [np.zeros((2, *each.shape)) for each in tables]
    for number, drawn in simulated(joint, tables):
        values = sign * joint.result.settings.scale.to_user(drawn)
        loss = values.max(axis=2, keepdims=True) - values
        sums[number] += ((loss == 0) / (loss == 0).sum(axis=2, keepdims=True)).sum(axis=0), loss.sum(axis=0)
    return [each / each[0].sum(axis=1, keepdims=True) for each in sums]
