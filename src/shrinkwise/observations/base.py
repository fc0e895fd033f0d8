"""What every kind of observation has in common."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from shrinkwise.core.arrays import Array, Values
from shrinkwise.core.rows import Rows
from shrinkwise.errors import InputError
from shrinkwise.families import Family, NormalFamily
from shrinkwise.models.settings import Scale
from shrinkwise.tables.columns import Columns


class Observed(ABC):
    """A stored dataclass. Each data argument is an array, a single value, or the name of a column."""

    is_rate: ClassVar[bool] = False
    is_ratio: ClassVar[bool] = False

    @property
    def distribution(self) -> Family:
        return NormalFamily()

    @abstractmethod
    def read(self, columns: Columns, scale: Scale) -> Rows:
        """Check the arguments, and turn them into a value and a noise for each row."""

    @property
    def estimated_variances(self) -> bool:
        """Whether each row's variance was estimated from that row's own sample."""
        return False

    @property
    def common_df(self) -> float:
        """If all rows share one estimated variance, its degrees of freedom."""
        return math.inf


@dataclass(frozen=True, eq=False)
class Unobserved(Observed):
    """Rows of which nothing is known but their covariates."""

    like: Observed

    @property
    def distribution(self) -> Family:
        return self.like.distribution

    @property
    def is_ratio(self) -> bool:  # type: ignore[override]
        return self.like.is_ratio

    def read(self, columns: Columns, scale: Scale) -> Rows:
        return as_rows(columns, math.nan, math.inf)


def as_rows(columns: Columns, value: Values, noise: Values, **others: Array | None) -> Rows:
    """Spread single values over every row."""
    given: dict[str, Any] = {name: full(each, columns) for name, each in others.items() if each is not None}
    return Rows(full(value, columns), full(noise, columns), **given)


def full(values: Values, columns: Columns) -> Array:
    return values if np.ndim(values) else np.broadcast_to(np.float64(values), len(columns))


def one_number(value: Any) -> float | None:
    """`value` as a float, if it is a single number of any type."""
    single = value[()] if isinstance(value, np.ndarray) else value
    return float(single) if isinstance(single, Real) else None


def number(value: Any, name: str, low: float = 0, high: float = math.inf) -> float:
    """Check an option that is one number, strictly between `low` and `high`."""
    found = one_number(value)
    if found is None or isinstance(value, bool) or not low < found < high:
        wanted = f"above {low:g}" if high == math.inf else f"between {low:g} and {high:g}"
        kind = "finite number" if low == -math.inf else f"number {wanted}"
        raise InputError(f"{name} must be a {kind}, not {value!r}")
    return found


def exactly_one(kind: str, **ways: Any) -> None:
    given = [name for name, value in ways.items() if value is not None]
    if len(given) != 1:
        problem = f"got {' and '.join(given)}" if given else "got none"
        raise InputError(f"{kind} needs exactly one of {', '.join(ways)}; {problem}")
