"""From the state of a fit to the effects that a model keeps, on the link scale."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.parallel import one_blas_thread
from shrinkwise.core.rows import Structure
from shrinkwise.methods.structure.mixed import MixedModel
from shrinkwise.prior.terms.base import LevelTerm
from shrinkwise.prior.terms.blocks import by_blocks
from shrinkwise.prior.terms.effects import SLIGHT, Effects
from shrinkwise.prior.terms.seen import Seen
from shrinkwise.prior.terms.slopes import Slopes
from shrinkwise.prior.terms.system import Solution

# A model lists every row of a table up to this size.
_LISTED_ROWS = 100_000


@one_blas_thread()
def integrate(model: MixedModel) -> Array:
    """Average the model's solution over the posterior of the variances. Gives equally likely sets of them."""
    likelihood = model.likelihood
    shares = likelihood.plausibility(model.parameters, model.sites) if model.criterion.resistant else 1.0
    points = likelihood.spread_points(model.optimum, shares)
    solutions = [model.solve(point) for point in points]
    effects = {term: _mixture(each.effects[term] for each in solutions) for term in solutions[0].effects}
    model.solution = Solution(*_mixture(each[:2] for each in solutions), effects)
    variances = np.array([likelihood.variances(point) for point in points])
    model.variances = variances.mean(axis=0)
    return variances


def _mixture(moments: Iterable[tuple[Array, Array]]) -> tuple[Array, Array]:
    means, variances = map(np.array, zip(*moments, strict=True))
    apart = means - means.mean(axis=0)
    between = apart.T @ apart if variances.ndim == 3 else (apart**2).sum(axis=0)
    return means.mean(axis=0), variances.mean(axis=0) + between / len(means)


def effects_of(model: MixedModel, structure: Structure) -> Effects:
    """They know no row of the fit."""
    unit, count, regression = model.units.unit, len(model.rows), model.layout.regression
    own, *variances = (unit**2 * model.variances).tolist()
    variance = dict(zip(model.terms, variances, strict=True))
    moments = {term: (unit * each[0], unit**2 * each[1]) for term, each in model.solution.effects.items()}
    order = sorted(model.terms, key=lambda term: -term.size)
    levels, terms = [term for term in order if isinstance(term, LevelTerm)], []
    for k, term in enumerate(levels):
        fitted = term.fitted(variance[term], model.parameters[model.likelihood.shapes[term]], *moments[term])
        finer = np.flatnonzero([each.enclosing(term.codes) is not None for each in levels[:k]])
        terms.append(replace(fitted, finer=finer))
    coefficients, covariance = moments[regression]
    explained = float(np.var(regression.spread(coefficients))) if regression.size > 1 else 0.0
    coefficients[:1] += model.units.origin
    effects = Effects(
        replace(model.predictor, coefficients=coefficients, covariance=covariance),
        tuple(terms),
        tuple(term.fitted(variance[term], *moments[term]) for term in order if isinstance(term, Slopes)),
        own,
        structure,
        not model.criterion.resistant,
        regression.sums(np.ones(count)) / count if regression.size > 1 else np.ones(regression.size),
        explained,
    )
    # The errors of crossed terms partly cancel, which only the rows of the fit can show.
    some = slice(None, None, 1 + count // 500)
    left_out, noise = model.solution.variance[some], model.widened[some] + own / unit**2
    summed = effects.forecast(model.rows[some])[1]
    twice = np.maximum(summed - unit**2 * left_out * noise / (left_out + noise), 0)
    return replace(effects, overlap=(float(np.median(twice)), float(np.median(twice / (summed + 1e-300)))))


def with_seen_rows(model: MixedModel, structure: Structure) -> Effects:
    """The effects, and the rows' predictions; in a large table, only of those with a real say in them.

    The model's solution is used up.
    """
    rows, unit, effects = model.rows, model.units.unit, effects_of(model, structure)
    linear, variance, _ = model.solution
    has_say = by_blocks(lambda at: variance[at] > SLIGHT * (model.noise[at] + model.variances[0]), len(rows))
    linear *= unit
    linear += model.offset
    variance *= unit**2
    if len(rows) <= _LISTED_ROWS or has_say.mean() > 0.1:
        return replace(effects, seen=Seen.of(rows, linear, variance))
    listed = np.concatenate([at.start + effects.without_own(chunk)[2] for at, chunk in rows.chunks])
    return replace(effects, seen=Seen.of(rows[listed], linear[listed], variance[listed]), lists_all=False)
