"""Posterior means of many normal rows, read from a table instead of summed over a prior's parts."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.prior.mixture import Prior
from shrinkwise.prior.shape import Location

# In standard errors. A row that is further from the prior's mean is measured from its own value.
_FAR = 6


@dataclass(frozen=True)
class Axis:
    """Evenly spaced nodes. Only the cells between the inner ones are used."""

    start: float
    step: float
    size: int

    @property
    def nodes(self) -> Array:
        return self.start + self.step * np.arange(self.size)

    def locate(self, position: Array) -> tuple[Codes, Array]:
        """The node before each position, and the share of the way to the next. Overwrites `position`."""
        position -= self.start
        position *= 1 / self.step
        node = position.clip(0, self.size - 2).astype(np.intp)
        position -= node
        return node, position


@dataclass(frozen=True)
class TableAxes:
    """A model keeps them: under a prior with sharp peaks, its estimates depend on where the nodes are."""

    ratio: Axis = Axis(-25, 0.125, 401)
    """log(noise/variance)."""
    residual: Axis = Axis(-7.5, 0.0125, 1201)
    """arsinh(z/2), for a residual of z standard errors."""


class MeanTable:
    """About one predictor, a normal row's posterior mean depends on two numbers alone.

    The table holds its departure from that under a normal prior, or for a far row from the value itself, in
    standard errors. That is small and smooth at any precision. Each line is worked out when a row needs it.
    """

    def __init__(self, prior: Prior, axes: TableAxes) -> None:
        (component,) = prior.components
        if (tail := component.tail) is not None:
            component = replace(component, tail=replace(tail, variance=tail.variance / component.variance))
        self.prior = Prior((component,))
        """In units of its own variance."""
        self.axes = axes
        self._lines: Array = np.empty((axes.ratio.size, axes.residual.size, 2))
        """For near rows and for far ones."""
        self._is_filled = np.zeros(axes.ratio.size, bool)

    @staticmethod
    def suits(prior: Prior) -> bool:
        return len(prior.components) == 1 and prior.parts > 1 and prior.family.has_constant_variance

    def read(self, value: Array, own_noise: Array, at: Location) -> Array:
        """NaN for a row that is beyond the table."""
        offset_variance = at.offset_variance
        if np.ndim(offset_variance) and self.prior.components[0].shape.has_rough_noise:
            return np.full(len(value), np.nan)
        gap, noise = value - at.linear, own_noise + offset_variance
        se, ratio = np.sqrt(noise), noise / at.variance
        half_z, width = 0.5 * gap / se, self.axes.residual.size
        line, down = self.axes.ratio.locate(np.log(ratio))
        column, across = self.axes.residual.locate(np.arcsinh(half_z))
        self._fill(line.min(), line.max() + 2)
        is_far = np.abs(half_z) > _FAR / 2
        corner, table = 2 * (line * width + column) + is_far, self._lines.ravel()
        above, below = (
            _between(table[i:].take(corner), table[i + 2 :].take(corner), across) for i in (0, 2 * width)
        )
        ratio *= ~is_far
        kept = 1 / (1 + ratio)
        error = gap * (1 - kept) - se * np.sqrt(kept) * _between(above, below, down)
        return value - (error * (own_noise / noise) if np.ndim(offset_variance) else error)

    def _fill(self, start: int, stop: int) -> None:
        for line in start + np.flatnonzero(~self._is_filled[start:stop]):
            ratio = np.exp(self.axes.ratio.nodes[line])
            gap = np.sqrt(ratio) * 2 * np.sinh(self.axes.residual.nodes)
            update = self.prior.update(gap, np.full(len(gap), ratio), [Location(0.0, 1.0)])
            mean, kept = (update.weights * update.means).sum(axis=0), np.array([[1 / (1 + ratio)], [1]])
            departures = (mean - kept * gap) / np.sqrt(kept * ratio)
            departures[:, [0, -1] if 0 < line < len(self._lines) - 1 else slice(None)] = np.nan
            self._lines[line], self._is_filled[line] = departures.T, True


def _between(first: Array, second: Array, share: Array) -> Array:
    second -= first
    second *= share
    second += first
    return second
