"""Weigh the candidates by how well each predicts rows that it didn't see, and average them."""

from dataclasses import replace

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.design import Design
from shrinkwise.methods.auto.candidates import Candidate
from shrinkwise.methods.auto.condense import Condensed
from shrinkwise.methods.auto.deviations import Deviations
from shrinkwise.methods.auto.weights import from_logs
from shrinkwise.prior.mixture import Component
from shrinkwise.prior.shape import Shape

# The most that one row can add to a candidate's score.
_MOST_GAIN = 2
# How many rows of a table are expected to have a wrong covariate.
_MISTYPED_ROWS = 0.3
# A candidate with less weight than this is not worth its time.
_NEGLIGIBLE = 0.01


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
        # One tail serves them all.
        tail = None if components else deviations.tail
        components.append(table.complete(deviations.centre).component(deviations.thinned(shape), tail))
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
