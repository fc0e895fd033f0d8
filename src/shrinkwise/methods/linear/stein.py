"""Rules that beat the raw estimates whatever the truth (James & Stein 1961; Berger 1976; George 1986)."""

from dataclasses import replace
from functools import partial

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.plan import Plan
from shrinkwise.core.rows import Rows
from shrinkwise.errors import InputError
from shrinkwise.methods.linear import fitting
from shrinkwise.methods.linear.fitting import Fitted, Solution
from shrinkwise.methods.problem import Problem
from shrinkwise.prior.predictor import Predictor
from shrinkwise.rules.linear import LinearRule
from shrinkwise.rules.shrinkage import Constant, Minimax
from shrinkwise.summaries.bins import Bins, Terms


def james_stein(problem: Problem) -> Plan[LinearRule]:
    return _james_stein(problem, ceiling=1)


def james_stein_unclipped(problem: Problem) -> Plan[LinearRule]:
    return _james_stein(problem, ceiling=np.inf)


def _james_stein(problem: Problem, ceiling: float) -> Plan[LinearRule]:
    target = fitting.starting_target(problem)
    if target.intercept:
        return _multiple_shrinkage(problem, ceiling)
    fitting.require_rows(problem, target.width + 3)
    return fitting.fit_linear(problem, partial(_constant, problem, ceiling))


def _constant(problem: Problem, ceiling: float, bins: Bins) -> Solution:
    """(p − k − 2)/Σ(r²/A), about the weighted regression."""
    weights, rows = bins.noise[0] / bins.noise, bins.count.sum()
    distance = bins.regress(weights)[1] / bins.noise[0] / _scale_correction(problem)
    factor = min(ceiling, (rows - bins.width - 2) / distance) if distance > 0 else 1
    return Solution(Constant(float(factor)), np.full(len(weights), factor), weights, bins.count / rows)


def _scale_correction(problem: Problem) -> float:
    """With one unknown scale, SSE/(df + 2) takes the place of the variance SSE/df."""
    df = problem.common_df
    return df / (df + 2) if np.isfinite(df) else 1


def minimax(problem: Problem) -> Plan[LinearRule]:
    """min(1, (p − 2)/(A·Σr²/A²)): precise rows move most, and the plain total squared error falls."""
    if fitting.starting_target(problem).width:
        raise InputError('method "minimax" needs a fixed target: one biased estimate, and no covariates')
    fitting.require_rows(problem, 3)
    fitted = yield from fitting.fit_on_bins(problem, partial(_minimax, problem), _minimax_terms)
    return (yield from fitting.assemble(problem, fitted, typical=0))


def _minimax_terms(target: Predictor, rows: Rows) -> Terms:
    """Under loss weights w, the rule is min(1, (p − 2)/(wA·Σr²/wA²))."""
    if rows.loss_weight is not None and not rows.loss_weight.all():
        raise InputError('method "minimax" needs every loss weight to be above 0')
    return replace(
        fitting.plain_terms(target, rows), weight=None if rows.loss_weight is None else 1 / rows.loss_weight
    )


def _minimax(problem: Problem, bins: Bins) -> Solution:
    rows, relative = bins.count.sum(), bins.noise[0] / bins.noise
    distance = max((bins.squares / bins.noise) @ relative / _scale_correction(problem), 1e-30)
    full_below = float((rows - 2) * bins.noise[0] / distance)
    factors = np.minimum(1, full_below / bins.noise * bins.weight / bins.count)
    return Solution(Minimax(full_below), factors, np.ones(len(factors)), bins.count / rows)


def _multiple_shrinkage(problem: Problem, ceiling: float) -> Plan[LinearRule]:
    """Average the rules toward each biased estimate, by how near the data lie to it.

    That average is itself one linear rule, toward a blend of the biased estimates.
    """
    if problem.design.names:
        raise InputError(
            'James-Stein toward several biased estimates takes no covariates; use "ure" or "auto"'
        )
    fitting.require_rows(problem, 3)

    def summarise(rows: Rows) -> Array:
        assert rows.biased is not None
        return (1 / rows.noise) @ np.square(rows.value[:, None] - rows.biased)

    distances = np.maximum((yield summarise) / _scale_correction(problem), 1e-100)
    free = problem.overview.count - 2
    factors = np.minimum(ceiling, free / distances)
    # The log of the marginal density whose gradient gives each rule.
    log_weights = np.where(factors < ceiling, free / 2 * (np.log(free / distances) - 1), -distances / 2)
    weights = np.exp(log_weights - log_weights.max())
    pulls = factors * weights / weights.sum()
    shares = pulls / pulls.sum()

    target = replace(fitting.starting_target(problem), coefficients=shares[:-1] - shares[-1])
    bins = yield from fitting.bin_rows(problem, target, fitting.residual_terms, 0)
    ones, factor = np.ones(len(bins.noise)), float(pulls.sum())
    solution = Solution(Constant(factor), factor * ones, ones, bins.count / bins.count.sum())
    return (yield from fitting.assemble(problem, Fitted(target, bins, solution), typical=0))
