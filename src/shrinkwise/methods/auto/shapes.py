"""The candidate shapes of the prior, each fitted about a centre and scored on rows left out."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.methods.auto.sample import natural_variance
from shrinkwise.methods.auto.scatter import Scatter
from shrinkwise.methods.auto.weights import one_for_all, one_for_each
from shrinkwise.rules.shape import Shape

# Before any data, a mixture's weights count as this many rows.
_PSEUDO_ROWS = 2
# And a peak starts with this many more in its narrowest part, which data can hardly tell from the next.
_NULL_ROWS = 2
_NORMAL_NOISE = Shape.of(1, 0, 1)


@dataclass(frozen=True)
class Fitted:
    shape: Shape
    held_out: Array
    """Each row's log density under the shape as fitted to the other rows."""
    parameters: float
    """The effective number of them."""


def conjugate(scatter: Scatter, noise: Shape = _NORMAL_NOISE) -> Fitted:
    """The family's own prior, with its variance integrated out on a grid that closes in on the posterior."""
    natural = natural_variance(scatter.centre.terms.family) / scatter.centre.variance
    middle, half_width = -0.5, 4.0
    for _ in range(6):
        logs = middle + half_width * np.linspace(-1, 1, 11)
        variances = np.exp(logs)
        # Shrinkage is beta(½, 1) beforehand, and on a log scale a variance far above 1 is unlikely.
        log_prior = logs - 1.5 * np.log1p(variances / scatter.noise) - 2 * np.log1p(variances / natural)
        shape = Shape.of(noise.weights, 0, variances[:, None], noise.noise_means, noise.noise_variances)
        likelihood, scale = _options(scatter, shape, len(logs))
        chances, held_out = one_for_all(likelihood, scatter.count, log_prior)
        middle = float(chances @ logs)
        sd = float(np.sqrt(chances @ (logs - middle) ** 2))
        if sd > half_width / 10:
            break
        if 0 < chances.argmax() < len(logs) - 1:
            half_width = max(4 * sd, half_width / 5)
    weights = np.outer(chances, noise.weights).ravel()
    return Fitted(replace(shape, weights=weights), scale + np.log(held_out), 1)


def linear(scatter: Scatter) -> Fitted:
    """The one conjugate prior that shrinks a typical row as much as `conjugate` does, far out or not."""
    fitted = conjugate(scatter)
    kept = fitted.shape.weights @ (fitted.shape.variances / (scatter.noise + fitted.shape.variances))
    shrinkage = fitted.shape.weights @ (scatter.noise / (scatter.noise + fitted.shape.variances))
    return replace(fitted, shape=Shape.of(1, 0, scatter.noise * kept / shrinkage))


def peaked(scatter: Scatter) -> Fitted:
    """Parts of every width about the centre: a sharp peak, heavy tails, or both (Stephens 2017)."""
    narrowest = min(scatter.noise / np.sqrt(scatter.sample.size) / 4, 1 / 16)
    widest = max(2 * scatter.reach, 8)
    variances = np.geomspace(narrowest, widest, int(np.clip(np.log(widest / narrowest) + 0.5, 6, 30)))
    prior = np.exp(-0.5 * (np.log(variances) / 2) ** 2) + 0.1 / (1 + variances)
    prior *= _PSEUDO_ROWS / prior.sum()
    prior[0] += _NULL_ROWS
    return mixture(scatter, Shape.of(prior, 0, variances))


def free(scatter: Scatter, parts: int) -> Fitted:
    """Parts side by side, each about as wide as the gap to the next, and pulled slightly toward a bell."""
    means, gaps = grid(scatter, parts)
    prior = gaps * (1 + means**2 / 5) ** -3
    return mixture(scatter, Shape.of(_PSEUDO_ROWS * prior / prior.sum(), means, (0.7 * gaps) ** 2))


def rough_noise(scatter: Scatter) -> Fitted:
    """A normal prior, under noise that has the stated variance but is skewed or heavy-tailed."""
    noises = _rough_noises()
    likelihood, _ = _options(scatter, Shape.mix(noises, np.ones(len(noises))), len(noises))
    best = conjugate(scatter, noises[int((scatter.count @ np.log(likelihood)).argmax())])
    # Choosing the noise cost about one parameter.
    return Fitted(best.shape, best.held_out - 1 / scatter.sample.size, 2)


def grid(scatter: Scatter, parts: int) -> tuple[Array, Array]:
    """Points that span the true values, closest together near the centre, and the gaps between them."""
    low, high = np.arcsinh(scatter.extent().clip(-50, 50))
    means = np.sinh(np.linspace(low, high, parts))
    return means, np.gradient(means)


def mixture(scatter: Scatter, shape: Shape) -> Fitted:
    """Fit the weights of a shape, whose own weights count as that many rows already seen."""
    likelihood, scale = scatter.likelihood(shape)
    weights, density, influence = one_for_each(likelihood, scatter.count, shape.weights)
    held_out = scale + np.log(density * (1 - influence))
    return Fitted(replace(shape, weights=weights), held_out, float(scatter.count @ influence))


def _options(scatter: Scatter, shape: Shape, options: int) -> tuple[Array, Array]:
    """Like `Scatter.likelihood`, for several whole mixtures whose parts follow each other in `shape`."""
    likelihood, scale = scatter.likelihood(shape)
    members = np.repeat(np.eye(options), len(shape.weights) // options, axis=0)
    return likelihood @ (members * shape.weights[:, None]), scale


@cache
def _rough_noises() -> list[Shape]:
    """Smoothed log-normals that lean either way, and mixtures of widths, all with mean 0 and variance 1."""
    nodes = np.linspace(-2.4, 4, 9)
    weights = np.exp(-0.5 * nodes**2) / np.exp(-0.5 * nodes**2).sum()
    noises = []
    for skew in (0.3, 0.55, 0.8, 1.05):
        sizes = np.exp(skew * nodes)
        means = sizes - weights @ sizes
        variances = (0.6 * skew * sizes) ** 2 + 0.08 * weights @ means**2
        total = weights @ (means**2 + variances)
        noises += [
            Shape.of(weights, 0, 1, side * means / np.sqrt(total), variances / total) for side in (1, -1)
        ]
        noises.append(Shape.of(weights, 0, 1, 0, sizes / (weights @ sizes)))
    return noises
