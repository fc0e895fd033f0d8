"""Say in plain words what a fit found. Only effects large enough to matter get a phrase."""

from collections.abc import Iterator

import numpy as np

from shrinkwise.methods.auto.candidates import Candidate
from shrinkwise.rules.centre import Centre
from shrinkwise.rules.shape import Shape

_SURE = 2.5
_FAR = "a few units are far from the rest"


def findings(centre: Centre, best: Candidate) -> Iterator[str]:
    yield from _of_biased(centre)
    yield from _of_trend(centre)
    if centre.terms.design.width > 1:
        own = slice(centre.terms.intercept + 1, None)
        if (centre.coefficients[own] ** 2 < _SURE**2 / 2 * centre.covariance.diagonal()[own]).all():
            yield "no covariate clearly helps"
    yield from _of_shape(best)


def _of_biased(centre: Centre) -> Iterator[str]:
    terms = centre.terms
    if not len(terms.biased_mean):
        return
    clear = centre.coefficients**2 > _SURE**2 * centre.covariance.diagonal()
    several = len(terms.biased_mean) > 1
    if clear[terms.intercept]:
        subject = "the biased estimates run" if several else "the biased estimate runs"
        side = "low" if centre.coefficients[terms.intercept] > 0 else "high"
        yield f"{subject} {side}, which was corrected"
    if clear[terms.trend_width : terms.intercept].any():
        yield "the biased estimates deserve unequal weights" if several else "its bias changes with its size"


def _of_trend(centre: Centre) -> Iterator[str]:
    terms, trend = centre.terms, centre.terms.trend
    if trend is None:
        return
    measure = "sample size" if trend.uses_size or not terms.family.has_constant_variance else "precision"
    rise, doubt = centre.rise()
    if rise**2 > 0.1 * centre.variance:
        verb = "rise" if rise > 0 else "fall"
        if rise**2 > _SURE**2 * doubt:
            yield f"means {verb} with {measure}"
        elif rise**2 > 0.5 * doubt:
            yield f"means may {verb} with {measure}, so the targets do"
    if abs(centre.growth) > 0.4:
        yield f"true values scatter {'more' if centre.growth > 0 else 'less'} as {measure} grows"


def _of_shape(best: Candidate) -> Iterator[str]:
    shape = best.fitted.shape
    if best.name == "rough noise":
        yield "the noise is skewed or heavy-tailed, so extreme values count for less"
    # The other shapes have several parts only because their variance is in doubt.
    features = list(_features(shape)) if best.name in ("peaked", "free") else []
    if best.outliers and not features:
        features = [_FAR]
    if not features and shape.weights @ (shape.means**2 + shape.variances) < 0.1 * best.scatter.noise:
        features = ["most of the scatter about the targets is noise"]
    yield from features


def _features(shape: Shape) -> Iterator[str]:
    mean = shape.weights @ shape.means
    sd = np.sqrt(shape.weights @ ((shape.means - mean) ** 2 + shape.variances))
    means, variances = (shape.means - mean) / sd, shape.variances / sd**2
    # Blur the density, so that only broad humps count.
    grid, blurred = np.linspace(-4, 4, 81)[:, None], variances + 0.1
    density = np.exp(-0.5 * (grid - means) ** 2 / blurred) @ (shape.weights / np.sqrt(blurred))
    rim = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    skewness = shape.weights @ (means**3 + 3 * means * variances)
    if ((density < 0.4 * rim) & (rim > 0.15 * density.max())).any():
        yield "the true values fall into separate clusters"
    elif abs(skewness) > 0.7:
        yield f"the true values have a long {'upper' if skewness > 0 else 'lower'} tail"
    elif shape.weights @ (means**4 + 6 * means**2 * variances + 3 * variances**2) > 6:
        yield _FAR
