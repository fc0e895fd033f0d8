"""Fit rows that are in memory. The variances of a large table come from a sample of it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.parallel import one_blas_thread
from shrinkwise.core.rows import Rows, Structure
from shrinkwise.errors import InputError
from shrinkwise.methods.curves import curve_terms
from shrinkwise.methods.structure.mixed import Criterion, MixedModel, Units
from shrinkwise.prior.predictor import Predictor
from shrinkwise.prior.terms.base import Term
from shrinkwise.prior.terms.choice import choose_terms
from shrinkwise.prior.terms.factor import Factor
from shrinkwise.prior.terms.layout import sums_for
from shrinkwise.prior.terms.seen import scramble
from shrinkwise.prior.terms.series import Series
from shrinkwise.prior.terms.slopes import DriftEffects, SlopeEffects, Slopes

# Levels × columns. The fit holds a few arrays of this size.
_MOST_CELLS = 30_000_000
# Those of four factors. The time of a step grows with the square of the number of terms.
_MOST_INTERACTIONS = 6
# This many effects show their variance to within a twentieth.
_ENOUGH_EFFECTS = 1000
# As a share of the estimates' squared error.
_NEGLIGIBLE = 0.005


def fit_rows(
    rows: Rows, structure: Structure, predictor: Predictor, criterion: Criterion, pooled: int | None = None
) -> MixedModel:
    """If the rows are pools, with no variance of their own, `pooled` is how many rows went into them."""
    import scipy.linalg  # noqa: F401  Its BLAS can only be limited once it is loaded.

    terms = choose_terms(rows, structure, predictor, not criterion.resistant, count=pooled)
    _require_room(terms, predictor.width)
    if criterion.resistant:
        terms += curve_terms(rows, predictor.design) if predictor.design else []
        terms += [] if rows.biased is None else [Slopes.of(SlopeEffects, "biased estimates", predictor, rows)]
        if any(isinstance(term, Series) and term.has_gaps for term in terms):
            terms.append(Slopes.of(DriftEffects, "drift", predictor, rows))
    units = Units.of(predictor, rows)
    # Single trials can't show a variance of their own, and one would only stretch every effect.
    has_own_variance = pooled is None and predictor.family.can_estimate_variance(rows.noise.min())

    def fit(terms: Sequence[Term]) -> MixedModel:
        model = MixedModel(predictor, rows, structure, terms, criterion, units)
        model.likelihood.has_own_variance = has_own_variance
        with one_blas_thread():
            _fit_by_samples(model)
        return model

    is_pair = [isinstance(term, Factor) and term.pairs is not None for term in terms]
    if sum(is_pair) > _MOST_INTERACTIONS:
        pairs = [term for term, pair in zip(terms, is_pair, strict=True) if pair]
        terms = [term for term, pair in zip(terms, is_pair, strict=True) if not pair]
        terms += _likeliest(pairs, fit(terms))
    return fit(terms)


def _require_room(terms: Sequence[Term], width: int) -> None:
    if (finest := _finest(terms)) and finest.size * (width - 1) > _MOST_CELLS:
        raise InputError(
            f"{finest.size:,} levels of {finest.name} with {width - 1:,} covariate columns are too many: the "
            f"limit for their product is {_MOST_CELLS:,}. Use fewer covariates, or split the table with by"
        )


def _finest(terms: Sequence[Term]) -> Term | None:
    return max((term for term in terms if term.codes is not None), key=lambda term: term.size, default=None)


def _likeliest(pairs: list[Term], model: MixedModel) -> list[Term]:
    """The interactions whose cells' rows have the most alike residuals, by a score test."""
    sites, own = model.working_sites(), model.likelihood.variances(model.optimum.parameters)[0]
    weights = 1 / (sites.noise + own + model.solution.variance)
    pulls = weights * (sites.values - model.solution.linear)

    def between_rows(term: Term, values: Array) -> float:
        return float(np.square(sums_for(term, values)).sum() - values @ values)

    scores = [
        between_rows(term, pulls) / (abs(between_rows(term, weights)) ** 0.5 + 1e-300) for term in pairs
    ]
    return [pairs[k] for k in np.sort(np.argsort(scores)[-_MOST_INTERACTIONS:])]


def _fit_by_samples(model: MixedModel) -> None:
    """The sample grows until the variances are known well enough.

    `reml` and `ml` then go on to the maximum for all the rows, unless its steps would be slow or inexact.
    """
    size = min((term.sample_rows for term in model.terms), default=Term.sample_rows)
    is_slow, count = size < Term.sample_rows, model.likelihood.count
    goes_on = not (model.criterion.penalised or is_slow or model.layout.nests[1:])
    parameters, is_known = model.first_guess(), False
    while 2 * size < len(model.rows) and not is_known:
        sample, size = model.at(_sample(model, size)), 5 * size
        sample.fit(sample.likelihood.parameters(model.likelihood.variances(parameters), parameters[count:]))
        found = sample.optimum.parameters
        variances = sample.likelihood.variances(found)
        parameters = model.likelihood.parameters(variances, found[count:])
        model.optimum = replace(sample.optimum, parameters=parameters)
        is_known = is_slow or goes_on or _regret(sample, model) < _NEGLIGIBLE
    model.fit(parameters, fixed=is_known and not goes_on)


def _regret(sample: MixedModel, model: MixedModel) -> float:
    """By what share the errors of a sample's variances may add to those of the whole table's estimates."""
    found, information, scales = (
        sample.optimum.parameters,
        sample.optimum.information,
        sample.likelihood.scales,
    )
    # Each error is with the others held: what a variance loses to another that is like it does no harm.
    errors = (np.exp(found) / np.sqrt(information.diagonal()))[: len(scales)]
    variances, sizes = (
        sample.likelihood.variances(found),
        [len(sample.rows), *(each.size for each in sample.terms)],
    )
    # An error shows how noisy the term's effects are in the sample. They may have more rows in the table.
    noise = (
        np.maximum(errors * np.sqrt(np.divide(sizes, 2)) - variances, scales)
        * model.likelihood.scales
        / scales
    )
    least = np.maximum(variances - errors, 0)
    added = (noise * errors / (variances + noise)) ** 2 / (least + noise)
    return float(
        np.minimum(added, noise)[1:].sum() / (variances * noise / (variances + noise) + 1e-300).sum()
    )


def _sample(model: MixedModel, size: int) -> Codes:
    """About `size` rows, in whole clusters of the finest term if it has effects to spare."""
    count, finest = len(model.rows), _finest(model.terms)
    positions = np.arange(count)
    if finest is not None and (share := max(size / count, _ENOUGH_EFFECTS / finest.size)) < 1:
        clusters = finest.clusters()
        turns = scramble(np.arange(1, clusters.max() + 2, dtype=np.uint64))[clusters] / 2.0**64
        positions = np.flatnonzero((turns <= np.quantile(turns, share))[finest.codes])
    if len(positions) < 1.5 * size:
        return positions
    return np.sort(_by_content(model, positions)[:: round(len(positions) / size)])


def _by_content(model: MixedModel, positions: Codes) -> Codes:
    """In an order that depends neither on the table's nor on its units."""
    regression, keys = model.layout.regression, np.zeros(len(positions), np.uint64)
    numbers = [model.values, np.log(model.noise), *regression.numbers[1:]]
    codes = [*regression.slots, *(term.codes for term in model.terms if term.codes is not None)]
    for column in *numbers, *codes:
        keys = scramble(keys + (np.rint(column[positions] * 2.0**16) + 0.0).view(np.uint64))
    # With the positions in their low bits, the keys need only a sort, which is far quicker than an argsort.
    low = np.uint64(2 ** len(model.rows).bit_length() - 1)
    return (np.sort(keys & ~low | positions.view(np.uint64)) & low).view(np.intp)
