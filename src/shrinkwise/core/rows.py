"""Observations in the one form that every family, method and model works on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkwise.core.arrays import Array, Codes, Mask, Selection, joined, slices
from shrinkwise.core.labels import Labels, Names
from shrinkwise.core.parallel import unlocked_property

# A handful of arrays this long fit in a core's cache. At exactly a power of two, the columns of a wide
# design would all compete for the same cache lines.
CHUNK_ROWS = 2**16 + 72
# Without covariates a pass is light, and only one over more rows than this pays for its threads.
LONG_TABLE = 2**21
SKIPS = ("total", "bound")
"""Why a row may be kept out of a fit: it is the total of others, or only a bound on its value is known."""


@dataclass(frozen=True)
class Covariates:
    """Numeric columns as a rows × columns array, then categorical ones. `names` lists both, in that order."""

    names: tuple[str, ...]
    numbers: Array
    categories: tuple[Labels, ...] = ()

    def __getitem__(self, rows: Selection) -> "Covariates":
        return Covariates(self.names, self.numbers[rows], tuple(each[rows] for each in self.categories))

    def complete(self) -> Mask:
        complete = np.ones(len(self.numbers), bool)
        if np.isnan(self.numbers.max(initial=0)):
            complete &= ~np.isnan(self.numbers).any(axis=1)
        for labels in self.categories:
            complete &= labels.codes >= 0
        return complete

    @staticmethod
    def concatenate(parts: Sequence["Covariates"]) -> "Covariates":
        categories = zip(*(part.categories for part in parts), strict=True)
        numbers = joined([part.numbers for part in parts])
        return Covariates(parts[0].names, numbers, tuple(map(Labels.concatenate, categories)))


@dataclass(frozen=True)
class Factors:
    """Categories whose effects are themselves shrunk."""

    names: tuple[str, ...]
    labels: tuple[Labels, ...]

    def __getitem__(self, rows: Selection) -> "Factors":
        return Factors(self.names, tuple(each[rows] for each in self.labels))

    @staticmethod
    def concatenate(parts: Sequence["Factors"]) -> "Factors":
        each_factor = zip(*(part.labels for part in parts), strict=True)
        return Factors(parts[0].names, tuple(map(Labels.concatenate, each_factor)))


@dataclass(frozen=True)
class Structure:
    """What is known of a table's groups, times and places besides each row's own. "" is an unused option."""

    within: str = ""
    over: str = ""
    near: str = ""
    dates: bool = False
    """Whether times are days since 1970, and not the user's own numbers."""
    neighbours: tuple[Names, Names] | None = None
    """The two areas of each pair of neighbours. A pair stands once, and no area is paired with itself."""


@dataclass(frozen=True)
class Rows:
    """Some rows of a table. Methods and rules only see rows with no missing or exact values.

    The arrays may be the caller's own, so nothing writes to them.
    """

    value: Array
    noise: Array
    """1/τ in Var(value) = V(θ)/τ: a normal estimate's variance, 1/trials, 1/exposure."""
    size: Array | None = None
    """The sample size behind a normal estimate."""
    df: Array | None = None
    """The degrees of freedom of `noise`, if that is itself an estimate."""
    target: Array | None = None
    """A given target; for `combine`, the biased estimate, or the mean of several."""
    target_noise: Array | None = None
    biased: Array | None = None
    """For `combine`: every biased estimate, as rows × estimates."""
    shared_noise: Array | None = None
    """The covariance of the errors of `value` and `target`. Models take it out before a method looks."""
    covariates: Covariates | None = None
    loss_weight: Array | None = None
    truth: Array | None = None
    move: Array | None = None
    """A step on the link scale that makes the estimates add up to a known total."""
    by: Labels | None = None
    within: Labels | None = None
    factors: Factors | None = None
    time: Array | None = None
    """NaN if missing. A date is its days since 1970."""
    place: Array | None = None
    """Rows × 2 on a plane, or rows × 3 in km from the Earth's centre. All of a row is NaN if missing."""
    area: Labels | None = None
    skip: NDArray[np.int8] | None = None
    """0, or the place in `SKIPS`, from 1, of why the row stays out of the fit. Its `noise` is then NaN."""

    def __len__(self) -> int:
        return len(self.value)

    def __getitem__(self, rows: Selection) -> "Rows":
        return Rows(**{name: column[rows] for name, column in self.columns().items()})

    def columns(self) -> dict[str, Any]:
        return {name: column for name in self.__match_args__ if (column := getattr(self, name)) is not None}

    @property
    def has_structure(self) -> bool:
        """Whether rows borrow from their groups, times or places."""
        return any(each is not None for each in (self.within, self.factors, self.time, self.place, self.area))

    @unlocked_property
    def most_precise(self) -> Codes:
        """The position of the row with the least noise, or with a missing one, as an array of one."""
        return np.array([self.noise.argmin()])

    @unlocked_property
    def extremes(self) -> tuple[float, float, float, float]:
        """The least and greatest noise, then value. They are NaN if any is missing."""
        least_noise, most_noise = self.noise[self.most_precise[0]], self.noise.max()
        return float(least_noise), float(most_noise), float(self.value.min()), float(self.value.max())

    @unlocked_property
    def are_ordinary(self) -> bool:
        """Whether nothing is missing or exact, found without a mask. A NaN fails each comparison."""
        least_noise, most_noise, _, most_value = self.extremes
        return bool(
            0 < least_noise <= most_noise < np.inf
            and most_value < np.inf
            and (self.target is None or self.target.max() < np.inf)
            and (self.shared_noise is None or (self.shared_noise < self.noise).all())
            and (self.covariates is None or self.covariates.complete().all())
        )

    @property
    def chunks(self) -> list[tuple[slice, "Rows"]]:
        """The same pieces for every pass, so that what one pass learns of a piece is kept."""
        return [(slice(0, len(self)), self)] if 0 < len(self) <= CHUNK_ROWS else self._pieces

    @unlocked_property
    def _pieces(self) -> list[tuple[slice, "Rows"]]:
        # Threads take turns at the interpreter between NumPy's calls, so on light rows those must be longer.
        is_light = self.covariates is None and len(self) > LONG_TABLE
        return [(at, self[at]) for at in slices(len(self), 2 * CHUNK_ROWS if is_light else CHUNK_ROWS)]

    @staticmethod
    def concatenate(parts: Sequence["Rows"]) -> "Rows":
        if len(parts) == 1:
            return parts[0]
        columns: dict[str, Any] = {
            name: getattr(column, "concatenate", joined)([getattr(part, name) for part in parts])
            for name, column in parts[0].columns().items()
        }
        return Rows(**columns)
