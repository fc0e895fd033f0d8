"""Beta and gamma quantiles for many rows at once. SciPy's would cost more than all the rest.

Both are quantiles of a ratio of gamma variables with shapes a and b, where a lone gamma has b = ∞. The log
of that ratio, less log(a/b) and divided by width = √(1/a + 1/b), is a smooth function of the width and of a's
share in it. So one small table serves every shape, to within 10⁻³ standard deviations.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.core.lattice import Axis, Lattice
from shrinkwise.families.special import special

_WORTH_A_TABLE = 4096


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
    (step,), beyond = _table(float(probability)).read((width, 1 / (a * squared)), [0])
    found = undo(a, b, width * step)
    found[beyond] = exact(a[beyond], b[beyond], probability)
    return found


@lru_cache(maxsize=16)
def _table(probability: float) -> Lattice:
    def steps(width: Array, share: Array) -> tuple[Array, float]:
        width, share = np.maximum(width, 1e-4), np.clip(share, 1e-5, 1 - 1e-5)
        a, b = 1 / (share * width**2), 1 / ((1 - share) * width**2)
        odds = special().betaincinv(a, b, probability) / special().betaincinv(b, a, 1 - probability)
        return np.log(odds * b / a)[None] / width, np.inf

    return Lattice(steps, (Axis.spanning(0, 1.5, 72), Axis.spanning(0, 1, 128)), 1)
