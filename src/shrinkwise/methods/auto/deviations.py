"""A sample about a fitted centre: what every shape of prior is fitted to."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkwise.core.arrays import Array, slices
from shrinkwise.families import Family
from shrinkwise.methods.auto.centre import Loss, fit_centre, leverage
from shrinkwise.methods.auto.sample import Centre, Residuals, Sample, natural_variance, quantile
from shrinkwise.prior.shape import Location, Shape, Tail, far_tail

# In units of a typical row's total variance.
_TAIL_WIDTH = 30
# This many parts × rows fit in a core's cache.
_BLOCK = 2**14
_MOST_PARTS = 20


@dataclass(frozen=True, eq=False)
class Deviations:
    centre: Centre
    sample: Sample
    residuals: Residuals
    location: Location
    """The centre, moved off each row by as much as fitting drew it toward that row."""
    leverage: Array
    noise: float
    """A typical row's noise, in units of the centre's variance."""
    tail: Tail

    @staticmethod
    def fit(start: Centre, sample: Sample, loss: Loss, far_rows: float) -> "Deviations":
        return Deviations.about(fit_centre(start, sample, loss), sample, loss, far_rows)

    @staticmethod
    def about(centre: Centre, sample: Sample, loss: Loss, far_rows: float) -> "Deviations":
        at, limit = sample.against(centre), natural_variance(centre.specification.family) ** 0.5
        hat = leverage(centre, sample, at, loss.weights_and_squares(at)[0])
        drawn = at.gap * ((1 - hat) ** -0.5 - 1)
        linear = at.linear - (drawn.clip(-limit, limit) if limit < np.inf else drawn)
        location = Location(linear, centre.variance_at(sample.position), sample.offset_variance)
        noise = sample.typical(at.noise) / centre.variance
        tail = Tail(far_rows / sample.size, _TAIL_WIDTH * (1 + noise) * centre.variance)
        return Deviations(centre, sample, at, location, hat, noise, tail)

    @property
    def family(self) -> Family:
        return self.centre.specification.family

    @cached_property
    def count(self) -> Array:
        """What each row still has to say, now that the centre has been fitted."""
        return self.sample.count * (1 - self.leverage)

    @property
    def reach(self) -> float:
        """The largest squared residual that noise can't account for, in units of the centre's variance."""
        at = self.residuals
        return max(float(((at.gap**2 - 4 * at.noise) / self.location.variance).max()), 1.0)

    @cached_property
    def tail_fit(self) -> Array:
        """The log density that the far tail alone gives each row."""
        predictor, sample = self.centre.specification.predictor, self.sample
        part, log_weight = far_tail(predictor, self.tail, sample.value, sample.noise, self.location)
        return (self.family.log_marginal(*part) + log_weight)[0]

    def likelihood(self, shape: Shape) -> tuple[Array, Array]:
        """Parts × rows: the likelihood under each part plus the tail, and the log of each row's scale."""
        predictor, sample = self.centre.specification.predictor, self.sample
        logs, step = np.empty((len(shape.weights), len(sample.value))), _BLOCK // len(sample.value) + 1
        for block in slices(len(logs), step):
            some = shape if step >= len(logs) else shape[block]
            parts = some.parts(predictor, sample.value, sample.noise, self.location)
            logs[block] = self.family.log_marginal(*parts)
        scale = np.maximum(logs.max(axis=0), self.tail_fit)
        logs -= scale
        likelihood = np.exp(np.maximum(logs, -200, out=logs), out=logs)
        likelihood += np.exp(self.tail_fit - scale)
        return likelihood, scale

    def thinned(self, shape: Shape) -> Shape:
        """With few enough parts to be quick, and nearly the same posteriors for these rows."""
        sample, shape = self.sample, shape[shape.weights > 1e-3 * shape.weights.sum() / self.sample.size]
        # An offset's error widens every part, while noise only makes parts hard to tell apart.
        blur = quantile(self.residuals.noise / 10 + sample.offset_variance, sample.count, 0.1)
        return shape.thinned(blur / self.centre.variance, _MOST_PARTS * (1 + shape.has_rough_noise))

    @cached_property
    def extent(self) -> Array:
        """The least and greatest true values that the rows point to, in sd from the centre."""
        predictor, at = self.centre.specification.predictor, self.location
        # On a log scale, a count of 0 may stand for a true rate far below one event.
        width = (9 + self.noise) * (1 if np.isinf(natural_variance(self.family)) else 10)
        means = self.family.update(
            *Shape.of(1, 0, width).parts(predictor, self.sample.value, self.sample.noise, at)
        )[0]
        offsets = (predictor.to_linear(means[0]) - at.linear) / np.sqrt(at.variance)
        return np.array([min(offsets.min(), -2), max(offsets.max(), 2)])
