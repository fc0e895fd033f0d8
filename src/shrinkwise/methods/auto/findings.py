"""Say in plain words what a fit found. Only what is both clear and large enough to matter gets a phrase."""

from collections.abc import Iterator

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.methods.auto.candidates import Candidate
from shrinkwise.methods.auto.sample import Centre
from shrinkwise.prior.shape import Shape

# In standard errors; and in log odds against the best candidate that would not bear the phrase out.
_SURE, _CLEARLY_BETTER = 2.5, 4.0
_FAR = "a few units are far from the rest"


def findings(centre: Centre, candidates: list[Candidate], weights: Array, trust: float) -> Iterator[str]:
    """`trust` is the weight of the trend with size."""
    predictor = centre.specification.predictor
    if predictor.family.is_quasi:
        yield "the standard errors move with the estimates, so they were not taken one by one"
    yield from _of_biased(centre)
    yield from _of_trend(centre, trust)
    if predictor.width > predictor.intercept + 1 and centre.specification.term is None:
        own = slice(predictor.intercept + 1, None)
        if (centre.coefficients[own] ** 2 < _SURE**2 / 2 * centre.covariance.diagonal()[own]).all():
            yield "no covariate clearly helps"
    yield from _of_shape(candidates, candidates[int(weights.argmax())])


def _of_biased(centre: Centre) -> Iterator[str]:
    start, intercept = centre.specification.trend_width, centre.specification.predictor.intercept
    if start == intercept:
        return
    clear, several = centre.coefficients**2 > _SURE**2 * centre.covariance.diagonal(), intercept > start + 1
    if clear[intercept]:
        subject = "the biased estimates run" if several else "the biased estimate runs"
        yield f"{subject} {'low' if centre.coefficients[intercept] > 0 else 'high'}, which was corrected"
    if clear[start:intercept].any():
        yield "the biased estimates deserve unequal weights" if several else "its bias changes with its size"


def _of_trend(centre: Centre, trust: float) -> Iterator[str]:
    trend, family = centre.specification.trend, centre.specification.family
    if trend is None:
        return
    is_count = not (family.has_constant_variance or family.is_quasi)
    measure = "sample size" if trend.uses_size or is_count else "precision"
    own, contrast = slice(trend.width), trend.basis(np.array([-1.0, 1.0])) @ [-1, 1]
    rise, variance = contrast @ centre.coefficients[own], contrast @ centre.covariance[own, own] @ contrast
    if rise**2 > max(0.1 * centre.variance, _SURE**2 * float(variance)):
        phrase = f"means {'rise' if rise > 0 else 'fall'} with {measure}"
        yield phrase if trust == 1 else f"{phrase}, which may be luck, so that has {trust:.0%} of the weight"
    if abs(centre.growth) > 0.4:
        yield f"values vary {'more' if centre.growth > 0 else 'less'} as {measure} grows"


def _of_shape(candidates: list[Candidate], best: Candidate) -> Iterator[str]:
    def beats(*names: str) -> bool:
        return all(best.score > each.score + _CLEARLY_BETTER for each in candidates if each.name in names)

    shape, deviations = best.fitted.shape, best.deviations
    if best.name == "rough noise" and beats("conjugate", "peaked", "free"):
        kind = "skewed" if shape.noise_means.any() else "heavy-tailed"
        yield f"the noise is {kind}, so extreme values count for less"
    fitted, share = deviations.residuals.linear, deviations.sample.count / deviations.sample.size
    features, explained = [], share @ (fitted - share @ fitted) ** 2 / deviations.centre.variance
    if best.name in ("peaked", "free") and beats("conjugate"):
        features = list(_features(shape, deviations.sample.size, beats("peaked")))
    if not features and (deviations.tail_fit > best.fitted.held_out - 0.1).any():
        features = [_FAR]
    if (
        not features
        and deviations.centre.specification.term is None
        and shape.variance + shape.mean**2 + explained < 0.1 * deviations.noise
    ):
        features = ["most of the differences between the rows are noise"]
    yield from features


def _features(shape: Shape, rows: float, is_uneven: bool) -> Iterator[str]:
    """`is_uneven` says that no shape that is symmetric about one peak would do."""
    means, variances = (shape.means - shape.mean) / shape.variance**0.5, shape.variances / shape.variance
    # Blur the density, so that only broad humps count.
    grid, blurred = np.linspace(-4, 4, 81)[:, None], variances + 0.1
    density = np.exp(-0.5 * (grid - means) ** 2 / blurred) @ (shape.weights / np.sqrt(blurred))
    rim = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    below = np.cumsum(density) / density.sum()
    smaller = np.minimum(below, 1 - below)
    skewness = shape.weights @ (means**3 + 3 * means * variances)
    if is_uneven and ((density < 0.3 * rim) & (smaller > 0.15) & (rows * smaller > 5)).any():
        yield "the true values fall into separate clusters"
    elif is_uneven and abs(skewness) > 0.7:
        yield f"the true values have a long {'upper' if skewness > 0 else 'lower'} tail"
    elif shape.weights @ (means**4 + 6 * means**2 * variances + 3 * variances**2) > 6:
        yield _FAR
