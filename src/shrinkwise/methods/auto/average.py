"""Turn weighted candidates into one prior, and that into a rule."""

from dataclasses import replace

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.methods.auto.candidates import Candidate
from shrinkwise.methods.auto.sample import quantile
from shrinkwise.methods.auto.scatter import Scatter
from shrinkwise.methods.auto.survey import Survey
from shrinkwise.rules.centre import Centre
from shrinkwise.rules.lookup import LookupRule
from shrinkwise.rules.mixture import MixtureRule
from shrinkwise.rules.moments import MomentsRule
from shrinkwise.rules.shape import Shape


def average(survey: Survey, candidates: list[Candidate], chances: Array) -> MixtureRule:
    # With many rows the candidates either agree or one is far better, and a single one is quicker to apply.
    kept = np.argsort(-chances, kind="stable")[: (chances > 0.01).sum() if survey.whole is None else 1]
    about: dict[Scatter, list[int]] = {}
    for i in kept.tolist():
        about.setdefault(candidates[i].scatter, []).append(i)
    scatters = list(about)
    centres = [survey.complete(scatter.centre) for scatter in scatters]
    shapes = [
        _blend(scatter, [candidates[i].fitted.shape for i in about[scatter]], chances[about[scatter]])
        for scatter in scatters
    ]
    if survey.whole is None and centres[0].terms.design.width > 1:
        centres.append(_without_covariates(scatters[0]))
        shapes.append(Shape.of([0.3 / survey.sample.size], 0, 1))
    total = sum(shape.weights.sum() for shape in shapes)
    parameters = float(chances @ [each.fitted.parameters for each in candidates])
    shapes = [Shape.mix([shape], [1 / total]) for shape in shapes]
    rule = MixtureRule(tuple(centres), tuple(shapes), _optimism(scatters[0], parameters))
    if survey.whole is None:
        return rule
    return _tabulated(rule, scatters[0]) if rule.family.has_constant_variance else MomentsRule(**vars(rule))


def _blend(scatter: Scatter, shapes: list[Shape], chances: Array) -> Shape:
    shape = Shape.mix(shapes, chances).thinned()
    return Shape.mix([shape[shape.weights > 1e-3 / scatter.sample.size], scatter.tail], [1, chances.sum()])


def _without_covariates(scatter: Scatter) -> Centre:
    """The centre for a row whose covariates are wrong: a typing error, say."""
    centre = scatter.centre
    fitted = scatter.sample.matrix @ centre.coefficients
    coefficients = np.where(np.arange(centre.terms.width) == centre.terms.intercept, np.median(fitted), 0)
    return replace(centre, coefficients=coefficients, variance=centre.variance + fitted.var(), growth=0.0)


def _optimism(scatter: Scatter, parameters: float) -> float:
    """Twice the covariance of noise and estimate that comes through the fit (Efron 2004)."""
    sample, family = scatter.sample, scatter.centre.terms.family
    at = sample.against(scatter.centre)
    removed = at.noise / at.total * sample.noise * family.variance(family.link.inverse(at.linear))
    # Rows tell of the shape in proportion to the square of the true values' share of their variance.
    telling = sample.count * (1 - at.noise / at.total + 1e-9) ** 2
    through_shape = parameters * telling @ removed / telling.sum()
    return float(2 * (sample.count @ (scatter.leverage * removed) + through_shape) / sample.size)


def _tabulated(rule: MixtureRule, scatter: Scatter) -> LookupRule:
    """Tables cover all but the few most extreme rows."""
    sample, place = scatter.sample, scatter.place
    ratios = np.log(sample.noise / place.variance)
    residuals = np.arcsinh((sample.value - place.linear) / (2 * np.sqrt(sample.noise)))
    ends = [quantile(each, sample.count, [1e-3, 1 - 1e-3]) for each in (ratios, residuals)]
    low, high = (ends[0] + [-0.3, 0.3]).clip(-40, 40).tolist()
    left, right = (ends[1] + [-0.3, 0.3]).clip(-10, 10).tolist()
    return LookupRule(**vars(rule), ratios=(low, high), residuals=(left, right))
