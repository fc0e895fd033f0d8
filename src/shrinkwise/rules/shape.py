"""The shape of a prior: a mixture of conjugate parts, measured from a centre in units of its scatter."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shrinkwise.core.arrays import Array, Selection, Values, sum_by
from shrinkwise.core.storage import stored
from shrinkwise.rules.centre import Place, Terms


@dataclass(frozen=True)
class Parts:
    """Rows × parts: a conjugate prior, and the observation as that part sees it."""

    value: Array
    noise: Array
    mean: Array
    spread: Array


@stored("shape")
@dataclass(frozen=True)
class Shape:
    """Each field has one entry for each part.

    A part may also say that the noise, in standard errors, has a mean other than 0 and a variance other
    than 1. A mixture of such parts is noise that is skewed or heavy-tailed.
    """

    weights: Array
    means: Array
    variances: Array
    noise_means: Array
    noise_variances: Array

    @staticmethod
    def of(
        weights: Values,
        means: Values,
        variances: Values,
        noise_means: Values = 0,
        noise_variances: Values = 1,
    ) -> "Shape":
        fields = np.broadcast_arrays(weights, means, variances, noise_means, noise_variances)
        return Shape(*(np.array(each, float).ravel() for each in fields))

    @staticmethod
    def mix(shapes: Sequence["Shape"], shares: Values) -> "Shape":
        scaled = (
            replace(each, weights=share * each.weights) for each, share in zip(shapes, shares, strict=True)
        )
        return Shape(*map(np.concatenate, zip(*(vars(each).values() for each in scaled), strict=True)))

    def __getitem__(self, parts: Selection) -> "Shape":
        return Shape(*(each[parts] for each in vars(self).values()))

    def thinned(self) -> "Shape":
        """Merge parts that are nearly alike, keeping their mean and variance."""
        place = np.round(2 * self.means / np.sqrt(self.variances))
        width = np.round(np.log(self.variances) / 0.6 + 0.1)
        keys = np.column_stack([place + 0.0, width + 0.0, self.noise_means, self.noise_variances])
        _, first, group = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        shares = self.weights + 1e-30
        weights = sum_by(group, shares, len(first))
        shares /= weights[group]
        means = sum_by(group, shares * self.means, len(first))
        variances = sum_by(group, shares * (self.variances + (self.means - means[group]) ** 2), len(first))
        return replace(self[first], weights=weights, means=means, variances=variances)

    def priors(self, terms: Terms, place: Place) -> tuple[Array, Array]:
        """The mean and the spread of each part, for rows with this centre and scatter."""
        family, linear, variance = terms.family, place.linear[:, None], place.variance[:, None]
        mean = terms.mean(linear + np.sqrt(variance) * self.means if self.means.any() else linear)
        slope = family.link.slope(mean)
        return mean, variance * (slope / family.variance(mean) * slope) * self.variances

    def parts(self, terms: Terms, value: Array, noise: Array, place: Place) -> Parts:
        value, noise = value[:, None], noise[:, None]
        if (self.noise_variances != 1).any():
            value, noise = value - np.sqrt(noise) * self.noise_means, noise * self.noise_variances
        return Parts(value, noise, *self.priors(terms, place))
