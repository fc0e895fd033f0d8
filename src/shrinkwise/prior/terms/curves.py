"""What numeric covariates explain beyond a straight line: a curve in each, and a surface in them all."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.design import Coefficients, Design
from shrinkwise.core.labels import Names
from shrinkwise.core.rows import Rows
from shrinkwise.posterior.shared import RegressionError, Summed
from shrinkwise.prior.predictor import Predictor
from shrinkwise.prior.terms.blocks import remembered
from shrinkwise.prior.terms.effects import effects_table
from shrinkwise.prior.terms.seen import Seen
from shrinkwise.prior.terms.slopes import SlopeEffects


def standardised(design: Design, rows: Rows) -> Array:
    """The numeric covariates that have a column, as covariates × rows."""
    assert rows.covariates is not None
    return ((rows.covariates.numbers - design.mean)[:, design.kept] / design.sd[design.kept]).T


@dataclass(frozen=True)
class CurveBasis:
    """Smooth functions of standardised covariates, each of which is first given a position from 0 to 1."""

    design: Design
    knots: tuple[Array, ...]
    positions: tuple[Array, ...]
    """At the knots. Between them a position is interpolated, and beyond them it stays put."""
    waves: int
    """How many cosines each covariate has."""
    stretch: Array
    """What each position is multiplied by, before distances are measured."""
    centres: Array
    """Of the Gaussian bumps that make up the surface, as bumps × covariates."""

    def inputs(self, rows: Rows) -> Array:
        return standardised(self.design, rows)

    def expand(self, inputs: Array) -> Array:
        """1, the covariates and `columns`, which stay as they were at the edge; then how far beyond it is."""
        inside = inputs.clip([each[:1] for each in self.knots], [each[-1:] for each in self.knots])
        beyond = np.abs(inputs - inside).sum(axis=0)
        return np.vstack([np.ones(len(beyond)), inside, *self.columns(self.place(inside)), beyond])

    def shown(self) -> tuple[Names, Array]:
        """Along each covariate in turn, with the others at their means."""
        from scipy.linalg import block_diag

        design = self.design
        names = [
            f"{design.names[j]} = {design.mean[j] + design.sd[j] * knot:.6g}"
            for j, knots in zip(design.kept, self.knots, strict=True)
            for knot in knots
        ]
        return np.array(names), block_diag(*self.knots)

    def place(self, numbers: Array) -> Array:
        return np.array(list(map(np.interp, numbers, self.knots, self.positions)))

    def columns(self, positions: Array) -> list[Array]:
        """Every covariate's first cosine, every second one and so on, then the bumps."""
        cosines = [np.ones_like(positions), np.cos(np.pi * positions)]
        while len(cosines) <= self.waves:
            cosines.append(2 * cosines[1] * cosines[-1] - cosines[-2])
        return [*cosines[1:], self.bumps(positions)]

    def bumps(self, positions: Array) -> Array:
        points, centres = positions * self.stretch[:, None], self.centres * self.stretch
        # One product gives −|centre − point|²/2.
        left = np.column_stack([centres, np.square(centres).sum(axis=1) / -2, np.ones(len(centres))])
        exponent = left @ np.vstack([points, np.ones(points.shape[1]), np.square(points).sum(axis=0) / -2])
        return np.exp(exponent, out=exponent)


@dataclass(frozen=True)
class CurveEffects:
    """A regression with curves, as a table's only term."""

    line: Predictor
    curves: SlopeEffects
    """They have no straight-line part, so that `coefficients` keep all of that."""
    weight: float
    """What the curves were given, against a straight line."""
    seen: Seen

    @remembered
    def predict(self, rows: Rows) -> tuple[Array, Array]:
        """A row of the fit is predicted from the others."""
        return self.seen.recall(rows, self._forecast)

    def _forecast(self, rows: Rows) -> tuple[Array, Array]:
        line, (effect, variance) = self.line.at(rows), self.curves.predict(rows)
        return line.linear + effect, line.linear_variance + variance

    def shared_error(self, rows: Rows) -> Summed:
        line = RegressionError(self.line.matrix(rows), self.line.covariance)
        return Summed((line, self.curves.shared_error(rows)))

    def table(self) -> dict[str, Any]:
        return effects_table([self.curves])

    def findings(self) -> list[str]:
        return ["the true values bend with the covariates"] if self.weight > 0.95 else []

    def added_to(self, rest: Coefficients) -> Coefficients:
        """The straight-line part, given the coefficients that were fitted to what this leaves."""
        own = self.line.named()
        assert own is not None
        return replace(rest, values=rest.values + own.values, se=np.hypot(rest.se, own.se))
