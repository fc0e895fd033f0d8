"""From a table to its fitted effects, and the methods that have them."""

from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.design import Design
from shrinkwise.core.plan import Plan, gather
from shrinkwise.core.rows import Rows, Structure
from shrinkwise.errors import InputError, quoted
from shrinkwise.methods.auto import about
from shrinkwise.methods.curves import curve_terms
from shrinkwise.methods.linear.fitting import require_rows
from shrinkwise.methods.problem import Problem
from shrinkwise.methods.registry import METHODS, Method
from shrinkwise.methods.structure.mixed import Criterion, MixedModel, Units
from shrinkwise.prior.predictor import Predictor
from shrinkwise.prior.terms.base import Term
from shrinkwise.prior.terms.choice import choose_terms
from shrinkwise.prior.terms.effects import Component, Effects
from shrinkwise.prior.terms.factor import enclosing
from shrinkwise.prior.terms.seen import Seen, scramble
from shrinkwise.prior.terms.slopes import Slopes
from shrinkwise.prior.terms.system import Solution
from shrinkwise.rules.base import Rule
from shrinkwise.rules.mixed import MixedRule

_DEFAULT = Criterion(restricted=True, penalised=True, resistant=True)
# With more rows than this, or more effects in the border, each is well enough known for its variance not to
# matter, or the variance is.
_INTEGRATED_ROWS, _INTEGRATED_BORDER = 3000, 500
# A model lists every row of a table up to this size.
_LISTED_ROWS = 100_000
# Groups × columns. The fit holds a few arrays of this size.
_MOST_CELLS = 30_000_000


def fit_effects(problem: Problem) -> Plan[Effects]:
    """The default's terms."""
    model = yield from _fit(problem, _DEFAULT)
    return _integrated(problem, model) if _is_small(model) else _plugged_in(problem, model)


def _auto(problem: Problem) -> Plan[Rule]:
    effects = yield from fit_effects(problem)
    return (yield from about(replace(problem, design=Design()), effects))


def _most_likely(restricted: bool, problem: Problem) -> Plan[Rule]:
    model = yield from _fit(problem, Criterion(restricted, penalised=False, resistant=False))
    effects, integrated = _plugged_in(problem, model), None
    if _is_small(model):
        model = model.with_prior()
        integrated = _integrated(problem, model)
        points = model.likelihood.spread_points(model.optimum)
    else:
        sd = np.minimum(np.sqrt(model.likelihood.errors(model.optimum).diagonal()), 1)
        points = [model.optimum.parameters + sign * sd for sign in (-1, 1)]
    variances = np.array([model.likelihood.variances(point)[0] for point in points]) * model.units.unit**2
    typical = float(
        effects.predictor.to_mean(np.mean(model.offset + model.units.unit * model.solution.linear))
    )
    return MixedRule(effects, integrated, np.quantile(variances, [0.1, 0.9]), typical)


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


def _fit(problem: Problem, criterion: Criterion) -> Plan[MixedModel]:
    design, has_target = None if problem.toward == "given" else problem.design, problem.toward != "fitted"
    offset = "target" if has_target and problem.overview.anchor.target is not None else "none"
    predictor = Predictor(problem.family, problem.margin, offset, design, linked=True)
    require_rows(problem, predictor.width + 2)
    rows = yield from gather()
    terms = choose_terms(rows, _structure(problem, rows), predictor, not criterion.resistant)
    _require_room(terms, predictor.width)
    if criterion.resistant:
        terms += curve_terms(rows, problem.design) if design else []
        terms += [] if rows.biased is None else [Slopes.of(predictor, rows)]
    model = MixedModel(predictor, rows, terms, criterion, Units.of(predictor, rows))
    _fit_by_samples(model)
    return model


def _structure(problem: Problem, rows: Rows) -> Structure:
    structure = problem.structure or Structure()
    return replace(structure, within=structure.within or ("" if rows.within is None else "within"))


def _require_room(terms: Sequence[Term], width: int) -> None:
    largest = max(
        (term for term in terms if term.codes is not None), key=lambda term: term.size, default=None
    )
    if largest and largest.size * (width - 1) > _MOST_CELLS:
        raise InputError(
            f"{largest.size:,} levels of {largest.name} with {width - 1:,} covariate columns are too many: "
            f"the limit for their product is {_MOST_CELLS:,}. Use fewer covariates, or fit parts with by"
        )


def _fit_by_samples(model: MixedModel) -> None:
    """The variances of a large table come from a sample, which grows until they are known well enough."""
    size = min((term.sample_rows for term in model.terms), default=Term.sample_rows)
    parameters, is_known, costly = model.first_guess(), False, size < Term.sample_rows
    variances, shapes = model.likelihood.variances(parameters), parameters[model.likelihood.count :]
    while 2 * size < len(model.rows) and not is_known:
        sample = model.at(_sample(model.terms, len(model.rows), size))
        sample.fit(sample.likelihood.parameters(variances, shapes))
        model.optimum, size = sample.optimum, 6 * size
        variances, shapes = (
            sample.likelihood.variances(sample.optimum.parameters),
            sample.optimum.parameters[len(variances) :],
        )
        errors = np.sqrt(sample.likelihood.errors(sample.optimum).diagonal()[: len(variances)])
        errors *= variances + sample.likelihood.scales
        # More rows would say little more of a term with few effects.
        many = np.array([False, *(term.size > 1000 for term in model.terms)])
        is_known = costly or not model.criterion.penalised or (errors[many] < 0.1 * variances.sum()).all()
    parameters = model.likelihood.parameters(variances, shapes)
    fixed = is_known and (costly or model.criterion.penalised)
    if fixed:
        model.optimum = replace(model.optimum, parameters=parameters)
    model.fit(parameters, fixed=fixed)


def _sample(terms: Sequence[Term], count: int, size: int) -> Codes:
    """About `size` rows, in whole clusters of the finest term if it has effects to spare."""

    def draws(count: int) -> Array:
        return scramble(np.arange(1, count + 1, dtype=np.uint64)) / 2.0**64

    finest = max((term for term in terms if term.codes is not None), key=lambda term: term.size, default=None)
    positions = np.arange(count)
    if finest is not None and (share := max(size / count, 1000 / finest.size)) < 1:
        clusters = finest.clusters()
        chosen = draws(int(clusters.max()) + 1)
        chosen = chosen <= np.quantile(chosen[clusters], share)
        positions = np.flatnonzero(chosen[clusters][finest.codes])
    return (
        positions if len(positions) < 1.5 * size else positions[draws(len(positions)) < size / len(positions)]
    )


def _is_small(model: MixedModel) -> bool:
    return len(model.rows) <= _INTEGRATED_ROWS and model.layout.border.width <= _INTEGRATED_BORDER


def _plugged_in(problem: Problem, model: MixedModel) -> Effects:
    variances = model.likelihood.variances(model.optimum.parameters)
    return _effects(problem, model, model.solution, variances)


def _integrated(problem: Problem, model: MixedModel) -> Effects:
    """Average over the posterior of the variances. What changes with them adds to the errors."""
    points = model.likelihood.spread_points(model.optimum)
    solutions = [model.solve(point) for point in points]
    each = {field.name: [getattr(one, field.name) for one in solutions] for field in fields(Solution)}
    terms = [
        _mixture([one.means[k] for one in solutions], [one.variances[k] for one in solutions])
        for k in range(len(model.terms))
    ]
    model.solution = Solution(
        *_mixture(each["linear"], each["variance"]),
        [means for means, _ in terms],
        [variances for _, variances in terms],
        *_mixture(each["coefficients"], each["covariance"]),
    )
    return _effects(
        problem, model, model.solution, np.mean([*map(model.likelihood.variances, points)], axis=0)
    )


def _mixture(means: Sequence[Array], variances: Sequence[Array]) -> tuple[Array, Array]:
    mean, variance = sum(means) / len(means), sum(variances) / len(means)
    apart = np.array(means) - mean
    return mean, variance + (apart.T @ apart if variance.ndim == 2 else (apart**2).sum(axis=0)) / len(means)


def _effects(problem: Problem, model: MixedModel, solution: Solution, variances: Array) -> Effects:
    """Return to the link scale, and keep what a saved model needs."""
    unit, rows, regression = model.units.unit, model.rows, model.layout.regression
    variances, coefficients = unit**2 * variances, unit * solution.coefficients
    coefficients[:1] += model.units.origin
    order = sorted(
        range(len(model.terms)), key=lambda k: (model.terms[k].codes is None, -model.terms[k].size)
    )
    components = []
    for place, k in enumerate(order):
        term, shape = model.terms[k], model.optimum.parameters[model.likelihood.shapes[k]]
        fitted = term.fitted(
            variances[k + 1], shape, unit * solution.means[k], unit**2 * solution.variances[k]
        )
        finer = np.flatnonzero([_is_nested(model.terms[j], term) for j in order[:place]])
        components.append(Component(fitted, shape, finer, term.codes is not None))
    has_slopes = regression.width > 1
    effects = Effects(
        replace(model.predictor, coefficients=coefficients, covariance=unit**2 * solution.covariance),
        tuple(components),
        float(variances[0]),
        _structure(problem, rows),
        not model.criterion.resistant,
        regression.cross(np.ones(len(rows))) / len(rows) if has_slopes else np.ones(regression.width),
        float(np.var(regression @ solution.coefficients)) * unit**2 if has_slopes else 0.0,
    )
    linear, variance = model.offset + unit * solution.linear, unit**2 * solution.variance
    glimpse = rows[:: 1 + len(rows) // 2000]
    if len(rows) <= _LISTED_ROWS or len(effects.without_slight(glimpse)[2]) > len(glimpse) / 10:
        return replace(effects, seen=Seen.of(rows, linear, variance))
    listed = np.concatenate([at.start + effects.without_slight(chunk)[2] for at, chunk in rows.chunks])
    return replace(effects, seen=Seen.of(rows[listed], linear[listed], variance[listed]), lists_all=False)


def _is_nested(finer: Term, term: Term) -> bool:
    if finer.codes is None or term.codes is None:
        return False
    return enclosing(finer.codes, finer.size, term.codes) is not None
