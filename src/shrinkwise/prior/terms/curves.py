"""What numeric covariates explain beyond a straight line: a curve in each, and a surface in them all."""

from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.design import Design
from shrinkwise.core.rows import Rows
from shrinkwise.core.storage import stored
from shrinkwise.posterior.shared import Loadings

# The columns of this many rows stay in a core's cache.
_BLOCK_ROWS = 1024
# Rows whose fingerprints are closer than this differ only by rounding.
ROUNDING = 2.0**-36


def standardised(design: Design, rows: Rows) -> Array:
    """The numeric covariates that have a column, as covariates × rows."""
    assert rows.covariates is not None
    return ((rows.covariates.numbers - design.mean)[:, design.kept] / design.sd[design.kept]).T


def fingerprints(columns: Array) -> Array:
    """A number for each row that tells it from any other, if the columns have a scale near 1."""
    return np.sin(np.arange(1, len(columns) + 1)) @ columns


@stored("curve basis")
@dataclass(frozen=True)
class Basis:
    """Smooth functions of standardised covariates, each of which is first given a position from 0 to 1."""

    knots: tuple[Array, ...]
    positions: tuple[Array, ...]
    """At the knots. Between them a position is interpolated, and beyond them it stays put."""
    waves: int
    """How many cosines each covariate has."""
    stretch: Array
    """What each position is multiplied by, before distances are measured."""
    centres: Array
    """Of the Gaussian bumps that make up the surface, as bumps × covariates."""

    def place(self, numbers: Array) -> Array:
        return np.array(list(map(np.interp, numbers, self.knots, self.positions)))

    def columns(self, positions: Array) -> Array:
        """Every covariate's first cosine, every second one and so on, then the bumps; as columns × rows."""
        cosines = [np.ones_like(positions), np.cos(np.pi * positions)]
        while len(cosines) <= self.waves:
            cosines.append(2 * cosines[1] * cosines[-1] - cosines[-2])
        return np.vstack([*cosines[1:], self.bumps(positions)])

    def bumps(self, positions: Array) -> Array:
        points, centres = positions * self.stretch[:, None], self.centres * self.stretch
        exponent = centres @ points
        exponent -= np.square(points).sum(axis=0) / 2
        exponent -= np.square(centres).sum(axis=1, keepdims=True) / 2
        return np.exp(exponent, out=exponent)


@stored("curves")
@dataclass(frozen=True)
class Curves:
    """An effect on the link scale that has no straight-line part, so that `coefficients` keep all of that.

    Beyond the range of a covariate it stays as it was at the edge, and grows less certain.
    """

    design: Design
    basis: Basis
    weights: Array
    """Turns 1, the covariates and the basis into the effect, then its loadings on independent errors."""
    other_variance: float
    """The mean variance of the errors that have no loading."""
    mean_square: float
    """Of the effect, over the rows that it was fitted to."""
    value_unit: float
    seen: Array
    """The sorted fingerprints of those rows."""
    left_out: Array
    """For each of them, the effect and its variance as fitted without it."""

    def predict(self, rows: Rows) -> tuple[Array, Array]:
        """Each row's effect, in which its own value had no part, and the variance of that."""
        numbers = standardised(self.design, rows)
        found = self._find(numbers, rows.value)
        (effect, variance), new = self.left_out[:, found], np.flatnonzero(found < 0)
        for start in range(0, len(new), _BLOCK_ROWS):
            at = new[start : start + _BLOCK_ROWS]
            fitted = self._evaluate(numbers[:, at])
            effect[at], variance[at] = fitted[0], np.square(fitted[1:]).sum(axis=0) + self.other_variance
        return effect, variance

    def shared_error(self, rows: Rows) -> Loadings:
        numbers = standardised(self.design, rows)
        return Loadings(np.hstack([self._evaluate(numbers[:, at])[1:] for at in rows.slices(_BLOCK_ROWS)]).T)

    def _find(self, numbers: Array, value: Array) -> Codes:
        prints = fingerprints(np.vstack([numbers, value / self.value_unit]))
        found = np.searchsorted(self.seen, prints - ROUNDING).clip(max=len(self.seen) - 1)
        return np.where(np.abs(self.seen[found] - prints) <= ROUNDING, found, -1)

    def _evaluate(self, numbers: Array) -> Array:
        """The effect, then its loadings. The last is for a slope beyond the edge, of unknown sign."""
        inside = np.clip(numbers, *np.array([knots[[0, -1]] for knots in self.basis.knots]).T[:, :, None])
        columns = np.vstack([np.ones(inside.shape[1]), inside, self.basis.columns(self.basis.place(inside))])
        beyond = np.sqrt(self.mean_square) * np.abs(numbers - inside).sum(axis=0)
        return np.vstack([self.weights @ columns, beyond])
