"""Special functions that the families share. SciPy is imported on first use, as it is slow to load."""

from types import ModuleType

import numpy as np

from shrinkwise.core.arrays import Array, Values

# From here on, Stirling's series to x⁻⁵ is good to 10⁻¹³.
_STIRLING_FROM = 30


def special() -> ModuleType:
    import scipy.special

    return scipy.special


def log_rising(start: Values, steps: Values) -> Array:
    """log Γ(start + steps) − log Γ(start), without the cancellation that a narrow prior would cause."""
    small = np.less(start, _STIRLING_FROM)
    if small.all():
        return special().gammaln(start + steps) - special().gammaln(start)
    if small.any():
        start, steps, small = np.broadcast_arrays(start, steps, small)
        result = np.empty(start.shape)
        for part in (small, ~small):
            result[part] = log_rising(start[part], steps[part])
        return result
    end = start + steps
    leading = (start - 0.5) * np.log1p(steps / start) + steps * (np.log(end) - 1)
    return leading + (_stirling_remainder(end) - _stirling_remainder(start))


def _stirling_remainder(x: Values) -> Values:
    inverse = 1 / x
    square = inverse * inverse
    return inverse * (1 / 12 - square * (1 / 360 - square / 1260))
