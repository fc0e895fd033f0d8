"""Units measured under conditions that vary, such as films by raters: link(mean) = unit + Σ effects.

The model is a generalised linear mixed one, fitted by penalised quasi-likelihood (Breslow & Clayton 1993),
which for normal values is REML. Its equations are solved by conjugate gradients, and posterior variances
come from solving them for perturbed data (Papandreou & Yuille 2010), so no dense matrix is formed.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Values, sum_by
from shrinkwise.core.newton import find_roots, iterations
from shrinkwise.families import Family

# Draws solved for together. So few are enough for the sums over all levels that variances are fitted to.
_DRAWS = 8
# One level's variance needs more: as many as this work allows, in cells × draws, within these limits.
_WORK, _FEWEST_DRAWS, _MOST_DRAWS = 2**23, 32, 256
# On the scale of a log or a logit, no effect needs a larger variance, nor Newton's method a longer step.
_WIDEST, _LONGEST_STEP = 25.0, 2.0
_TOLERANCE = 2e-3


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


@dataclass(frozen=True)
class Crossed:
    """A fit, on the link scale. Each factor's effects have mean 0 over its levels."""

    centre: float
    variances: Array
    """Of the units, then of each factor."""
    dispersion: float
    """For normal values, the variance of one of weight 1; else 1."""
    units: Array
    effects: list[Array]
    effect_variances: list[Array]
    mean_effect_variance: Array
    """The posterior variance of each unit's mean effect."""


@dataclass(frozen=True)
class Offsets:
    """What is known of each cell's total effect without its unit's rows."""

    effect: Array
    variance: Array
    unit_variance: Array
    """That of each unit's mean effect."""

    def averaged(self, family: Family, centre: float) -> "Offsets":
        """Move each effect to where it gives the mean over its uncertainty, to second order."""
        _, v1, v2 = family.coefficients
        curvature = v1 + 2 * v2 * family.link.inverse(centre + self.effect)
        return replace(self, effect=self.effect + curvature * self.variance / (2 - v2 * self.variance / 2))


def without_own_unit(cells: Cells, fit: Crossed) -> Offsets:
    """Divide each unit's own evidence out of the posterior of its effects, which leaves the other units'."""
    effect, posterior = (
        np.sum([each[codes] for each, codes in zip(of_levels, cells.levels, strict=True)], axis=0)
        for of_levels in (fit.effects, fit.effect_variances)
    )
    linear = fit.units[cells.unit] + effect
    working, precision = cells.linearised(linear, fit.dispersion)
    share = precision / (np.bincount(cells.unit, precision) + 1 / fit.variances[0])[cells.unit]
    variance = np.minimum(_divided(posterior, precision * (1 - share)), fit.variances[1:].sum())
    cavity = effect - variance * precision * (working - linear)
    # The unit's mean effect allows, as single cells can't, for levels whose errors go together.
    own = fit.variances[0] + 1 / np.bincount(cells.unit, precision)
    priors = [np.full(len(each), prior) for each, prior in zip(fit.effects, fit.variances[1:], strict=True)]
    of_unit = np.minimum(
        _divided(fit.mean_effect_variance, 1 / own), cells.effect_variance(precision, priors)
    )
    pull = of_unit / own * (cells.unit_means(precision, working - effect) - fit.centre)
    cavity += (cells.unit_means(precision, effect - cavity) - pull)[cells.unit]
    # Where a unit shares no level with another, the answer is known without the error of the draws.
    shared = sum((cells.shares(precision, codes) > 0).sum(axis=0)[codes] > 1 for codes in cells.levels)
    alone = np.bincount(cells.unit, shared) == 0
    cavity[alone[cells.unit]], variance[alone[cells.unit]] = 0, fit.variances[1:].sum()
    of_unit[alone] = cells.effect_variance(cells.weight, priors)[alone]
    return Offsets(cavity, variance, of_unit).averaged(cells.family, fit.centre)


def _divided(variance: Array, precision: Array) -> Array:
    """What a posterior variance was before evidence of this precision."""
    return variance / np.maximum(1 - variance * precision, 1e-12)


def fit_crossed(cells: Cells, squares: float, count: float) -> Crossed:
    """Fit `count` raw rows, which have this sum of `squares` within cells."""
    if not cells.family.has_constant_variance:
        return _fit(cells, squares, count)
    origin, size = np.average(cells.mean, weights=cells.weight), cells.weight.sum() / count
    sd = np.sqrt((squares + cells.weight @ (cells.mean - origin) ** 2) / cells.weight.sum()) or 1.0
    standard = replace(cells, mean=(cells.mean - origin) / sd, weight=cells.weight / size)
    fit = _fit(standard, squares / size / sd**2, count)
    return Crossed(
        origin + sd * fit.centre,
        sd**2 * fit.variances,
        sd**2 * size * fit.dispersion,
        origin + sd * fit.units,
        [sd * each for each in fit.effects],
        [sd**2 * each for each in fit.effect_variances],
        sd**2 * fit.mean_effect_variance,
    )


def _fit(cells: Cells, squares: float, count: float) -> Crossed:
    """Normal values have variance 1 here, and a mean weight of 1."""
    family, equations = cells.family, _Equations(cells)
    is_normal, terms = family.has_constant_variance, equations.terms
    typical = family.inside(np.average(cells.mean, weights=cells.weight), 0.5 / (cells.weight.sum() + 1))
    solution, draws = np.zeros(equations.size), np.zeros((equations.size, _DRAWS))
    solution[-1] = family.link.forward(typical)
    variances, dispersion = np.full(len(terms), 0.3), 0.3 if is_normal else 1.0
    signs = equations.signs(0)
    for _ in iterations(500, "the adjustment for factors that vary within units"):
        value, precision = cells.linearised(equations.design @ solution, dispersion)
        equations.weigh(precision, variances)
        step = equations.solve(equations.design.T @ (precision * value), solution, 1e-6) - solution
        solution += step if is_normal else np.clip(step, -_LONGEST_STEP, _LONGEST_STEP)
        draws = equations.solve(equations.perturbation(*signs), draws, 1e-3)
        unexplained = equations.variances(draws) * equations.prior
        freedom = np.array([max((1 - unexplained[term]).sum(), 1e-9) for term in terms])
        # MacKay's (1992) update, with the prior of Chung et al. (2013) that keeps a variance off 0.
        found = (np.array([solution[term] @ solution[term] for term in terms]) + variances) / freedom
        before = np.array([variances[0], variances[1:].sum() + dispersion])
        variances = np.clip(found, 1e-12, 2 if is_normal else _WIDEST)
        if is_normal:
            residual = dispersion + squares + cells.weight @ (value - equations.design @ solution) ** 2
            dispersion = np.clip(residual / max(count - 1 - freedom.sum(), 0.5), 1e-6, 2)
        # Where levels are seen once, no data can split their variance from the rows', and no unit needs that.
        change = np.array([variances[0], variances[1:].sum() + dispersion]) - before
        settled = np.abs(change) < _TOLERANCE * (before + np.array([equations.sizes[0] / precision.sum(), 0]))
        if settled.all() and np.square(step / equations.scale)[terms[0]].mean() < _TOLERANCE**2:
            break
    units, *factors = terms
    of_levels, of_units = _posterior_variances(cells, equations)
    return Crossed(
        solution[-1],
        variances,
        dispersion,
        solution[-1] + solution[units],
        [solution[factor] for factor in factors],
        [of_levels[factor] for factor in factors],
        of_units,
    )


def _posterior_variances(cells: Cells, equations: "_Equations") -> tuple[Array, Array]:
    """Of each level's effect about its factor's mean, and of each unit's mean of those."""
    (units, *factors), count = equations.terms, len(cells.unit)
    averaging = cells.shares(equations.precision, np.arange(count)) @ equations.design
    blocks = int(np.clip(_WORK / count, _FEWEST_DRAWS, _MOST_DRAWS)) // _DRAWS
    of_levels, of_units = np.zeros(equations.size), np.zeros(units.stop)
    for block in range(blocks):
        draws = equations.solve(equations.perturbation(*equations.signs(block)), None, 1e-3)
        draws[units] = draws[-1] = 0
        for factor in factors:
            draws[factor] -= draws[factor].mean(axis=0)
        of_levels += np.square(draws).mean(axis=1) / blocks
        of_units += np.square(averaging @ draws).mean(axis=1) / blocks
    return of_levels, of_units


class _Equations:
    """Henderson's mixed model equations, for the units, each factor's levels, and last the intercept."""

    def __init__(self, cells: Cells) -> None:
        from scipy import sparse

        codes, count = [cells.unit, *cells.levels], len(cells.unit)
        self.sizes = np.array([each.max() + 1 for each in codes])
        ends = [0, *self.sizes.cumsum().tolist()]
        self.terms, self.size = list(map(slice, ends[:-1], ends[1:])), ends[-1] + 1
        columns = np.column_stack([*codes, np.zeros(count, np.intp)]) + ends
        starts = np.arange(count + 1) * columns.shape[1]
        self.design: Any = sparse.csr_array((np.ones(columns.size), columns.ravel(), starts))

    def weigh(self, precision: Array, variances: Array) -> None:
        from scipy import sparse

        self.precision, self.prior = precision, np.append(np.repeat(1 / variances, self.sizes), 0)
        root = sparse.diags_array(np.sqrt(precision)) @ self.design
        matrix = root.T @ root + sparse.diags_array(self.prior)
        self.scale = matrix.diagonal() ** -0.5
        scaling = sparse.diags_array(self.scale)
        self._matrix = (scaling @ matrix @ scaling).tocsr()

    def solve(self, right: Array, start: Array | None, tolerance: float) -> Array:
        """For one right side or several. The tolerance is in standard errors."""
        from scipy.sparse.linalg import LinearOperator, cg

        scale = self.scale.reshape(-1, *[1] * (right.ndim - 1))
        times = LinearOperator(
            (right.size,) * 2, lambda flat: (self._matrix @ flat.reshape(right.shape)).ravel(), dtype=float
        )
        wanted, flat = (right * scale).ravel(), None if start is None else (start / scale).ravel()
        for _ in iterations(2, "the solver for factors that vary within units"):
            flat, unfinished = cg(
                times, wanted, flat, rtol=1e-12, atol=tolerance * right.size**0.5, maxiter=2000
            )
            if not unfinished:
                break
        return np.asarray(flat).reshape(right.shape) * scale

    def signs(self, seed: int) -> list[Array]:
        """Random signs for each cell, and for each unknown."""
        rng = np.random.default_rng(seed)
        return [2.0 * rng.integers(2, size=(size, _DRAWS), dtype=np.int8) - 1 for size in self.design.shape]

    def perturbation(self, of_cells: Array, of_unknowns: Array) -> Array:
        """Right sides whose solutions have mean 0 and the posterior's covariance."""
        from_cells = self.design.T @ (np.sqrt(self.precision)[:, None] * of_cells)
        return from_cells + np.sqrt(self.prior)[:, None] * of_unknowns

    def variances(self, draws: Array) -> Array:
        """Each unknown's variance given the others, plus the variance of its mean given them."""
        scaled = draws / self.scale[:, None]
        return self.scale**2 * (1 + np.square(self._matrix @ scaled - scaled).mean(axis=1))
