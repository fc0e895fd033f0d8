"""Gather the sums that a linear rule's working prior is estimated from."""

from functools import partial

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.plan import Plan, gather
from shrinkwise.core.rows import Rows
from shrinkwise.estimators.spread_posterior import Residuals, conjugate_spreads, extra_spreads, normal_spreads
from shrinkwise.methods.problem import Problem
from shrinkwise.prior.predictor import Predictor
from shrinkwise.prior.working import WorkingPrior
from shrinkwise.summaries.bins import EXACT_ROWS, Bins
from shrinkwise.summaries.ratios import RatioCells

# That of a Poisson count whose mean is 2.
_MILD_SKEWNESS = 0.7
_FEW_ROWS = 1000


def working_prior(problem: Problem, target: Predictor, bins: Bins, coefficients: float) -> Plan[WorkingPrior]:
    """`bins` hold the residuals about the fitted `target`, with no loss weights."""
    family = problem.family
    residuals = Residuals.of(bins, family, (yield from _typical(target, bins)), coefficients)
    if _is_too_skewed(residuals):
        spreads = conjugate_spreads(residuals, *(yield from _cells(problem, target)))
    else:
        spreads = normal_spreads(residuals)
    return WorkingPrior(spreads, *extra_spreads(residuals, spreads[1]), residuals.margins(spreads[1]))


def _typical(target: Predictor, bins: Bins) -> Plan[float]:
    """The mean target or the mean value, whichever is noisier. Rows count alike, so that none dominates."""
    family = target.family
    if family.has_constant_variance:
        return 0.0
    if target.is_constant:
        mean = target.link.inverse(target.coefficients[0])
    else:
        mean = (yield lambda rows: np.mean(target.at(rows).mean) * len(rows)) / bins.rows
    means = family.inside(np.array([mean, mean + bins.total.sum() / bins.rows]), target.margin)
    return float(max(means, key=family.variance))


def _is_too_skewed(residuals: Residuals) -> bool:
    """Whether a few values could decide a sum of squares. Where v₂ > 0, no number of rows rules that out."""
    family = residuals.family
    if family.has_constant_variance or not family.has_likelihood:
        return False
    is_skewed = abs(float(family.skewness(residuals.typical, residuals.median_noise))) > _MILD_SKEWNESS
    return family.coefficients[2] > 0 or (is_skewed and int(residuals.count.sum()) < _FEW_ROWS)


def _cells(problem: Problem, target: Predictor) -> Plan[tuple[Array, Array, Array, Array]]:
    """Values, noises, targets and counts: of the rows themselves, or of narrow cells if they are many."""
    if problem.overview.count <= EXACT_ROWS:
        rows = yield from gather()
        return rows.value, rows.noise, target.at(rows).mean, np.ones(len(rows))
    return (yield partial(_ratio_cells, target)).unpacked(problem.family)


def _ratio_cells(target: Predictor, rows: Rows) -> RatioCells:
    return RatioCells.of(target.family, rows, target.at(rows).mean)
