"""Columns that the default adds to the prior's mean: a trend with size, and slopes on biased estimates."""

from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Mask
from shrinkwise.core.rows import Rows
from shrinkwise.prior.predictor import Predictor


@dataclass(frozen=True)
class Trend:
    """A broken line in a row's standardised log sample size, or failing that its log precision."""

    uses_size: bool
    middle: float
    sd: float
    low: float
    high: float
    """Beyond these positions the line is level."""
    knots: Array
    averages: Array
    """The mean of each column, which is taken off it."""

    @property
    def width(self) -> int:
        return 1 + len(self.knots)

    def unknown(self, rows: Rows) -> Mask:
        """Which rows have no place on the trend, such as those with nothing observed."""
        if not self.uses_size:
            return rows.noise == np.inf
        return np.ones(len(rows), bool) if rows.size is None else ~((rows.size > 0) & (rows.size < np.inf))

    def unclipped_position(self, rows: Rows) -> Array:
        position = (log_size(rows, self.uses_size) - self.middle) / self.sd
        position[self.unknown(rows)] = 0
        return position

    def position(self, rows: Rows) -> Array:
        position = self.unclipped_position(rows)
        return np.clip(position, self.low, self.high, out=position)

    def basis(self, position: Array) -> Array:
        """The line, then a bend at each knot, which points away from the middle."""
        columns = np.empty((self.width, len(position)))
        columns[0] = position
        for column, knot in zip(columns[1:], self.knots.tolist(), strict=True):
            np.maximum(knot - position if knot < 0 else position - knot, 0, out=column)
        columns -= self.averages[:, None]
        return columns

    def columns(self, rows: Rows, predictor: Predictor) -> Array:
        return self.basis(self.position(rows))


def log_size(rows: Rows, uses_size: bool) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(rows.size) if uses_size and rows.size is not None else -np.log(rows.noise)


@dataclass(frozen=True)
class OwnErrors:
    """Standard errors that each row worked out from its own skewed sample.

    A sample that caught the tail has a high mean and a large error, so a trend with precision is then in the
    noise and not in the true values, and the stated errors differ by more than the real ones do.
    """

    trend: Trend
    coefficients: Array
    """Of the trend's columns: the mean of the noise, given the stated error."""
    luck: float
    """The share of the variance of the log errors that is luck."""

    def corrected(self, value: Array, noise: Array) -> tuple[Array, Array]:
        trend = self.trend
        position = np.clip((-np.log(noise) - trend.middle) / trend.sd, trend.low, trend.high)
        factor = np.exp(self.luck * trend.sd * (position + min(trend.sd, 1) / 2))
        noise = noise * factor
        # No luck puts a mean much more than its error off.
        reach = 1.5 * np.sqrt(noise)
        return value - np.clip(self.coefficients @ trend.basis(position), -reach, reach), noise


@dataclass(frozen=True)
class Slopes:
    """Each biased estimate, standardised on the link scale, so that its bias may change with its size."""

    mean: Array
    sd: Array

    @classmethod
    def of(cls, mean: Array, sd: Array, shares_noise: bool) -> "Slopes":
        """An infinite sd leaves a slope out.

        A biased estimate that is constant but for rounding has none to find. Where the target shares error
        with the value, a slope would change how much.
        """
        return cls(mean, np.where((sd <= 1e-7 * np.abs(mean)) | shares_noise, np.inf, sd))

    @property
    def width(self) -> int:
        return len(self.mean)

    def columns(self, rows: Rows, predictor: Predictor) -> Array:
        return (predictor.biased(rows) - self.mean[:, None]) / self.sd[:, None]
