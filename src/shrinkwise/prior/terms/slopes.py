"""For `combine`: a slope on each biased estimate, shrunk toward taking their mean as it is."""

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

    def columns(self, rows: Rows) -> Array:
        """A missing estimate is at its centre."""
        return np.nan_to_num((self.predictor.biased(rows) - self.centre[:, None]) / self.scale)

    def predict(self, rows: Rows) -> tuple[Array, Array]:
        columns = self.columns(rows)
        return self.means @ columns, np.vecdot((self.covariance @ columns).T, columns.T)

    def shared_error(self, rows: Rows) -> Loadings:
        return Loadings.of_regression(self.columns(rows).T, self.covariance)

    def table(self) -> tuple[Names, Array, Array]:
        names = np.array([f"slope {k + 1}" for k in range(len(self.means))])
        return names, self.means / self.scale, self.covariance.diagonal() / self.scale**2


@dataclass(frozen=True)
class Slopes(Term):
    name: str
    size: int
    columns: Array = field()
    empty: SlopeEffects

    @staticmethod
    def of(predictor: Predictor, rows: Rows) -> "Slopes":
        biased, nothing = predictor.biased(rows), np.zeros(0)
        centre = np.nanmean(biased, axis=1)
        scale = float(np.nanmean(np.abs(biased - centre[:, None])) * len(biased) ** 0.5) or 1.0
        empty = SlopeEffects("biased estimates", 0, predictor, centre, scale, nothing, nothing)
        return Slopes(empty.name, len(biased), empty.columns(rows), empty)

    def at(self, positions: Codes) -> "Slopes":
        return replace(self, columns=self.columns[:, positions])

    def fitted(self, variance: float, shape: Array, means: Array, variances: Array) -> SlopeEffects:
        return replace(self.empty, variance=variance, means=means, covariance=variances)
