"""A sample about a fitted centre: what every shape of prior is fitted to."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.methods.auto.centres import Loss, fit_centre, leverage, typical_noise
from shrinkwise.methods.auto.sample import Sample, natural_variance
from shrinkwise.methods.auto.survey import Survey
from shrinkwise.rules.centre import Centre, Place
from shrinkwise.rules.shape import Shape


@dataclass(frozen=True, eq=False)
class Scatter:
    centre: Centre
    sample: Sample
    place: Place
    """The centre, moved off each row by as much as fitting drew it toward that row."""
    leverage: Array
    noise: float
    """A typical row's noise. This and `reach` are in units of the centre's variance."""
    reach: float
    """The largest squared residual that noise can't account for."""
    far_rows: float
    """Sets the weight of `tail`."""

    @staticmethod
    def about(survey: Survey, loss: Loss, far_rows: float) -> "Scatter":
        sample = survey.sample
        centre = fit_centre(survey.start, sample, loss)
        at, variance = sample.against(centre), centre.variance_at(sample.position)
        hat, limit = leverage(centre, sample, at, loss), np.sqrt(natural_variance(centre.terms.family))
        place = Place(at.linear - (at.gap * (1 / np.sqrt(1 - hat) - 1)).clip(-limit, limit), variance)
        reach = max(((at.gap**2 - 4 * at.noise) / variance).max(), 1.0)
        return Scatter(
            centre, sample, place, hat, typical_noise(sample, at) / centre.variance, reach, far_rows
        )

    @cached_property
    def count(self) -> Array:
        """What each row still has to say, now that the centre has been fitted."""
        return self.sample.count * (1 - self.leverage)

    @cached_property
    def tail(self) -> Shape:
        """Rare wide parts that every prior has, so that none drags in a row that is plainly apart.

        Their weights fall as fast as their widths grow, so they add little to the prior's variance.
        """
        widths = np.geomspace(9, max(1e4, self.reach / (1 + self.noise)), 4)
        return Shape.of(self.far_rows / self.sample.size / widths, 0, widths * (1 + self.noise))

    @cached_property
    def tail_fit(self) -> Array:
        """The log density that the tail alone gives each row."""
        return np.logaddexp.reduce(self._log_likelihood(self.tail) + np.log(self.tail.weights), axis=1)

    def likelihood(self, shape: Shape) -> tuple[Array, Array]:
        """Rows × parts: the likelihood under each part plus the tail, and the log of each row's scale."""
        logs = self._log_likelihood(shape)
        scale = np.maximum(logs.max(axis=1), self.tail_fit)
        logs -= scale[:, None]
        likelihood = np.exp(np.maximum(logs, -200, out=logs), out=logs)
        likelihood += np.exp(self.tail_fit - scale)[:, None]
        return likelihood, scale

    def extent(self) -> Array:
        """The least and greatest true values that the rows point to, in sd from the centre."""
        terms, place = self.centre.terms, self.place
        # On a log scale, a count of 0 may stand for a true rate far below one event.
        width = (9 + self.noise) * (1 if np.isinf(natural_variance(terms.family)) else 10)
        wide = Shape.of(1, 0, width).parts(terms, self.sample.value, self.sample.noise, place)
        means = terms.family.update(wide.value, wide.noise, wide.mean, wide.spread)[0][:, 0]
        offsets = (terms.linear(means) - place.linear) / np.sqrt(place.variance)
        return np.array([min(offsets.min(), -2), max(offsets.max(), 2)])

    def _log_likelihood(self, shape: Shape) -> Array:
        terms = self.centre.terms
        part = shape.parts(terms, self.sample.value, self.sample.noise, self.place)
        return terms.family.log_marginal(part.value, part.noise, part.mean, part.spread)
