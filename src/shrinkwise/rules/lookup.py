"""A mixture rule for many normal rows, read from tables instead of summed over parts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.design import Design
from shrinkwise.core.rows import Rows
from shrinkwise.core.storage import stored
from shrinkwise.rules.base import Description
from shrinkwise.rules.centre import Centre
from shrinkwise.rules.mixture import MixtureRule

_RATIO_STEP = 0.15
_RESIDUAL_STEP = 0.015


@dataclass(frozen=True)
class _Position:
    """Where rows fall in the tables, and what the normal prior would say of them.

    The tables hold departures from that in units of its `se`, so they are accurate at any precision.
    """

    corner: Codes
    width: int
    down: Array
    across: Array
    outside: Codes
    centre: Array
    scale: Array
    estimate: Array
    se: Array

    def read(self, table: Array) -> Array:
        def along(start: int) -> Array:
            left = table[start:].take(self.corner)
            return left + self.across * (table[start + 1 :].take(self.corner) - left)

        above = along(0)
        return above + self.down * (along(self.width) - above)


@stored("lookup")
@dataclass(frozen=True, kw_only=True)
class LookupRule(MixtureRule):
    """About one centre, a normal row's posterior depends on two numbers alone, which index the tables.

    They are log(noise/variance) and arsinh(z/2), where z is the residual in standard errors.
    Rows beyond the tables are summed over the parts as usual.
    """

    ratios: tuple[float, float]
    residuals: tuple[float, float]

    def estimate(self, rows: Rows) -> Array:
        at = self._locate(rows)
        estimate = at.estimate + at.se * at.read(self._estimates)
        return _patched([estimate], at, rows, lambda far: [MixtureRule.estimate(self, far)])[0]

    def describe(self, rows: Rows) -> Description:
        at, shape = self._locate(rows), self.shapes[0]
        se, shrinkage = at.se * at.read(self._descriptions[0]), at.read(self._descriptions[1])
        columns = [
            np.sqrt(se**2 + shrinkage**2 * self.centres[0].doubt(rows)),
            at.centre + at.scale * (shape.weights @ shape.means),
            shrinkage,
            se**2 / (self.caution * self.steadying(rows).noise),
        ]
        return Description(
            *_patched(columns, at, rows, lambda far: [*vars(MixtureRule.describe(self, far)).values()])
        )

    def interval(self, rows: Rows, level: float) -> tuple[Array, Array]:
        if level not in self._intervals:
            self._intervals[level] = [self._departure(end) for end in self._unit.interval(self._grid, level)]
        at = self._locate(rows)
        lower, upper = map(at.read, self._intervals[level])
        middle, half = at.estimate + at.se * (upper + lower) / 2, at.se * (upper - lower) / 2
        doubt = (NormalDist().inv_cdf((1 + level) / 2) * at.read(self._descriptions[1])) ** 2
        half = np.sqrt(half**2 + doubt * self.centres[0].doubt(rows))
        ends = [middle - half, middle + half]
        lower, upper = _patched(ends, at, rows, lambda far: MixtureRule.interval(self, far, level))
        return lower, upper

    @cached_property
    def _axes(self) -> tuple[Array, Array]:
        ratios = np.arange(self.ratios[0], self.ratios[1] + 2 * _RATIO_STEP, _RATIO_STEP)
        return ratios, np.arange(self.residuals[0], self.residuals[1] + 2 * _RESIDUAL_STEP, _RESIDUAL_STEP)

    @cached_property
    def _grid(self) -> Rows:
        ratios, residuals = (axis.ravel() for axis in np.meshgrid(*self._axes, indexing="ij"))
        return Rows(2 * np.sinh(residuals) * np.exp(ratios / 2), np.exp(ratios))

    @cached_property
    def _unit(self) -> MixtureRule:
        """The same shape about a centre of exactly 0, with a variance of 1."""
        none = np.zeros(0)
        terms = replace(self.centres[0].terms, design=Design(), trend=None, biased_mean=none, biased_sd=none)
        centre = Centre(replace(terms, follows_target=False, origin=0.0), np.zeros(1), np.zeros((1, 1)), 1.0)
        return MixtureRule((centre,), self.shapes, caution=self.caution)

    @cached_property
    def _estimates(self) -> Array:
        return self._departure(self._unit.estimate(self._grid))

    @cached_property
    def _descriptions(self) -> tuple[Array, Array]:
        found = self._unit.describe(self._grid)
        return found.se * np.sqrt(1 + 1 / self._grid.noise), found.shrinkage

    @cached_property
    def _intervals(self) -> dict[float, list[Array]]:
        return {}

    def _departure(self, values: Array) -> Array:
        grid = self._grid
        return (values - grid.value / (1 + grid.noise)) * np.sqrt(1 + 1 / grid.noise)

    def _locate(self, rows: Rows) -> _Position:
        noise, place = self.steadying(rows).noise, self.centres[0].locate(rows)
        gap, ratio, se = rows.value - place.linear, noise / place.variance, np.sqrt(noise)
        down = (np.log(ratio) - self.ratios[0]) / _RATIO_STEP
        across = (np.arcsinh(gap / (2 * se)) - self.residuals[0]) / _RESIDUAL_STEP
        height, width = map(len, self._axes)
        row, column = (
            np.clip(x, 0, size - 2).astype(np.intp) for x, size in ((down, height), (across, width))
        )
        down, across, kept = down - row, across - column, 1 / (1 + ratio)
        outside = np.flatnonzero((np.minimum(down, across) < 0) | (np.maximum(down, across) > 1))
        normal = place.linear + kept * gap, se * np.sqrt(kept)
        return _Position(
            row * width + column, width, down, across, outside, place.linear, np.sqrt(place.variance), *normal
        )


def _patched(
    columns: list[Array], at: _Position, rows: Rows, exact: Callable[[Rows], Sequence[Array]]
) -> list[Array]:
    if len(at.outside):
        for column, values in zip(columns, exact(rows[at.outside]), strict=True):
            column[at.outside] = values
    return columns
