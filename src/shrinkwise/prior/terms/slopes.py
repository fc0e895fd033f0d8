"""Slopes that are shrunk toward 0: on time, and on each biased estimate beyond taking it as it is."""

from dataclasses import dataclass, field, replace

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.labels import Names
from shrinkwise.core.rows import Rows
from shrinkwise.posterior import Loadings
from shrinkwise.prior.predictor import Predictor
from shrinkwise.prior.terms.base import Term


@dataclass(frozen=True)
class SlopeEffects:
    name: str
    variance: float
    predictor: Predictor
    centre: Array
    scale: float
    means: Array
    covariance: Array

    def values(self, rows: Rows) -> Array:
        """What has the slopes, as columns × rows."""
        return self.predictor.biased(rows)

    def columns(self, rows: Rows) -> Array:
        """A missing value is at its centre."""
        return np.nan_to_num((self.values(rows) - self.centre[:, None]) / self.scale)

    def predict(self, rows: Rows) -> tuple[Array, Array]:
        columns = self.columns(rows)
        return self.means @ columns, np.vecdot((self.covariance @ columns).T, columns.T)

    def shared_error(self, rows: Rows) -> Loadings:
        return Loadings.of_regression(self.columns(rows).T, self.covariance)

    def table(self) -> tuple[Names, Array, Array]:
        names = np.array([f"slope {k + 1}" for k in range(len(self.means))])
        return names, self.means / self.scale, self.covariance.diagonal() / self.scale**2


class DriftEffects(SlopeEffects):
    """A series fades toward its level, so a steady rise needs a term of its own."""

    def values(self, rows: Rows) -> Array:
        assert rows.time is not None
        return rows.time[None]


@dataclass(frozen=True)
class Slopes(Term):
    name: str
    size: int
    columns: Array = field()
    empty: SlopeEffects

    @staticmethod
    def of(kind: type[SlopeEffects], name: str, predictor: Predictor, rows: Rows) -> "Slopes":
        nothing = np.zeros(0)
        empty = kind(name, 0, predictor, nothing, 1.0, nothing, nothing)
        values = empty.values(rows)
        centre = np.nanmean(values, axis=1)
        scale = float(np.nanmean(np.abs(values - centre[:, None])) * len(values) ** 0.5) or 1.0
        empty = replace(empty, centre=centre, scale=scale)
        return Slopes(name, len(values), empty.columns(rows), empty)

    def at(self, positions: Codes) -> "Slopes":
        return replace(self, columns=self.columns[:, positions])

    def fitted(self, variance: float, shape: Array, means: Array, variances: Array) -> SlopeEffects:
        return replace(self.empty, variance=variance, means=means, covariance=variances)
