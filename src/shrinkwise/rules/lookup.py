"""A mixture rule for many normal rows, read from tables instead of summed over parts."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Mask
from shrinkwise.core.design import Design
from shrinkwise.core.rows import Rows
from shrinkwise.core.storage import stored
from shrinkwise.rules.base import Description
from shrinkwise.rules.centre import Centre, Place
from shrinkwise.rules.mixture import MixtureRule

_RATIO_STEP, _RESIDUAL_STEP = 0.15, 0.015
# In standard errors.
_FAR = 6


def _guess(gap: Array, noise: Array, ratio: Array, far: Mask | bool) -> tuple[Array, Array]:
    """A simple rule's estimate and se: that of a normal prior for a near row, and the raw one for a far row.

    The tables hold departures from it in units of its se, so they stay small at any precision and distance.
    """
    kept = np.where(far, 1, 1 / (1 + ratio))
    return kept * gap, np.sqrt(kept * noise)


@dataclass(frozen=True)
class _Reader:
    """Where some rows fall in the tables."""

    rows: Rows
    place: Place
    guess: Array
    se: Array
    corner: Codes
    down: Array
    across: Array

    def read(self, table: Array) -> Array:
        """Interpolate a table whose axes are near or far, ratio and residual."""

        def along(start: int) -> Array:
            left = table.ravel()[start:].take(self.corner)
            return left + self.across * (table.ravel()[start + 1 :].take(self.corner) - left)

        above = along(0)
        return above + self.down * (along(table.shape[2]) - above)

    def patch(self, columns: list[Array], exact: Callable[[Rows], Iterable[Array]]) -> list[Array]:
        """Work out the rows that are beyond the tables."""
        outside = (np.minimum(self.down, self.across) < 0) | (np.maximum(self.down, self.across) > 1)
        if len(at := np.flatnonzero(outside)):
            for column, values in zip(columns, exact(self.rows[at]), strict=True):
                column[at] = values
        return columns


@stored("lookup")
@dataclass(frozen=True, kw_only=True)
class LookupRule(MixtureRule):
    """About one centre, a normal row's posterior depends on two numbers alone, which index the tables."""

    ratios: tuple[float, float]
    """The tables' range in log(noise/variance)."""
    residuals: tuple[float, float]
    """Their range in arsinh(z/2), where z is the residual in standard errors."""

    def estimate(self, rows: Rows) -> Array:
        at = self._reader(rows)
        estimate = at.guess + at.se * at.read(self._estimates)
        return at.patch([estimate], lambda rest: [MixtureRule.estimate(self, rest)])[0]

    def describe(self, rows: Rows) -> Description:
        at, shape = self._reader(rows), self.shapes[0]
        variance, shrinkage = (at.se * at.read(self._descriptions[0])) ** 2, at.read(self._descriptions[1])
        columns = [
            np.sqrt(variance + shrinkage**2 * self.centres[0].doubt(rows)),
            at.place.linear + np.sqrt(at.place.variance) * (shape.weights @ shape.means),
            shrinkage,
            variance / (self.caution * rows.noise),
        ]
        return Description(*at.patch(columns, lambda rest: vars(MixtureRule.describe(self, rest)).values()))

    def interval(self, rows: Rows, level: float) -> tuple[Array, Array]:
        if level not in self._intervals:
            self._intervals[level] = list(map(self._departures, self._unit.interval(self._grid, level)))
        at = self._reader(rows)
        lower, upper = (at.se * at.read(table) for table in self._intervals[level])
        reach = NormalDist().inv_cdf((1 + level) / 2) * at.read(self._descriptions[1])
        half = np.sqrt(((upper - lower) / 2) ** 2 + reach**2 * self.centres[0].doubt(rows))
        middle = at.guess + (upper + lower) / 2
        ends = at.patch([middle - half, middle + half], lambda rest: MixtureRule.interval(self, rest, level))
        return ends[0], ends[1]

    def _reader(self, rows: Rows) -> _Reader:
        noise, place = rows.noise, self.centres[0].locate(rows)
        gap, ratio = rows.value - place.linear, noise / place.variance
        z = gap / np.sqrt(noise)
        down = (np.log(ratio) - self.ratios[0]) / _RATIO_STEP
        across = (np.arcsinh(z / 2) - self.residuals[0]) / _RESIDUAL_STEP
        height, width = map(len, self._axes)
        row, column = down.clip(0, height - 2).astype(np.intp), across.clip(0, width - 2).astype(np.intp)
        far = np.abs(z) > _FAR
        shift, se = _guess(gap, noise, ratio, far)
        corner = (far * height + row) * width + column
        return _Reader(rows, place, place.linear + shift, se, corner, down - row, across - column)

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
        centre = Centre.at_offset(replace(terms, follows_target=False, origin=0.0), 1.0)
        return MixtureRule((centre,), self.shapes, caution=self.caution)

    @cached_property
    def _guesses(self) -> list[tuple[Array, Array]]:
        return [_guess(self._grid.value, self._grid.noise, self._grid.noise, far) for far in (False, True)]

    @cached_property
    def _estimates(self) -> Array:
        return self._departures(self._unit.estimate(self._grid))

    @cached_property
    def _descriptions(self) -> tuple[Array, Array]:
        found = self._unit.describe(self._grid)
        return self._table([found.se / se for _, se in self._guesses]), self._table([found.shrinkage] * 2)

    @cached_property
    def _intervals(self) -> dict[float, list[Array]]:
        return {}

    def _departures(self, values: Array) -> Array:
        return self._table([(values - guess) / se for guess, se in self._guesses])

    def _table(self, halves: list[Array]) -> Array:
        return np.array(halves).reshape(2, *map(len, self._axes))
