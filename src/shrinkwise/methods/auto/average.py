"""Fit every candidate prior, and average them by how well each predicts rows that it didn't see."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.methods.auto import shapes
from shrinkwise.methods.auto.centres import MEAN, MODE, fit_centre
from shrinkwise.methods.auto.sample import Sample
from shrinkwise.methods.auto.shapes import Fitted, Scatter
from shrinkwise.methods.auto.weights import log_sum_exp
from shrinkwise.rules.centre import Centre
from shrinkwise.rules.mixture import MixtureRule
from shrinkwise.rules.shape import Shape

ODDS = {"conjugate": 0, "peaked": -1, "mode": -1, "free12": -2, "free32": -2, "free80": -2, "rough": -5, "temper": 1, "cap": 2, "roughp": 40}
LAST = {}


@dataclass(frozen=True)
class Candidate:
    name: str
    scatter: Scatter
    shape: Shape
    held_out: Array


def candidates(start: Centre, sample: Sample, fixed: bool) -> list[Candidate]:
    size = sample.size
    about_mean = Scatter.about(fit_centre(start, sample, MEAN, fixed), sample, MEAN)
    fitters = {"conjugate": shapes.conjugate}
    if size >= 8:
        fitters["peaked"] = shapes.peaked
    for parts, least in ((12, 60), (32, 12), (80, 200)):
        if size >= least and not fixed:
            fitters[f"free{parts}"] = partial(shapes.free, parts=parts)
    if size >= ODDS["roughp"] and start.terms.family.has_constant_variance:
        fitters["rough"] = shapes.rough_noise
    found = list(_fit(about_mean, fitters))
    if size >= 6 + 4 * sample.count @ about_mean.leverage:
        about_mode = Scatter.about(fit_centre(start, sample, MODE, fixed), sample, MODE)
        found += _fit(about_mode, {"mode": shapes.peaked})
    return found


def _fit(scatter: Scatter, fitters: dict[str, Callable[[Scatter, Array], Fitted]]) -> Iterator[Candidate]:
    tail = shapes.far_tail(scatter)
    tail_fit = log_sum_exp(scatter.fit(tail) + np.log(tail.weights))
    for name, fitter in fitters.items():
        fitted = fitter(scatter, tail_fit)
        yield Candidate(name, scatter, fitted.shape, fitted.held_out + 0.5 * np.log1p(-scatter.leverage))


def average(found: list[Candidate]) -> MixtureRule:
    count = found[0].scatter.sample.count
    scores = np.array([count @ each.held_out for each in found])
    rough = [i for i, each in enumerate(found) if each.name == "rough"]
    for i in rough:
        others = np.where(np.arange(len(found)) == i, -np.inf, scores)
        gain = found[i].held_out - found[others.argmax()].held_out
        scores[i] -= count @ np.maximum(gain - ODDS["cap"], 0)
    scores = scores * ODDS["temper"] + [ODDS[each.name] for each in found]
    chances = np.exp(scores - log_sum_exp(scores))
    LAST.clear(); LAST.update({c.name: round(float(w), 2) for c, w in zip(found, chances) if w > .02})
    groups: dict[int, list[int]] = {}
    for i in np.argsort(-chances):
        if chances[i] > 0.01:
            groups.setdefault(id(found[i].scatter), []).append(i)
    centres, mixed = [], []
    for members in groups.values():
        scatter = found[members[0]].scatter
        shape = Shape.mix([found[i].shape for i in members], chances[members])
        shape = shape[shape.weights > 1e-3 / scatter.sample.size]
        centres.append(scatter.centre)
        mixed.append(Shape.mix([shape, shapes.far_tail(scatter)], [1, chances[members].sum()]))
    scatter = found[int(chances.argmax())].scatter
    centre, sample = scatter.centre, scatter.sample
    if centre.terms.design.width > 1:
        fitted = sample.matrix @ centre.coefficients
        c = np.zeros(centre.terms.width); c[centre.terms.intercept] = np.median(fitted)
        centres.append(replace(centre, coefficients=c, variance=centre.variance + fitted.var(), growth=0.0))
        mixed.append(Shape.of([0.1 / sample.size], 0, 1))
    total = sum(shape.weights.sum() for shape in mixed)
    return MixtureRule(tuple(centres), tuple(Shape.mix([shape], [1 / total]) for shape in mixed))
