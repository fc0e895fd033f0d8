"""Weigh curves against a straight line, and if they have any weight, average the two fits."""

from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np

from shrinkwise.core.arrays import Values
from shrinkwise.core.parallel import one_blas_thread
from shrinkwise.core.plan import Plan
from shrinkwise.core.rows import Rows
from shrinkwise.methods.curves.basis import Bends, choose_basis, with_edge
from shrinkwise.methods.curves.ridge import Ridge
from shrinkwise.methods.curves.sample import Sample, fingerprints
from shrinkwise.methods.problem import Problem
from shrinkwise.posterior.shared import Loadings
from shrinkwise.prior.predictor import Predictor
from shrinkwise.prior.terms.curves import CurveEffects, standardised
from shrinkwise.prior.terms.seen import Seen
from shrinkwise.prior.terms.slopes import SlopeEffects
from shrinkwise.prior.trend import Slopes

# Bumps for weighing the evidence, which is in the smoothest of them, and for the fit.
_FEW_BUMPS, _BUMPS = 48, 160
_LOADINGS = 24
# How large curves might be, as variances over that of a typical row about the straight line.
_SIZES = 4.0 ** np.arange(-3, 4)
# Curves get no weight up to the first Bayes factor, and half at the second.
_LEAST_ODDS, _EVEN_ODDS = 2.0, 6.0
# Curves with this share of the true values' variance about them can cut the squared error by at most that
# share, and would make a long table take several times as long.
_NEGLIGIBLE = 0.002


def fit_curves(problem: Problem) -> Plan[CurveEffects | None]:
    """None if the rows give curves no weight. The weight rises smoothly from there."""
    design, overview = problem.design, problem.overview
    unit = overview.most_value - overview.least_value
    if not len(design.kept) or not unit or overview.count < design.width + 5 or problem.toward == "given":
        return None
    return _fit_sample(problem, (yield partial(_sample, problem, unit)))


def _sample(problem: Problem, unit: float, rows: Rows) -> Sample:
    """By all that tells rows apart, which is the same in any unit."""
    assert rows.covariates is not None
    origin, design = problem.overview.least_value, problem.design
    columns: list[Values] = [standardised(design, rows), (rows.value - origin) / unit]
    columns.append(np.log(rows.noise / problem.overview.least_noise))
    levels = zip(rows.covariates.categories, design.categories, strict=True)
    columns += [labels.locate(category.levels) for labels, category in levels]
    columns += [(each.T - origin) / unit for each in (rows.target, rows.biased) if each is not None]
    return Sample(rows, fingerprints(np.vstack(columns)), np.ones(len(rows)))


@one_blas_thread()
def _fit_sample(problem: Problem, sample: Sample) -> CurveEffects | None:
    rows, share = sample.rows, sample.copies.sum() / problem.overview.count
    line = Ridge(_predictor(problem, rows), rows, sample.worth(problem.overview.count))
    numbers = standardised(problem.design, rows)
    basis = choose_basis(problem.design, numbers)
    if not (weight := _weight_of_curves(line, Bends(basis, numbers, _FEW_BUMPS))):
        return None
    bent, bends = copy(line), Bends(basis, numbers, _BUMPS // 2)
    bent.fit(bends.columns, bends.blocks)
    if len(numbers) > 1:
        own, slopes = np.split(bent.coefficients[: len(bent.matrix.numbers)], [len(bends.columns)])
        bends = Bends(basis, numbers, _BUMPS, bends.relevance(own, slopes[-len(numbers) :]))
        bent.fit(bends.columns, bends.blocks)

    predictor, curves = _average(line, bent, weight, bends)
    if share < 1 and curves.variance < _NEGLIGIBLE * bent.own_variance:
        return None
    first, second = line.left_out(), bent.left_out()
    linear, variance = first + weight * (second - first)
    seen = Seen.of(rows, linear, variance + weight * (1 - weight) * (second[0] - first[0]) ** 2)
    # The default's own regression, on all the rows, makes up for what a sample leaves in doubt.
    return CurveEffects(replace(predictor, covariance=share * predictor.covariance), curves, weight, seen)


def _predictor(problem: Problem, rows: Rows) -> Predictor:
    plain = replace(problem.predictor, design=problem.design)
    if rows.biased is None:
        return plain
    biased = plain.biased(rows)
    slopes = Slopes.of(biased.mean(axis=1), biased.std(axis=1), rows.shared_noise is not None)
    return replace(plain, offset="target", leading=(slopes,))


def _weight_of_curves(line: Ridge, bends: Bends) -> float:
    """From the Bayes factor of curves: in any one covariate, in all of them, or with interactions too."""
    weights = line.copies * line.weights
    weighted = bends.columns * weights
    overlap = np.array([line.matrix.cross(each) for each in weighted])
    gram = weighted @ bends.columns.T - overlap @ line.covariance @ overlap.T
    score, sizes = weighted @ line.residual, _SIZES / np.median(line.precision)

    count, cosines = len(bends.basis.knots), bends.cosines
    choices = [np.arange(cosines).reshape(-1, count).T, np.arange(cosines)[None], np.arange(len(score))[None]]
    squares, rows = weights @ line.residual**2, line.copies.sum()
    noise_share = line.copies @ (line.noise * line.precision) / rows
    factors = []
    for chosen, share in zip(choices, (count, 1, 1), strict=True):
        values, vectors = np.linalg.eigh(gram[chosen[:, :, None], chosen[:, None]])
        prior = np.append(0, share * sizes)[:, None, None]
        gain = prior * values.clip(0)
        explained = ((score[chosen][:, None] @ vectors)[:, 0] ** 2 * prior / (1 + gain)).sum(axis=2)
        # Curves would leave the rows less variance of their own, but never less than their noise.
        left = np.maximum(squares - explained, 1e-9 * squares)
        rescale = np.maximum(left / rows, noise_share)
        evidence = -(np.log1p(gain).sum(axis=2) + left / rescale + rows * np.log(rescale)) / 2
        factors.append(np.exp(np.minimum(evidence[1:] - evidence[0], 50)).mean())
    odds = np.mean(factors)
    return float(max(odds - _LEAST_ODDS, 0) / (odds - 2 * _LEAST_ODDS + _EVEN_ODDS))


def _average(line: Ridge, bent: Ridge, weight: float, bends: Bends) -> tuple[Predictor, SlopeEffects]:
    """Mix the two posteriors, and move the straight-line part of the curves over to the line."""
    size, straight = len(bends.columns), replace(line.predictor, offset="none")
    gap = bent.coefficients - np.pad(line.coefficients, (size, 0))
    mean = bent.coefficients - (1 - weight) * gap
    covariance = weight * bent.covariance + (1 - weight) * np.pad(line.covariance, (size, 0))
    covariance += weight * (1 - weight) * np.outer(gap, gap)

    columns, recipe = bends.less_line(bent.copies * bent.weights)
    to_line = np.eye(straight.width, len(mean), size)
    to_line[straight.intercept : len(line.matrix.numbers), :size] = -recipe[:, : -size - 1].T
    straight = replace(straight, coefficients=to_line @ mean, covariance=to_line @ covariance @ to_line.T)

    # The errors that move the most rows are kept as loadings.
    root = Loadings.of_regression(np.eye(size), covariance[:size, :size]).loadings
    gram = columns @ columns.T / columns.shape[1]
    sizes, directions = np.linalg.eigh(root.T @ gram @ root)
    variance, other = max(float(mean[:size] @ gram @ mean[:size]), 0), float(sizes[:-_LOADINGS].clip(0).sum())
    weights = np.vstack([mean[:size], (root @ directions[:, -_LOADINGS:]).T]) @ recipe
    return straight, SlopeEffects("curves", variance, bends.basis, with_edge(weights, variance**0.5), other)
