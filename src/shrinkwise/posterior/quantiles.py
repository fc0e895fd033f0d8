"""Probabilities and quantiles of mixtures of a family's conjugate distributions."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Selection, Values
from shrinkwise.core.newton import find_roots
from shrinkwise.families import Family, ScaledFamily
from shrinkwise.families.special import special
from shrinkwise.posterior.search import LEAST_TAIL, Cells, add_up, single
from shrinkwise.posterior.skewed import SkewedMixture

# Single precision can't resolve a part with less than this share of its row's variance.
_FINEST = 1e-9
# Up to these roughnesses, the score of a log ratio is good to 0.002 and to 0.0004 in probability.
_ROUGH_QUANTILE, _ROUGH_CDF = 3, 0.01
_WORTH_A_SCORE = 2**14


def mixture_cdf(family: Family, weights: Array, means: Array, variances: Array, x: Values) -> Array:
    """SciPy's incomplete beta and gamma functions are kept for the rows that need them."""
    low, high = family.range
    if means.size < _WORTH_A_SCORE or len(means) == 1 or not family.has_likelihood or low == -np.inf:
        return add_up(weights, family.cdf(x, means, variances))
    logs, (score, *parameters), roughness = _log_ratios(family, weights, means, variances)
    x = np.broadcast_to(x, len(roughness))
    standard = (np.log(x - low if high == np.inf else (x - low) / (high - x)) - logs.mean) / logs.sd
    found = add_up(weights, special().ndtr(score(single(standard), *parameters)[0], dtype=float))
    is_fine = (roughness < _ROUGH_CDF) & (logs.variances.min(axis=0) > 1e-6) & (abs(standard) < 1e3)
    at = np.flatnonzero(~is_fine)
    found[at] = add_up(weights[:, at], family.cdf(x[at], means[:, at], variances[:, at]))
    return found


def mixture_quantiles(
    family: Family, weights: Array, means: Array, variances: Array, wanted: Sequence[Values], exact: Values
) -> list[Array]:
    """Each `wanted` probability is a number, or has one for each row. `exact` rows take no short cut."""
    (low, high), is_normal = family.range, family.has_constant_variance or not family.has_likelihood
    if is_normal:
        parts, score, roughness = SkewedMixture.of(weights, means, variances), (), np.zeros(1)
    elif low > -np.inf:
        parts, score, roughness = _log_ratios(family, weights, means, variances)
    else:
        mirrored, opposites = ScaledFamily(family, 0, -1), [1 - each for each in wanted]
        return [-each for each in mixture_quantiles(mirrored, weights, -means, variances, opposites, exact)]
    exact = exact | (roughness > _ROUGH_QUANTILE) | (parts.variances.min(axis=0) < _FINEST)

    def value(x: Array, at: Selection) -> Array:
        x = parts.mean[at] + parts.sd[at] * x
        if is_normal:
            return x
        ratio = np.exp(np.clip(x, -800, 700))
        return low + (ratio if high == np.inf else (high - low) * (ratio / (1 + ratio)))

    def cdf(x: Array, at: Codes) -> Array:
        return add_up(weights[:, at], family.cdf(value(x, at), means[:, at], variances[:, at]))

    def quantile(probability: Values) -> Array:
        near = np.clip(probability, LEAST_TAIL, 1 - LEAST_TAIL)
        found = parts.search(near, *score)
        if len(hard := np.flatnonzero((exact | (near != probability)) & np.isfinite(found))):
            found[hard] = _refined(cdf, hard, np.broadcast_to(probability, len(found))[hard], found[hard])
        return np.clip(value(found, slice(None)), low, high)

    return list(map(quantile, wanted))


def _refined(cdf: Callable[[Array, Codes], Array], rows: Codes, probability: Array, guess: Array) -> Array:
    """Newton's method on the log odds of the true distribution function."""

    def log_odds(chance: Array) -> Array:
        chance = np.clip(chance, 1e-300, 1 - 1e-16)
        return np.log(chance / (1 - chance))

    def gap(x: Array, which: Codes) -> tuple[Array, Array]:
        reached, slope = log_odds(cdf(x, rows[which])), np.ones(len(x))
        value = reached - log_odds(probability[which])
        far = np.flatnonzero(np.abs(value) > 2e-3)
        slope[far] = (log_odds(cdf(x[far] + 1e-4, rows[which[far]])) - reached[far]) / 1e-4
        return value, slope

    return find_roots(gap, guess, "the quantiles", tolerance=2e-3)


def _log_ratios(
    family: Family, weights: Array, means: Array, variances: Array
) -> tuple[SkewedMixture, Any, Array]:
    """Each conjugate distribution but the normal is that of a ratio of gamma variables, with shapes a and b.

    The ratio is of a beta's odds, or of the distance from the end of the range. One shape may be infinite.
    This gives rough moments of its log, a score with its parameters, and each row's mean (1/a + 1/b)², which
    the score's error grows with.
    """
    (low, high), (_, v1, v2) = family.range, family.coefficients
    spread, height = family.spread_of(means, variances), np.maximum(means - low, 1e-300)
    over_a = max(v1 + 2 * v2 * low, 0) * spread / height
    if high < np.inf:
        odds = height / np.maximum(high - means, 1e-16 * (high - low))
        over_b, centres = over_a * odds, np.log(odds)
    else:
        over_b, centres = v2 * spread / (1 + v2 * spread), np.log(height / (1 + v2 * spread))
    squared = over_a + over_b
    squared, share = single(squared).clip(1e-24, 1e4), single(over_b / squared)
    logs = SkewedMixture.of(weights, centres + np.minimum(squared, 4) * (share - 0.5), squared)
    # Single precision needs the lesser share, and a part that is not too narrow; by then any is normal.
    width, sign = np.sqrt(squared), np.copysign(np.float32(1), 0.5 - share)
    share, lean = np.maximum(np.minimum(share, 1 - share), 1e-9), sign * np.maximum(width, 1e-3)
    gain, shift, bend = lean / width, lean * (1 - 2 * share) / 3, lean * (1 + 5 * share * (1 - share)) / 45
    parameters = gain * single(logs.sd), gain * single(centres - logs.mean), share, 1 / lean, shift, bend
    return logs, (_ratio_score, *parameters), add_up(logs.weights, np.minimum(squared, 20) ** 2)


def _ratio_score(
    x: Cells, gain: Cells, centre: Cells, share: Cells, steepness: Cells, shift: Cells, bend: Cells
) -> tuple[Cells, Cells]:
    """The signed root of the deviance, with the first correction of Temme's uniform expansion.

    `steepness` is 1/√(1/a + 1/b), and `share` is a/(a + b). The correction is damped far out, by constants
    that were fitted to the exact quantiles for shapes down to 0.3.
    """
    log = x * gain - centre
    near = np.minimum(log, 50)
    rise = np.expm1(near)
    both = share * rise
    squared = np.abs((np.log1p(both) + (log - near)) / share - log) * 2 / (1 - share)
    root = np.sqrt(squared)
    # Near the centre the deviance is lost in rounding, and the slope is that of the log itself.
    slope = np.minimum((np.abs(rise) / (1 + both) + 1e-5) / (root + 1e-5), 1e9)
    np.copysign(root, log, out=root)
    return root * steepness + (shift - bend * root) / (1 + squared / 54), slope * gain * steepness
