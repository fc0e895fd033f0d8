"""Each row's chance of having the highest true value in its group, and the expected loss of choosing it.

An error that moves a whole group alike changes no order. If what is left is independent, the group's maximum
has the distribution function ΠF, and quadrature does the rest. Series and rare events are simulated.
"""

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Mask
from shrinkwise.decisions.joint import Joint
from shrinkwise.decisions.rivals import draw_count, equal_groups, rival_groups, simulated
from shrinkwise.families.special import special
from shrinkwise.models.part import CERTAIN
from shrinkwise.models.settings import Scale
from shrinkwise.posterior.skewed import SkewedMixture, normal_nodes
from shrinkwise.results.estimates import Estimates
from shrinkwise.tables.columns import Column

_BLOCK_ROWS = 2**14
_STEPS = np.linspace(0, 1, 48)
_TAIL = 5e-6
_LOG_ZERO = -700
_MOST_LAGS = 8
# A variance that is off by this share moves the probability that one normal row beats another by 0.005.
_MOST_MISFIT = 0.04


@np.errstate(all="ignore")
def contest(result: Estimates, within: Column, lowest: bool) -> tuple[Array, Array]:
    """The chances, and the losses in the user's units. Both are NaN for a row with no group or posterior."""
    groups, sign, scale = rival_groups(result, within), -1 if lowest else 1, result.settings.scale
    joint, found, hard = Joint.of(result), np.full((2, len(result)), np.nan), []
    for members in equal_groups(groups, ~np.isnan(joint.mean), _BLOCK_ROWS):
        variance, is_easy = _own_variance(joint, members)
        need_draws = joint.need_draws(members.ravel(), np.roll(members, 1, 1).ravel())
        is_easy &= ~(joint.is_pressed[members] | need_draws.reshape(members.shape)).any(axis=1)
        if len(easy := members[is_easy]):
            parts = joint.parts(easy.ravel()).with_variance(variance[is_easy].ravel())
            found[:, easy] = _by_quadrature(parts.times(sign), easy.shape, sign, scale)
        if not is_easy.all():
            hard.append(members[~is_easy])
            found[:, hard[-1]] = 0
    for number, drawn, share in simulated(joint, hard):
        values = sign * scale.to_user(drawn)
        loss = values.max(axis=2, keepdims=True) - values
        wins = (loss == 0) / (loss == 0).sum(axis=2, keepdims=True)
        found[:, hard[number]] += share * wins.mean(axis=0), share * loss.mean(axis=0)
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
        both_ways = [each + np.roll(each, lag, 1) for each, lag in zip(ahead, lags, strict=True)]
        mean = np.average(both_ways, axis=0, weights=np.where(2 * lags == size, 0.5, 1)) / 2
        common = (2 * (size - 1) * mean - size * mean.mean(axis=1, keepdims=True)) / (size - 2)
    own = np.where(variance > CERTAIN, np.maximum(variance - common, 1e-9 * variance), variance)
    ratios = [
        (variance + np.roll(variance, -lag, 1) - 2 * each) / (own + np.roll(own, -lag, 1))
        for each, lag in zip(ahead, lags, strict=True)
    ]
    # A long table has few draws, whose noise would be worse than a larger misfit.
    allowed = max(_MOST_MISFIT, 4 / np.sqrt(draw_count(len(joint.mean))))
    return own, np.abs(np.subtract(ratios, 1)).mean(axis=2).max(axis=0) < allowed


def _by_quadrature(parts: SkewedMixture, shape: tuple[int, ...], sign: int, scale: Scale) -> list[Array]:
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
    return [chance, shortfall[:, None] + (means.max(axis=1, keepdims=True) - means)]


def _reach(parts: SkewedMixture) -> Array:
    """A value that each row is all but sure not to pass."""
    ends = parts.at_score(-special().ndtri(np.minimum(_TAIL / parts.weights, 0.5)))
    return np.max(ends, axis=0, where=parts.weights > _TAIL, initial=-np.inf)


def _user_means(parts: SkewedMixture, sign: int, scale: Scale) -> Array:
    """Signed like the parts."""
    if not scale.log:
        return parts.mean * scale.per
    means = sum(share * np.exp(sign * parts.at_score(z)) for z, share in normal_nodes(9))
    return sign * np.sum(parts.weights * means, axis=0)
