"""Means of n observations whose variance is known, or is a known function of their mean."""

import math
from collections.abc import Sized
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any

from shrinkwise.core.arrays import Array
from shrinkwise.core.rows import Rows
from shrinkwise.errors import InputError
from shrinkwise.families import Family, GammaFamily, LocationScaleFamily, QuadraticFamily
from shrinkwise.models.settings import Scale
from shrinkwise.observations.base import Observed, as_rows, number
from shrinkwise.tables.columns import Column, Columns


@dataclass(frozen=True, eq=False)
class Gamma(Observed):
    """Means of gamma observations, such as claim sizes.

    Parameters
    ----------
    mean, n : column
        Each mean, and how many observations it is of.
    shape : float
        One observation's variance is θ²/shape.

    Examples
    --------
    >>> import shrinkwise as sw
    >>> sw.shrink(sw.Gamma([900.0, 1500.0], n=[2, 1], shape=2), method="pooled").estimate.round()
    array([1200., 1200.])
    """

    mean: Column
    n: Column = 1.0
    _: KW_ONLY
    shape: float

    def __post_init__(self) -> None:
        number(self.shape, "shape")

    @property
    def distribution(self) -> Family:
        return GammaFamily(float(self.shape))

    def read(self, columns: Columns, scale: Scale) -> Rows:
        mean, size = columns.numbers(self.mean, "mean"), _sizes(columns, self.n)
        is_zero = (mean.amount("a gamma mean") == 0) & (size > 0)
        mean.refuse(is_zero, "is not positive; a gamma mean must be above 0")
        return as_rows(columns, mean.values, 1 / size)


@dataclass(frozen=True, eq=False)
class LocationScale(Observed):
    """Means θ + (Z − EZ)/√n, whose noise Z has a known distribution.

    Parameters
    ----------
    mean, n : column
        Each mean, and how many observations it is of.
    noise : frozen SciPy distribution or float
        Z, or just its variance, which must be finite.

    Examples
    --------
    >>> import shrinkwise as sw
    >>> from scipy import stats
    >>> sw.shrink(sw.LocationScale([1.0, 4.0], n=[2, 8], noise=stats.laplace()), method="naive").se
    array([1. , 0.5])
    """

    distribution = LocationScaleFamily()

    mean: Column
    n: Column = 1.0
    _: KW_ONLY
    noise: Any

    def __post_init__(self) -> None:
        if isinstance(self.noise, Sized):
            raise InputError("noise must be one SciPy distribution; for an error for each row, use Normal")
        variance = getattr(self.noise, "var", None) or getattr(self.noise, "variance", None)
        try:
            known = self.noise if isinstance(self.noise, Real) or variance is None else variance()
        except TypeError as error:
            raise InputError("noise must be a frozen SciPy distribution, such as scipy.stats.t(5)") from error
        if not isinstance(known, Real) or not 0 < float(known) < math.inf:
            raise InputError(
                f"noise must be a SciPy distribution with a finite variance, such as t(5); got {known}"
            )
        # Only the variance matters, and it can be saved.
        object.__setattr__(self, "noise", float(known))

    def read(self, columns: Columns, scale: Scale) -> Rows:
        mean = columns.numbers(self.mean, "mean").finite("a mean")
        return as_rows(columns, mean, self.noise / _sizes(columns, self.n))


@dataclass(frozen=True, eq=False)
class Quadratic(Observed):
    """Means whose variance is (v₀ + v₁θ + v₂θ²)/n.

    Parameters
    ----------
    mean, n : column
        Each mean, and how many observations it is of.
    coefficients : three numbers
        (v₀, v₁, v₂).

    Examples
    --------
    >>> import shrinkwise as sw
    >>> means = sw.Quadratic([2.0, 5.0], n=[20, 10], coefficients=(1, 0, 0.5))
    >>> sw.shrink(means, method="pooled").estimate.round(2)
    array([3.5, 3.5])
    """

    mean: Column
    n: Column
    _: KW_ONLY
    coefficients: tuple[float, float, float]

    def __post_init__(self) -> None:
        if not hasattr(self.coefficients, "__len__") or len(self.coefficients) != 3:
            raise InputError(f"coefficients must be three numbers (v0, v1, v2), not {self.coefficients!r}")
        v0, v1, v2 = (number(each, "each coefficient", -math.inf) for each in self.coefficients)
        if v2 <= 0 and (v0 <= 0 if v1 == v2 == 0 else v1**2 <= 4 * v0 * v2):
            raise InputError(f"coefficients ({v0:g}, {v1:g}, {v2:g}) give a variance that is never positive")
        object.__setattr__(self, "coefficients", (v0, v1, v2))

    @property
    def distribution(self) -> Family:
        return QuadraticFamily(*self.coefficients)

    def read(self, columns: Columns, scale: Scale) -> Rows:
        mean, (low, high) = columns.numbers(self.mean, "mean"), self.distribution.range
        mean.finite("a mean")
        mean.within(low, high, f"is outside {low:g} to {high:g}, where these coefficients give a variance")
        return as_rows(columns, mean.values, 1 / _sizes(columns, self.n))


def _sizes(columns: Columns, n: Column) -> Array:
    return columns.numbers(n, "n").amount("a sample size")
