"""Weighted least squares, turned so that the prior and the noise are both independent along each axis."""

from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.matrix import Matrix, solve
from shrinkwise.core.plan import Plan
from shrinkwise.core.rows import Rows
from shrinkwise.methods.problem import Problem
from shrinkwise.methods.regression.prior import Prior

_BLOCK_ROWS = 4096


@dataclass(frozen=True)
class Rotation:
    """The coefficients `fit` − `shrunk`·(b·`scores`), for a shrinkage b of each score.

    Weights are scaled so that the largest is 1, so each score is as noisy as the most precise row.
    """

    fit: Array
    free: Array
    """The direction of the intercept, as a column, if that isn't shrunk."""
    shrunk: Array
    scores: Array
    noise: Array
    """Each score's variance over its prior variance, up to a common factor: Kou & Yang's d, rising from 1."""
    unseen: Array
    """The prior's directions that these rows say nothing about, scaled like the first of `shrunk`."""
    gram: Array
    """XᵀX, unweighted."""

    @property
    def directions(self) -> Array:
        return np.hstack([self.free, self.shrunk])


def weights_of(problem: Problem, rows: Rows) -> Array:
    return problem.overview.least_noise / rows.noise


def rotate(problem: Problem, prior: Prior) -> Plan[Rotation]:
    overview, names = problem.overview, prior.design.column_names()
    basis = np.array([0, *(names.index(name, 1) for name in problem.design.column_names()[1:])])
    # Sums of squares would lose a stiff table's noisy rows to rounding.
    factorise = _by_qr if overview.is_stiff else _by_cholesky
    gram, factor, projected = yield from factorise(problem, prior, basis)

    # Every column of the design, as a blend of the independent ones, in coordinates where the noise is white.
    whitened = factor @ solve(gram[np.ix_(basis, basis)], gram[basis])
    whitened[:, basis] = factor
    start, root, free = prior.mean.copy(), prior.root.copy(), int(prior.free_intercept)
    start[0] = 0 if free else start[0] - overview.anchor.value[0]
    away = projected - whitened @ start

    intercept = np.eye(len(gram), free) / factor[0, 0]
    root[:free] = 0
    root -= intercept @ (whitened[:free] @ root)
    left, sizes, right = np.linalg.svd(whitened[free:] @ root)
    seen = int((sizes > 1e-13 * sizes.max(initial=0)).sum())
    shrunk, scores = root @ right[:seen].T / sizes[:seen], away[free:] @ left[:, :seen]
    largest = sizes[0] if seen else np.inf

    fit = start + intercept @ away[:free] + shrunk @ scores
    fit[0] += overview.anchor.value[0]
    noise, unseen = (largest / sizes[:seen]) ** 2, root @ right[seen:].T / largest
    return Rotation(fit, intercept, shrunk, scores, noise, unseen, gram)


def _by_cholesky(problem: Problem, prior: Prior, basis: Codes) -> Plan[tuple[Array, Array, Array]]:
    """XᵀX; and R and Qᵀy, where QR is the weighted `basis` columns."""

    def summarise(rows: Rows) -> tuple[Array, Array, Array]:
        matrix, weights = prior.design.matrix(rows), weights_of(problem, rows)
        return matrix.gram(), matrix.gram(weights), matrix.cross(weights * _centred(problem, rows))

    gram, weighted, cross = yield summarise
    weighted = weighted[np.ix_(basis, basis)]
    lower = np.linalg.cholesky(weighted + 1e-14 * np.diag(weighted.diagonal()))
    return gram, lower.T, np.linalg.solve(lower, cross[basis])


def _by_qr(problem: Problem, prior: Prior, basis: Codes) -> Plan[tuple[Array, Array, Array]]:
    """The same, slower but with twice the digits."""

    def summarise(rows: Rows) -> tuple[Array, _Triangle]:
        triangle = _Triangle(np.zeros((len(basis) + 1, len(basis) + 1)))
        for start in range(0, len(rows), _BLOCK_ROWS):
            block = rows[start : start + _BLOCK_ROWS]
            triangle += _weighted(problem, block, prior.design.matrix(block), basis)
        return prior.design.matrix(rows).gram(), triangle

    gram, triangle = yield summarise
    return gram, triangle.rows[:-1, :-1], triangle.rows[:-1, -1]


@dataclass(frozen=True)
class _Triangle:
    """A few rows with the same sums of squares and products as all those added so far."""

    rows: Array

    def __add__(self, other: "_Triangle") -> "_Triangle":
        rows = np.vstack([self.rows, other.rows])
        # Householder's method is accurate row by row if the heaviest come first.
        heaviest_first = rows[np.argsort(-np.abs(rows[:, :-1]).max(axis=1))]
        return _Triangle(np.asarray(np.linalg.qr(heaviest_first, mode="r")))


def _weighted(problem: Problem, rows: Rows, matrix: Matrix, basis: Codes) -> _Triangle:
    columns = np.column_stack([matrix.dense()[:, basis], _centred(problem, rows)])
    return _Triangle(columns * np.sqrt(weights_of(problem, rows))[:, None])


def _centred(problem: Problem, rows: Rows) -> Array:
    return rows.value - problem.overview.anchor.value[0]
