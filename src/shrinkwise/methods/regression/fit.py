"""Fit Model II in three or four passes over the rows, each of which keeps a few k × k sums."""

from dataclasses import replace

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.matrix import Matrix, inverse
from shrinkwise.core.plan import Plan
from shrinkwise.core.rows import Rows
from shrinkwise.methods.problem import Problem, TooFewRows
from shrinkwise.methods.regression.doubt import coefficient_covariance
from shrinkwise.methods.regression.prior import PriorOptions
from shrinkwise.methods.regression.rotation import Rotation, rotate, weights_of
from shrinkwise.methods.regression.shrinkage import Choose
from shrinkwise.prior.predictor import Predictor
from shrinkwise.rules.regression import RegressionRule


def fit_regression(choose: Choose, options: PriorOptions, problem: Problem) -> Plan[RegressionRule]:
    """Minimise the unbiased estimate of risk; or the loss itself, if the rows have their `truth`."""
    overview = problem.overview
    prior = options.resolve(problem.design.centred_on(overview.anchor), overview.count)
    if overview.count < 2:
        raise TooFewRows
    rotation = yield from rotate(problem, prior)
    target = Predictor(problem.family, problem.margin, "none", prior.design, coefficients=rotation.fit)
    errors, covariance, misfit = yield from _compare(problem, rotation, target)

    directions = rotation.directions
    if options.is_fitted:
        # The best prior mean is the ordinary least-squares fit, and the best shrinkage toward it is total.
        hat = directions @ inverse(directions.T @ rotation.gram @ directions) @ directions.T
        meat = yield lambda rows: _matrix(target, rows).gram(_variance(target, rows) + misfit)
        target = replace(target, coefficients=rotation.fit - hat @ errors, covariance=hat @ meat @ hat)
        leak, notes = np.vdot(hat, meat), ["the fitted prior mean is the ordinary least-squares fit"]
    else:
        shared = np.vecdot(directions.T @ covariance, directions.T)
        shrinkage = _shrinkage(choose, problem, rotation, errors, shared[rotation.free.shape[1] :])
        scatter = yield from _scatter(problem, rotation, target, misfit)
        target = replace(
            target,
            coefficients=rotation.fit - rotation.shrunk @ (shrinkage * rotation.scores),
            covariance=coefficient_covariance(rotation, shrinkage, scatter),
        )
        leak, notes = shared.sum() - shrinkage @ shared[rotation.free.shape[1] :], _describe(shrinkage)
    if misfit:
        notes.append(
            "the covariates don't explain all the differences between rows, so shrink may suit better"
        )
    least_variance = 0.01 * float(_variance(target, overview.anchor)[0]) / overview.count
    optimism = float(2 * leak / overview.count)
    return RegressionRule(target, options.intercept, misfit, least_variance, optimism, tuple(notes))


def _compare(problem: Problem, rotation: Rotation, target: Predictor) -> Plan[tuple[Array, Array, float]]:
    """Xᵀ(fit − value); the covariance of Xᵀ·value with the weighted Xᵀ·value; and the misfit."""
    least_noise, bread = problem.overview.least_noise, rotation.directions @ rotation.directions.T

    def summarise(rows: Rows) -> tuple[Array, Array | None, Array]:
        matrix, weights = _matrix(target, rows), weights_of(problem, rows)
        fit = matrix @ target.coefficients
        variance = _variance(target, rows)
        freedom = np.maximum(1 - weights * matrix.quadratic(bread), 0)
        chi_square = np.square((fit - rows.value) / np.sqrt(variance)).sum()
        lack_of_fit = np.array([chi_square, freedom.sum(), freedom @ (least_noise / variance)])
        covariance = None if problem.family.has_constant_variance else matrix.gram(weights * variance)
        return matrix.cross(fit - (rows.value if rows.truth is None else rows.truth)), covariance, lack_of_fit

    errors, covariance, (chi_square, df, precision) = yield summarise
    # DerSimonian and Laird's estimate. Its noise would swamp the coefficients' errors, hence the test.
    is_clear = df > 0.5 and chi_square > df + 3 * np.sqrt(2 * df)
    misfit = float((chi_square - df) / precision * least_noise) if is_clear else 0.0
    return errors, least_noise * rotation.gram if covariance is None else covariance, misfit


def _shrinkage(choose: Choose, problem: Problem, rotation: Rotation, errors: Array, shared: Array) -> Array:
    """Stein's identity puts `shared`, each score's covariance with the data, where the truth is unknown."""
    if not len(rotation.scores):
        return np.zeros(0)
    moves = rotation.shrunk * rotation.scores
    pull = errors @ moves + (shared if problem.overview.anchor.truth is None else 0)
    return choose(rotation.noise, moves.T @ rotation.gram @ moves / shared.max(), pull / shared.max())


def _scatter(problem: Problem, rotation: Rotation, target: Predictor, misfit: float) -> Plan[Array]:
    """The covariance of the scores, and of the free intercept's."""
    directions = rotation.directions
    if problem.family.has_constant_variance and not misfit:
        return problem.overview.least_noise * np.eye(directions.shape[1])

    def summarise(rows: Rows) -> Array:
        return _matrix(target, rows).gram(weights_of(problem, rows) ** 2 * (_variance(target, rows) + misfit))

    return directions.T @ (yield summarise) @ directions


def _matrix(target: Predictor, rows: Rows) -> Matrix:
    assert target.design is not None
    return target.design.matrix(rows)


def _variance(target: Predictor, rows: Rows) -> Array:
    """Each row's variance at the fit. Any one coefficient may rest on no events, hence the wider margin."""
    family = target.family
    if family.has_constant_variance:
        return rows.noise
    return rows.noise * family.variance(family.inside(target.at(rows).mean, target.margin * target.width))


def _describe(shrinkage: Array) -> list[str]:
    if not len(shrinkage):
        return []
    least, most = f"{shrinkage[0]:.0%}", f"{shrinkage[-1]:.0%}"
    share = least if least == most else f"{least} to {most}"
    return [f"the coefficients move {share} of the way to their prior mean"]
