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
from shrinkwise.rules.linear import LinearRule
from shrinkwise.rules.shrinkage import Constant, Minimax
from shrinkwise.summaries.bins import Bins


def james_stein(problem: Problem) -> Plan[LinearRule]:
    return _james_stein(problem, ceiling=1)


def james_stein_unclipped(problem: Problem) -> Plan[LinearRule]:
    return _james_stein(problem, ceiling=np.inf)


def _james_stein(problem: Problem, ceiling: float) -> Plan[LinearRule]:
    target = fitting.starting_target(problem)
    if target.blended:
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
    target, unit = fitting.starting_target(problem), problem.overview.least_noise
    if target.width:
        raise InputError('method "minimax" needs a fixed target: one biased estimate, and no covariates')
    fitting.require_rows(problem, 3)

    def summarise(rows: Rows) -> tuple[float, int]:
        scaled = (rows.value - target.at(rows)) * np.sqrt(unit) / rows.noise
        if rows.loss_weight is None:
            return float(scaled @ scaled), len(rows)
        counted = rows.loss_weight > 0
        return float(scaled[counted] ** 2 @ (1 / rows.loss_weight[counted])), int(counted.sum())

    distance, count = yield summarise
    full_below = max(count - 2, 1e-9) * _scale_correction(problem) * unit / max(distance, 1e-30)

    def solve(bins: Bins) -> Solution:
        factors = np.minimum(1, full_below / bins.noise)
        return Solution(Minimax(full_below), factors, np.ones(len(factors)), bins.count / bins.count.sum())

    return (yield from fitting.fit_linear(problem, solve))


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
    return fitting.assemble(problem, Fitted(target, bins, solution), typical=0)
