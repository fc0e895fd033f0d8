"""Which shapes of prior a table is tried with, and their odds beforehand."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.families import Family
from shrinkwise.methods.auto import shapes
from shrinkwise.methods.auto.centre import MODE
from shrinkwise.methods.auto.condense import Condensed
from shrinkwise.methods.auto.deviations import Deviations
from shrinkwise.methods.auto.sample import Sample
from shrinkwise.methods.auto.shapes import FittedShape
from shrinkwise.methods.auto.weights import from_logs

# Log odds against the conjugate prior, before any data.
_AT_MEAN, _AT_MODE, _FREE, _ROUGH = -2.5, -1.0, -1.7, -5.0
# How many parts each free shape has, and how many rows it needs.
_FREE_SHAPES = ((12, 60), (32, 12), (80, 200))
# In standard errors. No other shape is tried for less.
_LEAST_MISFIT = 1.5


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

    Most normal tables need only the first shapes, and the others would cost them most of their time.
    So a shape gains its odds as a score test finds enough misfit in those before it to repay them.
    """
    specification, family = table.start.specification, about_mean.family
    found = [Candidate("conjugate", about_mean, shapes.conjugate(about_mean), 0)]
    if not can_learn_shape(family):
        return found
    # In a skewed family, or about uncertain terms, the test misses shapes that are worth having.
    is_testable = family.has_constant_variance and specification.term is None
    probes = shapes.Probes(about_mean) if is_testable else None
    misfit = probes.misfit(found[0].fitted.held_out) if probes else shapes.Misfit()
    found += _peaked(table, about_mean, misfit.overall)
    if probes and len(found) > 1:
        weights = from_logs(np.array([each.score + each.log_odds for each in found]))
        misfit = probes.misfit(weights @ [each.fitted.held_out for each in found])
    if not specification.is_fixed:
        found += _free(about_mean, misfit.bumps)
    return found + _rough(found[0], barred_skew, misfit.noise)


def _earned(log_odds: float, misfit: float) -> float:
    """The odds of a shape. A misfit of z standard errors promises z²/2 of log likelihood."""
    needed = max(math.sqrt(-2 * log_odds) - 0.5, _LEAST_MISFIT)
    return math.exp(log_odds) * min(2 * (misfit - needed), 1) if misfit > needed else 0.0


def _peaked(table: Condensed, deviations: Deviations, misfit: float) -> list[Candidate]:
    # A robust regression on many columns can pass exactly through a few rows, and call that a peak.
    sample = table.sample
    has_mode = sample.size >= 6 + 4 * sample.count @ deviations.leverage
    odds = _earned(_AT_MODE if has_mode else _AT_MEAN, misfit)
    if not odds or sample.size < 8:
        return []
    if has_mode:
        start = table.start._replace(growth=deviations.centre.growth)
        deviations = Deviations.fit(start, sample, MODE, deviations.tail.weight * sample.size)
    return [Candidate("peaked", deviations, shapes.peaked(deviations), math.log(odds))]


def _free(deviations: Deviations, misfit: float) -> list[Candidate]:
    """The finest gains its odds as the one before it proves better than the coarsest."""
    sizes = [parts for parts, fewest in _FREE_SHAPES if deviations.sample.size >= fewest]
    odds, found = _earned(_FREE - math.log(len(sizes) or 1), misfit), list[Candidate]()
    for parts in sizes:
        if len(found) == 2:
            odds *= min(max((found[1].score - found[0].score - 1) / 2, 0), 1)
        if odds:
            found.append(Candidate("free", deviations, shapes.free(deviations, parts), math.log(odds)))
    return found


def _rough(conjugate: Candidate, barred_skew: float, misfit: float) -> list[Candidate]:
    """Where small samples make rough noise likely beforehand, it needs no sign of misfit, and fewer rows."""
    deviations, sample = conjugate.deviations, conjugate.deviations.sample
    if (sample.sizes is None and not _earned(_ROUGH, misfit)) or not _may_be_rough(deviations):
        return []
    log_odds = _odds_of_rough_noise(sample)
    odds, fewest = (math.exp(log_odds), 10) if log_odds > _ROUGH else (_earned(log_odds, misfit), 40)
    if not odds or sample.size < fewest:
        return []
    fitted = shapes.rough_noise(deviations, conjugate.fitted.shape, barred_skew)
    return [Candidate("rough noise", deviations, fitted, math.log(odds))]


def _odds_of_rough_noise(sample: Sample) -> float:
    """Rough noise can mimic true values of the same shape, so it must win clearly.

    That holds most of all if the rows are equally precise, and least for a few means of a few observations
    each, which are seldom normal and can't prove it.
    """
    logs = np.log(sample.noise)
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
