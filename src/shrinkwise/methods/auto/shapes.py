"""The candidate shapes of the prior, each fitted about a centre and scored on rows left out."""

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.methods.auto.deviations import Deviations
from shrinkwise.methods.auto.sample import natural_variance
from shrinkwise.methods.auto.weights import column_weights, mixture_weights
from shrinkwise.prior.shape import Shape

# Before any data, a mixture's weights count as this many rows.
_PSEUDO_ROWS = 2
# And a peak starts with this many more in its narrowest part, which data can hardly tell from the next.
_NULL_ROWS = 2
_PLAIN_SHARE = 0.5
_NORMAL_NOISE = Shape.of(1, 0, 1)
# Four narrow parts, a spike and a wide part; then noise that is quiet, wild, and to either side.
_PROBES = Shape.of(
    1,
    [-1.8, -0.9, 0.9, 1.8, 0, 0, 0, 0, 0, 0],
    [0.1, 0.1, 0.1, 0.1, 0.005, 9, 1, 1, 1, 1],
    [0, 0, 0, 0, 0, 0, 0, 0, -0.4, 0.4],
    [1, 1, 1, 1, 1, 1, 0.5, 6, 0.4, 0.4],
)
# The first six are also tried in pairs.
_PAIRS = np.array(
    [[0, 0.5, 0.5, 0, 0, 0], [0, 0.7, 0, 0.3, 0, 0], [0.3, 0, 0.7, 0, 0, 0], [0, 0, 0, 0, 0.85, 0.15]]
)
_NODES = np.linspace(-1, 1, 11)


@dataclass(frozen=True)
class FittedShape:
    shape: Shape
    held_out: Array
    """Each row's log density under the shape as fitted to the other rows."""


def conjugate(deviations: Deviations, noise: Shape = _NORMAL_NOISE) -> FittedShape:
    """The family's own prior, with its variance integrated out on a grid that spans the posterior."""
    natural = natural_variance(deviations.family) / deviations.centre.variance
    at = deviations.residuals
    information = deviations.count @ (deviations.centre.variance * at.exposure / at.total) ** 2 / 2
    half_width = min(6 / np.sqrt(information + 1e-9), 4.0)
    middle = -half_width / 8
    for _ in range(6):
        logs = middle + half_width * _NODES
        variances = np.exp(logs)
        # Shrinkage is beta(½, 1) beforehand, and on a log scale a variance far above 1 is unlikely.
        log_prior = logs - 1.5 * np.log1p(variances / deviations.noise) - 2 * np.log1p(variances / natural)
        shape = Shape.of(noise.weights, 0, variances[:, None], noise.noise_means, noise.noise_variances)
        likelihood, scale = _options(deviations, shape, len(logs))
        probabilities, held_out = column_weights(likelihood, deviations.count, log_prior)
        middle = float(probabilities @ logs)
        sd = float(np.sqrt(probabilities @ (logs - middle) ** 2))
        if not 0 < probabilities.argmax() < len(logs) - 1:
            half_width = min(3 * half_width, 4)
        elif sd < half_width / 12:
            half_width = max(4 * sd, half_width / 5)
        else:
            break
    weights = np.outer(probabilities, noise.weights).ravel()
    return FittedShape(replace(shape, weights=weights), scale + np.log(held_out))


def misfit(deviations: Deviations, fitted: FittedShape) -> float:
    """How many standard errors speak for mixing one more part into this shape (Lindsay's gradient, 1995)."""
    likelihood, scale = deviations.likelihood(_PROBES)
    ratios = likelihood * np.exp(np.minimum(scale - fitted.held_out, 30))
    scores = np.minimum(np.vstack([ratios, _PAIRS @ ratios[:6]]), 6) - 1
    z = scores @ deviations.count / np.sqrt(scores**2 @ deviations.count + 1)
    # One row counts for little in that sum, however far it is.
    farthest = (
        math.log(ratios.max() / deviations.sample.size),
        (deviations.tail_fit - fitted.held_out).max() + 2,
    )
    return max(float(z.max()), 1.5 + max(farthest))


def linear(deviations: Deviations, fitted: FittedShape) -> FittedShape:
    """The one conjugate prior that shrinks a typical row as much as `conjugate` does, far out or not."""
    shape, noise = fitted.shape, deviations.noise
    kept, shrinkage = (
        shape.weights @ (each / (noise + shape.variances)) for each in (shape.variances, noise)
    )
    return replace(fitted, shape=Shape.of(1, 0, noise * kept / shrinkage))


def peaked(deviations: Deviations) -> FittedShape:
    """Parts of every width about the centre: a sharp peak, heavy tails, or both (Stephens 2017)."""
    narrowest = min(deviations.noise / np.sqrt(deviations.sample.size) / 4, 1 / 16)
    widest = max(2 * deviations.reach, 8)
    span = np.log(widest / narrowest)
    logs = np.log(narrowest) + np.linspace(0, span, int(min(max(span + 0.5, 6), 30)))
    prior = np.exp(-0.5 * (logs / 2) ** 2) + 0.1 / (1 + np.exp(logs))
    prior *= _PSEUDO_ROWS / prior.sum()
    prior[0] += _NULL_ROWS
    return mixture(deviations, Shape.of(prior, 0, np.exp(logs)))


def free(deviations: Deviations, parts: int) -> FittedShape:
    """Parts side by side, each about as wide as the gap to the next, and pulled slightly toward a bell."""
    means, gaps = grid(deviations, parts)
    prior = gaps * (1 + means**2 / 5) ** -3
    return mixture(deviations, Shape.of(_PSEUDO_ROWS * prior / prior.sum(), means, (0.7 * gaps) ** 2))


def rough_noise(deviations: Deviations, plain: Shape, barred_skew: float) -> FittedShape:
    """A conjugate prior, under noise that has the stated variance but is skewed or heavy-tailed."""
    noises, together = _rough_noises()
    likelihood, _ = _options(deviations, together, len(noises))
    barred = [each.weights @ each.noise_means**3 * barred_skew > 0 for each in noises]
    noise = noises[int(np.where(barred, -np.inf, np.log(likelihood) @ deviations.count).argmax())]
    best = conjugate(deviations, noise)
    # The noise's shape is only a sketch, and may pass skewed true values off as noise. The variance that
    # `plain` found rests on no shape, so it keeps a share.
    variances, weights = plain.variances[:, None], np.outer(plain.weights, noise.weights)
    safe = Shape.of(weights, 0, variances, noise.noise_means, noise.noise_variances)
    best = replace(best, shape=Shape.mix([best.shape, safe], [1 - _PLAIN_SHARE, _PLAIN_SHARE]))
    # Choosing the noise cost about one parameter.
    return replace(best, held_out=best.held_out - 1 / deviations.sample.size)


def grid(deviations: Deviations, parts: int) -> tuple[Array, Array]:
    """Points that span the true values, closest together near the centre, and the gaps between them."""
    low, high = np.arcsinh(deviations.extent.clip(-50, 50))
    steps = np.linspace(low, high, parts)
    return np.sinh(steps), np.cosh(steps) * (steps[1] - steps[0])


def mixture(deviations: Deviations, shape: Shape) -> FittedShape:
    """Fit the weights of a shape, whose own weights count as that many rows already seen."""
    likelihood, scale = deviations.likelihood(shape)
    weights, density, influence = mixture_weights(likelihood, deviations.count, shape.weights)
    return FittedShape(replace(shape, weights=weights), scale + np.log(density * (1 - influence)))


def _options(deviations: Deviations, shape: Shape, options: int) -> tuple[Array, Array]:
    """Like `Deviations.likelihood`, for several whole mixtures whose parts follow each other in `shape`."""
    likelihood, scale = deviations.likelihood(shape)
    if options == len(shape.weights):
        return likelihood, scale
    weights = shape.weights.reshape(options, 1, -1)
    return (weights @ likelihood.reshape(options, -1, len(scale)))[:, 0], scale


@cache
def _rough_noises() -> tuple[list[Shape], Shape]:
    """Smoothed log-normals that lean either way, and mixtures of widths, all with mean 0 and variance 1."""
    nodes = np.linspace(-2.4, 4, 9)
    weights = np.exp(-0.5 * nodes**2) / np.exp(-0.5 * nodes**2).sum()
    noises = []
    for skew in (0.3, 0.55, 0.8, 1.05):
        sizes = np.exp(skew * nodes)
        means = sizes - weights @ sizes
        variances = (0.6 * skew * sizes) ** 2 + 0.08 * weights @ means**2
        total = weights @ (means**2 + variances)
        for side in (1, -1):
            noises.append(Shape.of(weights, 0, 1, side * means / np.sqrt(total), variances / total))
        noises.append(Shape.of(weights, 0, 1, 0, sizes / (weights @ sizes)))
    return noises, Shape.mix(noises, np.ones(len(noises)))
