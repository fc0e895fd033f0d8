"""The two methods, from rows to rule."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from shrinkwise.core.plan import Plan, prepared
from shrinkwise.methods.auto import shapes
from shrinkwise.methods.auto.average import average
from shrinkwise.methods.auto.candidates import OPEN, WARY, Candidate, fit_candidates, weigh
from shrinkwise.methods.auto.centres import MEAN
from shrinkwise.methods.auto.findings import findings
from shrinkwise.methods.auto.own_errors import errors_are_proportional, find_steadying
from shrinkwise.methods.auto.scatter import Scatter
from shrinkwise.methods.auto.survey import survey
from shrinkwise.methods.linear.stein import james_stein
from shrinkwise.methods.problem import Problem, TooFewRows
from shrinkwise.rules.base import Rule
from shrinkwise.rules.explained import ExplainedRule
from shrinkwise.rules.guided import GuidedRule
from shrinkwise.rules.shape import Shape

_NPMLE_POINTS = 150
# Rough noise and pooled variances only sketch the noise, so they add this share to posterior variances.
_CAUTION = 0.2
_PROPORTIONAL = "standard errors are in proportion to the estimates, so all rows were shrunk by one share"
_POOLED = "standard errors move with the estimates, so they were partly pooled"


def auto(problem: Problem) -> Plan[Rule]:
    """Average a few priors, each by how well it predicts rows that it didn't see."""
    table = yield from survey(problem)
    if errors_are_proportional(table):
        # It alone needs no likeness between the precise rows and the noisy ones.
        with suppress(TooFewRows):
            return ExplainedRule(**vars((yield from james_stein(problem))), notes=(_PROPORTIONAL,))
    steadying = find_steadying(table)
    if steadying.share:
        table = yield from prepared(survey(problem), steadying)
    candidates = fit_candidates(table, WARY if problem.toward == "biased" else OPEN)
    chances = weigh(candidates)
    rule = average(table, candidates, chances)
    notes = list(findings(rule.centres[0], candidates[int(chances.argmax())]))
    if steadying.share:
        notes.append(_POOLED)
    approximate = steadying.share + chances[-1] * (candidates[-1].name == "rough noise")
    return replace(
        rule, caution=1 + _CAUTION * min(float(approximate), 1), steadying=steadying, notes=tuple(notes)
    )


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
