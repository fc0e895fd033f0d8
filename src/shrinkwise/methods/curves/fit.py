"""Weigh curves against a straight line, and if they have any weight, average the two fits."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.matrix import Matrix
from shrinkwise.core.parallel import one_blas_thread
from shrinkwise.core.plan import Plan
from shrinkwise.core.rows import Rows
from shrinkwise.methods.curves.basis import Bends, choose_basis
from shrinkwise.methods.curves.evidence import weight_of_curves
from shrinkwise.methods.curves.ridge import Ridge, State, fit_ridge, start
from shrinkwise.methods.curves.sample import Sample
from shrinkwise.methods.problem import Problem
from shrinkwise.posterior.shared import Loadings
from shrinkwise.prior.predictor import Predictor
from shrinkwise.prior.terms.curves import CurveEffects, Curves, row_fingerprints, standardised
from shrinkwise.prior.trend import Slopes

# Bumps for weighing the evidence, which is in the smoothest of them, and for the fit.
_FEW_BUMPS, _BUMPS = 48, 160
_LOADINGS = 24
# Curves with this share of the true values' variance about them can cut the squared error by at most that
# share, and would make a long table take several times as long.
_NEGLIGIBLE = 0.002


def fit_curves(problem: Problem) -> Plan[CurveEffects | None]:
    """None if the rows give curves no weight. The weight rises smoothly from there."""
    design, overview = problem.design, problem.overview
    unit = overview.most_value - overview.least_value
    if not len(design.kept) or not unit or overview.count < design.width + 5 or problem.toward == "given":
        return None
    return _fit_sample(problem, (yield partial(_sample, problem, unit)), unit)


@one_blas_thread()
def _fit_sample(problem: Problem, sample: Sample, unit: float) -> CurveEffects | None:
    design, overview = problem.design, problem.overview
    rows, numbers = sample.rows, standardised(design, sample.rows)
    state = start(_predictor(problem, rows), rows, sample.worth(overview.count))
    straight = _Straight.of(state)
    line = fit_ridge(state, straight.matrix, straight.blocks, straight.variance)

    basis, even = choose_basis(numbers), np.ones(len(numbers))
    positions = basis.place(numbers)
    weight = weight_of_curves(line, Bends.of(basis, positions, even, _FEW_BUMPS))
    if not weight:
        return None
    bends = Bends.of(basis, positions, even, _BUMPS // 2)
    bent = straight.fit_with(bends, line.state)
    if len(numbers) > 1:
        bends = Bends.of(basis, positions, _relevance(bent, straight, bends, positions), _BUMPS)
        bent = straight.fit_with(bends, bent.state)

    predictor, curves = _average(line, bent, weight, straight, bends)
    if sample.copies.sum() < overview.count and curves.variance < _NEGLIGIBLE * bent.state.own_variance:
        return None
    # The default's own regression, on all the rows, makes up for what a sample leaves in doubt.
    predictor = replace(predictor, covariance=predictor.covariance * sample.copies.sum() / overview.count)
    prints = row_fingerprints(design, rows, unit)
    order = np.argsort(prints)
    return CurveEffects(
        predictor, curves, weight, unit, prints[order], _left_out(line, bent, weight)[:, order]
    )


def _sample(problem: Problem, unit: float, rows: Rows) -> Sample:
    origin, noise = problem.overview.least_value, problem.overview.least_noise
    return Sample.of(rows, row_fingerprints(problem.design, rows, unit, origin, noise))


def _predictor(problem: Problem, rows: Rows) -> Predictor:
    plain = Predictor(problem.family, problem.margin, design=problem.design, linked=True)
    if rows.biased is None:
        return plain
    biased = plain.biased(rows)
    mean, sd = biased.mean(axis=1), biased.std(axis=1)
    # A slope would change how much error the target shares with the value.
    sd[(sd <= 1e-7 * np.abs(mean)) | (rows.shared_noise is not None)] = np.inf
    return replace(plain, offset="target", leading=(Slopes(mean, sd),))


@dataclass(frozen=True)
class _Straight:
    """The predictor's columns, each multiplied by its `scale` so that all blocks have about one size."""

    matrix: Matrix
    scale: Array
    blocks: Codes
    numeric: slice
    """The intercept and the numeric covariates."""
    variance: float

    @staticmethod
    def of(state: State) -> "_Straight":
        matrix, first = state.predictor.matrix(state.rows), state.predictor.intercept
        count = len(matrix.numbers) - first - 1
        blocks = np.repeat([3, 0, 1, 2], [first, 1, count, matrix.width - len(matrix.numbers)])
        scale = np.where(blocks == 1, count**-0.5, 1)
        matrix.numbers[first + 1 :] *= count**-0.5
        variance = state.own_variance + float(np.median(state.noise))
        return _Straight(matrix, scale, blocks, slice(first, len(matrix.numbers)), variance)

    def fit_with(self, bends: Bends, state: State) -> Ridge:
        """The columns of `bends` come first."""
        blocks = np.append(bends.blocks + self.blocks.max() + 1, self.blocks)
        return fit_ridge(state, self.matrix.after(bends.columns), blocks, self.variance)


def _relevance(fit: Ridge, straight: _Straight, bends: Bends, positions: Array) -> Array:
    """How much of the fit each covariate accounts for, with some kept back for every one."""
    basis, cosines = bends.basis, bends.cosines
    own, line = np.split(fit.coefficients, [len(bends.columns)])
    curves = (bends.columns[:cosines] * own[:cosines, None]).reshape(basis.waves, len(positions), -1).sum(0)
    curves += (straight.matrix.numbers[straight.numeric] * line[straight.numeric, None])[1:]
    bumps = basis.bumps(positions) * (own @ bends.mixing)[cosines:, None]
    gradients = (basis.centres.T @ bumps - positions * bumps.sum(axis=0)) * basis.stretch[:, None] ** 2
    variances = curves.var(axis=1) + np.square(gradients).mean(axis=1) * positions.var(axis=1)
    return variances + 0.2 * variances.mean() + np.finfo(float).tiny


def _left_out(line: Ridge, bent: Ridge, weight: float) -> Array:
    first, second = line.left_out(), bent.left_out()
    average = first + weight * (second - first)
    average[1] += weight * (1 - weight) * (second[0] - first[0]) ** 2
    return average


def _average(
    line: Ridge, bent: Ridge, weight: float, straight: _Straight, bends: Bends
) -> tuple[Predictor, Curves]:
    """Mix the two posteriors, and move the straight-line part of the curves over to the line."""
    state, size = bent.state, len(bends.columns)
    design = state.predictor.design
    assert design is not None
    gap = bent.coefficients - np.pad(line.coefficients, (size, 0))
    mean = bent.coefficients - (1 - weight) * gap
    covariance = weight * bent.covariance + (1 - weight) * np.pad(line.covariance, (size, 0))
    covariance += weight * (1 - weight) * np.outer(gap, gap)

    columns, recipe = bends.less_line(standardised(design, state.rows), state.copies * state.weights)
    to_line = np.hstack([np.zeros((len(straight.scale), size)), np.diag(straight.scale)])
    to_line[straight.numeric, :size] = -recipe[:, :-size].T
    predictor = replace(
        state.predictor,
        offset="none",
        coefficients=to_line @ mean,
        covariance=to_line @ covariance @ to_line.T,
    )

    # The errors that move the most rows are kept as loadings.
    root = Loadings.of_regression(np.eye(size), covariance[:size, :size]).loadings
    gram = columns @ columns.T / columns.shape[1]
    sizes, directions = np.linalg.eigh(root.T @ gram @ root)
    weights = np.vstack([mean[:size], (root @ directions[:, -_LOADINGS:]).T]) @ recipe
    variance, other = float(mean[:size] @ gram @ mean[:size]), float(sizes[:-_LOADINGS].clip(0).sum())
    return predictor, Curves("curves", max(variance, 0), design, bends.basis, weights, other)
