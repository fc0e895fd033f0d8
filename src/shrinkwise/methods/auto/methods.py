"""The two methods, from rows to rule."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.plan import Plan, gather, prepared
from shrinkwise.methods.auto import shapes
from shrinkwise.methods.auto.averaging import average, weigh
from shrinkwise.methods.auto.candidates import Candidate, fit_candidates
from shrinkwise.methods.auto.centre import MEAN
from shrinkwise.methods.auto.condense import Condensed, FirstLook, condense, first_look
from shrinkwise.methods.auto.deviations import Deviations
from shrinkwise.methods.auto.findings import findings
from shrinkwise.methods.auto.sizes import Sizes
from shrinkwise.methods.auto.specification import allow_for_ends
from shrinkwise.methods.auto.spread import hidden_variance, spread_quantiles, unproven_variance
from shrinkwise.methods.curves.fit import fit_curves
from shrinkwise.methods.problem import Problem
from shrinkwise.prior.mean_table import TableAxes
from shrinkwise.prior.mixture import Component, Prior
from shrinkwise.prior.predictor import Predictor
from shrinkwise.prior.shape import Shape
from shrinkwise.prior.terms.effects import Effects
from shrinkwise.prior.trend import OwnErrors
from shrinkwise.rules.bayes import BayesRule

_NPMLE_POINTS = 150
# How many rows of a table are expected to be beyond the reach of its prior.
_FAR_ROWS = 0.03
# Field samples come with pooled variances, so a row far from its model's prediction is usually just noisier
# than stated. A linear rule needs only the average variance to be right, so `combine` gives it these log
# odds, and has a thinner tail.
_LINEAR, _FAR_FROM_PREDICTION = 20, 1e-4
# The quasi-likelihood of amounts misses their real one by about this much a row. A shape that gains less over
# the conjugate prior may only be making up for that.
_MISFIT = 0.02
# Errors that go with their values were probably estimated, from samples whose sizes we were not told.
_CAUTION_FOR_OWN_ERRORS = 0.35
# Rough noise is only a sketch of the real noise, so it adds this share to posterior variances.
_CAUTION_FOR_ROUGH_NOISE = 0.2


@dataclass(frozen=True)
class _Account:
    """A prior that was fitted under one account of how the sizes came about."""

    weight: float
    prior: Prior
    spreads: Array
    notes: tuple[str, ...]
    rough: float
    """The weight of skewed or heavy-tailed noise."""
    unproven: float
    """What is added to the true values' variance, for a shape that may be making up for the likelihood."""


def auto(problem: Problem) -> Plan[BayesRule]:
    """Average the posteriors under a prior that follows a trend with size, and under one that doesn't."""
    problem = yield from allow_for_ends(problem)
    look, curves = (yield from first_look(problem)), (yield from fit_curves(problem))
    if curves is None:
        return (yield from _fit(problem, look))
    look = replace(look, specification=replace(look.specification, term=curves))
    return replace((yield from _fit(problem, look)), curves=curves)


def about(problem: Problem, effects: Effects) -> Plan[BayesRule]:
    """The same, about each row's prediction from its groups, past and neighbours, which holds any target."""
    problem, family = replace(problem, toward="fitted"), problem.family
    if not family.can_estimate_variance(problem.overview.least_noise):
        # Single trials say nothing of how far rows are from their prediction, so there is no shape to learn.
        predictor, typical = Predictor(family, problem.margin, linked=True), 0.5
        component = Component(predictor, effects.variance, Shape.of(1, 0, 1))
        spreads = np.array([component.true_variance(0.0)])
        return BayesRule((Prior((component,)),), (1.0,), spreads, typical, terms=effects)
    untargeted = replace(problem.overview.anchor, target=None, biased=None)
    plan = first_look(replace(problem, overview=replace(problem.overview, anchor=untargeted)))
    look = yield from prepared(plan, lambda rows: replace(rows, target=None, biased=None))
    specification = replace(look.specification, term=effects, term_holds_mean=True)
    # The effects know a row by all its columns.
    if look.count is None and problem.overview.anchor.target is not None:
        look = replace(look, rows=(yield from gather()))
    rule = yield from _fit(problem, replace(look, specification=specification))
    return replace(rule, terms=effects)


def npmle(problem: Problem) -> Plan[BayesRule]:
    """The likeliest prior of any shape (Kiefer & Wolfowitz 1956), on a fine grid.

    It has only a few atoms, so its own intervals would be far too short. `auto` supplies them.
    """
    problem = yield from allow_for_ends(problem)
    look = yield from first_look(problem)
    table = yield from condense(problem, look, look.specification.without_trend())
    deviations = Deviations.fit(table.start, table.sample, MEAN, _FAR_ROWS)
    means, gaps = shapes.grid(deviations, _NPMLE_POINTS)
    likeliest = shapes.mixture(deviations, Shape.of(1e-3 / _NPMLE_POINTS, means, (gaps / 2) ** 2))
    prior = Prior(average(table, [Candidate("npmle", deviations, likeliest, 0)], np.ones(1)))
    return replace((yield from _fit(problem, look)), estimating=prior, notes=())


def _fit(problem: Problem, look: FirstLook) -> Plan[BayesRule]:
    specification = look.specification
    far_rows = _FAR_FROM_PREDICTION if problem.toward == "biased" else _FAR_ROWS
    table = yield from condense(problem, look, specification)
    deviations = Deviations.fit(table.start, table.sample, MEAN, far_rows)
    sizes = Sizes.of(deviations, is_fixed=problem.sizes == "fixed")
    accounts = [_account(problem, table, deviations, sizes, sizes.weight)] if sizes.weight > 0 else []
    if sizes.weight < 1:
        if sizes.matters and table.has_regression_in_offset:
            table = yield from condense(problem, look, specification.without_trend())
        else:
            table = table.without_trend()
        sample = table.sample
        if sizes.own_errors is not None:
            value, noise = sizes.own_errors.corrected(sample.value, sample.noise)
            table = replace(table, sample=replace(sample, value=value, noise=noise))
        if sizes.matters:
            deviations = Deviations.fit(table.start, table.sample, MEAN, far_rows)
        else:
            deviations = Deviations.about(deviations.centre.without_trend(), sample, MEAN, far_rows)
        # Only among rows of one size can skewed noise be told from what selection does.
        most_rough = accounts[0].rough if accounts and sizes.selected_side else 1.0
        accounts.append(
            _account(problem, table, deviations, sizes, 1 - sizes.weight, most_rough, sizes.own_errors)
        )
    caution = 1 + _CAUTION_FOR_ROUGH_NOISE * accounts[0].rough
    if sizes.own_errors is not None:
        caution += max(sizes.own_errors.luck, _CAUTION_FOR_OWN_ERRORS * sizes.suspicion)
    return BayesRule(
        tuple(each.prior for each in accounts),
        tuple(each.weight for each in accounts),
        spreads=np.sum([each.weight * each.spreads for each in accounts], axis=0),
        typical=float(specification.predictor.to_mean(specification.origin)),
        caution=caution,
        hidden_variance=hidden_variance(deviations) + sum(each.weight * each.unproven for each in accounts),
        notes=accounts[0].notes,
        table=None if look.count is None else TableAxes(),
    )


def _account(
    problem: Problem,
    table: Condensed,
    deviations: Deviations,
    sizes: Sizes,
    weight: float,
    most_rough: float = 1.0,
    own_errors: OwnErrors | None = None,
) -> _Account:
    family, candidates = problem.family, fit_candidates(table, deviations, sizes.selected_side)
    conjugate = candidates[0].fitted
    if problem.toward == "biased" and not family.is_quasi:
        candidates[0] = Candidate("conjugate", deviations, shapes.linear(deviations, conjugate), _LINEAR)
    if family.is_quasi and problem.overview.anchor.df is not None:
        candidates[0] = Candidate("conjugate", deviations, conjugate, _MISFIT * table.sample.size)
    weights = weigh(candidates, most_rough)
    rough = float(weights[-1]) if candidates[-1].name == "rough noise" else 0.0
    is_suspect = family.is_quasi or (family.has_constant_variance and sizes.matters)
    suspicion = max(is_suspect, rough, problem.skew)
    return _Account(
        weight,
        Prior(average(table, candidates, weights), own_errors),
        spread_quantiles(candidates, weights, conjugate.shape),
        tuple(findings(table.complete(deviations.centre), candidates, weights, sizes.weight)),
        rough,
        suspicion * unproven_variance(candidates, weights) if suspicion else 0.0,
    )
