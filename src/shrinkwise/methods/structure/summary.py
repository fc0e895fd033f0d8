"""From the state of a fit to the effects that a model keeps, on the link scale."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.parallel import one_blas_thread
from shrinkwise.methods.structure.mixed import MixedModel
from shrinkwise.prior.terms.base import Term
from shrinkwise.prior.terms.effects import Component, Effects
from shrinkwise.prior.terms.factor import enclosing
from shrinkwise.prior.terms.seen import Seen
from shrinkwise.prior.terms.system import Solution

# A model lists every row of a table up to this size.
_LISTED_ROWS = 100_000


def plugged_in_effects(model: MixedModel) -> Effects:
    return _effects(model, model.likelihood.variances(model.optimum.parameters))


@one_blas_thread()
def integrated_effects(model: MixedModel) -> Effects:
    """Average the model's solution over the posterior of the variances, which adds to its errors."""
    likelihood, shares = model.likelihood, np.ones(1)
    if model.criterion.resistant:
        shares = likelihood.plausibility(model.optimum.parameters, model.working_sites())
    points = likelihood.spread_points(model.optimum, shares)
    solutions = [model.solve(point) for point in points]
    terms = [
        _mixture([(each.means[k], each.variances[k]) for each in solutions]) for k in range(len(model.terms))
    ]
    model.solution = Solution(
        *_mixture([(each.linear, each.variance) for each in solutions]),
        [means for means, _ in terms],
        [variances for _, variances in terms],
        *_mixture([(each.coefficients, each.covariance) for each in solutions]),
    )
    return _effects(model, np.mean([model.likelihood.variances(point) for point in points], axis=0))


def _mixture(moments: Sequence[tuple[Array, Array]]) -> tuple[Array, Array]:
    means, variances = map(np.array, zip(*moments, strict=True))
    apart = means - means.mean(axis=0)
    between = apart.T @ apart if variances.ndim == 3 else (apart**2).sum(axis=0)
    return means.mean(axis=0), variances.mean(axis=0) + between / len(means)


def _effects(model: MixedModel, variances: Array) -> Effects:
    unit, terms, solution, regression = model.units.unit, model.terms, model.solution, model.layout.regression
    variances, coefficients = unit**2 * variances, unit * solution.coefficients
    coefficients[:1] += model.units.origin
    order = sorted(range(len(terms)), key=lambda k: (terms[k].codes is None, -terms[k].size))
    components = []
    for place, k in enumerate(order):
        shape = model.optimum.parameters[model.likelihood.shapes[k]]
        moments = unit * solution.means[k], unit**2 * solution.variances[k]
        finer = np.flatnonzero([_is_nested(terms[j], terms[k]) for j in order[:place]])
        components.append(Component(terms[k].fitted(float(variances[k + 1]), shape, *moments), shape, finer))
    count, has_slopes = len(model.rows), regression.width > 1
    effects = Effects(
        replace(model.predictor, coefficients=coefficients, covariance=unit**2 * solution.covariance),
        tuple(components),
        float(variances[0]),
        model.structure,
        not model.criterion.resistant,
        regression.cross(np.ones(count)) / count if has_slopes else np.ones(regression.width),
        float(np.var(regression @ solution.coefficients)) * unit**2 if has_slopes else 0.0,
    )
    # The errors of crossed terms partly cancel, which only the rows of the fit can show.
    some = slice(None, None, 1 + count // 500)
    left_out, noise = solution.variance[some], model.working_sites().noise[some] + variances[0] / unit**2
    summed = effects.forecast(model.rows[some])[1]
    twice = np.maximum(summed - unit**2 * left_out * noise / (left_out + noise), 0)
    return replace(effects, overlap=(float(np.median(twice)), float(np.median(twice / (summed + 1e-300)))))


def _is_nested(finer: Term, term: Term) -> bool:
    if finer.codes is None or term.codes is None:
        return False
    return enclosing(finer.codes, finer.size, term.codes) is not None


def with_seen_rows(model: MixedModel, effects: Effects) -> Effects:
    """List the rows with their predictions; in a large table, only those with a real say in them."""
    rows, unit = model.rows, model.units.unit
    linear, variance = model.offset + unit * model.solution.linear, unit**2 * model.solution.variance
    own_noise = model.noise + effects.variance / unit**2
    if len(rows) <= _LISTED_ROWS or np.mean(model.solution.variance > Effects.SLIGHT * own_noise) > 0.1:
        return replace(effects, seen=Seen.of(rows, linear, variance))
    listed = np.concatenate([at.start + effects.without_own(chunk)[2] for at, chunk in rows.chunks])
    return replace(effects, seen=Seen.of(rows[listed], linear[listed], variance[listed]), lists_all=False)
