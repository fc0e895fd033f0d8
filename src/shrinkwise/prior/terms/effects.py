"""The fitted terms and regression: what each row is predicted to be, from all the other rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Mask, Values
from shrinkwise.core.design import Coefficients
from shrinkwise.core.rows import Rows, Structure
from shrinkwise.posterior import SharedError
from shrinkwise.posterior.shared import Scaled, Summed
from shrinkwise.prior.predictor import Predictor
from shrinkwise.prior.terms.base import AREA, WITHIN, Covariance, Independent, LevelEffects, Term
from shrinkwise.prior.terms.blocks import remembered
from shrinkwise.prior.terms.choice import candidates
from shrinkwise.prior.terms.layout import Layout
from shrinkwise.prior.terms.seen import Seen
from shrinkwise.prior.terms.sites import Sites, excess_variance, mean_moments, surprise
from shrinkwise.prior.terms.slopes import SlopeEffects
from shrinkwise.prior.terms.system import System

SLIGHT = 0.05
"""With less of a say than this in its own prediction, a new row loses nothing to be taken for seen."""


@dataclass(frozen=True)
class Effects:
    """Everything is on the link scale."""

    predictor: Predictor
    terms: tuple[LevelEffects, ...]
    """From the finest to the coarsest."""
    slopes: tuple[SlopeEffects, ...]
    variance: float
    """Of a row's true value about its sum of terms."""
    structure: Structure = field(default_factory=Structure)
    plain: bool = True
    """Whether the terms are just those that were named, and far rows were taken at their word."""
    centre: Array | None = None
    """The mean of the regression's columns."""
    regression_variance: float = 0
    """Over the rows."""
    overlap: tuple[float, float] = (0, 0)
    """What the terms' variances count twice, in a typical row of the fit: as a variance, and as a share."""
    seen: Seen | None = None
    lists_all: bool = True
    """If not, `seen` omits the many rows that have only a slight say in their own predictions."""

    @property
    def _all_terms(self) -> list[LevelEffects | SlopeEffects]:
        return [*self.terms, *self.slopes]

    def predict(self, rows: Rows) -> tuple[Array, Array]:
        """Like `left_out`, but the link of the row's expected true value, where that gives the median."""
        linear, variance = self.left_out(rows)
        if self.predictor.link.name == "identity":
            return linear, variance
        mean = mean_moments(self.predictor, linear, variance + self.variance)[0]
        return self.predictor.to_linear(mean), variance

    @remembered
    def left_out(self, rows: Rows) -> tuple[Array, Array]:
        """Each row's sum of terms and its variance, from the rows of the fit other than itself."""
        if self.seen is None:
            return self.forecast(rows)
        if self.lists_all:
            return self.seen.recall(rows, self.forecast)
        linear, variance, listed = self.without_own(rows)
        linear[listed], variance[listed] = self.seen.recall(rows[listed], self.forecast)
        return linear, variance

    def forecast(self, rows: Rows) -> tuple[Array, Array]:
        """The same for rows that were not in the fit."""
        regression = self.predictor.at(rows)
        linear, variance = np.zeros(len(rows)) + regression.linear, np.zeros(len(rows))
        unresolved: list[Values] = []
        for term in self.terms:
            mean, own = term.predict(rows)
            linear += mean
            variance += own * math.prod(unresolved[k] for k in term.finer) ** 2
            unresolved.append(np.minimum(own / term.variance, 1) if term.variance > 0 else 1.0)
        for mean, own in (each.predict(rows) for each in self.slopes):
            linear, variance = linear + mean, variance + own
        left = regression.linear_variance
        if self.centre is not None:
            # The terms take up a share of the regression's error at the centre of the rows.
            taken, with_centre = 1 - math.prod(unresolved), self.predictor.covariance @ self.centre
            shared = with_centre.sum() if regression.matrix is None else regression.matrix @ with_centre
            left = np.maximum(left + taken * (taken * (self.centre @ with_centre) - 2 * shared), 0)
        variance += left
        return linear, variance - np.minimum(self.overlap[0], self.overlap[1] * variance)

    def without_own(self, rows: Rows, most: float = SLIGHT) -> tuple[Array, Array, Codes]:
        """Forecasts, less each row's own pull if its say is under `most`; and which rows have more."""
        linear, variance = self.forecast(rows)
        sites = Sites.about(self.predictor, rows, linear)
        noise, residual = sites.noise + self.variance, sites.values - linear
        say = variance / noise
        if not self.plain:
            noise += excess_variance(surprise(self.predictor, residual, sites.noise), noise)
        share = variance * (say < most) / np.maximum(noise - variance, 0.02 * noise)
        if np.isnan(residual).any() or np.isnan(share).any():
            share, residual = np.nan_to_num(share), np.nan_to_num(residual)
        return linear - share * residual, variance * (1 + share), np.flatnonzero(say >= most)

    def shared_error(self, rows: Rows) -> SharedError:
        """The joint posterior error of the sums of terms, for all the rows of a table at once."""
        return Summed((self._error_of_levels(rows), *(each.shared_error(rows) for each in self.slopes)))

    def _error_of_levels(self, rows: Rows) -> SharedError:
        """New rows teach the terms nothing: each term keeps its correlation, at the size of its error."""
        linear, variance = self.left_out(rows)
        at = np.flatnonzero(np.isfinite(rows.value + rows.noise))
        observed, noise, excess = rows[at], np.full(len(rows), np.inf), np.zeros(len(rows))
        prior = variance[at] + self.variance
        sites = Sites.under(self.predictor, observed, linear[at], prior)
        if not self.plain:
            apart = surprise(self.predictor, sites.values - linear[at], sites.noise)
            excess[at] = excess_variance(apart, prior + sites.noise)
        unit = float(variance.mean()) + self.variance
        noise[at] = np.maximum(sites.noise + self.variance, 1e-9 * unit)

        known, were_fitted = {each.name: each for each in self.terms}, self._were_fitted(observed)
        covariances: dict[Term, Covariance] = {}
        for term, _ in candidates(rows, self.structure, self.plain):
            if fitted := known.get(term.name):
                size = fitted.variance if were_fitted else float(np.mean(fitted.predict(rows)[1]))
                covariances[term] = Covariance(size / unit, term.correlation(fitted.shape))
        layout = Layout(list(covariances), self.predictor.matrix(rows))
        scales = self.predictor.covariance.diagonal() / unit * (1e6 if were_fitted else 1)
        covariances[layout.regression] = Covariance(1, Independent(len(scales), scales))
        if were_fitted:
            error = System(layout, covariances, unit / (noise + excess))
            return Scaled(error, unit**0.5 / (1 + excess / noise))
        error = System(layout, covariances, np.zeros(len(rows)))
        return Scaled(error, np.sqrt(variance / (1 + variance / noise) / np.maximum(error.variance, 1e-300)))

    def _were_fitted(self, rows: Rows) -> bool:
        """Whether these are the rows of the fit, by and large."""
        if self.seen is None or not len(rows):
            return False
        if not self.lists_all:
            return True
        found = self.seen.find(rows)
        count = len(rows) if isinstance(found, slice) else np.count_nonzero(found >= 0)
        return bool(count > 0.5 * max(len(rows), len(self.seen.keys)))

    def knows(self, rows: Rows) -> Mask:
        """Whether the fit saw each row's level of every factor."""
        known = np.ones(len(rows), bool)
        for source, levels in {each.source: each for term in self.terms for each in term.levels}.items():
            known &= source == AREA or levels.locate(rows) >= 0
        return known

    def coefficients(self) -> Coefficients | None:
        return self.predictor.named()

    def group_variance(self) -> float:
        """Of the effects of `within`: its lasting level, and its series. NaN without `within`."""
        own = (term.variance for term in self.terms if [each.source for each in term.levels] == [WITHIN])
        return sum(own, 0.0) if self.structure.within else math.nan

    def explained(self) -> dict[str, float]:
        """The variance that each term accounts for. The rows' own is under ""."""
        terms = sorted(self._all_terms, key=lambda term: -term.variance)
        regression = {"covariates": self.regression_variance} if self.regression_variance else {}
        return regression | {term.name: term.variance for term in terms} | {"": self.variance}

    def table(self) -> dict[str, Any]:
        return effects_table(self._all_terms[::-1])

    def findings(self) -> list[str]:
        """Of each series or field that matters, how long a deviation lasts or how far it reaches."""
        least = 0.1 * sum(self.explained().values())
        return [term.finding() for term in self.terms if term.variance > least and term.finding()]


def effects_table(terms: Sequence[LevelEffects | SlopeEffects]) -> dict[str, Any]:
    """Each level's effect. Its error is that of its difference from the coarser terms."""
    tables = [(np.zeros(0, str), np.zeros(0), np.zeros(0)), *(term.table() for term in terms)]
    levels, means, variances = map(np.concatenate, zip(*tables, strict=True))
    names = np.repeat(np.array([term.name for term in terms], str), [len(each[0]) for each in tables[1:]])
    return {"term": names, "level": levels, "estimate": means, "se": np.sqrt(variances)}
