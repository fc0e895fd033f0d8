"""Weigh curves against a straight line, and fit them if they have any weight."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.matrix import Matrix
from shrinkwise.core.plan import Plan
from shrinkwise.core.rows import Rows
from shrinkwise.methods.curves.basis import Bends, choose_basis
from shrinkwise.methods.curves.ridge import Ridge, State, fit_ridge, start
from shrinkwise.methods.curves.sample import Sample
from shrinkwise.methods.problem import Problem
from shrinkwise.posterior.shared import Loadings
from shrinkwise.prior.predictor import Offset, Predictor
from shrinkwise.prior.terms.curves import ROUNDING, CurveEffects, Curves, fingerprints, standardised

_LOADINGS = 24
# Bumps for weighing the evidence, which is in the smoothest of them, and for the fit.
_FEW_BUMPS, _BUMPS = 48, 160
# How large curves might be, as variances over that of a typical row about the straight line.
_SIZES = 4.0 ** np.arange(-3, 4)
# Curves get no weight up to the first Bayes factor, and half at the second.
_LEAST_ODDS, _EVEN_ODDS = 2.0, 6.0


def fit_curves(problem: Problem) -> Plan[CurveEffects | None]:
    """None if the rows give curves no weight. The weight rises smoothly from there."""
    design, overview = problem.design, problem.overview
    unit = overview.most_value - overview.least_value
    if not len(design.kept) or not unit or overview.count < design.width + 5:
        return None
    sample = yield partial(_sample, problem, unit)
    rows, numbers = sample.rows, standardised(design, sample.rows)
    offset: Offset = "none" if rows.target is None else "target"
    predictor = Predictor(problem.family, problem.margin, offset, linked=True)
    state = start(predictor, rows, sample.worth(overview.count))
    variance = state.own_variance + float(np.median(state.noise))

    straight = _Columns.straight(problem, state)
    line = fit_ridge(state, straight.matrix, straight.blocks, variance)
    basis = choose_basis(numbers)
    positions = basis.place(numbers)
    even = np.ones(len(numbers))
    weight = _weight(line, straight, Bends.of(basis, positions, even, _FEW_BUMPS))
    if not weight:
        return None

    bends = Bends.of(basis, positions, even, _BUMPS // 2)
    fit = fit_ridge(line.state, *straight.with_bends(bends), variance)
    if len(numbers) > 1:
        bends = Bends.of(basis, positions, _relevance(fit, bends, numbers, positions), _BUMPS)
        fit = fit_ridge(fit.state, *straight.with_bends(bends), variance)
    return _curves(problem, fit, straight, bends, weight, unit)


def _sample(problem: Problem, unit: float, rows: Rows) -> Sample:
    assert rows.covariates is not None
    design, overview = problem.design, problem.overview
    others = [(rows.value - overview.least_value) / unit, np.log(rows.noise / overview.least_noise)]
    levels = zip(rows.covariates.categories, design.categories, strict=True)
    others += [labels.locate(category.levels) for labels, category in levels]
    if rows.target is not None:
        others.append((rows.target - overview.least_value) / unit)
    return Sample.of(rows, fingerprints(np.vstack([standardised(design, rows), *others])))


@dataclass(frozen=True)
class _Columns:
    """The straight-line regression: the design, with a slope on any biased estimates."""

    matrix: Matrix
    blocks: Codes
    count: int
    """Of the numeric covariates, which follow the intercept."""

    @staticmethod
    def straight(problem: Problem, state: State) -> "_Columns":
        design, count = problem.design.matrix(state.rows), len(problem.design.kept)
        design.numbers[1:] /= np.sqrt(count)
        blocks = np.repeat([0, 1, 2], [1, count, design.width - count - 1])
        columns = _Columns(design, blocks, count)
        if state.rows.biased is None:
            return columns
        biased = state.predictor.biased(state.rows)
        biased = biased - biased.mean(axis=1, keepdims=True)
        return _Columns(*columns._joined(biased / (biased.std() or 1), np.zeros(len(biased), int)), count)

    def with_bends(self, bends: Bends) -> tuple[Matrix, Codes]:
        return self._joined(bends.columns, bends.blocks)

    def _joined(self, columns: Array, blocks: Codes) -> tuple[Matrix, Codes]:
        """Put more columns straight after the numeric covariates."""
        own, at, more = self.matrix, 1 + self.count, len(columns)
        numbers = np.vstack([own.numbers[:at], columns, own.numbers[at:]])
        matrix = Matrix(numbers, tuple(slot + more for slot in own.slots), own.width + more)
        return matrix, np.insert(self.blocks, at, blocks + self.blocks.max() + 1)


def _weight(line: Ridge, straight: _Columns, bends: Bends) -> float:
    """From the Bayes factor of curves: in any one covariate, in all of them, or with interactions too."""
    state = line.state
    weights = state.copies * state.weights
    weighted = bends.columns * weights
    overlap = np.array([straight.matrix.cross(each) for each in weighted])
    gram = weighted @ bends.columns.T - overlap @ line.covariance @ overlap.T
    residual = state.linear + state.residual - straight.matrix @ line.coefficients
    score, sizes = weighted @ residual, _SIZES / np.median(state.precision)

    count, cosines = straight.count, straight.count * bends.basis.waves
    choices = [np.arange(cosines).reshape(-1, count).T, np.arange(cosines)[None], np.arange(len(score))[None]]
    squares, rows = weights @ residual**2, state.copies.sum()
    noise_share = state.copies @ (state.noise * state.precision) / rows
    logs = []
    for chosen, share in zip(choices, (count, 1, 1), strict=True):
        values, vectors = np.linalg.eigh(gram[chosen[:, :, None], chosen[:, None]])
        prior = np.append(0, share * sizes)[:, None, None]
        gain = prior * values.clip(0)
        explained = ((score[chosen][:, None] @ vectors)[:, 0] ** 2 * prior / (1 + gain)).sum(axis=2)
        # Curves would leave the rows less variance of their own, but never less than their noise.
        left = np.maximum(squares - explained, 1e-9 * squares)
        rescale = np.maximum(left / rows, noise_share)
        evidence = -(np.log1p(gain).sum(axis=2) + left / rescale + rows * np.log(rescale)) / 2
        logs.append(special.logsumexp(evidence[1:] - evidence[0], b=1 / evidence[1:].size))
    odds = np.mean(np.exp(np.minimum(logs, 50)))
    return float(max(odds - _LEAST_ODDS, 0) / (odds - 2 * _LEAST_ODDS + _EVEN_ODDS))


def _relevance(fit: Ridge, bends: Bends, numbers: Array, positions: Array) -> Array:
    """How much of the fit each covariate accounts for, with some kept back for every one."""
    count, basis = len(numbers), bends.basis
    slopes, own = fit.coefficients[1 : 1 + count], fit.coefficients[1 + count :][: len(bends.columns)]
    cosines = count * basis.waves
    curves = (bends.columns[:cosines] * own[:cosines, None]).reshape(basis.waves, count, -1).sum(axis=0)
    bumps = basis.bumps(positions) * (own @ bends.mixing)[cosines:, None]
    gradients = (basis.centres.T @ bumps - positions * bumps.sum(axis=0)) * basis.stretch[:, None] ** 2
    variances = np.var(curves + numbers * slopes[:, None] / np.sqrt(count), axis=1)
    variances += np.square(gradients).mean(axis=1) * positions.var(axis=1)
    return variances + 0.2 * variances.mean() + np.finfo(float).tiny


def _curves(
    problem: Problem, fit: Ridge, straight: _Columns, bends: Bends, weight: float, unit: float
) -> CurveEffects:
    state, (matrix, _) = fit.state, straight.with_bends(bends)
    numbers = standardised(problem.design, state.rows)
    columns, recipe = bends.less_line(numbers, state.copies * state.weights)
    own = slice(1 + len(numbers), 1 + len(numbers) + len(columns))
    effect, covariance = fit.coefficients[own] @ columns, fit.covariance[own, own]
    variance = (covariance @ columns * columns).sum(axis=0)

    # Take each row out again, by the Sherman-Morrison formula.
    with_own = fit.covariance[own, : len(matrix.numbers)] @ matrix.numbers
    with_own += sum(np.pad(fit.covariance[own], ((0, 0), (0, 1)))[:, slot] for slot in matrix.slots)
    with_own = (with_own * columns).sum(axis=0)
    pull = state.weights / np.maximum(1 - state.weights * matrix.quadratic(fit.covariance), 1e-6)
    left_out = effect - with_own * pull * (state.linear + state.residual - matrix @ fit.coefficients)
    left_out = np.array(
        [weight * left_out, weight * (variance + with_own**2 * pull + (1 - weight) * left_out**2)]
    )
    prints = fingerprints(np.vstack([numbers, state.rows.value / unit]))
    _, first, same = np.unique(np.rint(prints / ROUNDING), return_index=True, return_inverse=True)
    left_out = np.array([np.bincount(same, each) for each in left_out]) / np.bincount(same)

    # The errors that move the most rows are kept as loadings.
    mean = fit.coefficients[own]
    root = Loadings.of_regression(
        np.eye(len(mean)), covariance + (1 - weight) * np.outer(mean, mean)
    ).loadings
    sizes, directions = np.linalg.eigh(root.T @ (columns @ columns.T / len(effect)) @ root)
    outputs = np.vstack([weight * mean, np.sqrt(weight) * (root @ directions[:, -_LOADINGS:]).T])
    other_variance, mean_square = weight * sizes[:-_LOADINGS].clip(0).sum(), weight * np.mean(effect**2)
    curves = Curves("curves", mean_square, problem.design, bends.basis, outputs @ recipe, other_variance)
    return CurveEffects(curves, unit, prints[first], left_out)
