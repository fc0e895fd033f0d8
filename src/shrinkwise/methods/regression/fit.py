"""Fit Model II in a few passes over the rows, each of which keeps some k × k sums."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.matrix import inverse
from shrinkwise.core.plan import Plan
from shrinkwise.core.rows import Rows
from shrinkwise.estimators.shrinkage import Constant
from shrinkwise.estimators.ure_coefficients import Choose
from shrinkwise.methods.linear.fitting import residual_bins, typical_mean
from shrinkwise.methods.linear.working_prior import working_prior
from shrinkwise.methods.problem import Problem
from shrinkwise.methods.regression.covariance import coefficient_covariance
from shrinkwise.methods.regression.prior import PriorOptions
from shrinkwise.methods.regression.rotation import Rotation, rotate, weights_of
from shrinkwise.prior.predictor import Predictor
from shrinkwise.rules.linear import LinearRule

_MISFIT = "the covariates don't explain all the differences between rows, so shrink may suit better"


@dataclass(frozen=True)
class _Sums:
    """W holds the weights, and A each row's variance at the fit. X is along the rotation's directions."""

    chi_square: float
    errors: Array
    """Xᵀ(fit − value) for the design's own columns. The truth takes the value's place if it is known."""
    shared: Array
    """XᵀWAX: the covariance of Xᵀ·value with XᵀW·value."""
    from_noise: Array
    from_misfit: Array
    """The covariance of the regression's own sums is `from_noise` + misfit·`from_misfit`."""


def fit_regression(choose: Choose, options: PriorOptions, problem: Problem) -> Plan[LinearRule]:
    """Minimise the unbiased estimate of risk; or the loss itself, if the rows have their `truth`.

    The rule pools each row with the regression. Its working prior is that of the misfit, however small.
    """
    family, count = problem.family, problem.overview.count
    prior = options.resolve(problem.design.centred_on(problem.overview.anchor), count)
    problem.require_rows(2)
    rotation = yield from rotate(problem, prior)
    target = Predictor(family, problem.margin, design=prior.design, coefficients=rotation.fit)
    sums = yield from _gather(problem, rotation, target, options.is_fitted)

    directions, free = rotation.directions, rotation.free.shape[1]
    if options.is_fitted:
        # The best prior mean is the ordinary least-squares fit, and the best shrinkage toward it is total.
        bread = inverse(sums.from_misfit)
        hat = directions @ bread
        step, fitted_df, leak = hat @ (sums.errors @ directions), len(bread), np.vdot(bread, sums.from_noise)
        notes = ["the fitted prior mean is the ordinary least-squares fit"]
    else:
        shared = sums.shared.diagonal()
        shrinkage = _shrinkage(choose, problem, rotation, sums.errors, shared[free:])
        step, fitted_df = rotation.shrunk @ (shrinkage * rotation.scores), free + (1 - shrinkage).sum()
        leak, notes = shared.sum() - shrinkage @ shared[free:], _describe(shrinkage)
    target = replace(target, coefficients=rotation.fit - step)

    working = yield from working_prior(
        problem, target, (yield from residual_bins(problem, target)), fitted_df
    )
    misfit = float(family.prior_variance((yield from typical_mean(problem)), working.spreads[1]))
    meat = sums.from_noise + misfit * sums.from_misfit
    covariance = (
        hat @ meat @ hat.T if options.is_fitted else coefficient_covariance(rotation, shrinkage, meat)
    )
    df = count - directions.shape[1]
    if df > 0 and sums.chi_square > df + 3 * np.sqrt(2 * df):
        notes.append(_MISFIT)
    rule = LinearRule(
        replace(target, covariance=covariance), Constant(1.0), working, misfit, 2 * leak / count
    )
    return replace(rule, notes=tuple(notes), through_origin=not options.intercept)


def _gather(problem: Problem, rotation: Rotation, target: Predictor, is_unweighted: bool) -> Plan[_Sums]:
    """A constant variance makes WA constant, so most of the sums are already in `rotation`."""
    family, least_noise = problem.family, problem.overview.least_noise

    def summarise(rows: Rows) -> tuple[float, Array, dict[str, Array]]:
        at, weights = target.at(rows), weights_of(problem, rows)
        matrix = at.matrix or target.matrix(rows)
        # Any one coefficient may rest on no events, hence the wider margin.
        variance = rows.noise * family.variance(family.inside(at.mean, target.margin * target.width))
        wanted = {"from_noise": variance} if is_unweighted else {"from_misfit": weights**2}
        if not is_unweighted and not family.has_constant_variance:
            wanted |= {"shared": weights * variance, "from_noise": weights**2 * variance}
        chi_square = np.square((at.linear - rows.value) / np.sqrt(variance)).sum()
        errors = matrix.cross(at.linear - (rows.value if rows.truth is None else rows.truth))
        return chi_square, errors, {name: matrix.gram(each) for name, each in wanted.items()}

    chi_square, errors, grams = yield summarise
    along = rotation.directions
    plain = along.T @ rotation.gram @ along
    sums = _Sums(chi_square, errors, least_noise * plain, least_noise * np.eye(len(plain)), plain)
    return replace(sums, **{name: along.T @ gram @ along for name, gram in grams.items()})


def _shrinkage(choose: Choose, problem: Problem, rotation: Rotation, errors: Array, shared: Array) -> Array:
    """Stein's identity puts `shared`, each score's covariance with the data, where the truth is unknown."""
    if not len(rotation.scores):
        return np.zeros(0)
    moves = rotation.shrunk * rotation.scores
    pull = errors @ moves + (shared if problem.overview.anchor.truth is None else 0)
    return choose(rotation.noise, moves.T @ rotation.gram @ moves / shared.max(), pull / shared.max())


def _describe(shrinkage: Array) -> list[str]:
    if not len(shrinkage):
        return []
    least, most = f"{shrinkage[0]:.0%}", f"{shrinkage[-1]:.0%}"
    share = least if least == most else f"{least} to {most}"
    return [f"the coefficients move {share} of the way to their prior mean"]
