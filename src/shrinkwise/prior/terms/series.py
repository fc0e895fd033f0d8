"""Effects that drift through time: within each unit, their correlation is exp(-gap/range).

At whole periods that is an AR(1) process. Its precision is tridiagonal, so all the work is in two sweeps.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.labels import Names
from shrinkwise.core.rows import Rows
from shrinkwise.prior.terms.base import Conditional, Correlation, Term
from shrinkwise.prior.terms.factor import Factor, Levels, number_keys, pair_keys, pair_names

# As a share of the range. Effects that are any nearer would lose their own digits to their precision.
_LEAST_GAP = 1e-6


class _Tridiagonal:
    def __init__(self, diagonal: Array, beside: Array, log_determinant: float) -> None:
        self.diagonal, self.beside = diagonal, beside
        self.pivots, self.multipliers = _sweep(diagonal, beside)
        self.log_determinant = float(np.log(self.pivots).sum()) + log_determinant

    def solve(self, right: Array) -> Array:
        from scipy.linalg.lapack import dpttrs

        return dpttrs(self.pivots, self.multipliers, right)[0] if len(right) > 1 else right / self.pivots

    def variances(self) -> Array:
        """What each effect learns from the past, and from the future (Meurant 1992)."""
        backward = _sweep(self.diagonal[::-1], self.beside[::-1])[0][::-1]
        return 1 / (self.pivots + backward - self.diagonal)


def _sweep(diagonal: Array, beside: Array) -> tuple[Array, Array]:
    from scipy.linalg.lapack import dpttrf

    return dpttrf(diagonal, beside)[:2] if len(beside) else (diagonal, beside)


class _Chain:
    """`gaps` are between one effect and the next, in ranges, and infinite between units."""

    def __init__(self, gaps: Array) -> None:
        self.carried = np.exp(-np.maximum(gaps, _LEAST_GAP))
        self.innovation = np.append(1, 1 - self.carried**2)
        self.beside = -self.carried / self.innovation[1:]
        self.diagonal = 1 / self.innovation - np.append(self.carried * self.beside, 0)
        self.log_determinant = float(np.log(self.innovation).sum())

    def given(self, weights: Array) -> Conditional:
        return _Tridiagonal(self.diagonal + weights, self.beside, self.log_determinant)

    @cached_property
    def _prior(self) -> Conditional:
        return self.given(np.zeros(len(self.diagonal)))

    def times(self, vector: Array) -> Array:
        return self._prior.solve(vector[:, None])[:, 0]

    def precision(self) -> Array:
        return np.diag(self.diagonal) + np.diag(self.beside, 1) + np.diag(self.beside, -1)

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        steps = rng.standard_normal((len(self.diagonal), count)) / np.sqrt(self.innovation)[:, None]
        steps[:-1] -= self.carried[:, None] * steps[1:]
        return self._prior.solve(steps)


@dataclass(frozen=True)
class SeriesEffects:
    name: str
    variance: float
    range: float
    units: Levels | None
    """None if there is one series."""
    times: Array
    """Distinct and sorted."""
    dates: bool
    cells: Codes
    """The sorted keys of the pairs of a unit and a time that have an effect."""
    means: Array
    variances: Array

    def predict(self, rows: Rows) -> tuple[Array, Array]:
        """Bridge the unit's effects just before and just after each time. Either may not exist."""
        assert rows.time is not None
        unit = np.zeros(len(rows), np.intp) if self.units is None else self.units.locate(rows)
        unit = np.where(np.isnan(rows.time), -1, unit)
        after = np.searchsorted(self.cells, unit * len(self.times) + np.searchsorted(self.times, rows.time))
        sides = np.clip([after - 1, after], 0, len(self.cells) - 1)
        owner, period = np.divmod(self.cells[sides], len(self.times))
        exists = (owner == unit) & (sides == [after - 1, after])
        carried = np.where(exists, np.exp(-np.abs(rows.time - self.times[period]) / self.range), 0)
        weights = carried * (1 - carried[::-1] ** 2) / np.maximum(1 - carried.prod(axis=0) ** 2, 1e-300)
        unexplained = self.variance * np.maximum(1 - (weights * carried).sum(axis=0), 0)
        # The posterior keeps the prior's precision between neighbours, which fixes their errors' correlation.
        sd, across = np.sqrt(self.variances[sides]), carried.prod(axis=0)
        coupling = across * sd.prod(axis=0) / (self.variance * (1 - across**2) + 1e-300)
        correlation = 2 * coupling / (1 + np.hypot(1, 2 * coupling))
        error = ((weights * sd) ** 2).sum(axis=0) + 2 * correlation * (weights * sd).prod(axis=0)
        return (weights * self.means[sides]).sum(axis=0), unexplained + error

    def table(self) -> tuple[Names, Array, Array]:
        unit, period = np.divmod(self.cells, len(self.times))
        if self.dates:
            moments = np.round(self.times * 86_400_000).astype("datetime64[ms]")
            times = np.datetime_as_string(moments, unit="auto")
        else:
            times = np.array([f"{time:.15g}" for time in self.times])
        names = times[period]
        if self.units is not None:
            names = pair_names(self.units.names[unit], names)
        return names, self.means, self.variances


@dataclass(frozen=True)
class Series(Term):
    name: str
    size: int
    codes: Codes = field()
    shape: tuple[tuple[float, float, float], ...] = field()
    unit: Codes
    """Of each effect, like `time`. The effects are in order of unit, then time."""
    time: Array
    empty: SeriesEffects
    """All but the fit."""

    @staticmethod
    def of(name: str, units: Factor | None, times: Array, period: Codes, dates: bool) -> "Series":
        """`period` is each row's place among `times`, or -1."""
        count = 1 if units is None else len(units.levels[0])
        keys = period if units is None else pair_keys(units.labelled(), period, len(times))
        cells, codes = number_keys(keys, count * len(times))
        size = int(codes.max()) + 1
        unit, time = np.divmod(cells, len(times))
        gaps = np.diff(times[time])[np.diff(unit) == 0]
        gap, span = np.log([np.median(gaps), times[-1] - times[0]]) if len(gaps) else (0, 0)
        unit = np.append(unit, count + np.arange(size - len(cells)))
        time = np.append(times[time], np.zeros(size - len(cells)))
        levels, nothing = None if units is None else units.levels[0], np.zeros(0)
        empty = SeriesEffects(name, 0, 1, levels, times, dates, cells, nothing, nothing)
        shape = (gap - 3, (gap + span) / 2, span + 6)
        return Series(name, size, codes, (shape,), unit, time, empty)

    @cached_property
    def _gaps(self) -> Array:
        return np.where(np.diff(self.unit) == 0, np.diff(self.time), np.inf)

    @property
    def has_gaps(self) -> bool:
        """Whether any unit was seen twice."""
        return bool(np.isfinite(self._gaps).any())

    def correlation(self, shape: Array) -> Correlation:
        return _Chain(self._gaps * np.exp(-shape[0]))

    def clusters(self) -> Codes:
        """Whole units, or long stretches of them."""
        return np.cumsum(np.append(True, np.isinf(self._gaps)) | (np.arange(self.size) % 1024 == 0)) - 1

    def components(self) -> Codes:
        return self.unit

    def at(self, positions: Codes) -> "Series":
        kept, codes = number_keys(self.codes[positions], self.size)
        return replace(self, size=len(kept), codes=codes, unit=self.unit[kept], time=self.time[kept])

    def fitted(self, variance: float, shape: Array, means: Array, variances: Array) -> SeriesEffects:
        count, range_ = len(self.empty.cells), float(np.exp(shape[0]))
        return replace(
            self.empty, variance=variance, range=range_, means=means[:count], variances=variances[:count]
        )
