"""Student's t as two normal parts: a core, and a rarer one that is wider.

The two have the t's quartiles and its 95% interval, so allowing for an estimated variance adds one part.
"""

from functools import cache

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.families.special import special

_FEWEST_DF, _STEPS = 0.5, 1024


def student_parts(df: Array) -> tuple[Array, Array, Array]:
    """The wide part's weight, the core's variance, and the wide part's."""
    place = np.sqrt(_FEWEST_DF / np.maximum(df, _FEWEST_DF)) * _STEPS
    below = np.minimum(place.astype(np.intp), _STEPS - 1)
    weight, core, wide = (each.take(below) + (place - below) * np.diff(each).take(below) for each in _table())
    return weight, core, wide


@cache
def _table() -> tuple[Array, Array, Array]:
    """Against 1/√df. Given the wide part, the quartile fixes the core; bisection then matches the tail."""
    df, ndtr = _FEWEST_DF / np.maximum(np.linspace(0, 1, _STEPS + 1), 1e-4) ** 2, special().ndtr
    weight, quartile, end = 1.5 / (df + 5), special().stdtrit(df, 0.75), special().stdtrit(df, 0.975)
    low, high = np.ones(len(df)), 2 * end
    for _ in range(40):
        wide = (low + high) / 2
        core = quartile / special().ndtri((0.75 - weight * ndtr(quartile / wide)) / (1 - weight))
        too_narrow = weight * ndtr(end / wide) + (1 - weight) * ndtr(end / core) > 0.975
        low, high = np.where(too_narrow, wide, low), np.where(too_narrow, high, wide)
    return weight, core**2, wide**2
