"""Fit Model II in a few passes over the rows, each of which keeps some k × k sums."""

from dataclasses import replace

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
from shrinkwise.methods.regression.prior import PriorOptions
from shrinkwise.methods.regression.rotation import Rotation, rotate
from shrinkwise.prior.predictor import Predictor
from shrinkwise.rules.linear import LinearRule


def fit_regression(choose: Choose, options: PriorOptions, problem: Problem) -> Plan[LinearRule]:
    """Minimise the unbiased estimate of risk; or the loss itself, if the rows have their `truth`.

    The rule pools each row with the regression. Its working prior is that of the misfit, however small.
    """
    family, count = problem.family, problem.overview.count
    prior = options.resolve(problem.design.centred_on(problem.overview.anchor), count)
    problem.require_rows(2)
    rotation = yield from rotate(problem, prior)
    target = Predictor(family, problem.margin, design=prior.design, coefficients=rotation.fit)
    chi_square, errors, grams = yield from _sums(problem, rotation, target, options.is_fitted)

    directions, free, notes = rotation.directions, rotation.free.shape[1], []
    if options.is_fitted:
        # The best prior mean is the ordinary least-squares fit, and the best shrinkage toward it is total.
        bread = inverse(grams["misfit"])
        hat = directions @ bread
        step, fitted_df, leak = hat @ (errors @ directions), len(bread), np.vdot(bread, grams["noise"])
        notes.append("the fitted prior mean is the ordinary least-squares fit")
    else:
        shared, moves = grams["shared"].diagonal()[free:], rotation.shrunk * rotation.scores
        shrinkage = np.zeros(0)
        if len(shared):
            # Stein's identity puts each score's covariance with the data where the truth is unknown.
            pull = errors @ moves + (shared if problem.overview.anchor.truth is None else 0)
            curvature = moves.T @ rotation.gram @ moves
            shrinkage = choose(rotation.noise, curvature / shared.max(), pull / shared.max())
            share = " to ".join(dict.fromkeys(f"{each:.0%}" for each in shrinkage[[0, -1]]))
            notes.append(f"the coefficients move {share} of the way to their prior mean")
        step, fitted_df = moves @ shrinkage, free + (1 - shrinkage).sum()
        leak = grams["shared"].trace() - shrinkage @ shared
    target = replace(target, coefficients=rotation.fit - step)

    bins = yield from residual_bins(problem, target)
    working = yield from working_prior(problem, target, bins, fitted_df)
    misfit = float(family.prior_variance((yield from typical_mean(problem)), working.spreads[1]))
    meat = grams["noise"] + misfit * grams["misfit"]
    covariance = hat @ meat @ hat.T if options.is_fitted else rotation.covariance(shrinkage, meat)
    df = count - directions.shape[1]
    if df > 0 and chi_square > df + 3 * np.sqrt(2 * df):
        notes.append(
            "the covariates don't explain all the differences between rows, so shrink may suit better"
        )
    target = replace(target, covariance=covariance)
    rule = LinearRule(target, Constant(1.0), working, misfit, 2 * leak / count)
    return replace(rule, notes=tuple(notes), through_origin=not options.intercept)


def _sums(
    problem: Problem, rotation: Rotation, target: Predictor, is_unweighted: bool
) -> Plan[tuple[float, Array, dict[str, Array]]]:
    """χ²; Xᵀ(fit − value), or the truth if that is known; and three matrices along the rotation's directions.

    With W the weights and A each row's variance at the fit, "shared" is XᵀWAX: the covariance of Xᵀ·value
    with XᵀW·value. The covariance of the regression's own sums is "noise" + misfit·"misfit".
    """
    family, least_noise = problem.family, problem.overview.least_noise

    def summarise(rows: Rows) -> tuple[float, Array, dict[str, Array]]:
        at, weights = target.at(rows), least_noise / rows.noise
        matrix = at.matrix or target.matrix(rows)
        # Any one coefficient may rest on no events, hence the wider margin.
        variance = rows.noise * family.variance(family.inside(at.mean, target.margin * target.width))
        wanted = {"noise": variance} if is_unweighted else {"misfit": weights**2}
        if not is_unweighted and not family.has_constant_variance:
            wanted |= {"shared": weights * variance, "noise": weights**2 * variance}
        chi_square = np.square((at.linear - rows.value) / np.sqrt(variance)).sum()
        errors = matrix.cross(at.linear - (rows.value if rows.truth is None else rows.truth))
        return chi_square, errors, {name: matrix.gram(each) for name, each in wanted.items()}

    chi_square, errors, grams = yield summarise
    along = rotation.directions
    plain = along.T @ rotation.gram @ along
    # A constant variance makes WA constant, so most of the sums are already in `rotation`.
    known = {"shared": least_noise * plain, "noise": least_noise * np.eye(len(plain)), "misfit": plain}
    return chi_square, errors, known | {name: along.T @ gram @ along for name, gram in grams.items()}
