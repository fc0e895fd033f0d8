"""Fit the terms to rows in memory. The variances, the sites and what is far are found in turn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Mask, Values
from shrinkwise.core.newton import Optimum, iterations
from shrinkwise.core.parallel import one_blas_thread
from shrinkwise.core.rows import Rows, Structure
from shrinkwise.methods.structure.variances import Likelihood
from shrinkwise.prior.predictor import Predictor
from shrinkwise.prior.terms.base import Term
from shrinkwise.prior.terms.factor import Factor
from shrinkwise.prior.terms.layout import Layout
from shrinkwise.prior.terms.sites import FAR, Sites, excess_variance
from shrinkwise.prior.terms.system import Solution

# The least noise that the arithmetic can bear, as a share of the variance of the values.
_LEAST_NOISE = 1e-9
# Shrinking fewer than three means gains nothing (Stein 1956).
_SHRUNK_SLOPES = 3


@dataclass(frozen=True)
class Criterion:
    restricted: bool
    penalised: bool
    """Whether the variances have a prior."""
    resistant: bool
    """Whether rows and levels that are far from the others lose their pull."""


@dataclass(frozen=True)
class Units:
    """The fit works on (link scale - offset - origin)/unit, where values are about 1."""

    origin: float
    unit: float
    variance: float
    """A robust variance of the values, in these units."""
    noise: float
    """That of a typical row, in these units."""

    @staticmethod
    def of(predictor: Predictor, rows: Rows) -> "Units":
        sites = Sites.raw(predictor, rows)
        values = sites.values - predictor.offset_of(rows)
        origin = float(np.median(values)) if predictor.design else 0.0
        noise = float(np.exp(np.log(sites.noise).mean()))
        # Three quarters of a normal distribution are within 1.15 sd.
        variance = max(float(np.quantile(np.abs(values - origin), 0.75) / 1.15) ** 2, noise)
        if predictor.link.name != "identity":
            # On the scale of a log or a logit, a variance of 1 is already wide, however noisy the rows are.
            return Units(origin, 1, variance, min(noise, 1))
        return Units(origin, variance**0.5, 1, max(noise / variance, _LEAST_NOISE))


class MixedModel:
    """The state of a fit. `optimum` and `solution` are in `units`."""

    optimum: Optimum
    solution: Solution

    def __init__(
        self,
        predictor: Predictor,
        rows: Rows,
        structure: Structure,
        terms: Sequence[Term],
        criterion: Criterion,
        units: Units,
        quick: bool = False,
    ) -> None:
        self.predictor, self.rows, self.terms = predictor, rows, terms
        self.structure, self.criterion, self.units = structure, criterion, units
        self.layout = Layout(terms, predictor.matrix(rows), quick)
        sizes = [len(rows), *(min(term.size, 10) if term.codes is None else term.size for term in terms)]
        # Levels with no events would send a coefficient, or a variance, to infinity.
        precision, most_variance = (1e-2 if criterion.resistant else 1e-3), 100.0
        if predictor.link.name == "identity":
            precision, most_variance = 1e-9, 1e13
        scales, ridge = units.noise * np.array(sizes) / len(rows), np.full(predictor.width, precision)
        self.likelihood = Likelihood(
            self.layout, scales, ridge, criterion.restricted, criterion.penalised, most_variance
        )
        self.offset: Values = predictor.offset_of(rows) + units.origin
        self.excess: Values = 0.0
        """What is added to the variance of a far row."""
        self.use(Sites.raw(predictor, rows))
        if criterion.resistant:
            # Only the wildest are known before any fit, but those would hide themselves in it.
            self.excess = excess_variance(self.values / 2, self.noise + units.variance)

    def use(self, sites: Sites) -> None:
        self.sites, unit = sites, self.units.unit
        self.values, self.noise = (
            (sites.values - self.offset) / unit,
            np.maximum(sites.noise / unit**2, _LEAST_NOISE),
        )

    def working_sites(self) -> Sites:
        return Sites(self.values, self.noise + self.excess)

    def first_guess(self) -> Array:
        signal = max(self.units.variance - self.units.noise, self.units.noise / 4)
        return self.likelihood.parameters(np.full(self.likelihood.count, signal / self.likelihood.count))

    def solve(self, parameters: Array) -> Solution:
        sites = self.working_sites()
        return self.likelihood.system(parameters, sites.noise).solution(sites.values)

    def fit(self, parameters: Array, *, fixed: bool = False) -> None:
        """With `fixed`, the parameters stay as they are."""
        is_linear, count = self.predictor.family.has_constant_variance, len(self.rows)
        # The default only needs to be well within its errors. The others are compared digit by digit.
        settled = 4e-3 if self.criterion.penalised or count > 10_000 else 1e-5
        # The more rows, the nearer to quadratic the likelihood, and the more the last step can be trusted.
        tolerance = min(
            max(1e-18 * count**3.5, 1e-10 if is_linear and not self.likelihood.limits.size else 1e-6),
            1e-3 * count,
        )
        if self.criterion.penalised or self.layout.nests[1:]:
            tolerance = max(tolerance, 0.02, min(1e-4 * count, 1))
        for turn in iterations(200, "the terms"):
            if not fixed and (turn or is_linear):
                self.optimum = self.likelihood.maximise(parameters, self.working_sites(), tolerance)
                parameters = self.optimum.parameters
            self.solution = self.solve(parameters)
            if is_linear and not self.criterion.resistant:
                return
            # Rows that blame each other would take turns at being far, so the steps are damped ever more.
            change = self._revise(self.likelihood.variances(parameters), 1 / max(1, turn / 2 - 2))
            if change < settled and (turn or is_linear):
                return

    def _revise(self, variances: Array, pace: float) -> float:
        """Revise the sites and what is far. Gives the mean square move that will follow, in sds."""
        unit, solution, change = self.units.unit, self.solution, 0.0
        prior, residual = solution.variance + variances[0], self.values - solution.linear
        usual = self.noise + prior
        weights = 1 / (usual + self.excess)
        pulls = weights * residual
        if not self.predictor.family.has_constant_variance:
            linear, variance = self.offset + unit * solution.linear, unit**2 * (prior + self.excess + 1e-12)
            sites = self.sites.refined(self.predictor, self.rows, linear, variance)
            self.use(sites if pace == 1 else self.sites.toward(sites, max(pace, 1 / 3)))
            residual, usual = self.values - solution.linear, self.noise + prior
        if self.criterion.resistant:
            assert isinstance(self.excess, np.ndarray)
            change, blamed = self._widen_levels(variances, pace)
            change = max(change, self._shrink_slopes(pace))
            at = np.flatnonzero((residual**2 > FAR * usual) | (self.excess > 0))
            for codes, is_blamed in blamed:
                at = at[~is_blamed[codes[at]]]
            step = excess_variance(residual[at], usual[at]) - self.excess[at]
            self.excess[at] += np.where(step < 0, 0.7, 1) * pace * step
        new_weights, levels = 1 / (usual + self.excess), self.layout.nests[0].rows
        moved = levels.sums(new_weights * residual - pulls) ** 2 / (levels.sums(new_weights) + 1e-300)
        reweighted = np.minimum(new_weights / weights - 1, 1)
        return max(change, float(moved.mean()), float(reweighted @ reweighted) / len(weights))

    def _widen_levels(self, variances: Array, pace: float) -> tuple[float, list[tuple[Codes, Mask]]]:
        """A level that is far from the others gets a prior that reaches it.

        Also gives the levels whose priors have just grown much. Their rows wait to be judged against them.
        """
        change, blamed = 0.0, []
        for k, term in enumerate(self.terms):
            if isinstance(term, Factor):
                old, posterior = self.likelihood.widening.get(k, 1.0), self.solution.variances[k]
                learnt = np.maximum(1 - posterior / (variances[k + 1] * old), 1e-6)
                raw, noise = self.solution.means[k] / learnt, posterior / learnt
                # Of this many normal effects, the furthest is seldom beyond `far` variances.
                far, total = FAR + 2 * np.log(term.size), variances[k + 1] + noise
                excess = np.maximum(excess_variance(raw, total), raw**2 - far * total)
                wanted = 1 + excess / variances[k + 1]
                if k in self.likelihood.widening or wanted.max() > 1:
                    new = self.likelihood.widening[k] = old + pace * (wanted - old)
                    shrinkage = [noise / (noise + variances[k + 1] * each) for each in (old, new)]
                    moved = (raw * (shrinkage[0] - shrinkage[1])) ** 2 / noise
                    change = max(change, float(moved.mean()), float(moved.max()) / 100)
                    blamed.append((term.codes, new > 2 * old))
        return change, blamed

    def _shrink_slopes(self, pace: float) -> float:
        """Several numeric covariates share a normal prior, whose variance is fitted too (MacKay 1992)."""
        slopes, ridge = slice(1, len(self.layout.regression.numbers)), self.likelihood.ridge
        if len(ridge[slopes]) < _SHRUNK_SLOPES:
            return 0.0
        values, variances = self.solution.coefficients[slopes], self.solution.covariance.diagonal()[slopes]
        # As if there were one more slope, a standard error from 0, which keeps the variance above 0.
        free, squares = (
            np.sum(1 - ridge[slopes] * variances),
            values @ values + self.units.noise / len(self.rows),
        )
        step = pace * (max(free / squares, ridge[0]) - ridge[1])
        ridge[slopes] += step
        return float(step**2 * np.mean(values**2 * variances))

    def at(self, positions: Codes) -> "MixedModel":
        terms = [term.at(positions) for term in self.terms]
        model = MixedModel(
            self.predictor,
            self.rows[positions],
            self.structure,
            terms,
            self.criterion,
            self.units,
            quick=len(self.layout.nests) > 1,
        )
        model.likelihood.has_own_variance = self.likelihood.has_own_variance
        return model

    @one_blas_thread()
    def with_prior(self) -> "MixedModel":
        """The restricted fit with a prior on the variances, at the same sites."""
        criterion = replace(self.criterion, restricted=True, penalised=True)
        model = MixedModel(self.predictor, self.rows, self.structure, self.terms, criterion, self.units)
        variances = np.maximum(self.likelihood.variances(self.optimum.parameters), self.likelihood.scales / 4)
        model.use(self.sites)
        model.likelihood.has_own_variance = self.likelihood.has_own_variance
        shapes = self.optimum.parameters[len(variances) :]
        start = model.likelihood.parameters(variances, shapes)
        model.optimum = model.likelihood.maximise(start, model.working_sites(), 0.02)
        return model
