"""Tails and quantiles of many mixtures at once, from each part's normal score.

SciPy's distribution functions would cost far more than all the rest of a fit. So each part is given a score
in closed form, and an approximation to Φ is added up in single precision.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from shrinkwise.core.arrays import Array, Codes, Values
from shrinkwise.core.newton import find_roots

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
    return cells[0] if len(weights) == 1 else np.einsum("ij,ij->j", weights, cells)


def quick_survival(weights: Cells, scores: Cells) -> Array:
    """1 − Φ, summed over the parts. It keeps its relative precision where it is small."""
    tails = 1 / (1 + np.exp(2 * _half_log_odds(scores)[0]))
    return np.clip(add_up(weights, tails).astype(float) - _TAIL_AT_CLIP, 0, 1)


def _half_log_odds(scores: Cells) -> tuple[Cells, Cells]:
    """Half the log odds of Φ(z), as a polynomial fitted to give Φ to 10⁻⁴; and the clipped z²."""
    z = np.clip(scores, -6, 6, dtype=np.float32)
    squares = z * z
    return ((squares * -0.000371891 + 0.0371133) * squares + 0.797447) * z, squares


def quick_quantile(
    weights: Cells, score: Score, parameters: Sequence[Cells], probability: Values, guess: Array
) -> Array:
    """Newton's method on the log odds, along an axis on which each mixture's sd is about 1."""
    wanted = np.broadcast_to(np.arctanh(2 * probability - 1), len(guess))

    def gap(x: Array, which: Codes) -> tuple[Array, Array]:
        every = len(which) == len(guess)
        weight, *rest = (each if every else each.take(which, axis=1) for each in (weights, *parameters))
        scores, slopes = score(single(x), *rest)
        signed, squares = _half_log_odds(scores)
        reached = np.clip(add_up(weight, np.tanh(signed, out=signed)).astype(float), -1 + 1e-7, 1 - 1e-7)
        density = add_up(weight, (np.exp(squares * -0.5) - _DENSITY_AT_CLIP) * slopes)
        return np.arctanh(reached) - wanted[which], density * (2 / np.pi) ** 0.5 / (1 - reached * reached)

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
