"""Fit every candidate shape, weigh each by how well it predicts rows that it didn't see, and average them."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.design import Design
from shrinkwise.families import Family
from shrinkwise.methods.auto import shapes
from shrinkwise.methods.auto.centre import MODE
from shrinkwise.methods.auto.condense import Condensed
from shrinkwise.methods.auto.deviations import Deviations
from shrinkwise.methods.auto.sample import quantile
from shrinkwise.methods.auto.shapes import FittedShape
from shrinkwise.methods.auto.weights import from_logs
from shrinkwise.prior.mixture import Component
from shrinkwise.prior.shape import Shape

# Log odds against the conjugate prior, before any data.
_PEAKED, _AT_MODE, _FREE, _ROUGH = -2.5, -1.0, -1.7, -5.0
# How many parts each free shape has, and how many rows it needs.
_FREE_SHAPES = ((12, 60), (32, 12), (80, 200))
# In standard errors. No other shape is tried for less.
_LEAST_MISFIT = 1.5
# The most that one row can add to the score of rough noise.
_MOST_GAIN = 2
# How many rows of a table are expected to have a wrong covariate.
_MISTYPED_ROWS = 0.3
_MOST_PARTS = 20
# A candidate with less weight than this is not worth its time.
_NEGLIGIBLE = 0.01


@dataclass(frozen=True)
class Candidate:
    name: str
    deviations: Deviations
    fitted: FittedShape
    log_odds: float

    @cached_property
    def held_out(self) -> Array:
        """Each row's log density, had neither the shape nor the centre been fitted to it."""
        return self.fitted.held_out + 0.5 * np.log1p(-self.deviations.leverage)

    @cached_property
    def score(self) -> float:
        return float(self.deviations.sample.count @ self.held_out)


def can_learn_shape(family: Family) -> bool:
    """Under a made-up likelihood, parts where the variance is small would win by that alone."""
    return family.has_likelihood or family.has_constant_variance


def fit_candidates(table: Condensed, about_mean: Deviations, barred_skew: float) -> list[Candidate]:
    """The conjugate prior comes first, and rough noise, if there is any, last.

    Most plain normal tables need only the first shapes, and the others would cost them most of their time.
    There, a shape gains its odds as a score test finds enough misfit in those before it to repay them.
    """
    sample, specification = table.sample, table.start.specification
    found = [Candidate("conjugate", about_mean, shapes.conjugate(about_mean), 0)]
    if not can_learn_shape(specification.family):
        return found
    is_plain = specification.family.has_constant_variance and specification.term is None and not barred_skew
    probes = shapes.Probes(about_mean) if is_plain and table.whole is None else None
    misfit = probes.misfit(found[0].fitted.held_out) if probes else shapes.Misfit()

    # A robust regression on many columns can pass exactly through a few rows, and call that a peak.
    if (
        odds := _earned(_AT_MODE, misfit.overall)
    ) and sample.size >= 6 + 4 * sample.count @ about_mean.leverage:
        about_mode = Deviations.fit(table.start, sample, MODE, about_mean.tail.weight * sample.size)
        found.append(Candidate("peaked", about_mode, shapes.peaked(about_mode), math.log(odds)))
    elif sample.size >= 8 and (odds := _earned(_PEAKED, misfit.overall)):
        found.append(Candidate("peaked", about_mean, shapes.peaked(about_mean), math.log(odds)))
    if probes and len(found) > 1:
        weights = from_logs(np.array([each.score + each.log_odds for each in found]))
        misfit = probes.misfit(weights @ [each.fitted.held_out for each in found])

    if not specification.is_fixed:
        found += _free_shapes(about_mean, misfit.bumps)
    if sample.sizes is not None or _earned(_ROUGH, misfit.noise):
        log_odds = _odds_of_rough_noise(about_mean)
        odds, fewest = (
            (math.exp(log_odds), 10) if log_odds > _ROUGH else (_earned(log_odds, misfit.noise), 40)
        )
        if odds and sample.size >= fewest:
            fitted = shapes.rough_noise(about_mean, found[0].fitted.shape, barred_skew)
            found.append(Candidate("rough noise", about_mean, fitted, math.log(odds)))
    return found


def _earned(log_odds: float, misfit: float) -> float:
    """The odds of a shape. A misfit of z standard errors promises z²/2 of log likelihood."""
    if log_odds == -math.inf:
        return 0.0
    return math.exp(log_odds) * min(
        max(2 * (misfit - max(math.sqrt(-2 * log_odds) - 0.5, _LEAST_MISFIT)), 0), 1
    )


def _free_shapes(deviations: Deviations, misfit: float) -> list[Candidate]:
    """The finest gains its odds as the one before it proves better than the coarsest."""
    sizes = [parts for parts, fewest in _FREE_SHAPES if deviations.sample.size >= fewest]
    odds, found = _earned(_FREE - math.log(len(sizes) or 1), misfit), list[Candidate]()
    for parts in sizes:
        if len(found) == 2:
            odds *= min(max((found[1].score - found[0].score) / 2, 0), 1)
        if odds:
            found.append(Candidate("free", deviations, shapes.free(deviations, parts), math.log(odds)))
    return found


def weigh(candidates: list[Candidate], most_rough: float) -> Array:
    """Rough noise gets a weight of at most `most_rough`."""
    if len(candidates) == 1:
        return np.ones(1)
    scores = np.array([each.score + each.log_odds for each in candidates])
    # The far tail looks after one far row, which therefore needn't change the shape for all the others.
    scores[1:] -= [
        max((each.held_out - candidates[0].held_out).max() - _MOST_GAIN, 0) for each in candidates[1:]
    ]
    if candidates[-1].name != "rough noise":
        return from_logs(scores)
    # One far row is better taken at its word than as proof that all the noise is rough.
    gains = candidates[-1].held_out - candidates[int(scores[:-1].argmax())].held_out
    scores[-1] -= candidates[0].deviations.sample.count @ np.maximum(gains - _MOST_GAIN, 0)
    scores[-1] += max(gains.max() - _MOST_GAIN, 0)
    rough = min(from_logs(scores)[-1], most_rough)
    return np.append((1 - rough) * from_logs(scores[:-1]), rough)


def average(table: Condensed, candidates: list[Candidate], weights: Array) -> tuple[Component, ...]:
    # With many rows the candidates either agree or one is far better, and a single one is quicker to apply.
    least = _NEGLIGIBLE if table.whole is None else weights.max() * (1 - 1e-12)
    weights = np.maximum(weights - least, 0)
    weights /= weights.sum()
    about: dict[Deviations, list[int]] = {}
    for i in np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)].tolist():
        about.setdefault(candidates[i].deviations, []).append(i)
    components: list[Component] = []
    for deviations, members in about.items():
        shape = Shape.mix([candidates[i].fitted.shape for i in members], weights[members])
        shape = shape[shape.weights > 1e-3 * shape.weights.sum() / deviations.sample.size]
        sample, unit = deviations.sample, deviations.centre.variance
        # An offset's error widens every part, while noise only makes parts hard to tell apart.
        blur = quantile(deviations.residuals.noise / 10 + sample.offset_variance, sample.count, 0.1) / unit
        shape = shape.thinned(blur, _MOST_PARTS * (1 + shape.has_rough_noise))
        # One tail serves them all.
        tail = None if components else deviations.tail
        components.append(table.complete(deviations.centre).component(shape, tail))
    if table.whole is None and (components[0].predictor.design or Design()).width > 1:
        components.append(_without_covariates(candidates[0].deviations))
    return tuple(components)


def _without_covariates(deviations: Deviations) -> Component:
    """The prior of a row whose covariates are wrong: a typing error, say."""
    centre, sample = deviations.centre, deviations.sample
    specification, coefficients = centre.specification, np.zeros(len(centre.coefficients))
    fitted, is_untargeted = sample.matrix @ centre.coefficients, specification.predictor.offset == "none"
    if is_untargeted:
        fitted = fitted + sample.offset - specification.constant
    coefficients[specification.predictor.intercept] = np.median(fitted)
    centre = centre._replace(coefficients=coefficients, variance=centre.variance + fitted.var(), growth=0.0)
    component = centre.component(Shape.of([_MISTYPED_ROWS / sample.size], 0, 1))
    return replace(component, follows_term=not is_untargeted)


def _odds_of_rough_noise(deviations: Deviations) -> float:
    """Rough noise can mimic true values of the same shape, so it must win clearly.

    That holds most of all if the rows are equally precise, and least for a few means of a few observations
    each, which are seldom normal and can't prove it.
    """
    if not _may_be_rough(deviations):
        return -np.inf
    sample, logs = deviations.sample, np.log(deviations.sample.noise)
    unevenness = sample.count @ (logs - sample.count @ logs / sample.size) ** 2 / sample.size
    odds = _ROUGH
    if sample.sizes is not None and sample.sizes.min() > 0:
        typical_size = sample.typical(sample.sizes)
        odds = max(odds, -sample.size / 20 - max(np.log(typical_size / 3), 0))
    return float(odds + 2 * _ROUGH * np.exp(-5 * unevenness))


def _may_be_rough(deviations: Deviations) -> bool:
    """Not if the values vary far less than their noise should, or lie to one side of a given target.

    Rough noise would win there too, but only for want of a candidate that says what is really wrong.
    """
    if not deviations.family.has_constant_variance:
        return False
    at, share = deviations.residuals, deviations.sample.count / deviations.sample.size
    lean = share @ (at.gap / np.sqrt(at.total)).clip(-6, 6)
    return bool(share @ (at.gap**2 / at.noise) > 0.3 and abs(lean) < 0.3)
