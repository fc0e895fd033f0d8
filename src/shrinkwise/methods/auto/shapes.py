"""The candidate shapes of the prior, each fitted about a centre and scored on rows left out."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.methods.auto.centres import Loss, leverage, typical_noise
from shrinkwise.methods.auto.sample import Sample, natural_variance
from shrinkwise.methods.auto.weights import log_sum_exp, one_for_all, one_for_each
from shrinkwise.rules.centre import Centre, Place
from shrinkwise.rules.shape import Shape

P = {"power": 1.5, "peak": 2.0, "free": 2.0, "tail": 0.3, "peaksd": 2.0, "width": 0.7, "rv": (0.4, 0.7, 1.1), "skews": (0.3, 0.6, 0.9, 1.2)}


@dataclass(frozen=True)
class Scatter:
    """A sample about a fitted centre, moved off each row by as much as fitting drew it toward that row."""

    centre: Centre
    sample: Sample
    place: Place
    leverage: Array
    noise: float
    """A typical row's noise. This and `reach` are in units of the centre's variance."""
    reach: float
    """The largest squared residual that noise can't account for."""

    @staticmethod
    def about(centre: Centre, sample: Sample, loss: Loss) -> "Scatter":
        at = sample.against(centre)
        hat, variance = leverage(centre, sample, at, loss), centre.variance_at(sample.position)
        limit = np.sqrt(natural_variance(centre.terms.family))
        linear = at.linear - (at.gap * (1 / np.sqrt(1 - hat) - 1)).clip(-limit, limit)
        reach = max(((at.gap**2 - 4 * at.noise) / variance).max(), 1.0)
        return Scatter(centre, sample, Place(linear, variance), hat, typical_noise(sample, at) / centre.variance, reach)

    @property
    def count(self) -> Array:
        return self.sample.count * (1 - self.leverage)

    def fit(self, shape: Shape) -> Array:
        """The log likelihood of each row under each part."""
        terms = self.centre.terms
        part = shape.parts(terms, self.sample.value, self.sample.noise, self.place)
        return terms.family.log_marginal(part.value, part.noise, part.mean, part.spread)


@dataclass(frozen=True)
class Fitted:
    shape: Shape
    held_out: Array
    """Each row's log density under the shape as fitted to the other rows."""


def far_tail(scatter: Scatter) -> Shape:
    """Rare wide parts, so that no prior drags in a row that is plainly apart. They add little to its variance."""
    widths = np.geomspace(9, max(1e4, scatter.reach / (1 + scatter.noise)), 4)
    return Shape.of(P["tail"] / scatter.sample.size / widths, 0, widths * (1 + scatter.noise))


def conjugate(scatter: Scatter, tail: Array) -> Fitted:
    """The family's own prior, with its variance integrated out."""
    natural = natural_variance(scatter.centre.terms.family) / scatter.centre.variance
    middle, half_width = -0.5, 4.0
    for _ in range(6):
        logs = middle + half_width * np.linspace(-1, 1, 11)
        shape = Shape.of(1, 0, np.exp(logs))
        log_prior = logs - P["power"] * np.log1p(shape.variances / scatter.noise) - np.log1p(shape.variances / natural) * 2
        weights, held_out = one_for_all(np.logaddexp(scatter.fit(shape), tail[:, None]), scatter.count, log_prior)
        middle = weights @ logs
        sd = np.sqrt(weights @ (logs - middle) ** 2)
        if sd > half_width / 10:
            break
        half_width = half_width if weights.argmax() in (0, 10) else max(4 * sd, half_width / 5)
    return Fitted(replace(shape, weights=weights), held_out)


def peaked(scatter: Scatter, tail: Array) -> Fitted:
    """Parts of every width about the centre: a sharp peak, heavy tails, or both."""
    narrowest = min(scatter.noise / np.sqrt(scatter.sample.size) / 4, 1 / 16)
    widest = max(2 * scatter.reach, 8)
    variances = np.geomspace(narrowest, widest, int(np.clip(np.log(widest / narrowest) + 0.5, 6, 30)))
    logs = np.log(variances)
    prior = np.exp(-0.5 * (logs / P["peaksd"]) ** 2) + 0.1 / (1 + variances)
    return _mixture(scatter, Shape.of(P["peak"] * prior / prior.sum(), 0, variances), tail)


def free(scatter: Scatter, tail: Array, parts: int) -> Fitted:
    """Parts side by side, closest near the centre, and each about as wide as the gap to the next."""
    means = np.sinh(np.linspace(*np.arcsinh(extent(scatter).clip(-50, 50)), parts))
    gaps = np.gradient(means)
    prior = gaps * (1 + means**2 / 5) ** -3
    return _mixture(scatter, Shape.of(P["free"] * prior / prior.sum(), means, (P["width"] * gaps) ** 2), tail)


def extent(scatter: Scatter) -> Array:
    """The least and greatest true values that the rows point to, in standard deviations from the centre."""
    terms, sample = scatter.centre.terms, scatter.sample
    wide = Shape.of(1, 0, 9 + scatter.noise).parts(terms, sample.value, sample.noise, scatter.place)
    means = terms.family.update(wide.value, wide.noise, wide.mean, wide.spread)[0][:, 0]
    offsets = (terms.linear(means) - scatter.place.linear) / np.sqrt(scatter.place.variance)
    return np.array([min(offsets.min(), -2), max(offsets.max(), 2)])


def rough_noise(scatter: Scatter, tail: Array) -> Fitted:
    """A normal prior, under noise that has the stated variance but is skewed or heavy-tailed."""
    options = [replace(noise, variances=noise.variances * v) for noise in _rough_noises() for v in P["rv"]]
    fit = np.column_stack([log_sum_exp(scatter.fit(option) + np.log(option.weights)) for option in options])
    chances, held_out = one_for_all(np.logaddexp(fit, tail[:, None]), scatter.count, np.zeros(len(options)))
    return Fitted(Shape.mix(options, chances), held_out)


def _rough_noises() -> list[Shape]:
    nodes = np.linspace(-2.4, 4, 9)
    weights = np.exp(-0.5 * nodes**2) / np.exp(-0.5 * nodes**2).sum()
    noises = []
    for skew in P["skews"]:
        sizes = np.exp(skew * nodes)
        means = sizes - weights @ sizes
        variances = (0.6 * skew * sizes) ** 2 + 0.05 * weights @ means**2
        total = weights @ (means**2 + variances)
        noises += [Shape.of(weights, 0, 1, side * means / np.sqrt(total), variances / total) for side in (1, -1)]
        noises.append(Shape.of(weights, 0, 1, 0, sizes / (weights @ sizes)))
    return noises


def _mixture(scatter: Scatter, shape: Shape, tail: Array) -> Fitted:
    """Fit the weights of a shape, whose own weights count as that many rows already seen."""
    weights, held_out = one_for_each(np.logaddexp(scatter.fit(shape), tail[:, None]), scatter.count, shape.weights)
    return Fitted(replace(shape, weights=weights), held_out)
