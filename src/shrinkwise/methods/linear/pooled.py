"""The two extremes that every other method lies between, and the usual way to combine two estimates."""

from dataclasses import replace
from functools import partial

import numpy as np

from shrinkwise.core.plan import Plan
from shrinkwise.errors import InputError
from shrinkwise.methods.linear.fitting import Solution, fit_linear
from shrinkwise.methods.problem import Problem, Toward
from shrinkwise.rules.linear import LinearRule
from shrinkwise.rules.raw import RawRule
from shrinkwise.rules.shrinkage import Constant, InverseVariance
from shrinkwise.summaries.bins import Bins


def least_squares(toward: Toward, bins: Bins) -> Solution:
    """Shrink all the way to the regression, weighted by precision only if `toward` is "wls"."""
    ones = np.ones(len(bins.noise))
    return Solution(Constant(1), ones, bins.noise[0] / bins.noise if toward == "wls" else ones)


def pooled(problem: Problem) -> Plan[LinearRule]:
    return fit_linear(problem, partial(least_squares, problem.toward))


def naive(problem: Problem) -> Plan[RawRule]:
    return RawRule(problem.family, (yield from pooled(problem)))


def inverse_variance(problem: Problem) -> Plan[LinearRule]:
    """Weight each estimate by its precision, as if none were biased. The errors reported allow for a bias."""
    anchor = problem.overview.anchor
    if anchor.target_noise is None:
        raise InputError(
            'method "inverse-variance" needs the standard error of each biased estimate: biased_se'
        )
    if problem.design.names:
        raise InputError('method "inverse-variance" takes no covariates')
    unblended = replace(problem, overview=replace(problem.overview, anchor=replace(anchor, biased=None)))
    return replace((yield from pooled(unblended)), shrinkage=InverseVariance())
