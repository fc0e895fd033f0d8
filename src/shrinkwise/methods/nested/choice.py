"""Nesting assumes a bell-shaped prior. Where groups matter less than the prior's shape, it is given up."""

from dataclasses import replace
from functools import partial

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.plan import Plan
from shrinkwise.core.rows import Rows
from shrinkwise.methods.auto import auto
from shrinkwise.methods.problem import Problem
from shrinkwise.rules.base import Rule
from shrinkwise.rules.bayes import BayesRule as MixtureRule
from shrinkwise.rules.nested import NestedRule

# With fewer rows, a fitted shape's estimate of its own risk is too hopeful to act on.
_LEAST_ROWS = 200
# The gain, as a share of a row's variance, that is worth the loss of the groups' effects.
_WORTHWHILE = 0.03
_NOTE = "the shape of the prior matters more than the groups, so they are not used"


def better_rule(problem: Problem, nested: NestedRule) -> Plan[Rule]:
    """Compare Stein's estimates of risk, row by row, with those of `auto` without the groups."""
    if problem.overview.count < _LEAST_ROWS:
        return nested
    flat = yield from auto(problem)
    if not isinstance(flat, MixtureRule):
        return nested
    count, total, squares = yield partial(_gains, nested, flat)
    doubt = 2 * np.sqrt(max(squares - total**2 / count, 0))
    return replace(flat, notes=(_NOTE, *flat.notes)) if total > max(doubt, _WORTHWHILE * count) else nested


def _gains(nested: NestedRule, flat: Rule, rows: Rows) -> Array:
    """In units of each row's variance about its target, so that the noisiest rows don't decide."""
    prior, estimate = nested.prior(rows), nested.estimate(rows)
    noise = rows.noise * prior.family.variance(estimate)
    slopes = nested.describe(rows).slope - flat.describe(rows).slope
    misfit = (estimate - rows.value) ** 2 - (flat.estimate(rows) - rows.value) ** 2
    gain = (misfit + 2 * (noise * slopes + nested.own_pull(rows))) / (noise + prior.variance)
    gain *= prior.family.can_estimate_variance(rows.noise)
    return np.array([len(rows), gain.sum(), gain @ gain])
