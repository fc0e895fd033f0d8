"""The candidate shapes of the prior, each fitted about a centre and scored on rows left out."""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.parallel import one_blas_thread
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
# Four narrow parts, a spike and a wide part, which are tried alone and in pairs.
_TRUTHS = Shape.of(1, [-1.8, -0.9, 0.9, 1.8, 0, 0], [0.1, 0.1, 0.1, 0.1, 0.005, 9])
_PAIRS = [[0, 0.5, 0.5, 0, 0, 0], [0, 0.7, 0, 0.3, 0, 0], [0.3, 0, 0.7, 0, 0, 0], [0, 0, 0, 0, 0.85, 0.15]]
# Noise with mean 0 and variance 1, in two parts: heavy-tailed, and skewed either way.
_NOISES = Shape.of(1, 0, 1, [0, 0, -0.3, 0.9, 0.3, -0.9], [0.5, 5.5, 0.5, 1.42, 0.5, 1.42])
_NOISE_PAIRS = [[0.9, 0.1, 0, 0, 0, 0], [0, 0, 0.75, 0.25, 0, 0], [0, 0, 0, 0, 0.75, 0.25]]
_PROBES = Shape.mix([_TRUTHS, _NOISES], [1, 1])
_BLENDS = np.block(
    [[np.vstack([np.eye(6), _PAIRS]), np.zeros((10, 6))], [np.zeros((3, 6)), np.array(_NOISE_PAIRS)]]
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
    return FittedShape(
        shape.weighted((probabilities[:, None] * noise.weights).ravel()), scale + np.log(held_out)
    )


class Misfit(NamedTuple):
    """How many standard errors speak for any other shape, for bumps, and for rough noise."""

    overall: float = math.inf
    bumps: float = math.inf
    noise: float = math.inf


class Probes:
    """A score test for mixing one more part into a prior (Lindsay's gradient, 1995)."""

    def __init__(self, deviations: Deviations) -> None:
        self.deviations = deviations
        self.likelihood, self.scale = deviations.likelihood(_PROBES)

    def misfit(self, held_out: Array) -> Misfit:
        """Of the prior that gives the rows these log densities."""
        count, rows = self.deviations.count, self.deviations.sample.size
        ratios = self.likelihood * np.exp(np.minimum(self.scale - held_out, 30))
        scores = np.minimum(_BLENDS @ ratios - 1, math.sqrt(rows))
        z = (scores @ count / np.sqrt(scores**2 @ count + 1)).tolist()
        # One row counts for little in that sum, however far it is.
        far = max(math.log(ratios.max() / rows + 1e-300), (self.deviations.tail_fit - held_out).max() + 2)
        return Misfit(max(*z, 1.5 + far), max(*z[:4], *z[6:9]), max(z[10:]))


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
    span = math.log(widest / narrowest)
    parts = int(min(max(span + 0.5, 6), 30))
    logs = math.log(narrowest) + np.arange(parts) * (span / (parts - 1))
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
    with one_blas_thread(likelihood.size // 16):
        weights, density, influence = mixture_weights(likelihood, deviations.count, shape.weights)
    return FittedShape(shape.weighted(weights), scale + np.log(density * (1 - influence)))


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
