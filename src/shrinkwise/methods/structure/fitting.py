"""Fit rows that are in memory. The variances of a large table come from a sample of it."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.parallel import one_blas_thread
from shrinkwise.core.rows import Rows, Structure
from shrinkwise.errors import InputError
from shrinkwise.methods.curves.basis import curve_terms
from shrinkwise.methods.structure.mixed import MixedModel, Units
from shrinkwise.methods.structure.variances import Criterion
from shrinkwise.prior.predictor import Predictor
from shrinkwise.prior.terms.base import LevelTerm
from shrinkwise.prior.terms.blocks import by_blocks
from shrinkwise.prior.terms.choice import useful_terms
from shrinkwise.prior.terms.factor import Factor
from shrinkwise.prior.terms.layout import MODEST
from shrinkwise.prior.terms.seen import Bits, scramble
from shrinkwise.prior.terms.series import Series
from shrinkwise.prior.terms.slopes import Slopes

# Levels × columns. The fit holds a few arrays of this size.
_MOST_CELLS = 30_000_000
# Those of four factors. The time of a step grows with the square of the number of terms.
_MOST_INTERACTIONS = 6
# The rows of the first sample; and of the only one, where places make each step slow.
_SAMPLE, _SLOW_SAMPLE = 12_000, 10_000
# This many effects show their variance to within a twentieth.
_ENOUGH_EFFECTS = 1000
# As a share of the estimates' squared error, for each variance: the more there are, the dearer is each step.
_NEGLIGIBLE = 0.0025


def fit_rows(
    rows: Rows, structure: Structure, predictor: Predictor, criterion: Criterion, pooled: int | None = None
) -> MixedModel:
    """If the rows are pools, with no variance of their own, `pooled` is how many rows went into them."""
    levels = useful_terms(rows, structure, not criterion.resistant, predictor.design is not None, pooled)
    for term in levels:
        if term.size * (predictor.width - 1) > _MOST_CELLS:
            raise InputError(
                f"{term.size:,} levels of {term.name} with {predictor.width - 1:,} covariate columns are too "
                f"many: the limit for their product is {_MOST_CELLS:,}. Use fewer covariates, or split the "
                "table with by"
            )
    terms: list[LevelTerm | Slopes] = [*levels]
    if criterion.resistant:
        terms += curve_terms(rows, predictor.design) if predictor.design else []
        terms += [] if rows.biased is None else [Slopes.of_lines("biased estimates", predictor, rows)]
        if any(isinstance(term, Series) and term.has_gaps for term in terms):
            terms.append(Slopes.of_lines("drift", None, rows))
    # Single trials can't show a variance of their own, and one would only stretch every effect.
    if pooled or not predictor.family.can_estimate_variance(rows.noise.min()):
        criterion = replace(criterion, has_own_variance=False)
    units = Units.of(predictor, rows)
    pairs = [term for term in levels if isinstance(term, Factor) and len(term.unfitted.levels) > 1]
    if len(pairs) > _MOST_INTERACTIONS:
        terms = [term for term in terms if term not in pairs]
        terms += _likeliest(pairs, fit_by_samples(MixedModel(predictor, rows, terms, criterion, units)))
    return fit_by_samples(MixedModel(predictor, rows, terms, criterion, units))


def _likeliest(pairs: Sequence[Factor], model: MixedModel) -> list[Factor]:
    """The interactions whose cells' rows have the most alike residuals, by a score test."""
    weights, pulls = model.weights_and_pulls(slice(None))

    def between_rows(term: Factor, values: Array) -> float:
        return float(np.square(term.sums(values)).sum() - values @ values)

    scores = [
        between_rows(term, pulls) / (abs(between_rows(term, weights)) ** 0.5 + 1e-300) for term in pairs
    ]
    return [pairs[k] for k in np.sort(np.argsort(scores)[-_MOST_INTERACTIONS:])]


def fit_by_samples(model: MixedModel) -> MixedModel:
    """The sample grows until the variances are known well enough.

    `reml` and `ml` then go on to the maximum for all the rows, unless its steps would be slow or inexact.
    """
    import scipy.linalg  # noqa: F401  Its BLAS can only be limited once it is loaded.

    is_slow = model.rows.place is not None or model.rows.area is not None
    size, count = _SLOW_SAMPLE if is_slow else _SAMPLE, model.likelihood.count
    goes_on = not (model.criterion.penalised or is_slow or model.layout.nests[1:])
    parameters, is_known = model.first_guess(), False
    with one_blas_thread():
        while 2 * size < len(model.rows) and not is_known:
            sample, size = model.at(_sample(model, size)), 5 * size
            start = sample.likelihood.parameters(model.likelihood.variances(parameters), parameters[count:])
            sample.fit(start)
            parameters = model.likelihood.parameters(sample.variances, sample.parameters[count:])
            model.optimum = replace(sample.optimum, parameters=parameters)
            is_slow |= sample.layout.border.size > MODEST[0]
            is_known = is_slow or goes_on or _regret(sample, model) < count * _NEGLIGIBLE
        model.fit(parameters, fixed=is_known and not goes_on)
    return model


def _regret(sample: MixedModel, model: MixedModel) -> float:
    """By what share the errors of a sample's variances may add to those of the whole table's estimates."""
    variances, scales = sample.variances, sample.likelihood.scales
    # Each error is with the others held: what a variance loses to another that is like it does no harm.
    errors = (np.exp(sample.parameters) / np.sqrt(sample.optimum.information.diagonal()))[: len(scales)]
    sizes = np.array([len(sample.rows), *(each.size for each in sample.terms)])
    # An error shows how noisy the term's effects are in the sample. They may have more rows in the table.
    noise = np.maximum(errors * np.sqrt(sizes / 2) - variances, scales) * model.likelihood.scales / scales
    added = (noise * errors / (variances + noise)) ** 2 / (np.maximum(variances - errors, 0) + noise)
    return np.minimum(added, noise)[1:].sum() / (variances * noise / (variances + noise) + 1e-300).sum()


def _sample(model: MixedModel, size: int) -> Codes:
    """About `size` rows, in whole clusters of the finest term if it has effects to spare.

    They are picked by their content, so neither the table's order, its units nor its names matter.
    """
    count, finest, regression = len(model.rows), model.layout.nests[0].finest, model.layout.regression.matrix

    def content(at: slice) -> Bits:
        keys = np.zeros(1, np.uint64)
        for column in model.values[at], np.log(model.noise[at]), *regression.numbers[1:, at]:
            keys = scramble(keys + (np.rint(column * 2.0**16) + 0.0).view(np.uint64))
        return keys

    keys = by_blocks(content, count)
    # A level is known by what its rows hold.
    coarse_first = sorted(model.terms, key=lambda term: term.size)
    others = [term.codes for term in coarse_first if isinstance(term, LevelTerm) and term is not finest]
    for codes in *regression.slots, *others:
        keys = scramble(keys + _sums(codes, keys, codes.max() + 1)[codes])
    clusters = finest.clusters() if isinstance(finest, LevelTerm) else np.zeros(1, np.intp)
    of_clusters = _sums(clusters, _sums(finest.codes, keys, finest.size), clusters.max() + 1)
    is_taken = np.zeros(len(of_clusters), bool)
    is_taken[_spaced(of_clusters, max(size / count, _ENOUGH_EFFECTS / finest.size))] = True
    positions = np.flatnonzero(is_taken[clusters][finest.codes])
    if len(positions) < 1.5 * size:
        return positions
    keys = keys[positions] + of_clusters[clusters[finest.codes[positions]]]
    return positions[_spaced(keys, size / len(positions))]


def _sums(codes: Codes, keys: Bits, size: int) -> Bits:
    sums = np.zeros(size, np.uint64)
    np.add.at(sums, codes, keys)
    return sums


def _spaced(keys: Bits, share: float) -> Codes:
    """The positions of this share of the keys, evenly spaced in their order, so equal ones share alike."""
    # With the positions in their low bits, the keys need only a sort, which is far quicker than an argsort.
    low = np.uint64(2 ** len(keys).bit_length() - 1)
    order = np.sort(keys & ~low | np.arange(len(keys), dtype=np.uint64)) & low
    taken = np.linspace(0, len(keys) - 1, math.ceil(min(share, 1) * len(keys)), dtype=int)
    return np.sort(order[taken]).view(np.intp)
