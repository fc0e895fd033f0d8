"""Quantiles of many mixtures at once.

SciPy's distribution functions would cost far more than all the rest of a fit. So each part is given a normal
score in closed form, and the search adds up an approximation to Φ in single precision.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from shrinkwise.core.arrays import Array, Codes, Values
from shrinkwise.core.newton import find_roots
from shrinkwise.families import NormalFamily

Cells: TypeAlias = NDArray[np.floating[Any]]
"""Parts × rows."""
Score: TypeAlias = Callable[..., tuple[Cells, Cells]]
"""Given a point for each row, then the parts' parameters: each part's normal score there, and its slope."""

LEAST_TAIL = 2e-4
"""The approximation to Φ is good to 1% of any tail beyond this."""
_DENSITY_AT_CLIP, _TAIL_AT_CLIP = np.exp(np.float32(-18)), 2.5e-9


def single(cells: Values) -> Cells:
    return np.ascontiguousarray(cells, np.float32)


def add_up(weights: Cells, cells: Cells) -> Any:
    return np.einsum("ij,ij->j", weights, cells)


def quick_survival(weights: Cells, scores: Cells) -> Array:
    """1 − Φ, summed over the parts. It keeps its relative precision where it is small."""
    odds = _half_log_odds(scores)[0]
    odds *= 2
    np.exp(odds, out=odds)
    odds += 1
    tails = add_up(weights, np.reciprocal(odds, out=odds)).astype(float)
    return np.clip(tails - _TAIL_AT_CLIP, 0, 1)


def _half_log_odds(scores: Cells) -> tuple[Cells, Cells]:
    """Half the log odds of Φ(z), as a polynomial fitted to give Φ to 10⁻⁴; and the clipped z²."""
    z = np.clip(scores, -6, 6, dtype=np.float32)
    squares = z * z
    inner = squares * -0.000371891
    inner += 0.0371133
    inner *= squares
    inner += 0.797447
    inner *= z
    return inner, squares


def first_guess(weights: Cells, offsets: Cells, variances: Cells, probability: Values) -> Array:
    """Cornish and Fisher's first correction, for a mixture with mean 0 and variance 1."""
    skewness = np.clip(add_up(weights, offsets * (offsets * offsets + 3 * variances)), -2, 2).astype(float)
    z = NormalFamily().quantile(probability, 0, 1)
    return z + skewness * (z * z - 1) / 6


def quick_quantile(
    score: Score, weights: Cells, parameters: tuple[Cells, ...], probability: Values, guess: Array
) -> Array:
    """Newton's method on the log odds, along an axis on which each mixture's sd is about 1."""
    wanted = np.broadcast_to(np.arctanh(2 * probability - 1), len(guess))

    def gap(x: Array, which: Codes) -> tuple[Array, Array]:
        every = len(which) == len(guess)
        weight, *rest = (each if every else each.take(which, axis=1) for each in (weights, *parameters))
        scores, slopes = score(x, *rest)
        signed, density = _half_log_odds(scores)
        np.tanh(signed, out=signed)
        density *= -0.5
        np.exp(density, out=density)
        density -= _DENSITY_AT_CLIP
        density *= slopes
        reached = np.clip(add_up(weight, signed).astype(float), -1 + 1e-7, 1 - 1e-7)
        slope = add_up(weight, density) * (2 / np.pi) ** 0.5 / (1 - reached * reached)
        return np.arctanh(reached) - wanted[which], slope

    # Most rows need no safeguard, nor a look at where their last small step has landed.
    found, left = guess.copy(), np.flatnonzero(np.isfinite(guess))
    for _ in range(4):
        value, slope = gap(found[left], left)
        step = value / slope
        found[left] -= np.clip(step, -1, 1)
        left = left[~((np.abs(value) < 0.03) & (np.abs(step) < 0.05) & (np.abs(value * step) < 5e-4))]
        if not len(left):
            return found
    start = np.nan_to_num(found[left])
    found[left] = find_roots(lambda x, which: gap(x, left[which]), start, "the quantiles", tolerance=3e-4)
    return found


def exact_quantile(cdf: Callable[[Array, Codes], Array], probability: Array, guess: Array) -> Array:
    """The same along the same axis, for the rows that need the true distribution function."""

    def log_odds(chance: Array) -> Array:
        chance = np.clip(chance, 1e-300, 1 - 1e-16)
        return np.log(chance / (1 - chance))

    wanted = log_odds(probability)

    def gap(x: Array, which: Codes) -> tuple[Array, Array]:
        value, slope = log_odds(cdf(x, which)) - wanted[which], np.ones(len(x))
        far = np.flatnonzero(np.abs(value) > 2e-3)
        slope[far] = (log_odds(cdf(x[far] + 1e-4, which[far])) - wanted[which[far]] - value[far]) / 1e-4
        return value, slope

    return find_roots(gap, guess, "the quantiles", tolerance=2e-3)
