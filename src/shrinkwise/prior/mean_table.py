"""Posterior means of many normal rows, read from a table instead of summed over a prior's parts."""

from dataclasses import replace

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.prior.mixture import Prior
from shrinkwise.prior.shape import Location

# The axes are log(noise/variance), and z/(|z| + _BEND) for a residual of z standard errors.
_RATIO_STEP, _HEIGHT, _WIDTH, _BEND = 0.125, 401, 801, 8.0
# Beyond so many standard deviations from the prior's mean, interpolation would be too coarse.
_FAR = 8


class MeanTable:
    """About one predictor, a normal row's posterior mean depends on two numbers alone.

    The table holds its departure from that under a normal prior, in standard errors, which is small and
    smooth at any precision. Each line is worked out when a row first needs it.
    """

    def __init__(self, prior: Prior) -> None:
        (component,) = prior.components
        if (tail := component.tail) is not None:
            component = replace(component, tail=replace(tail, variance=tail.variance / component.variance))
        self.prior = Prior((component,))
        """In units of its own variance."""
        self._lines: Array = np.empty((_HEIGHT, _WIDTH))
        self._is_filled = np.zeros(_HEIGHT, bool)

    @staticmethod
    def suits(prior: Prior) -> bool:
        return len(prior.components) == 1 and prior.family.has_constant_variance

    def read(self, value: Array, own_noise: Array, at: Location) -> Array:
        """NaN for a row that is beyond the table."""
        offset_variance = at.offset_variance
        if np.ndim(offset_variance) and self.prior.components[0].shape.has_rough_noise:
            return np.full(len(value), np.nan)
        gap, noise = value - at.linear, own_noise + offset_variance
        se, ratio = np.sqrt(noise), noise / at.variance
        down = np.log(ratio) / _RATIO_STEP + _HEIGHT // 2
        across = (gap / (np.abs(gap) + _BEND * se) + 1) * (_WIDTH // 2)
        line, column = down.clip(0, _HEIGHT - 2).astype(np.intp), across.clip(0, _WIDTH - 2).astype(np.intp)
        self._fill(line.min(), line.max() + 2)
        down -= line
        across -= column
        corner, table = line * _WIDTH + column, self._lines.ravel()
        above, below = (
            _between(table[i:].take(corner), table[i + 1 :].take(corner), across) for i in (0, _WIDTH)
        )
        kept = 1 / (1 + ratio)
        error = gap * (1 - kept) - se * np.sqrt(kept) * _between(above, below, down)
        return value - (error * (own_noise / noise) if np.ndim(offset_variance) else error)

    def _fill(self, start: int, stop: int) -> None:
        for line in start + np.flatnonzero(~self._is_filled[start:stop]):
            ratio = np.exp((line - _HEIGHT // 2) * _RATIO_STEP)
            bent, kept = np.linspace(-1, 1, _WIDTH) * (1 - 1e-9), 1 / (1 + ratio)
            gap = np.sqrt(ratio) * _BEND * bent / (1 - np.abs(bent))
            update = self.prior.update(gap, np.full(_WIDTH, ratio), [Location(0.0, 1.0)])
            departure = (np.vecdot(update.weights, update.means, axis=0) - kept * gap) / np.sqrt(kept * ratio)
            is_inside = (gap**2 * kept < _FAR**2) & (0 < line < _HEIGHT - 1)
            self._lines[line], self._is_filled[line] = np.where(is_inside, departure, np.nan), True


def _between(first: Array, second: Array, share: Array) -> Array:
    second -= first
    second *= share
    second += first
    return second
