"""Each row's likelihood as a normal one on the link scale, which is called its site.

A site has the expected slope and curvature of the row's log likelihood under its posterior (Opper &
Archambeau 2009). That needs only the variance function, so it serves every family.
"""

from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Selection, Values
from shrinkwise.core.newton import iterations
from shrinkwise.core.rows import Rows
from shrinkwise.prior.predictor import Predictor
from shrinkwise.prior.terms.blocks import by_blocks

FAR = 9
"""In variances. A row or a level that is further from what the others predict is given a wider prior."""
LEAST_EVENTS = 1 / 8
"""A count is no more surprising than it would be if this many more events were expected."""
# Three nodes of Gauss and Hermite can't follow a log or a logit over a greater variance; or twice that, if
# they are placed for an exponential.
_WIDEST = 3


@dataclass(frozen=True)
class Sites:
    values: Array
    noise: Array

    @staticmethod
    def about(predictor: Predictor, rows: Rows, linear: Values) -> "Sites":
        """The working values of a generalised linear model."""
        family = predictor.family
        if family.has_constant_variance:
            return Sites(rows.value, rows.noise)
        mean = predictor.to_mean(linear)
        slope = family.link.slope(mean)
        noise = rows.noise * (family.variance(mean) / slope / slope)
        return Sites(linear + (np.clip(rows.value, *family.range) - mean) / slope, noise)

    @staticmethod
    def raw(predictor: Predictor, rows: Rows, usual: float | None = None) -> "Sites":
        """About each row's own value, kept off the ends of the range, but never beyond a `usual` one."""
        family = predictor.family
        if family.has_constant_variance:
            return Sites(rows.value, rows.noise)
        value = np.clip(rows.value, *family.range)
        mean = family.raw_moments(value, rows.noise)[0]
        if usual is not None:
            mean = np.where((usual - value) * (mean - usual) > 0, usual, mean)
        return Sites.about(predictor, rows, predictor.to_linear(mean))

    @staticmethod
    def under(predictor: Predictor, rows: Rows, linear: Array, variance: Array) -> "Sites":
        """The sites that suit each row's prior, which has this mean and variance."""
        if predictor.family.has_constant_variance:
            return Sites(rows.value, rows.noise)
        rows = Rows(rows.value, rows.noise)
        found = by_blocks(lambda at: _settled(predictor, rows[at], linear[at], variance[at]), len(rows))
        return Sites(*found)

    def __getitem__(self, rows: Selection) -> "Sites":
        return Sites(self.values[rows], self.noise[rows])

    def refined(self, predictor: Predictor, rows: Rows, linear: Array, variance: Array) -> "Sites":
        """One step toward the sites that suit each row's prior, which has this mean and variance."""
        family, link = predictor.family, predictor.family.link
        kept = variance / (variance + self.noise)
        mean = linear + kept * (self.values - linear)
        if link.name == "identity":
            mean = family.inside(mean, np.maximum(predictor.margin, family.margin_for(kept * rows.noise)))
            return Sites(rows.value, rows.noise * family.variance(mean))

        value = np.clip(rows.value, *family.range)

        def score(linear: Array) -> tuple[Array, Array]:
            mean = link.inverse(linear)
            slope = link.slope(mean)
            gain = slope / family.variance(mean)
            return (value - mean) * gain, slope * gain

        # The nodes are placed, and the secant is scaled, to be exact for an exponential. Rare events would
        # take an error of a percent in either for a sign of variance.
        rise = 3 * np.expm1(np.clip(kept * self.noise, 1e-10, 2 * _WIDEST) / 2)
        sinh = np.sqrt(rise * (rise + 2))
        reach = np.log1p(rise + sinh)
        (below, _), (middle, information), (above, _) = score(mean - reach), score(mean), score(mean + reach)
        slope = (below + 4 * middle + above) / (6 * rows.noise)
        curvature = (below - above) * (rise + 3) / (6 * sinh)
        curvature = np.maximum(curvature, information / 4) / rows.noise
        # Curvature changes exponentially on the link scale, so a step of more than 2 would overshoot.
        pull = np.abs(slope - (self.values - linear) / (variance + self.noise))
        noise = 1 / np.maximum(curvature, np.maximum(pull / 2 - 1 / variance, 1e-12))
        # The wider the posterior, the more a site's width changes the next, and a full step would swing.
        return self.toward(Sites(mean + slope * noise, noise), 1 / (1 + np.minimum(reach, 3) ** 4 / 27))

    def toward(self, other: "Sites", pace: Values) -> "Sites":
        noise = 1 / (pace / other.noise + (1 - pace) / self.noise)
        return Sites(self.values + pace * noise / other.noise * (other.values - self.values), noise)


def _settled(predictor: Predictor, rows: Rows, linear: Array, variance: Array) -> Array:
    """The values and noise of the sites, each of which is refined until it stops moving."""
    sites, found, at = Sites.raw(predictor, rows), np.empty((2, len(rows))), np.arange(len(rows))
    for _ in iterations(100, "the rows' posteriors"):
        old, sites = sites, sites.refined(predictor, rows, linear, variance)
        found[0, at], found[1, at] = sites.values, sites.noise
        before, after = ((each.values - linear) / (each.noise + variance) for each in (old, sites))
        # The last move of the posterior mean, in posterior variances. The next is far smaller.
        going = np.flatnonzero((after - before) ** 2 * variance * (1 + variance / sites.noise) > 2e-3)
        if not len(going):
            break
        sites, rows, at = sites[going], rows[going], at[going]
        linear, variance = linear[going], variance[going]
    return found


def mean_moments(predictor: Predictor, linear: Array, variance: Array) -> tuple[Array, Array]:
    """The mean and variance of a true value that is normal on the link scale."""
    if predictor.link.name == "identity":
        return predictor.family.inside(linear, 0), variance
    reach = np.sqrt(3 * np.minimum(variance, _WIDEST))
    below, middle, above = (predictor.link.inverse(linear + side * reach) for side in (-1, 0, 1))
    mean = (below + 4 * middle + above) / 6
    return mean, ((below - mean) ** 2 + 4 * (middle - mean) ** 2 + (above - mean) ** 2) / 6


def surprise(predictor: Predictor, residual: Array, noise: Array) -> Array:
    """A residual on the link scale, less what is no surprise.

    A site's noise is 1 over the events that it expects, so one rare event could be any number of sds away.
    """
    return residual if predictor.link.name == "identity" else residual / np.sqrt(1 + LEAST_EVENTS * noise)


def excess_variance(residual: Array, variance: Values) -> Array:
    """What must be added to a residual's variance for it not to be far. Its pull then fades with distance."""
    return np.maximum(residual**2 / FAR - variance, 0)
