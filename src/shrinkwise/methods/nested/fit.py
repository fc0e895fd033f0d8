"""Fit the variances of units and of their groups, and say which methods can."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.plan import Plan
from shrinkwise.core.rows import Rows
from shrinkwise.errors import InputError, quoted
from shrinkwise.methods.linear import fitting
from shrinkwise.methods.nested.choice import better_rule
from shrinkwise.methods.nested.climb import Objective, Summit, climb
from shrinkwise.methods.nested.outlying import first_share, with_tail
from shrinkwise.methods.nested.sums import Split, summarise_raw
from shrinkwise.methods.problem import Problem
from shrinkwise.methods.registry import METHODS, Method
from shrinkwise.rules.base import Rule
from shrinkwise.rules.nested import NestedRule, Nesting
from shrinkwise.summaries.groups import GroupNames

# In deviance: close enough for a fit that only sets the width of intervals.
_ROUGH = 0.05
# Groups × columns. The fit holds about ten arrays of this size.
_MOST_CELLS = 30_000_000


@dataclass(frozen=True)
class _Start:
    """`objective` is the restricted likelihood with its prior."""

    objective: Objective
    variances: Array
    coefficients: Array
    effects: Array
    typical: float

    def climb(self, objective: Objective, count: int) -> Plan[Summit]:
        tolerance = min(count * (1e-10 if objective.nesting.family.has_constant_variance else 1e-6), 1e-2)
        return climb(objective, self.variances, self.coefficients, self.effects, tolerance)


def nested_auto(problem: Problem) -> Plan[Rule]:
    """The restricted likelihood, with a weak prior that keeps both variances off 0 (Chung et al. 2013)."""
    start, count, family = (yield from _start(problem)), problem.overview.count, problem.family
    if family.has_likelihood and not family.has_constant_variance:
        start = yield from _from_raw_values(start, count)
    objective = replace(start.objective, outlying_groups=first_share(len(start.effects)))
    summit = yield from start.climb(objective, count)
    if family.has_likelihood:
        objective, summit = yield from with_tail(objective, summit, count)
    rule = yield from _rule(replace(start, objective=objective), summit, summit)
    return (yield from better_rule(problem, rule))


def _most_likely(restricted: bool, problem: Problem) -> Plan[NestedRule]:
    start, count = (yield from _start(problem)), problem.overview.count
    summit = yield from start.climb(replace(start.objective, restricted=restricted, prior_scale=None), count)
    fit = summit.fit
    variances = np.maximum([fit.unit_variance, fit.group_variance], start.objective.scale / count**0.5)
    plausible = yield from climb(start.objective, variances, fit.coefficients, fit.effects[:-1], _ROUGH)
    found = [plausible.fit.unit_variance, plausible.fit.group_variance]
    same = np.allclose(found, [fit.unit_variance, fit.group_variance], rtol=1e-9, atol=0)
    return (yield from _rule(start, summit, summit if same else plausible))


NESTED = {
    method.name: method
    for method in (
        Method("auto", nested_auto),
        Method("reml", partial(_most_likely, True)),
        Method("ml", partial(_most_likely, False)),
        METHODS["naive"],
    )
}


def nested_form(method: Method) -> Method:
    """Counts are linearised, so here every method suits every family."""
    if method.name not in NESTED:
        raise InputError(
            f'method "{method.name}" has no form for units within groups; choose from {quoted(NESTED)}, '
            "or give the groups as categories or by"
        )
    return NESTED[method.name]


def _start(problem: Problem) -> Plan[_Start]:
    family, anchor, count = problem.family, problem.overview.anchor, problem.overview.count
    design = None if problem.toward == "given" else problem.design
    width = design.width if design else 0
    fitting.require_rows(problem, width + 2)
    typical = yield from fitting.typical_mean(problem)
    nesting, coefficients = Nesting(family, problem.margin, design, np.array([], str)), np.zeros(width)
    if family.has_constant_variance:
        coefficients[:1] = anchor.value - nesting.offset(anchor)
    elif anchor.target is None:
        coefficients[:1] = family.link.forward(typical)

    names, sums = yield partial(_first_look, nesting, coefficients[:1].sum())
    nesting = replace(nesting, groups=names.sorted())
    _require_room(len(nesting.groups), width)
    precision, log_noise, log_scatter = sums / count
    scale, prior_scale, scatter = (
        _scales(nesting, count, each) for each in (1 / precision, np.exp(log_noise), np.exp(log_scatter))
    )
    objective, variances = Objective(nesting, scale, True, prior_scale), np.full(2, scatter[0] / 2)
    return _Start(objective, variances, coefficients, np.zeros(len(nesting.groups)), typical)


def _from_raw_values(start: _Start, count: int) -> Plan[_Start]:
    """One huge count would lead the climb astray, and hide itself. So counts start near home, with a tail."""
    nesting, variance = start.objective.nesting, float(start.variances[0])
    sums, log_noise = yield partial(summarise_raw, nesting, variance)
    fit = Split.of(sums, variance, np.zeros_like(start.coefficients), start.effects).effects(variance)
    scale = _scales(nesting, count, np.exp(log_noise / count))
    objective = Objective(replace(nesting, outlying=first_share(count)), scale, True, scale)
    return replace(start, objective=objective, coefficients=fit.coefficients, effects=fit.effects[:-1])


def _scales(nesting: Nesting, count: int, variance: float) -> Array:
    """A unit's variance, and that of the mean of a group of such units."""
    # On the scale of a log or a logit, a variance of 1 is already wide, however noisy the rows are.
    widest = np.inf if nesting.family.link.name == "identity" else 1
    return np.minimum(variance * np.array([1, len(nesting.groups) / count]), widest)


def _first_look(nesting: Nesting, intercept: float, rows: Rows) -> tuple[GroupNames, Array]:
    """Which groups there are, and how large the noise and the scatter are on the link scale."""
    assert rows.within is not None
    mean = nesting.mean(nesting.offset(rows) + intercept)
    noise = rows.noise / nesting.spread(mean, 1)
    scatter = noise + ((rows.value - mean) / nesting.family.link.slope(mean)) ** 2
    sums = np.array([(1 / noise).sum(), np.log(noise).sum(), np.log(scatter).sum()])
    return GroupNames.of(rows.within), sums


def _require_room(groups: int, width: int) -> None:
    if groups * (width - 1) > _MOST_CELLS:
        raise InputError(
            f"{groups:,} groups with {width - 1:,} covariate columns are too many: the limit for their "
            f"product is {_MOST_CELLS:,}. Use fewer covariates, or split the table with by"
        )


def _rule(start: _Start, summit: Summit, plausible: Summit) -> Plan[NestedRule]:
    to_log_variance = 1 + start.objective.scale[0] / plausible.fit.unit_variance
    doubt = 2 * abs(np.linalg.pinv(plausible.curvature)[0, 0]) * to_log_variance**2
    rule = NestedRule(start.objective.nesting, summit.fit, None, min(float(doubt), 1), start.typical, 0)
    leaks, count = yield lambda rows: (float(rule.own_pull(rows).sum()), len(rows))
    believed = None if plausible is summit else plausible.fit
    return replace(rule, plausible=believed, fitting_bias=2 * leaks / count)
