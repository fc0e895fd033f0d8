"""Weigh curves against a straight line, and fit them if they have any weight.

The curves are a Gaussian process of low rank: a cosine series in each covariate, and bumps in them all.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import linalg, special

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.matrix import Matrix
from shrinkwise.core.plan import Plan
from shrinkwise.core.rows import Rows
from shrinkwise.methods.curves.ridge import Ridge, State, fit_ridge, start
from shrinkwise.methods.curves.sample import Sample
from shrinkwise.methods.problem import Problem
from shrinkwise.posterior.shared import Loadings
from shrinkwise.prior.predictor import Predictor
from shrinkwise.prior.terms.curves import ROUNDING, Basis, Curves, fingerprints, standardised

_KNOTS, _WAVES, _COSINES, _LOADINGS = 32, 8, 160, 24
# Bumps for weighing the evidence, which is in the smoothest of them, and for the fit.
_FEW_BUMPS, _BUMPS = 48, 160
# How large curves might be, as variances over that of a typical row about the straight line.
_SIZES = 4.0 ** np.arange(-3, 4)
# Curves get no weight up to the first Bayes factor, and half at the second.
_LEAST_ODDS, _EVEN_ODDS = 2.0, 6.0


def fit_curves(problem: Problem) -> Plan[Curves | None]:
    """None if the rows give curves no weight. The weight rises smoothly from there."""
    design, overview = problem.design, problem.overview
    unit = overview.most_value - overview.least_value
    if not len(design.kept) or not unit or overview.count < design.width + 5:
        return None
    sample = yield partial(_sample, problem, unit)
    rows, numbers = sample.rows, standardised(design, sample.rows)
    offset = "none" if rows.target is None else "target"
    predictor = Predictor(problem.family, problem.margin, offset, linked=True)
    state = start(predictor, rows, sample.worth(overview.count))
    variance = state.own_variance + float(np.median(state.noise))

    straight = _Columns.straight(problem, state)
    line = fit_ridge(state, straight.matrix, straight.blocks, variance)
    basis = _basis(numbers)
    positions = basis.place(numbers)
    even = np.ones(len(numbers))
    weight = _weight(line, straight, _Bends.of(basis, positions, even, _FEW_BUMPS))
    if not weight:
        return None

    bends = _Bends.of(basis, positions, even, _BUMPS // 2)
    fit = fit_ridge(line.state, *straight.with_bends(bends), variance)
    if len(numbers) > 1:
        bends = _Bends.of(basis, positions, _relevance(fit, bends, numbers, positions), _BUMPS)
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


def _basis(numbers: Array) -> Basis:
    """A position follows both rank and value: ranks suit a skewed covariate, and values its far ends."""
    knots, positions = [], []
    for column in np.sort(numbers, axis=1):
        lower = np.arange(_KNOTS // 2) * len(column) // _KNOTS
        at = np.unique(column[np.append(lower, -1 - lower)])
        rank = (np.searchsorted(column, at) + np.searchsorted(column, at, "right")) / (2 * len(column))
        position = rank * np.sqrt(12) + at.clip(-4, 4)
        knots.append(at)
        positions.append((position - position[0]) / (np.ptp(position) or 1))
    waves = int(np.clip(_COSINES // len(numbers), 2, _WAVES))
    return Basis(tuple(knots), tuple(positions), waves, np.ones(len(numbers)), np.empty((0, len(numbers))))


@dataclass(frozen=True)
class _Bends:
    """The basis at the rows, mixed so that its coefficients are independent and alike before the data."""

    basis: Basis
    mixing: Array
    columns: Array
    blocks: Codes
    """The covariate of each cosine, or the next number for a bump."""

    @staticmethod
    def of(basis: Basis, positions: Array, relevance: Array, most_bumps: int) -> "_Bends":
        count = len(positions)
        sd = positions.std(axis=1)
        stretch = np.sqrt(relevance / relevance.sum()) / np.where(sd > 0, sd, np.inf)
        centres = _centres(positions, sd, min(most_bumps, positions.shape[1] // 2) * (count > 1))
        basis = replace(basis, stretch=stretch, centres=centres)
        # A spectrum between those of Brownian motion and of a cubic spline.
        scales = np.repeat(np.arange(1, basis.waves + 1) ** -1.5, count) / np.sqrt(count)
        # With this root, the bumps have the covariance that they also have as a kernel (Nyström).
        root = np.linalg.inv(np.linalg.cholesky(basis.bumps(centres.T) + 1e-6 * np.eye(len(centres))))
        columns = basis.columns(positions)
        columns = np.vstack([columns[: len(scales)] * scales[:, None], root @ columns[len(scales) :]])
        blocks = np.append(np.tile(np.arange(count), basis.waves), np.full(len(centres), count))
        return _Bends(basis, linalg.block_diag(np.diag(scales), root), columns, blocks)


def _centres(positions: Array, sd: Array, most: int) -> Array:
    """Distinct rows, evenly spaced in their distance from the middle."""
    centred = (positions - positions.mean(axis=1, keepdims=True)) / np.where(sd > 0, sd, 1)[:, None]
    keys = np.square(centred).sum(axis=0).round(6) + 1e-9 * fingerprints(centred)
    distinct = np.unique(keys, return_index=True)[1]
    return positions.T[distinct[np.linspace(0, len(distinct) - 1, min(most, len(distinct))).astype(int)]]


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

    def with_bends(self, bends: _Bends) -> tuple[Matrix, Codes]:
        return self._joined(bends.columns, bends.blocks)

    def _joined(self, columns: Array, blocks: Codes) -> tuple[Matrix, Codes]:
        """Put more columns straight after the numeric covariates."""
        own, at, more = self.matrix, 1 + self.count, len(columns)
        numbers = np.vstack([own.numbers[:at], columns, own.numbers[at:]])
        matrix = Matrix(numbers, tuple(slot + more for slot in own.slots), own.width + more)
        return matrix, np.insert(self.blocks, at, blocks + self.blocks.max() + 1)


def _weight(line: Ridge, straight: _Columns, bends: _Bends) -> float:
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
        explained = (np.vecdot(vectors, score[chosen, None], axis=1) ** 2 * prior / (1 + gain)).sum(axis=2)
        # Curves would leave the rows less variance of their own, but never less than their noise.
        left = np.maximum(squares - explained, 1e-9 * squares)
        rescale = np.maximum(left / rows, noise_share)
        evidence = -(np.log1p(gain).sum(axis=2) + left / rescale + rows * np.log(rescale)) / 2
        logs.append(special.logsumexp(evidence[1:] - evidence[0], b=1 / evidence[1:].size))
    odds = np.mean(np.exp(np.minimum(logs, 50)))
    return float(max(odds - _LEAST_ODDS, 0) / (odds - 2 * _LEAST_ODDS + _EVEN_ODDS))


def _relevance(fit: Ridge, bends: _Bends, numbers: Array, positions: Array) -> Array:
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
    problem: Problem, fit: Ridge, straight: _Columns, bends: _Bends, weight: float, unit: float
) -> Curves:
    state, (matrix, _) = fit.state, straight.with_bends(bends)
    weights, line = state.copies * state.weights, matrix.numbers[: 1 + straight.count]
    own = slice(len(line), len(line) + len(bends.columns))
    projection = np.linalg.lstsq((line * weights) @ line.T, (line * weights) @ bends.columns.T)[0].T
    columns = bends.columns - projection @ line
    effect, covariance = fit.coefficients[own] @ columns, fit.covariance[own, own]
    variance = np.vecdot(covariance @ columns, columns, axis=0)

    # Take each row out again, by the Sherman-Morrison formula.
    with_own = fit.covariance[own, : len(matrix.numbers)] @ matrix.numbers
    with_own += sum(np.pad(fit.covariance[own], ((0, 0), (0, 1)))[:, slot] for slot in matrix.slots)
    with_own = np.vecdot(with_own, columns, axis=0)
    pull = state.weights / np.maximum(1 - state.weights * matrix.quadratic(fit.covariance), 1e-6)
    left_out = effect - with_own * pull * (state.linear + state.residual - matrix @ fit.coefficients)
    left_out = np.array(
        [weight * left_out, weight * (variance + with_own**2 * pull + (1 - weight) * left_out**2)]
    )
    numbers = standardised(problem.design, state.rows)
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
    projection[:, 1:] /= np.sqrt(straight.count)
    return Curves(
        problem.design,
        bends.basis,
        outputs @ np.hstack([-projection, bends.mixing]),
        float(weight * sizes[:-_LOADINGS].clip(0).sum()),
        float(weight * np.mean(effect**2)),
        unit,
        prints[first],
        left_out,
    )
