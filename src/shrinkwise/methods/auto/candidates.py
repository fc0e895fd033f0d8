"""Fit every candidate prior, and weigh each by how well it predicts rows that it didn't see."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.methods.auto import shapes
from shrinkwise.methods.auto.centres import MEAN, MODE
from shrinkwise.methods.auto.sample import Sample, quantile
from shrinkwise.methods.auto.scatter import Scatter
from shrinkwise.methods.auto.shapes import Fitted
from shrinkwise.methods.auto.survey import Survey
from shrinkwise.methods.auto.weights import log_sum_exp

ODDS = {"peaked": -1.5, "mode": -0.5, "free": -1.5, "rough": -5, "cap": 2, "rp": 20}


@dataclass(frozen=True)
class Candidate:
    name: str
    scatter: Scatter
    fitted: Fitted
    log_odds: float
    """Against the conjugate prior, before any data."""

    @property
    def held_out(self) -> Array:
        """Each row's log density, had neither the shape nor the centre been fitted to it."""
        return self.fitted.held_out + 0.5 * np.log1p(-self.scatter.leverage)

    @property
    def outliers(self) -> bool:
        return bool((self.scatter.tail_fit > self.fitted.held_out - 0.1).any())


def fit_candidates(survey: Survey) -> list[Candidate]:
    terms, rows = survey.start.terms, survey.sample.size
    about_mean = Scatter.about(survey, MEAN)
    found = [Candidate("conjugate", about_mean, shapes.conjugate(about_mean), 0)]
    if rows >= 8:
        found.append(Candidate("peaked", about_mean, shapes.peaked(about_mean), ODDS["peaked"]))
    # A robust regression on many columns can pass exactly through a few rows, and call that a peak.
    if rows >= 6 + 4 * survey.sample.count @ about_mean.leverage:
        about_mode = Scatter.about(survey, MODE)
        found.append(Candidate("peaked", about_mode, shapes.peaked(about_mode), ODDS["mode"]))
    if not terms.is_fixed:
        for parts, fewest_rows in ((12, 60), (32, 12), (80, 200)):
            if rows >= fewest_rows:
                found.append(Candidate("free", about_mean, shapes.free(about_mean, parts), ODDS["free"]))
    odds = _odds_of_rough_noise(survey.sample)
    if terms.family.has_constant_variance and rows >= (40 if odds < -3 else 10):
        found.append(Candidate("rough noise", about_mean, shapes.rough_noise(about_mean), odds))
    return found


def weigh(candidates: list[Candidate]) -> Array:
    count = candidates[0].scatter.sample.count
    scores = np.array([count @ each.held_out + each.log_odds for each in candidates])
    if candidates[-1].name == "rough noise":
        # One far row is better taken at its word than as proof that all the noise is rough.
        gains = candidates[-1].held_out - candidates[int(scores[:-1].argmax())].held_out
        scores[-1] -= count @ np.maximum(gains - ODDS["cap"], 0)
    return np.exp(scores - log_sum_exp(scores))


def _odds_of_rough_noise(sample: Sample) -> float:
    """Rough noise can mimic true values of the same shape, so it must win clearly.

    The exception is a few means of a few observations each: those are seldom normal, and can't prove it.
    """
    if sample.sizes is None or not sample.sizes.min() > 0:
        return ODDS["rough"]
    typical_size = quantile(sample.sizes, sample.count, 0.5)
    return float(max(ODDS["rough"], -sample.size / ODDS["rp"] - max(np.log(typical_size / 3), 0)))
