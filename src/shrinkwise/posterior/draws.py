"""Two ways to draw a row from its own posterior, given an error that it shares with other rows."""

from collections.abc import Callable

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.families import Family
from shrinkwise.families.special import special
from shrinkwise.posterior.skewed import conjugate_skewness, from_normal, to_normal

# The ends of a 95% interval are among them.
_SCORES = np.linspace(-3.92, 3.92, 41)
_MOST_SHARED = 0.9
MOST_SHARED_BY_PART = 0.98
"""A mixture's parts match the error of their target only roughly, so each keeps a little of its own."""


def by_parts(
    family: Family,
    parts: tuple[Array, Array, Array],
    rng: np.random.Generator,
    shared: Array,
    shared_variance: Array,
) -> Array:
    """Pick a part for each of `shared`, which is draws × rows; `parts` are weights, means and variances.

    The shared error takes the place of as much of the part's own, on a scale where the part is normal.
    """
    weights, means, variances = parts
    if len(weights) > 1:
        chance, cell = rng.random(shared.shape, np.float32), np.zeros(shared.shape, np.int16)
        for reached in np.cumsum(weights[:-1], 0, np.float32):
            cell += chance >= reached
        at = cell * np.intp(shared.shape[1]) + np.arange(shared.shape[1])
        means, variances = means.take(at), variances.take(at)
    own = family.draw(rng, np.broadcast_to(means, shared.shape), np.broadcast_to(variances, shared.shape))
    if not shared_variance.any():
        return own
    whole = np.maximum(variances, shared_variance / (MOST_SHARED_BY_PART if len(weights) > 1 else 1))
    sd, kept, common = np.sqrt(variances), np.sqrt(1 - shared_variance / whole), shared / np.sqrt(whole)
    if family.has_constant_variance:
        return means + kept * (own - means) + sd * common
    skewness, (low, high) = conjugate_skewness(family, means, variances), family.range
    drawn = means + sd * from_normal(kept * to_normal((own - means) / sd, skewness)[0] + common, skewness)
    return np.where((low < drawn) & (drawn < high), drawn, own)


def by_quantiles(
    quantiles: Callable[..., list[Array]],
    variance: Array,
    rng: np.random.Generator,
    shared: Array,
    shared_variance: Array,
) -> Array:
    """A normal copula, which suits any shape but costs more. Many draws are read from a table."""
    table = np.array(quantiles(*special().ndtr(_SCORES))) if len(shared) > len(_SCORES) else None
    if table is not None:
        # Only the part of a row's variance that is linear in its score makes it covary with others.
        density = np.exp(-(_SCORES**2) / 2)
        variance = np.square(density * _SCORES / density.sum() @ (table - table[len(table) // 2]))
    # A very skewed row can't covary as much as is asked, short of moving in lockstep with the others.
    whole = np.maximum(variance, shared_variance / _MOST_SHARED) + np.finfo(float).tiny
    own = rng.standard_normal(shared.shape)
    scores = np.sqrt(1 - shared_variance / whole) * own + shared / np.sqrt(whole)
    if table is None:
        return np.array(quantiles(*special().ndtr(scores)))
    place = np.clip((scores - _SCORES[0]) / (_SCORES[1] - _SCORES[0]), 0, len(_SCORES) - 1 - 1e-9)
    below = place.astype(np.intp)
    lower, upper = (np.take_along_axis(table, below + step, 0) for step in (0, 1))
    return lower + (place - below) * (upper - lower)
