"""The two methods, from rows to rule."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from shrinkwise.core.plan import Plan, prepared
from shrinkwise.core.rows import Rows
from shrinkwise.methods.auto import shapes
from shrinkwise.methods.auto.average import average
from shrinkwise.methods.auto.candidates import OPEN, WARY, Candidate, fit_candidates, weigh
from shrinkwise.methods.auto.centres import MEAN
from shrinkwise.methods.auto.findings import findings
from shrinkwise.methods.auto.own_errors import (
    errors_are_proportional,
    find_steadying,
    target_is_off,
    trend_may_be_noise,
)
from shrinkwise.methods.auto.sample import quantile
from shrinkwise.methods.auto.scatter import Scatter
from shrinkwise.methods.auto.survey import Survey, survey
from shrinkwise.methods.linear.moments import moments
from shrinkwise.methods.linear.stein import james_stein
from shrinkwise.methods.linear.ure import ure
from shrinkwise.methods.problem import Problem, TooFewRows
from shrinkwise.rules.base import Rule
from shrinkwise.rules.explained import ExplainedRule
from shrinkwise.rules.guided import GuidedRule, HedgedRule
from shrinkwise.rules.mixture import MixtureRule
from shrinkwise.rules.shape import Shape
from shrinkwise.rules.steadying import SteadiedRule
from shrinkwise.summaries.overview import Overview

_NPMLE_POINTS = 150
# Rough noise is only a sketch of the real noise, so it adds this share to posterior variances.
_CAUTION = 0.2
_PROPORTIONAL = "standard errors are in proportion to the estimates, so all rows were shrunk by one share"


def auto(problem: Problem) -> Plan[Rule]:
    """Average a few priors, unless the standard errors show that the likelihood can't be trusted."""
    table = yield from survey(problem)
    with suppress(TooFewRows):
        if errors_are_proportional(table):
            # It alone needs no likeness between the precise rows and the noisy ones.
            return ExplainedRule(**vars((yield from james_stein(problem))), notes=(_PROPORTIONAL,))
        if steadying := find_steadying(table):
            return SteadiedRule(steadying, *(yield from prepared(_both_ways(problem), steadying)))
    rule = _average_of_priors(problem, table)
    with suppress(TooFewRows):
        if trend_may_be_noise(table, rule.centres[0]):
            return HedgedRule(rule, (yield from moments(problem)))
    return rule


def _average_of_priors(problem: Problem, table: Survey) -> MixtureRule:
    candidates = fit_candidates(table, WARY if problem.toward == "biased" else OPEN)
    chances = weigh(candidates)
    rule = average(table, candidates, chances)
    notes = tuple(findings(rule.centres[0], candidates[int(chances.argmax())]))
    rough = chances @ [each.name == "rough noise" for each in candidates]
    return replace(rule, caution=1 + _CAUTION * float(rough), notes=notes)


def _both_ways(problem: Problem) -> Plan[tuple[Rule, Rule]]:
    problem = replace(problem, overview=(yield Overview.of))
    table = yield from survey(problem)
    loud = 4 * float(quantile(table.sample.noise, table.sample.count, 0.8))
    linear = ure(replace(problem, fit_offset=problem.toward == "biased" and target_is_off(table)))
    return _average_of_priors(problem, table), (yield from prepared(linear, partial(_quieted, loud)))


def _quieted(loud: float, rows: Rows) -> Rows:
    """A few very noisy rows would decide an unbiased risk estimate on their own."""
    return replace(rows, loss_weight=np.minimum(loud / rows.noise, 1) ** 2)


def npmle(problem: Problem) -> Plan[Rule]:
    """The likeliest prior of any shape (Kiefer & Wolfowitz 1956), on a fine grid.

    It has only a few atoms, so its own intervals would be far too short. `auto` supplies them.
    """
    table = yield from survey(problem, follow_trend=False)
    scatter = Scatter.about(table, MEAN, OPEN.far_rows)
    means, gaps = shapes.grid(scatter, _NPMLE_POINTS)
    likeliest = shapes.mixture(scatter, Shape.of(1e-3 / _NPMLE_POINTS, means, (gaps / 2) ** 2))
    rule = average(table, [Candidate("npmle", scatter, likeliest, 0)], np.ones(1))
    return GuidedRule(rule, (yield from auto(problem)))
