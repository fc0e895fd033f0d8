"""Fit the terms to rows in memory. The variances, the sites and what is far are found in turn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Values
from shrinkwise.core.newton import Optimum, iterations
from shrinkwise.core.rows import Rows
from shrinkwise.methods.structure.variances import Likelihood
from shrinkwise.prior.predictor import Predictor
from shrinkwise.prior.terms.base import Term
from shrinkwise.prior.terms.factor import Factor
from shrinkwise.prior.terms.layout import Layout
from shrinkwise.prior.terms.sites import FAR, Sites, excess_variance
from shrinkwise.prior.terms.system import Solution

# The least noise that the arithmetic can bear, as a share of the variance of the values.
_LEAST_NOISE = 1e-9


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
        rows = rows[:: 1 + len(rows) // 10_000]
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
        self, predictor: Predictor, rows: Rows, terms: Sequence[Term], criterion: Criterion, units: Units
    ) -> None:
        self.predictor, self.rows, self.terms = predictor, rows, terms
        self.criterion, self.units = criterion, units
        self.layout = Layout(terms, predictor.matrix(rows))
        sizes = [len(rows), *(min(term.size, 10) if term.codes is None else term.size for term in terms)]
        # A level with no events would have a coefficient of minus infinity.
        precision = 1e-9 if predictor.link.name == "identity" else 1e-2 if criterion.resistant else 1e-4
        scales, ridge = units.noise * np.array(sizes) / len(rows), np.full(predictor.width, precision)
        self.likelihood = Likelihood(self.layout, scales, ridge, criterion.restricted, criterion.penalised)
        self.offset: Values = predictor.offset_of(rows) + units.origin
        self.sites = Sites.raw(predictor, rows)
        self.excess: Values = 0.0
        if criterion.resistant:
            raw = self.working_sites()
            self.excess = excess_variance(raw.values / 2, raw.noise + units.variance)

    def working_sites(self) -> Sites:
        noise = np.maximum(self.sites.noise / self.units.unit**2, _LEAST_NOISE)
        return Sites((self.sites.values - self.offset) / self.units.unit, noise + self.excess)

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
        settled = 1e-3 if self.criterion.penalised or count > 10_000 else 1e-6
        tolerance = 0.02 if self.criterion.penalised else min(count * (1e-12 if is_linear else 1e-8), 1e-2)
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
        """Revise the sites and what is far. Gives the mean square move of the rows' pulls, in their sds."""
        unit, solution, before = self.units.unit, self.solution, self.working_sites()
        prior = solution.variance + variances[0]
        if not self.predictor.family.has_constant_variance:
            linear, variance = self.offset + unit * solution.linear, unit**2 * (prior + self.excess + 1e-12)
            old, new = self.sites, self.sites.refined(self.predictor, self.rows, linear, variance)
            noise = 1 / (pace / new.noise + (1 - pace) / old.noise)
            self.sites = Sites(old.values + pace * noise / new.noise * (new.values - old.values), noise)
        change = 0.0
        if self.criterion.resistant:
            sites = self.working_sites()
            wanted = excess_variance(sites.values - solution.linear, prior + sites.noise - self.excess)
            self.excess = self.excess + np.where(wanted < self.excess, 0.7, 1) * pace * (wanted - self.excess)
            change = self._widen_levels(variances, pace)
        after = self.working_sites()
        totals = [each.noise + prior for each in (before, after)]
        pulls = [
            (each.values - solution.linear) / total
            for each, total in zip((before, after), totals, strict=True)
        ]
        moved = (pulls[0] - pulls[1]) ** 2 * totals[1] + (1 - totals[1] / totals[0]).clip(-1, 1) ** 2
        return max(change, float(moved.mean()))

    def _widen_levels(self, variances: Array, pace: float) -> float:
        """A level that is far from the others gets a prior that reaches it."""
        change = 0.0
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
                    change = max(change, float(moved.sum()) / len(self.rows))
        return change

    def at(self, positions: Codes) -> "MixedModel":
        terms = [term.at(positions) for term in self.terms]
        return MixedModel(self.predictor, self.rows[positions], terms, self.criterion, self.units)

    def with_prior(self) -> "MixedModel":
        """The restricted fit with a prior on the variances, at the same sites."""
        criterion = replace(self.criterion, restricted=True, penalised=True)
        model = MixedModel(self.predictor, self.rows, self.terms, criterion, self.units)
        variances = np.maximum(self.likelihood.variances(self.optimum.parameters), self.likelihood.scales / 4)
        model.sites, shapes = self.sites, self.optimum.parameters[len(variances) :]
        start = model.likelihood.parameters(variances, shapes)
        model.optimum = model.likelihood.maximise(start, model.working_sites(), 0.02)
        return model
