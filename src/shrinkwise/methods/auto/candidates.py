"""Fit every candidate prior, and weigh each by how well it predicts rows that it didn't see."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.families import Family
from shrinkwise.methods.auto import shapes
from shrinkwise.methods.auto.centres import MEAN, MODE
from shrinkwise.methods.auto.sample import quantile
from shrinkwise.methods.auto.scatter import Scatter
from shrinkwise.methods.auto.shapes import Fitted
from shrinkwise.methods.auto.survey import Survey
from shrinkwise.methods.auto.weights import from_logs

# Log odds against the conjugate prior, before any data.
_PEAKED, _PEAKED_AT_MODE, _FREE, _ROUGH = -2.5, -1.0, -1.7, -5.0
# How many parts each free shape has, and how many rows it needs.
_FREE_SHAPES = ((12, 60), (32, 12), (80, 200))
# The most that one row can add to the score of rough noise.
_MOST_GAIN = 2


@dataclass(frozen=True)
class Stance:
    """How ready a fit is to take a far row at its word."""

    simplest: Callable[[Scatter], Fitted]
    head_start: float
    """The log odds of the simplest shape."""
    far_rows: float


OPEN = Stance(shapes.conjugate, head_start=0, far_rows=0.3)
# Field samples come with pooled variances, so a row far from its model's prediction is usually just noisier
# than stated. A linear rule needs only the average variance to be right.
WARY = Stance(shapes.linear, head_start=20, far_rows=1e-3)


@dataclass(frozen=True)
class Candidate:
    name: str
    scatter: Scatter
    fitted: Fitted
    log_odds: float

    @property
    def held_out(self) -> Array:
        """Each row's log density, had neither the shape nor the centre been fitted to it."""
        return self.fitted.held_out + 0.5 * np.log1p(-self.scatter.leverage)

    @property
    def outliers(self) -> bool:
        return bool((self.scatter.tail_fit > self.fitted.held_out - 0.1).any())


def can_learn_shape(family: Family) -> bool:
    """Under a made-up likelihood, parts where the variance is small would win by that alone."""
    return family.has_likelihood or family.has_constant_variance


def fit_candidates(survey: Survey, stance: Stance) -> list[Candidate]:
    """The simplest comes first, and rough noise, if there is any, last."""
    terms, sample = survey.start.terms, survey.sample
    about_mean = Scatter.about(survey, MEAN, stance.far_rows)
    found = [Candidate("conjugate", about_mean, stance.simplest(about_mean), stance.head_start)]
    if not can_learn_shape(terms.family):
        return found
    if sample.size >= 8:
        found.append(Candidate("peaked", about_mean, shapes.peaked(about_mean), _PEAKED))
    # A robust regression on many columns can pass exactly through a few rows, and call that a peak.
    if sample.size >= 6 + 4 * sample.count @ about_mean.leverage:
        about_mode = Scatter.about(survey, MODE, stance.far_rows)
        found.append(Candidate("peaked", about_mode, shapes.peaked(about_mode), _PEAKED_AT_MODE))
    free = [parts for parts, fewest_rows in _FREE_SHAPES if sample.size >= fewest_rows and not terms.is_fixed]
    for parts in free:
        found.append(Candidate("free", about_mean, shapes.free(about_mean, parts), _FREE - np.log(len(free))))
    odds = _odds_of_rough_noise(about_mean)
    if odds > -np.inf and sample.size >= (10 if odds > _ROUGH else 40):
        found.append(Candidate("rough noise", about_mean, shapes.rough_noise(about_mean), odds))
    return found


def weigh(candidates: list[Candidate]) -> Array:
    count = candidates[0].scatter.sample.count
    scores = np.array([count @ each.held_out + each.log_odds for each in candidates])
    if candidates[-1].name == "rough noise":
        # One far row is better taken at its word than as proof that all the noise is rough.
        gains = candidates[-1].held_out - candidates[int(scores[:-1].argmax())].held_out
        scores[-1] -= count @ np.maximum(gains - _MOST_GAIN, 0)
    return from_logs(scores)


def _odds_of_rough_noise(scatter: Scatter) -> float:
    """Rough noise can mimic true values of the same shape, so it must win clearly.

    That holds most of all if the rows are equally precise, and least for a few means of a few observations
    each, which are seldom normal and can't prove it.
    """
    if not _may_be_rough(scatter):
        return -np.inf
    sample = scatter.sample
    unevenness = np.cov(np.log(sample.noise), aweights=sample.count, bias=True)
    odds = _ROUGH
    if sample.known_sizes is not None:
        typical_size = quantile(sample.known_sizes, sample.count, 0.5)
        odds = max(odds, -sample.size / 20 - max(np.log(typical_size / 3), 0))
    return float(odds + 2 * _ROUGH * np.exp(-5 * unevenness))


def _may_be_rough(scatter: Scatter) -> bool:
    """Not if the values scatter far less than their noise should, or lie to one side of a given target.

    Rough noise would win there too, but only for want of a candidate that says what is really wrong.
    """
    if not scatter.centre.terms.family.has_constant_variance:
        return False
    at, count = scatter.sample.against(scatter.centre), scatter.sample.count
    lean = np.average((at.gap / np.sqrt(at.total)).clip(-6, 6), weights=count)
    return bool(np.average(at.gap**2 / at.noise, weights=count) > 0.3 and abs(lean) < 0.3)
