"""The methods for a table with groups, times or places."""

from dataclasses import replace
from functools import partial

import numpy as np

from shrinkwise.core.design import Design
from shrinkwise.core.plan import Plan, gather
from shrinkwise.core.rows import Structure
from shrinkwise.errors import InputError, quoted
from shrinkwise.methods.auto import about, allow_for_ends
from shrinkwise.methods.problem import Problem
from shrinkwise.methods.registry import METHODS, Method
from shrinkwise.methods.structure.fitting import fit_rows
from shrinkwise.methods.structure.mixed import MixedModel
from shrinkwise.methods.structure.pooling import fit_pooled
from shrinkwise.methods.structure.summary import integrate, with_seen_rows
from shrinkwise.methods.structure.variances import Criterion
from shrinkwise.prior.predictor import Offset
from shrinkwise.prior.terms.effects import Effects
from shrinkwise.rules.base import Rule
from shrinkwise.rules.mixed import MixedRule

# In a table with more rows, or more effects in the border, the errors of the variances add next to nothing.
_INTEGRATED_ROWS, _INTEGRATED_BORDER = 3000, 500


def _auto(problem: Problem) -> Plan[Rule]:
    problem = yield from allow_for_ends(problem)
    model, pooled = yield from _fit(problem, Criterion(restricted=True, penalised=True, resistant=True))
    if _is_small(model):
        integrate(model)
    effects = pooled or with_seen_rows(model, _structure(problem))
    return (yield from about(replace(problem, design=Design()), effects))


def _most_likely(restricted: bool, problem: Problem) -> Plan[Rule]:
    model, pooled = yield from _fit(problem, Criterion(restricted, penalised=False, resistant=False))
    unit = model.units.unit
    typical = model.predictor.to_mean(model.offset.mean() + unit * model.solution.linear.mean())
    effects, integrated = pooled or with_seen_rows(model, _structure(problem)), None
    if _is_small(model):
        model = model.with_prior()
        own = integrate(model)[:, 0]
        integrated = with_seen_rows(model, effects.structure)
    else:
        sd = np.minimum(np.sqrt(model.likelihood.errors(model.optimum).diagonal()), 1)
        own = np.array([model.likelihood.variances(model.parameters + each)[0] for each in (-sd, sd)])
    return MixedRule(effects, integrated, np.quantile(own * unit**2, [0.1, 0.9]), float(typical))


_REML, _ML = Method("reml", partial(_most_likely, True)), Method("ml", partial(_most_likely, False))
STRUCTURED = {method.name: method for method in (Method("auto", _auto), _REML, _ML, METHODS["naive"])}


def structured_form(method: Method) -> Method:
    """Every family has normal sites, so here every method suits every family."""
    if method.name not in STRUCTURED:
        raise InputError(
            f'method "{method.name}" has no form with within, factors, over or near; choose from '
            f"{quoted(STRUCTURED)}, or give the groups as categories or by"
        )
    return STRUCTURED[method.name]


def _structure(problem: Problem) -> Structure:
    assert problem.structure is not None
    return problem.structure


def _fit(problem: Problem, criterion: Criterion) -> Plan[tuple[MixedModel, Effects | None]]:
    """If the table was pooled, the model is of a sample, and the table's effects come with it."""
    design = None if problem.toward == "given" else problem.design
    offset: Offset = "none" if problem.overview.anchor.target is None else "target"
    predictor = replace(problem.predictor, offset=offset, design=design)
    problem.require_rows(predictor.width + 2)
    if pooled := (yield from fit_pooled(problem.overview, _structure(problem), predictor, criterion)):
        return pooled
    return fit_rows((yield from gather()), _structure(problem), predictor, criterion), None


def _is_small(model: MixedModel) -> bool:
    return len(model.rows) <= _INTEGRATED_ROWS and model.layout.border.size <= _INTEGRATED_BORDER
