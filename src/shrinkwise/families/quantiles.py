"""Beta and gamma quantiles for many rows at once. SciPy's would cost more than all the rest.

Both are quantiles of a ratio of gamma variables with shapes a and b, where a lone gamma has b = ∞. The log
of that ratio, less log(a/b) and divided by width = √(1/a + 1/b), is a smooth function of the width and of a's
share in it. So one small table serves every shape, to within 10⁻³ standard deviations.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.families.special import special

_WORTH_A_TABLE = 4096
_WIDEST = 1.5
_WIDTHS, _SHARES = 72, 128


def beta_quantile(a: Values, b: Values, probability: Values) -> Array:
    return _quantile(a, b, probability, special().betaincinv, lambda a, b, step: a / (a + b * np.exp(-step)))


def gamma_quantile(shape: Values, probability: Values) -> Array:
    def exact(a: Values, b: Values, probability: Values) -> Array:
        return special().gammaincinv(a, probability)

    return _quantile(shape, np.inf, probability, exact, lambda a, b, step: a * np.exp(step))


def _quantile(
    a: Values, b: Values, probability: Values, exact: Callable[..., Array], undo: Callable[..., Array]
) -> Array:
    if np.ndim(probability) or np.size(a) < _WORTH_A_TABLE or not 1e-3 < probability < 1 - 1e-3:
        return exact(a, b, probability)
    a, b = np.broadcast_arrays(a, b)
    squared = 1 / a + 1 / b
    width = np.sqrt(squared)
    found = undo(a, b, width * _look_up(_table(float(probability)), width / _WIDEST, 1 / (a * squared)))
    beyond = ~(width < _WIDEST)
    found[beyond] = exact(a[beyond], b[beyond], probability)
    return found


@lru_cache(maxsize=16)
def _table(probability: float) -> Array:
    width = np.maximum(np.linspace(0, _WIDEST, _WIDTHS + 1), 1e-4)[:, None]
    share = np.clip(np.linspace(0, 1, _SHARES + 1), 1e-5, 1 - 1e-5)
    a, b = 1 / (share * width**2), 1 / ((1 - share) * width**2)
    odds = special().betaincinv(a, b, probability) / special().betaincinv(b, a, 1 - probability)
    return np.log(odds * b / a) / width


def _look_up(table: Array, down: Array, across: Array) -> Array:
    """Interpolate bilinearly, at positions from 0 to 1."""
    down, across = np.fmin(down, 1 - 1e-12) * _WIDTHS, np.fmin(across, 1 - 1e-12) * _SHARES
    row, column = down.astype(np.intp), across.astype(np.intp)
    corner, across = row * (_SHARES + 1) + column, across - column
    upper, lower = (
        table.take(at) * (1 - across) + table.take(at + 1) * across for at in (corner, corner + _SHARES + 1)
    )
    return upper + (down - row) * (lower - upper)
