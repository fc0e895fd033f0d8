"""The fitted terms and regression: what each row is predicted to be, from all the other rows."""

import math
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Mask, Values
from shrinkwise.core.design import Coefficients
from shrinkwise.core.rows import Rows, Structure
from shrinkwise.posterior import SharedError
from shrinkwise.posterior.shared import Scaled, Summed
from shrinkwise.prior.predictor import Predictor
from shrinkwise.prior.terms.base import FittedColumns, FittedTerm
from shrinkwise.prior.terms.choice import choose_terms
from shrinkwise.prior.terms.elimination import Covariance
from shrinkwise.prior.terms.factor import WITHIN, FactorEffects, Levels
from shrinkwise.prior.terms.joint import JointError
from shrinkwise.prior.terms.layout import Layout
from shrinkwise.prior.terms.place_effects import Field
from shrinkwise.prior.terms.seen import Seen
from shrinkwise.prior.terms.series import SeriesEffects
from shrinkwise.prior.terms.sites import Sites, excess_variance, mean_moments
from shrinkwise.prior.terms.system import System


@dataclass(frozen=True)
class Component:
    """A fitted term, and its place among the others."""

    term: FittedTerm
    shape: Array = field(default_factory=lambda: np.zeros(0))
    finer: Codes = field(default_factory=lambda: np.zeros(0, np.intp))
    """The earlier terms that are nested in this one, and so make up for part of its error."""

    @property
    def has_levels(self) -> bool:
        """If so, it makes up for part of the intercept's error too."""
        return not hasattr(self.term, "shared_error")


@dataclass(frozen=True)
class Effects:
    """Everything is on the link scale."""

    SLIGHT: ClassVar[float] = 0.05
    """With less of a say than this in its own prediction, a new row loses nothing to be taken for seen."""

    predictor: Predictor
    components: tuple[Component, ...]
    """From the finest to the coarsest."""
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

    def predict(self, rows: Rows) -> tuple[Array, Array]:
        """Like `left_out`, but the link of the row's expected true value, where that gives the median."""
        linear, variance = self.left_out(rows)
        if self.predictor.link.name == "identity":
            return linear, variance
        mean = mean_moments(self.predictor, linear, variance + self.variance)[0]
        return self.predictor.to_linear(mean), variance

    def left_out(self, rows: Rows) -> tuple[Array, Array]:
        """Each row's sum of terms and its variance, from the rows of the fit other than itself."""
        if self.seen is None:
            return self.forecast(rows)
        if self.lists_all:
            found, listed = self.seen.find(rows), np.arange(len(rows))
            if isinstance(found, slice) or (found >= 0).all():
                return self.seen.linear[found], self.seen.variance[found]
            linear, variance = self.forecast(rows)
        else:
            linear, variance, listed = self.without_own(rows)
            found = self.seen.find(rows[listed]) if len(listed) else listed
        if not isinstance(found, slice):
            listed, found = listed[found >= 0], found[found >= 0]
        linear[listed], variance[listed] = self.seen.linear[found], self.seen.variance[found]
        return linear, variance

    def forecast(self, rows: Rows) -> tuple[Array, Array]:
        """The same for rows that were not in the fit."""
        regression = self.predictor.at(rows)
        linear, variance = np.zeros(len(rows)) + regression.linear, np.zeros(len(rows))
        unresolved: list[Values] = []
        for component in self.components:
            mean, own = component.term.predict(rows)
            linear += mean
            variance += own * math.prod(unresolved[k] for k in component.finer) ** 2
            is_learnt = component.has_levels and component.term.variance > 0
            unresolved.append(np.minimum(own / component.term.variance, 1) if is_learnt else 1.0)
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
            noise += excess_variance(residual, noise)
        share = variance * (say < most) / np.maximum(noise - variance, 0.02 * noise)
        if np.isnan(residual).any() or np.isnan(share).any():
            share, residual = np.nan_to_num(share), np.nan_to_num(residual)
        return linear - share * residual, variance * (1 + share), np.flatnonzero(say >= most)

    def shared_error(self, rows: Rows) -> SharedError:
        """The joint posterior error of the sums of terms, for all the rows of a table at once."""
        terms = [each.term for each in self.components]
        columns = [term.shared_error(rows) for term in terms if isinstance(term, FittedColumns)]
        return Summed((self._error_of_levels(rows), *columns))

    def _error_of_levels(self, rows: Rows) -> SharedError:
        """New rows teach the terms nothing: each term keeps its correlation, at the size of its error."""
        linear, variance = self.left_out(rows)
        at = np.flatnonzero(np.isfinite(rows.value + rows.noise))
        observed, noise, excess = rows[at], np.full(len(rows), np.inf), np.zeros(len(rows))
        prior = variance[at] + self.variance
        sites = Sites.under(self.predictor, observed, linear[at], prior)
        if not self.plain:
            excess[at] = excess_variance(sites.values - linear[at], prior + sites.noise)
        unit = float(variance.mean()) + self.variance
        noise[at] = np.maximum(sites.noise + self.variance, 1e-9 * unit)

        known = {each.term.name: each for each in self.components}
        terms = choose_terms(rows, self.structure, self.predictor, self.plain, known)
        were_fitted, covariances = self._were_fitted(observed), []
        for term in terms:
            fitted, shape = known[term.name].term, known[term.name].shape
            size = fitted.variance if were_fitted else float(np.mean(fitted.predict(rows)[1]))
            covariances.append(Covariance(size / unit, term.correlation(shape)))
        layout = Layout(terms, self.predictor.matrix(rows))
        precision = unit / self.predictor.covariance.diagonal()
        if were_fitted:
            error = JointError(System(layout, covariances, (noise + excess) / unit, 1e-6 * precision))
            return Scaled(error, unit**0.5 / (1 + excess / noise))
        error, every = (
            JointError(System(layout, covariances, noise + np.inf, precision)),
            np.arange(len(rows)),
        )
        prior = np.maximum(error.covariance(every, every), 1e-300)
        return Scaled(error, np.sqrt(variance / (1 + variance / noise) / prior))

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
        sources: dict[int, Levels] = {}
        for term in (each.term for each in self.components):
            if isinstance(term, FactorEffects):
                sources |= {levels.source: levels for levels in term.levels}
            elif isinstance(term, SeriesEffects) and term.units is not None:
                sources[term.units.source] = term.units
        for levels in sources.values():
            known &= levels.locate(rows) >= 0
        return known

    def coefficients(self) -> Coefficients | None:
        return self.predictor.named()

    def group_variance(self) -> float:
        """Of the effects of `within`: its lasting level, and its series. NaN without `within`."""
        if not self.structure.within:
            return math.nan
        total = 0.0
        for term in (each.term for each in self.components):
            levels = term.levels if isinstance(term, FactorEffects) else [getattr(term, "units", None)]
            total += term.variance * ([each and each.source for each in levels] == [WITHIN])
        return total

    def explained(self) -> dict[str, float]:
        """The variance that each term accounts for. The rows' own is under ""."""
        terms = {each.term.name: each.term.variance for each in self.components}
        regression = {"covariates": self.regression_variance} if self.regression_variance else {}
        return regression | dict(sorted(terms.items(), key=lambda each: -each[1])) | {"": self.variance}

    def table(self) -> dict[str, Any]:
        """Each level's effect. Its error is that of its difference from the coarser terms."""
        terms = [each.term for each in reversed(self.components)]
        tables = [(np.zeros(0, str), np.zeros(0), np.zeros(0)), *(term.table() for term in terms)]
        levels, means, variances = map(np.concatenate, zip(*tables, strict=True))
        names = np.repeat(np.array([term.name for term in terms], str), [len(each[0]) for each in tables[1:]])
        return {"term": names, "level": levels, "estimate": means, "se": np.sqrt(variances)}

    def findings(self) -> list[str]:
        """Of each series or field that matters, how long a deviation lasts or how far it reaches."""
        total, phrases = sum(self.explained().values()), []
        for term in (each.term for each in self.components):
            if isinstance(term, SeriesEffects) and term.variance > 0.1 * total:
                half_life = f"{float(f'{term.range * math.log(2):.2g}'):g}{' days' * term.dates}"
                phrases.append(f"a deviation in {term.name} has a half-life of about {half_life}")
            if isinstance(term, Field) and term.variance > 0.1 * total:
                phrases.append(f"the correlation of places halves about every {term.half_distance()}")
        return phrases
