"""What numeric covariates explain beyond a straight line: a curve in each, and a surface in them all."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array, slices
from shrinkwise.core.design import Coefficients, Design
from shrinkwise.core.labels import Names
from shrinkwise.core.parallel import one_blas_thread
from shrinkwise.core.rows import Rows
from shrinkwise.posterior.shared import Loadings, RegressionError, Summed
from shrinkwise.prior.predictor import Predictor

# The columns of this many rows stay in a core's cache.
_BLOCK_ROWS = 1024
# Rows whose fingerprints are closer than this differ only by rounding.
ROUNDING = 2.0**-36


def standardised(design: Design, rows: Rows) -> Array:
    """The numeric covariates that have a column, as covariates × rows."""
    assert rows.covariates is not None
    return ((rows.covariates.numbers - design.mean)[:, design.kept] / design.sd[design.kept]).T


def blocks(numbers: Array) -> list[slice]:
    return slices(numbers.shape[1], _BLOCK_ROWS)


def fingerprints(columns: Array) -> Array:
    """A number for each row that tells it from any other, if the columns have a scale near 1."""
    return np.sin(np.arange(1, len(columns) + 1)) @ columns


def row_fingerprints(design: Design, rows: Rows, unit: float, origin: float = 0, noise: float = 1) -> Array:
    """Of all that tells rows apart. With a table's `origin` and `noise`, they are the same in any unit."""
    assert rows.covariates is not None
    levels = zip(rows.covariates.categories, design.categories, strict=True)
    columns = [standardised(design, rows), (rows.value - origin) / unit, np.log(rows.noise / noise)]
    columns += [labels.locate(category.levels) for labels, category in levels]
    columns += [(each.T - origin) / unit for each in (rows.target, rows.biased) if each is not None]
    return fingerprints(np.vstack(columns))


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

    @cached_property
    def edges(self) -> Array:
        """The least, then the greatest, of each covariate, as columns."""
        return np.array([knots[[0, -1]] for knots in self.knots]).T[:, :, None]

    def with_line(self, numbers: Array) -> Array:
        """The columns, after those of the intercept and the covariates."""
        return self.columns(self.place(numbers), np.ones(numbers.shape[1]), numbers)

    def place(self, numbers: Array) -> Array:
        return np.array(list(map(np.interp, numbers, self.knots, self.positions)))

    def columns(self, positions: Array, *leading: Array) -> Array:
        """Every covariate's first cosine, every second one and so on, then the bumps; as columns × rows."""
        cosines = [np.ones_like(positions), np.cos(np.pi * positions)]
        while len(cosines) <= self.waves:
            cosines.append(2 * cosines[1] * cosines[-1] - cosines[-2])
        return np.vstack([*leading, *cosines[1 : self.waves + 1], self.bumps(positions)])

    def bumps(self, positions: Array) -> Array:
        points, centres = positions * self.stretch[:, None], self.centres * self.stretch
        # One product gives −|centre − point|²/2.
        left = np.column_stack([centres, np.square(centres).sum(axis=1) / -2, np.ones(len(centres))])
        exponent = left @ np.vstack([points, np.ones(points.shape[1]), np.square(points).sum(axis=0) / -2])
        return np.exp(exponent, out=exponent)


@dataclass(frozen=True)
class Curves:
    """An effect on the link scale that has no straight-line part, so that `coefficients` keep all of that.

    Beyond the range of a covariate it stays as it was at the edge, and grows less certain.
    """

    name: str
    variance: float
    """The mean square of the effect, over the rows that it was fitted to."""
    design: Design
    basis: Basis
    weights: Array
    """Turns 1, the covariates and the basis into the effect, then its loadings on independent errors."""
    other_variance: float
    """The mean variance of the errors that have no loading."""

    def predict(self, rows: Rows) -> tuple[Array, Array]:
        return self.at(standardised(self.design, rows))

    @one_blas_thread()
    def at(self, numbers: Array) -> tuple[Array, Array]:
        effect, variance = np.empty((2, numbers.shape[1]))
        for at in blocks(numbers):
            fitted = self._evaluate(numbers[:, at])
            effect[at], variance[at] = fitted[0], np.square(fitted[1:]).sum(axis=0) + self.other_variance
        return effect, variance

    def shared_error(self, rows: Rows) -> Loadings:
        numbers = standardised(self.design, rows)
        return Loadings(np.hstack([self._evaluate(numbers[:, at])[1:] for at in blocks(numbers)]).T)

    def table(self) -> tuple[Names, Array, Array]:
        """Along each covariate in turn, with the others at their means."""
        from scipy.linalg import block_diag

        design, knots = self.design, self.basis.knots
        names = [
            f"{design.names[j]} = {design.mean[j] + design.sd[j] * knot:.6g}"
            for j, each in zip(design.kept, knots, strict=True)
            for knot in each
        ]
        return np.array(names), *self.at(block_diag(*knots))

    def _evaluate(self, numbers: Array) -> Array:
        """The effect, then its loadings. The last is for a slope beyond the edge, of unknown sign."""
        inside = np.clip(numbers, *self.basis.edges)
        beyond = np.sqrt(self.variance) * np.abs(numbers - inside).sum(axis=0)
        return np.vstack([self.weights @ self.basis.with_line(inside), beyond])


@dataclass(frozen=True)
class CurveEffects:
    """A regression with curves, as a table's only term. It knows the rows of its fit, and leaves each out."""

    line: Predictor
    curves: Curves
    weight: float
    """What the curves were given, against a straight line."""
    value_unit: float
    seen: Array
    """The sorted fingerprints of those rows."""
    left_out: Array
    """For each of them, the prediction and its variance as fitted without it."""

    def predict(self, rows: Rows) -> tuple[Array, Array]:
        numbers = standardised(self.curves.design, rows)
        prints = row_fingerprints(self.curves.design, rows, self.value_unit)
        found = np.searchsorted(self.seen, prints - ROUNDING).clip(max=len(self.seen) - 1)
        linear, variance = self.left_out[:, found]
        if len(new := np.flatnonzero(~(np.abs(self.seen[found] - prints) <= ROUNDING))):
            line, (effect, effect_variance) = self.line.at(rows[new]), self.curves.at(numbers[:, new])
            linear[new], variance[new] = line.linear + effect, line.linear_variance + effect_variance
        return linear, variance

    def shared_error(self, rows: Rows) -> Summed:
        line = RegressionError(self.line.matrix(rows), self.line.covariance)
        return Summed((line, self.curves.shared_error(rows)))

    def table(self) -> dict[str, Any]:
        levels, means, variances = self.curves.table()
        return {
            "term": np.full(len(levels), self.curves.name),
            "level": levels,
            "estimate": means,
            "se": np.sqrt(variances),
        }

    def findings(self) -> list[str]:
        return ["the true values bend with the covariates"] if self.weight > 0.95 else []

    def added_to(self, rest: Coefficients) -> Coefficients:
        """The straight-line part, given the coefficients that were fitted to what this leaves."""
        own = self.line.named()
        assert own is not None
        return replace(rest, values=rest.values + own.values, se=np.hypot(rest.se, own.se))
