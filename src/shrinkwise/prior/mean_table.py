"""Posterior means of many rows, read from a table instead of summed over a prior's parts."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.lattice import Axis, Lattice
from shrinkwise.core.rows import Rows
from shrinkwise.prior.mixture import Prior, part_variance
from shrinkwise.prior.predictor import Predictor
from shrinkwise.prior.shape import Location

# In standard errors. A row that is further from the prior's mean is measured from its own value.
_FAR = 6
_RATIOS, _RESIDUALS = Axis(-25, 0.0625, 801), Axis(-7.5, 0.0125, 1201)


@dataclass(frozen=True)
class TableAxes:
    """A model keeps them, so that its estimates stay as they were."""

    ratio: Axis = _RATIOS
    """log(noise/variance)."""
    residual: Axis = _RESIDUALS
    """arsinh(z/2), for a residual of z standard errors."""
    tolerance: float = 0.01
    """The greatest error, in posterior standard deviations."""


class MeanTable:
    """For a prior under which a row's posterior mean depends on two numbers alone.

    The table holds its departure from that under a normal prior, or for a far row from the value itself, in
    standard errors. That is small and smooth at any precision.
    """

    def __init__(self, prior: Prior, axes: TableAxes) -> None:
        self._prior = self._tabled = prior
        family, first = prior.family, prior.components[0]
        if family.has_constant_variance:
            # One normal prior serves all rows, once each is standardised.
            tail = first.tail and replace(first.tail, variance=first.tail.variance / first.variance)
            self._tabled = Prior((replace(first, predictor=Predictor(family, 0), variance=1, tail=tail),))
            self._mean, self._variance = 0.0, 1.0
        else:
            self._mean = first.predictor.to_mean(first.predictor.coefficients[-1])
            self._variance = first.variance * family.link.slope(self._mean) ** 2
        self._tolerance, self._unit = axes.tolerance, family.variance(self._mean)
        self._lattice = Lattice(self._departures, (axes.ratio, axes.residual), 2)

    @staticmethod
    def of(prior: Prior, axes: TableAxes, has_term: bool) -> "MeanTable | None":
        first = prior.components[0]
        if prior.family.has_constant_variance:
            suits = not (has_term and first.shape.has_rough_noise)
        else:
            is_plain = first.predictor.width == 1 + (first.trend.width if first.trend else 0)
            suits = is_plain and first.predictor.offset == "none" and not (has_term or prior.reads_size)
        return MeanTable(prior, axes) if suits and len(prior.components) == 1 and prior.parts > 1 else None

    def posterior_mean(self, value: Array, noise: Array, locations: list[Location]) -> Array:
        if self._tabled is self._prior:
            mean, missed = self._read(value, noise * self._unit, Location(self._mean, self._variance))
        else:
            mean, missed = self._read(value, noise, locations[0])
        mean[missed] = self._prior.posterior_mean(
            value[missed], noise[missed], [locations[0].of_rows(missed)]
        )
        return mean

    def _read(self, value: Array, own_noise: Array, at: Location) -> tuple[Array, Codes]:
        noise = own_noise + at.offset_variance if np.any(at.offset_variance) else own_noise
        gap, se, ratio = value - at.linear, np.sqrt(noise), noise / at.variance
        half_z = 0.5 * gap / se
        is_far = np.abs(half_z) > _FAR / 2
        (departure,), missed = self._lattice.read((np.log(ratio), np.arcsinh(half_z, out=half_z)), [is_far])
        ratio *= ~is_far
        total = 1 + ratio
        move = (np.sqrt(total) * se * departure - gap * ratio) / total
        return value + (move if noise is own_noise else move * (own_noise / noise)), missed

    def _departures(self, log_ratio: Array, residual: Array) -> tuple[Array, Array]:
        """For near rows and for far ones."""
        ratio, prior = np.exp(log_ratio), self._tabled
        se, kept = np.sqrt(ratio * self._variance), np.array([1 / (1 + ratio), np.ones(len(ratio))])
        gap = 2 * np.sinh(residual) * se
        rows = Rows(self._mean + gap, se * se / self._unit)
        weights, means, _, spreads = prior.update(rows.value, rows.noise, prior.predict(rows, 0.0, 0.0)[1])
        mean = (weights * means).sum(axis=0)
        sd = np.sqrt(
            (weights * (part_variance(prior.family, means, spreads) + (means - mean) ** 2)).sum(axis=0)
        )
        unit = np.sqrt(kept) * se
        return (mean - self._mean - kept * gap) / unit, self._tolerance / 2 * sd / unit
