"""Quantiles of mixtures of a family's conjugate distributions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Mask, Selection, Values
from shrinkwise.families import Family, ScaledFamily
from shrinkwise.posterior.search import (
    LEAST_TAIL,
    Cells,
    Score,
    add_up,
    exact_quantile,
    first_guess,
    quick_quantile,
    single,
)

# Single precision can't resolve a part with less than this share of its row's variance.
_FINEST = 1e-9


@dataclass(frozen=True)
class Axis:
    """A scale for each row on which its mixture has mean 0 and variance 1, roughly, and no end."""

    score: Score
    parameters: tuple[Cells, ...]
    offsets: Cells
    variances: Cells
    to_value: Callable[[Array, Selection], Array]
    rough: Mask
    """The rows for which `score` is not good to 0.002 in probability."""


def mixture_quantiles(
    family: Family, weights: Array, means: Array, variances: Array, probabilities: list[Values], exact: Values
) -> list[Array]:
    """The arrays are parts × rows. Each of `probabilities` is a number, or has one for each row."""
    is_normal = family.has_constant_variance or not family.has_likelihood
    if not is_normal and family.range[0] == -np.inf:
        mirrored, opposites = ScaledFamily(family, 0, -1), [1 - each for each in probabilities]
        return [-each for each in mixture_quantiles(mirrored, weights, -means, variances, opposites, exact)]
    axis = (
        _normal_axis(weights, means, variances) if is_normal else _log_axis(family, weights, means, variances)
    )
    light = single(weights)

    def quantile(probability: Values) -> Array:
        near = np.clip(probability, LEAST_TAIL, 1 - LEAST_TAIL)
        guess = first_guess(light, axis.offsets, axis.variances, near)
        found = quick_quantile(axis.score, light, axis.parameters, near, guess)
        if len(hard := np.flatnonzero((axis.rough | exact | (near != probability)) & np.isfinite(guess))):

            def cdf(x: Array, which: Codes) -> Array:
                at = hard[which]
                return add_up(
                    weights[:, at], family.cdf(axis.to_value(x, at), means[:, at], variances[:, at])
                )

            found[hard] = exact_quantile(cdf, np.broadcast_to(probability, len(found))[hard], found[hard])
        return np.clip(axis.to_value(found, slice(None)), *family.range)

    return list(map(quantile, probabilities))


def standardised(weights: Array, means: Array, variances: Array) -> tuple[Array, Array, Cells, Cells]:
    """Each row's mean and sd, then its parts' means and variances in those units."""
    mean = add_up(weights, means)
    offsets = means - mean
    variance = add_up(weights, offsets * offsets + variances)
    sd = np.sqrt(variance)
    offsets *= 1 / sd
    # A part with next to no weight may lie anywhere, and must not overflow.
    return mean, sd, single(offsets).clip(-1e6, 1e6), single(variances / variance).clip(1e-24, 1e12)


def _normal_axis(weights: Array, means: Array, variances: Array) -> Axis:
    mean, sd, offsets, shares = standardised(weights, means, variances)

    def score(x: Array, offset: Cells, slope: Cells) -> tuple[Cells, Cells]:
        scores = single(x) - offset
        scores *= slope
        return scores, slope

    rough = shares.min(axis=0) < _FINEST
    return Axis(
        score, (offsets, 1 / np.sqrt(shares)), offsets, shares, lambda x, at: mean[at] + sd[at] * x, rough
    )


def _log_axis(family: Family, weights: Array, means: Array, variances: Array) -> Axis:
    """Every other conjugate distribution is that of a ratio of gamma variables, with shapes a and b.

    The ratio is of a beta's odds, or of the distance from the end of the range. One shape may be infinite.
    """
    (low, high), (_, v1, v2) = family.range, family.coefficients
    spread, height, room = family.spread_of(means, variances), np.maximum(means - low, 1e-300), high - low
    over_a = max(v1 + 2 * v2 * low, 0) * spread / height
    if room < np.inf:
        left = np.maximum(high - means, 1e-16 * room)
        over_b, centres = over_a * height / left, np.log(height / left)
    else:
        over_b, centres = v2 * spread / (1 + v2 * spread), np.log(height / (1 + v2 * spread))
    squared, share = np.clip(over_a + over_b, 1e-24, 1e4), single(over_b / (over_a + over_b))
    # The log ratio has about this mean and variance.
    middle, unit, offsets, shares = standardised(
        weights, centres + np.minimum(squared, 4) * (share - 0.5), squared
    )

    def to_value(x: Array, at: Selection) -> Array:
        ratio = np.exp(np.clip(middle[at] + unit[at] * x, -800, 700))
        return low + (ratio if room == np.inf else room * (ratio / (1 + ratio)))

    # Single precision needs the lesser share, and a part that is not too narrow; by then any is normal.
    width, sign = np.sqrt(single(squared)), np.copysign(np.float32(1), 0.5 - share)
    share, enlarged = np.maximum(np.minimum(share, 1 - share), 1e-9), np.maximum(width, 1e-3)
    gain, lean = sign * enlarged / width, sign * enlarged
    corrections = lean * (1 - 2 * share) / 3, lean * (1 + 5 * share * (1 - share)) / 45
    parameters = gain * single(unit), gain * single(centres - middle), share, 1 / lean, *corrections
    rough = (add_up(weights, np.minimum(squared, 20) ** 2) > 3) | (shares.min(axis=0) < _FINEST)
    return Axis(_ratio_score, parameters, offsets, shares, to_value, rough)


def _ratio_score(
    x: Array, gain: Cells, centre: Cells, share: Cells, steepness: Cells, shift: Cells, bend: Cells
) -> tuple[Cells, Cells]:
    """The signed root of the deviance, with the first correction of Temme's uniform expansion.

    `steepness` is 1/√(1/a + 1/b), and `share` is a/(a + b). The correction is damped far out, by constants
    that were fitted to the exact quantiles for shapes down to 0.3.
    """
    log = single(x) * gain - centre
    near = np.minimum(log, 50)
    rise = np.expm1(near)
    both = share * rise
    squared = np.abs((np.log1p(both) + (log - near)) / share - log) * 2 / (1 - share)
    root = np.sqrt(squared)
    # Near the centre the deviance is lost in rounding, and the slope is that of the log itself.
    slope = np.minimum((np.abs(rise) / (1 + both) + 1e-5) / (root + 1e-5), 1e9)
    np.copysign(root, log, out=root)
    return root * steepness + (shift - bend * root) / (1 + squared / 54), slope * gain * steepness
