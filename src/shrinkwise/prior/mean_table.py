"""Posterior means of many rows, read from a table instead of summed over a prior's parts."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkwise.core.arrays import Array, Codes, arcsinh
from shrinkwise.core.lattice import Axis, Lattice
from shrinkwise.core.rows import Rows
from shrinkwise.posterior import Posterior
from shrinkwise.prior.mixture import Prior, part_variance
from shrinkwise.prior.predictor import Predictor
from shrinkwise.prior.shape import Location

# In standard errors. A row that is further from the prior's mean is measured from its own value.
_FAR = 6
_RATIOS, _RESIDUALS = Axis(-25, 0.125, 401), Axis(-7.5, 0.025, 601)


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

    Those are its value and noise; or about one normal predictor, its residual and noise in the prior's units.
    The table holds the mean's departure from that under a normal prior, or for a far row from the value
    itself, in standard errors. That is small and smooth at any precision, unless the prior has sharp peaks.
    Rows then stick to those, so the table also holds the mean itself.
    """

    def __init__(self, prior: Prior, axes: TableAxes) -> None:
        self._prior, self._axes, self._tabled = prior, axes, prior
        family, first = prior.family, prior.components[0]
        if family.has_constant_variance and len(prior.components) == 1:
            tail = first.tail and replace(first.tail, variance=first.tail.variance / first.variance)
            self._tabled = Prior((replace(first, predictor=Predictor(family, 0), variance=1, tail=tail),))
            self._centre = Location(0.0, 1.0)
        else:
            mean = first.predictor.to_mean(first.predictor.coefficients[-1])
            self._centre = Location(mean, first.variance * family.link.slope(mean) ** 2)
        self._unit = family.variance(self._centre.linear)
        self._lattice = Lattice(self._columns, (axes.ratio, axes.residual), 3)

    def __reduce__(self) -> tuple[type, tuple[Prior, TableAxes]]:
        return MeanTable, (self._prior, self._axes)

    @staticmethod
    def suits(prior: Prior, has_term: bool) -> bool:
        if prior.family.has_constant_variance and len(prior.components) == 1:
            # One normal part and its tail are quicker to work out than to read.
            shape = prior.components[0].shape
            return len(shape.weights) > 1 and not (has_term and shape.has_rough_noise)
        widths = (each.predictor.width - (each.trend.width if each.trend else 0) for each in prior.components)
        is_plain = set(widths) == {1} and prior.predictor.offset == "none"
        return is_plain and prior.parts > 1 and not has_term and not prior.reads_size

    def posterior_mean(self, value: Array, noise: Array, locations: list[Location]) -> Array:
        at = self._centre if self._tabled is self._prior else locations[0]
        mean, missed = self._read(value, noise if self._unit == 1 else noise * self._unit, at)
        locations = [each.of_rows(missed) for each in locations]
        mean[missed] = self._prior.posterior_mean(value[missed], noise[missed], locations)
        return mean

    def _read(self, value: Array, own_noise: Array, at: Location) -> tuple[Array, Codes]:
        noise = own_noise + at.offset_variance if np.any(at.offset_variance) else own_noise
        gap, se, ratio = value - at.linear, np.sqrt(noise), noise / at.variance
        half_z = 0.5 * gap / se
        is_far = np.abs(half_z) > _FAR / 2
        entries, shares = self._lattice.locate((np.log(ratio), arcsinh(half_z)))
        # The columns are those of `_columns`. A row whose own is unsound tries the last.
        entries += is_far
        stuck = np.flatnonzero(self._lattice.is_unsound(entries))
        entries[stuck] += 2 - is_far[stuck]
        found = self._lattice.blend(entries, shares)
        ratio *= ~is_far
        total = 1 + ratio
        move = (np.sqrt(total) * se * found - gap * ratio) / total
        move[stuck] = np.sqrt(at.of_rows(stuck).variance) * found[stuck] - gap[stuck]
        missed = stuck[self._lattice.is_unsound(entries[stuck])]
        return value + (move if noise is own_noise else move * (own_noise / noise)), missed

    def _columns(self, log_ratio: Array, residual: Array) -> tuple[Array, Array]:
        """For near rows, for far ones, and for those that stick."""
        ratio, prior, (centre, variance, _) = np.exp(log_ratio), self._tabled, self._centre
        se, kept = np.sqrt(ratio * variance), np.array(np.broadcast_arrays(1 / (1 + ratio), 1, 0))
        gap, unit = 2 * np.sinh(residual) * se, np.where(kept, np.sqrt(kept) * se, np.sqrt(variance))
        value, noise = centre + gap, se * se / self._unit
        locations = prior.predict(Rows(value, noise), 0.0, 0.0)[1]
        weights, means, _, spreads = prior.update(value, noise, locations)
        exact = Posterior(prior.family, weights, means, part_variance(prior.family, means, spreads))
        step = self._axes.residual.step * np.abs(gap)
        is_blind = prior.unobserved(len(value), locations).has_peak_near(value, noise, step)
        tolerance = self._axes.tolerance * np.sqrt(exact.variance) / unit
        tolerance[is_blind & (tolerance < np.inf)] = -1
        return (exact.mean - centre - kept * gap) / unit, tolerance
