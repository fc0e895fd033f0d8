"""Fit every candidate shape, weigh each by how well it predicts rows that it didn't see, and average them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.design import Design
from shrinkwise.families import Family
from shrinkwise.methods.auto import shapes
from shrinkwise.methods.auto.centre import MODE
from shrinkwise.methods.auto.deviations import Deviations
from shrinkwise.methods.auto.sample import quantile
from shrinkwise.methods.auto.shapes import FittedShape
from shrinkwise.methods.auto.survey import Survey
from shrinkwise.methods.auto.weights import from_logs
from shrinkwise.prior.mixture import Component, Prior
from shrinkwise.prior.shape import Shape

# Log odds against the conjugate prior, before any data.
_PEAKED, _PEAKED_AT_MODE, _FREE, _ROUGH = -2.5, -1.0, -1.7, -5.0
# How many parts each free shape has, and how many rows it needs.
_FREE_SHAPES = ((12, 60), (32, 12), (80, 200))
# In standard errors. From here, the other shapes gain their full odds within half of one more.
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

    @property
    def score(self) -> float:
        return float(self.deviations.sample.count @ self.held_out)


def can_learn_shape(family: Family) -> bool:
    """Under a made-up likelihood, parts where the variance is small would win by that alone."""
    return family.has_likelihood or family.has_constant_variance


def fit_candidates(survey: Survey, about_mean: Deviations, barred_skew: float) -> list[Candidate]:
    """The conjugate prior comes first, and rough noise, if there is any, last."""
    sample, specification = survey.sample, survey.start.specification
    found = [Candidate("conjugate", about_mean, shapes.conjugate(about_mean), 0)]
    if not can_learn_shape(specification.family):
        return found
    # Most plain normal tables show no misfit at all, and the other shapes would cost them most of their time.
    is_plain = specification.family.has_constant_variance and specification.term is None and not barred_skew
    misfit = shapes.misfit(about_mean, found[0].fitted) if is_plain and survey.whole is None else np.inf
    log_openness = np.log(min(2 * (misfit - _LEAST_MISFIT), 1)) if misfit > _LEAST_MISFIT else -np.inf
    if misfit > _LEAST_MISFIT:
        found += [
            replace(each, log_odds=each.log_odds + log_openness) for each in _other_shapes(survey, about_mean)
        ]
    elif sample.sizes is None:
        return found
    odds = _odds_of_rough_noise(about_mean)
    is_expected, odds = odds > _ROUGH, odds if odds > _ROUGH else odds + log_openness
    if odds > -np.inf and sample.size >= (10 if is_expected else 40):
        fitted = shapes.rough_noise(about_mean, found[0].fitted.shape, barred_skew)
        found.append(Candidate("rough noise", about_mean, fitted, odds))
    return found


def _other_shapes(survey: Survey, about_mean: Deviations) -> Iterator[Candidate]:
    sample = survey.sample
    if sample.size >= 8:
        yield Candidate("peaked", about_mean, shapes.peaked(about_mean), _PEAKED)
    # A robust regression on many columns can pass exactly through a few rows, and call that a peak.
    if sample.size >= 6 + 4 * sample.count @ about_mean.leverage:
        about_mode = Deviations.about(survey.start, sample, MODE, about_mean.tail.weight * sample.size)
        yield Candidate("peaked", about_mode, shapes.peaked(about_mode), _PEAKED_AT_MODE)
    free = [parts for parts, fewest in _FREE_SHAPES if sample.size >= fewest]
    for parts in () if survey.start.specification.is_fixed else free:
        yield Candidate("free", about_mean, shapes.free(about_mean, parts), _FREE - np.log(len(free)))


def weigh(candidates: list[Candidate], most_rough: float) -> Array:
    """Rough noise gets a weight of at most `most_rough`."""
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


def average(survey: Survey, candidates: list[Candidate], weights: Array) -> Prior:
    # With many rows the candidates either agree or one is far better, and a single one is quicker to apply.
    least = _NEGLIGIBLE if survey.whole is None else weights.max() * (1 - 1e-12)
    weights = np.maximum(weights - least, 0) / np.maximum(weights - least, 0).sum()
    about: dict[Deviations, list[int]] = {}
    for i in np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)].tolist():
        about.setdefault(candidates[i].deviations, []).append(i)
    components: list[Component] = []
    for deviations, members in about.items():
        shape = Shape.mix([candidates[i].fitted.shape for i in members], weights[members])
        shape = shape[shape.weights > 1e-3 * shape.weights.sum() / deviations.sample.size]
        precise = (
            quantile(deviations.residuals.noise, deviations.sample.count, 0.1) / deviations.centre.variance
        )
        shape = shape.thinned(precise / 10, _MOST_PARTS * (1 + shape.has_rough_noise))
        # One tail serves them all.
        tail = None if components else deviations.tail
        components.append(survey.complete(deviations.centre).component(shape, tail))
    if survey.whole is None and (components[0].predictor.design or Design()).width > 1:
        components.append(_without_covariates(candidates[0].deviations))
    return Prior(tuple(components))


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
        typical_size = quantile(sample.sizes, sample.count, 0.5)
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
