"""Maximum likelihood and restricted maximum likelihood for a normal prior."""

from collections.abc import Callable
from functools import partial

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.matrix import log_determinant
from shrinkwise.core.plan import Plan
from shrinkwise.methods.linear import fitting
from shrinkwise.methods.linear.conjugate_ml import conjugate_ml
from shrinkwise.methods.linear.fitting import Solution
from shrinkwise.methods.problem import Problem
from shrinkwise.rules.linear import LinearRule, RemlRule
from shrinkwise.summaries.bins import Bins


def ml(problem: Problem) -> Plan[LinearRule]:
    """A constant variance makes the likelihood a function of the bins. Otherwise it needs the rows."""
    if problem.family.has_constant_variance:
        return fitting.fit_linear(problem, partial(_most_likely, _deviance))
    return conjugate_ml(problem)


def reml(problem: Problem) -> Plan[RemlRule]:
    fitted = yield from fitting.fit_on_bins(problem, partial(_most_likely, _restricted_deviance))
    rule, bins = (yield from fitting.assemble(problem, fitted, typical=0)), fitted.bins
    # The inverse of the information, ½Σ(noise + spread)⁻².
    spread_se = (bins.noise[0] + rule.spread) * np.sqrt(2 / (bins.count @ fitted.solution.weights**2))
    return RemlRule(**vars(rule), spread_se=float(spread_se))


def _most_likely(deviance: Callable[[Bins, Array], Array], bins: Bins) -> Solution:
    widest = fitting.widest_spread(bins) * max(1, bins.width / 25)
    return fitting.conjugate(bins, fitting.best_spread(deviance, bins, widest), power=0)


def _deviance(bins: Bins, spreads: Array) -> Array:
    """−2 log likelihood, at the best target for each spread."""
    return _at_weights(bins, spreads, fitting.conjugate_weights(bins, spreads, power=0))


def _restricted_deviance(bins: Bins, spreads: Array) -> Array:
    weights = fitting.conjugate_weights(bins, spreads, power=0)
    log_information = log_determinant(bins.grams.weighted(weights)) - bins.width * np.log1p(
        spreads / bins.noise[0]
    )
    return _at_weights(bins, spreads, weights) + log_information


def _at_weights(bins: Bins, spreads: Array, weights: Array) -> Array:
    log_variances = bins.count.sum() * np.log1p(spreads / bins.noise[0]) - np.log(weights) @ bins.count
    return log_variances + bins.regress(weights)[1] / (bins.noise[0] + spreads)
