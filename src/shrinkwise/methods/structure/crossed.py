"""Units measured under conditions that vary, such as films by raters: link(mean) = unit + Σ effects.

The units and the factors are terms of one mixed model. The variance of a unit's mean effect has no formula,
so it comes from fitting tables that are drawn from that model (Papandreou & Yuille 2010).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Values, sum_by
from shrinkwise.core.design import Design
from shrinkwise.core.newton import find_roots, iterations
from shrinkwise.core.parallel import one_blas_thread
from shrinkwise.core.rows import Rows
from shrinkwise.families import Family
from shrinkwise.methods.structure.fitting import fit_by_samples
from shrinkwise.methods.structure.mixed import MixedModel, Units
from shrinkwise.methods.structure.variances import Criterion
from shrinkwise.prior.predictor import Predictor
from shrinkwise.prior.terms.factor import Factor, FactorEffects

# As many draws as this work allows, in cells × draws, within these limits; and so many at a time.
_WORK, _FEWEST_DRAWS, _MOST_DRAWS, _DRAWS = 2**23, 32, 256, 8
_CRITERION = Criterion(restricted=True, penalised=True, resistant=False, has_own_variance=False)


@dataclass(frozen=True)
class Cells:
    """Raw rows summed by unit and by the level of every factor. Each cell has some weight."""

    family: Family
    mean: Array
    weight: Array
    unit: Codes
    levels: Sequence[Codes]

    def linearised(self, linear: Array, dispersion: float) -> tuple[Array, Array]:
        """Each cell's working value near `linear`, on a canonical link's scale, and its precision."""
        link = self.family.link
        mean = link.inverse(linear)
        slope = np.maximum(link.slope(mean), 1e-300)
        return linear + (self.mean - mean) / slope, self.weight * slope / dispersion

    def unit_means(self, precision: Array, values: Values) -> Array:
        size = self.unit.max() + 1
        return sum_by(self.unit, precision * values, size) / sum_by(self.unit, precision, size)

    def modes(self, effect: Array, centre: float, variance: float, dispersion: float) -> Array:
        """Each unit's most probable value on the link scale, given its cells' effects and a normal prior."""
        size = self.unit.max() + 1
        linear = np.full(size, centre)

        def falling_score(x: Array, which: Codes) -> tuple[Array, Array]:
            linear[which] = x
            working, precision = self.linearised(linear[self.unit] + effect, dispersion)
            score = sum_by(self.unit, precision * (working - effect - linear[self.unit]), size)
            root = np.sqrt(sum_by(self.unit, precision, size) + 1 / variance)
            return (((linear - centre) / variance - score) / root)[which], root[which]

        if self.family.has_constant_variance:
            step, root = falling_score(linear.copy(), np.arange(size))
            return linear - step / root
        return find_roots(falling_score, linear, "the adjusted units", tolerance=1e-6)

    def shares(self, precision: Array, codes: Codes) -> Any:
        """A sparse matrix of units × codes: how much of each unit's precision goes with each code."""
        from scipy import sparse

        share = precision / np.bincount(self.unit, precision)[self.unit]
        return sparse.csr_array((share, (self.unit, codes)))

    def effect_variance(self, precision: Array, variances: Sequence[Array]) -> Array:
        """The variance of each unit's mean effect, if each level's is independent with these variances."""
        factors = zip(self.levels, variances, strict=True)
        return np.sum([self.shares(precision, codes).power(2) @ each for codes, each in factors], axis=0)


class Offsets(NamedTuple):
    """What is known of each cell's total effect without its unit's rows."""

    effect: Array
    variance: Array
    unit_variance: Array
    """That of each unit's mean effect."""

    def averaged(self, family: Family, centre: float) -> "Offsets":
        """Move each effect to where it gives the mean over its uncertainty, to second order."""
        _, v1, v2 = family.coefficients
        curvature = v1 + 2 * v2 * family.link.inverse(centre + self.effect)
        return self._replace(effect=self.effect + curvature * self.variance / (2 - v2 * self.variance / 2))


class Crossed:
    """A fit, on the link scale, of `count` raw rows that have this sum of `squares` within their cells."""

    def __init__(self, cells: Cells, squares: float, count: float) -> None:
        self.cells, self.dispersion = cells, 1.0
        """For normal values, the variance of one of weight 1."""
        model = self._fit_normal(squares, count) if cells.family.has_constant_variance else self._fit()
        self.model, unit, factors = model, model.units.unit, model.terms[1:]
        self.centre = model.units.origin + unit * model.solution.effects[model.layout.regression][0][0]
        self.variances = unit**2 * model.variances[1:]
        """Of the units, then of each factor."""
        self.effects = [unit * model.solution.effects[term][0] for term in factors]
        """Each factor's have mean 0."""
        *self.effect_variances, self._of_units = (unit**2 * each for each in self._posterior_variances())

    def _fit(self) -> MixedModel:
        cells = self.cells
        predictor = Predictor(cells.family, 0.5 / (cells.weight.sum() + 1), design=Design(), linked=True)
        terms = [Factor(FactorEffects(name=""), codes, 0) for codes in (cells.unit, *cells.levels)]
        rows = Rows(cells.mean, self.dispersion / cells.weight)
        return fit_by_samples(MixedModel(predictor, rows, terms, _CRITERION, Units.of(predictor, rows)))

    def _fit_normal(self, squares: float, count: float) -> MixedModel:
        mean, weight = self.cells.mean, self.cells.weight
        total = squares + weight @ (mean - np.average(mean, weights=weight)) ** 2
        self.dispersion = float(0.3 * total / count or weight.mean())
        least, move, last = 1e-6 * self.dispersion, 0.0, np.inf
        for _ in iterations(100, "the adjustment for factors that vary within units"):
            model = self._fit()
            weights, pulls = model.weights_and_pulls(slice(None))
            # As if there were one more row, with the variance that the others were thought to have.
            residual = 1 + squares / self.dispersion + model.noise @ pulls**2
            found = self.dispersion * residual / (1 + count - weights @ model.solution.variance)
            if abs(gap := np.log(max(found, least) / self.dispersion)) < 0.01:
                break
            # The secant method, as levels that are seldom seen take up most of each change.
            move, last = gap * np.clip(move / (last - gap or 1), 1, 5), gap
            self.dispersion = max(self.dispersion * np.exp(move), least)
        return model

    @one_blas_thread()
    def _posterior_variances(self) -> list[Array]:
        """Of each level's effect about its factor's mean, and last of each unit's mean of those."""
        model, (units, *factors) = self.model, self.model.terms
        system, rng = model.likelihood.system(model.parameters, model.noise), np.random.default_rng(0)
        shares = [self.cells.shares(system.weights, codes) for codes in self.cells.levels]
        variances = [np.zeros(term.size) for term in (*factors, units)]
        blocks = int(np.clip(_WORK / len(model.rows), _FEWEST_DRAWS, _MOST_DRAWS)) // _DRAWS
        for _ in range(blocks):
            truths, weighted = system.simulate(rng, _DRAWS)[1:]
            means = system.means(weighted, 0.02)[1]
            errors = [truths[term] - means[term] for term in factors]
            errors = [each - each.mean(axis=0) for each in errors]
            errors.append(np.sum([share @ each for share, each in zip(shares, errors, strict=True)], axis=0))
            for total, each in zip(variances, errors, strict=True):
                total += np.square(each).mean(axis=1) / blocks
        return variances

    def without_own_unit(self) -> Offsets:
        """Divide each unit's own evidence out of the posterior of its effects, which leaves the others'."""
        cells, model, unit, prior = self.cells, self.model, self.model.units.unit, self.variances[1:].sum()
        effect, posterior = (
            np.sum([each[codes] for each, codes in zip(of_levels, cells.levels, strict=True)], axis=0)
            for of_levels in (self.effects, self.effect_variances)
        )
        working, precision = model.units.origin + unit * model.values, 1 / (unit**2 * model.noise)
        information = np.bincount(cells.unit, precision)
        share = precision / (information + 1 / self.variances[0])[cells.unit]
        # Where a cell has most of the say, the division magnifies the error of the draws without limit.
        most = np.minimum(unit**2 * model.solution.variance, prior)
        variance = np.minimum(_divided(posterior, precision * (1 - share)), most)
        cavity = effect - variance * model.weights_and_pulls(slice(None))[1] / unit
        # The unit's mean effect allows, as single cells can't, for levels whose errors go together.
        own = self.variances[0] + 1 / information
        priors = list(map(np.full, map(len, self.effects), self.variances[1:]))
        of_unit = np.minimum(_divided(self._of_units, 1 / own), cells.effect_variance(precision, priors))
        pull = of_unit / own * (cells.unit_means(precision, working - effect) - self.centre)
        cavity += (cells.unit_means(precision, effect - cavity) - pull)[cells.unit]
        # Where a unit shares no level with another, the answer is known without the error of the draws.
        shared = sum((cells.shares(precision, codes) > 0).sum(axis=0)[codes] > 1 for codes in cells.levels)
        alone = np.bincount(cells.unit, shared) == 0
        cavity[alone[cells.unit]], variance[alone[cells.unit]] = 0, prior
        of_unit[alone] = cells.effect_variance(cells.weight, priors)[alone]
        return Offsets(cavity, variance, of_unit).averaged(cells.family, self.centre)


def _divided(variance: Array, precision: Array) -> Array:
    """What a posterior variance was before evidence of this precision."""
    return variance / np.maximum(1 - variance * precision, 1e-12)
