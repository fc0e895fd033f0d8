"""The methods for a table with groups, times or places."""

from dataclasses import replace
from functools import partial

import numpy as np

from shrinkwise.core.design import Design
from shrinkwise.core.plan import Plan, gather
from shrinkwise.core.rows import Structure
from shrinkwise.errors import InputError, quoted
from shrinkwise.methods.auto import about
from shrinkwise.methods.problem import Problem
from shrinkwise.methods.registry import METHODS, Method
from shrinkwise.methods.structure.fitting import fit_rows
from shrinkwise.methods.structure.mixed import Criterion, MixedModel
from shrinkwise.methods.structure.pooling import fit_pooled
from shrinkwise.methods.structure.summary import integrated_effects, plugged_in_effects, with_seen_rows
from shrinkwise.prior.predictor import Predictor
from shrinkwise.prior.terms.effects import Effects
from shrinkwise.rules.base import Rule
from shrinkwise.rules.mixed import MixedRule

# In a table with more rows, or more effects in the border, the errors of the variances add next to nothing.
_INTEGRATED_ROWS, _INTEGRATED_BORDER = 3000, 500


def _auto(problem: Problem) -> Plan[Rule]:
    model, effects = yield from _fit(problem, Criterion(restricted=True, penalised=True, resistant=True))
    if _is_small(model):
        effects = with_seen_rows(model, integrated_effects(model))
    return (yield from about(replace(problem, design=Design()), effects))


def _most_likely(restricted: bool, problem: Problem) -> Plan[Rule]:
    model, effects = yield from _fit(problem, Criterion(restricted, penalised=False, resistant=False))
    typical = model.predictor.to_mean(np.mean(model.offset + model.units.unit * model.solution.linear))
    integrated = None
    if _is_small(model):
        model = model.with_prior()
        integrated = with_seen_rows(model, integrated_effects(model))
        points = model.likelihood.spread_points(model.optimum)
    else:
        sd = np.minimum(np.sqrt(model.likelihood.errors(model.optimum).diagonal()), 1)
        points = [model.optimum.parameters - sd, model.optimum.parameters + sd]
    own = [model.likelihood.variances(point)[0] * model.units.unit**2 for point in points]
    return MixedRule(effects, integrated, np.quantile(own, [0.1, 0.9]), float(typical))


STRUCTURED = {
    method.name: method
    for method in (
        Method("auto", _auto),
        Method("reml", partial(_most_likely, True)),
        Method("ml", partial(_most_likely, False)),
        METHODS["naive"],
    )
}


def structured_form(method: Method) -> Method:
    """Every family has normal sites, so here every method suits every family."""
    if method.name not in STRUCTURED:
        raise InputError(
            f'method "{method.name}" has no form with within, factors, over or near; choose from '
            f"{quoted(STRUCTURED)}, or give the groups as categories or by"
        )
    return STRUCTURED[method.name]


def _fit(problem: Problem, criterion: Criterion) -> Plan[tuple[MixedModel, Effects]]:
    anchor, structure = problem.overview.anchor, problem.structure or Structure()
    if anchor.within is not None and not structure.within:
        structure = replace(structure, within="within")
    design = None if problem.toward == "given" else problem.design
    offset = "none" if anchor.target is None else "target"
    predictor = Predictor(problem.family, problem.margin, offset, design, linked=True)  # type: ignore[arg-type]
    problem.require_rows(predictor.width + 2)
    if pooled := (yield from fit_pooled(problem.overview, structure, predictor, criterion)):
        return pooled
    model = fit_rows((yield from gather()), structure, predictor, criterion)
    return model, with_seen_rows(model, plugged_in_effects(model))


def _is_small(model: MixedModel) -> bool:
    return len(model.rows) <= _INTEGRATED_ROWS and model.layout.border.width <= _INTEGRATED_BORDER
