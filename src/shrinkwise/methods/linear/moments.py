"""The method of moments: true values vary by as much as the residuals' scatter exceeds the noise."""

from functools import partial

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.plan import Plan
from shrinkwise.methods.linear import fitting
from shrinkwise.methods.linear.fitting import Solution
from shrinkwise.methods.problem import Problem
from shrinkwise.methods.search import first_root, in_batches
from shrinkwise.rules.linear import LinearRule
from shrinkwise.summaries.bins import Bins


def moments(problem: Problem) -> Plan[LinearRule]:
    typical = yield from fitting.typical_mean(problem)
    solve = partial(_match_scatter, problem, typical)
    fitted = yield from fitting.fit_on_bins(problem, solve, needs_variances=True)
    return (yield from fitting.assemble(problem, fitted, typical))


def _match_scatter(problem: Problem, typical: float, bins: Bins) -> Solution:
    """The residuals depend on the spread through the target's weights, so this is a root to be found."""
    family, rows, ones = problem.family, bins.weight.sum(), np.ones(len(bins.noise))
    gram, cross = bins.grams.weighted(ones), ones @ bins.cross
    one_target = bins.width == 1 and problem.toward == "fitted"

    def excess(spreads: Array) -> Array:
        steps, _ = bins.regress(fitting.conjugate_weights(bins, spreads, power=0))
        squares = bins.squares.sum() - np.vecdot(steps, 2 * cross - steps @ gram)
        beyond_noise = squares / (rows - bins.width) - bins.variance.sum() / rows
        if not one_target:
            return beyond_noise - family.prior_variance(typical, spreads)
        mean = family.inside(problem.overview.anchor.value + steps[:, 0], problem.margin)
        return beyond_noise - family.prior_variance(mean, spreads)

    widest = fitting.widest_spread(bins, family.variance(typical)) * max(1, bins.width)
    return fitting.conjugate(bins, first_root(in_batches(excess, len(ones)), bins.noise[0], widest), power=0)
