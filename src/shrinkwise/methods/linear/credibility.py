"""Credibility by Bühlmann & Straub (1970), with their unbiased estimate of the variance between units.

With known variances it is the estimate of DerSimonian & Laird (1986), which also allows covariates.
"""

from functools import partial

from shrinkwise.core.matrix import inverse
from shrinkwise.core.plan import Plan
from shrinkwise.families import Family
from shrinkwise.methods.linear import fitting
from shrinkwise.methods.linear.fitting import Solution
from shrinkwise.methods.problem import Problem
from shrinkwise.rules.linear import LinearRule
from shrinkwise.summaries.bins import Bins


def buhlmann_straub(problem: Problem) -> Plan[LinearRule]:
    typical = yield from fitting.typical_mean(problem)
    fitted = yield from fitting.fit_on_bins(problem, partial(_unbiased_spread, problem.family, typical))
    return (yield from fitting.assemble(problem, fitted, typical))


def _unbiased_spread(family: Family, typical: float, bins: Bins) -> Solution:
    """Set the precision-weighted sum of squares equal to its expected value."""
    least, free = bins.noise[0], bins.count.sum() - bins.width
    weights = least / bins.noise
    _, squares = bins.regress(weights)
    absorbed = inverse(bins.grams.weighted(weights)) @ bins.grams.weighted(weights**2)
    growth = weights @ bins.count - absorbed.trace() + family.coefficients[2] * free * least
    between = (squares - family.variance(typical) * free * least) / growth if growth > 1e-12 else 0
    return fitting.conjugate(bins, float(family.spread_of(typical, between)) if between > 0 else 0, power=0)
