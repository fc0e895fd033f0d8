"""Weighted least squares, turned so that the prior and the noise are both independent along each axis."""

from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Codes, slices
from shrinkwise.core.design import Design
from shrinkwise.core.matrix import solve
from shrinkwise.core.plan import Plan
from shrinkwise.core.rows import Rows
from shrinkwise.methods.problem import Problem
from shrinkwise.methods.regression.prior import CoefficientPrior
from shrinkwise.summaries.overview import Overview

_BLOCK_ROWS = 4096
_SPREADS = 400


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

    def covariance(self, shrinkage: Array, sampling: Array) -> Array:
        """The shrunken coefficients' squared error, averaged over the spread as Morris (1983) does for means.

        `sampling` is the sampling covariance along `directions`. The fitted shrinkage may be 1, so the
        posterior at the fitted spread would claim no error at all.
        """
        free, directions = self.free.shape[1], self.directions
        if not len(self.scores):
            return directions @ sampling @ directions.T
        variance = np.abs(sampling.diagonal()[free:])
        noise, squares = self.noise * variance / variance[0], self.scores**2 / variance

        # The spread's posterior on a grid, from the prior density 1/(median noise + spread).
        spreads = np.geomspace(1e-4 * noise.min(), 1e4 * (noise * (1 + squares)).max(), _SPREADS)
        plausible = noise / (noise + spreads[:, None])
        log_prior = -np.log1p(np.median(noise) / spreads)
        logs = log_prior + (np.log(plausible).sum(axis=1) - plausible @ squares) / 2
        weights = np.exp(logs - np.logaddexp.reduce(logs))

        kept = np.sqrt(np.pad(1 - plausible, ((0, 0), (free, 0)), constant_values=1))
        bias = np.pad((plausible - shrinkage) * self.scores, ((0, 0), (free, 0)))
        error = sampling * ((kept.T * weights) @ kept) + (bias.T * weights) @ bias
        unseen = self.unseen * np.sqrt(spreads[np.searchsorted(np.cumsum(weights), 0.5)] * variance[0])
        return directions @ error @ directions.T + unseen @ unseen.T


def rotate(problem: Problem, prior: CoefficientPrior) -> Plan[Rotation]:
    overview, names = problem.overview, prior.design.column_names()
    basis = np.array([0, *(names.index(name, 1) for name in problem.design.column_names()[1:])])
    gram, factor, projected = yield from _factorise(overview, prior.design, basis)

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


def _factorise(overview: Overview, design: Design, basis: Codes) -> Plan[tuple[Array, Array, Array]]:
    """XᵀX; and R and Qᵀy, where QR is the weighted `basis` columns, and y is taken from the anchor's."""
    origin, least_noise = overview.anchor.value[0], overview.least_noise

    def sums(rows: Rows) -> tuple[Array, Array, Array]:
        matrix, weights = design.matrix(rows), least_noise / rows.noise
        return matrix.gram(), matrix.gram(weights), matrix.cross(weights * (rows.value - origin))

    def triangle(rows: Rows) -> _Triangle:
        total = _Triangle(np.zeros((len(basis) + 1, len(basis) + 1)))
        for block in (rows[at] for at in slices(len(rows), _BLOCK_ROWS)):
            columns = np.column_stack([design.matrix(block).dense()[:, basis], block.value - origin])
            total += _Triangle(columns * np.sqrt(least_noise / block.noise)[:, None])
        return total

    if overview.is_stiff:
        # Sums of squares would lose the noisy rows to rounding. This is slower, but has twice the digits.
        gram, found = yield lambda rows: (design.matrix(rows).gram(), triangle(rows))
        return gram, found.rows[:-1, :-1], found.rows[:-1, -1]
    gram, weighted, cross = yield sums
    weighted = weighted[np.ix_(basis, basis)]
    lower = np.linalg.cholesky(weighted + 1e-14 * np.diag(weighted.diagonal()))
    return gram, lower.T, np.linalg.solve(lower, cross[basis])


@dataclass(frozen=True)
class _Triangle:
    """A few rows with the same sums of squares and products as all those added so far."""

    rows: Array

    def __add__(self, other: "_Triangle") -> "_Triangle":
        rows = np.vstack([self.rows, other.rows])
        # Householder's method is accurate row by row if the heaviest come first.
        heaviest_first = rows[np.argsort(-np.abs(rows[:, :-1]).max(axis=1))]
        return _Triangle(np.asarray(np.linalg.qr(heaviest_first, mode="r")))
