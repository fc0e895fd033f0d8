"""Special functions that the families share. SciPy is imported on first use, as it is slow to load."""

from types import ModuleType

import numpy as np

from shrinkwise.core.arrays import Array, Values

# From here on, Stirling's formula with five terms of its remainder is good to 10⁻¹².
_STIRLING_FROM = 8
# Under this, a plain difference of log Γ is as good; and on this few numbers it is the quicker.
_PLAIN_UNDER, _PLAIN_SIZE = 1000, 2000


def special() -> ModuleType:
    import scipy.special

    return scipy.special


def log_rising(start: Values, steps: Values) -> Array:
    """log Γ(start + steps) − log Γ(start), without the cancellation that a narrow prior would cause."""
    end = np.add(start, steps)
    if end.size < _PLAIN_SIZE and np.less(start, _PLAIN_UNDER).all():
        return special().gammaln(end) - special().gammaln(start)
    if not np.less(start, _STIRLING_FROM).any():
        return _by_stirling(start, steps, end)
    rising = _by_stirling(start + _STIRLING_FROM, steps, end + _STIRLING_FROM)
    rising -= np.log(_eight_factors(end) / _eight_factors(start))
    return rising


def _by_stirling(start: Values, steps: Values, end: Values) -> Array:
    # A plain logarithm takes half the time, and its error is multiplied only by `start`.
    rising: Array = np.log(end / start) if np.less(start, _PLAIN_UNDER).all() else np.log1p(steps / start)
    rising *= end - 0.5
    rising += steps * (np.log(start) - 1)
    rising += _stirling_remainder(end)
    rising -= _stirling_remainder(start)
    return rising


def _stirling_remainder(x: Values) -> Values:
    """Stieltjes' continued fraction."""
    return 1 / 12 / (x + 1 / 30 / (x + 53 / 210 / (x + 195 / 371 / (x + 22999 / 22737 / x))))


def _eight_factors(x: Values) -> Values:
    """x(x + 1)…(x + 7). Factors are paired from the ends, twice. Past the cap, steps are lost in rounding."""
    x = np.minimum(x, 1e25)
    pair = (x + 7) * x
    four = (pair + 12) * pair
    return (four + (4 * pair + 60)) * four
