"""Effects that drift through time: within each unit, their correlation is exp(-gap/range).

At whole periods that is an AR(1) process. Its precision is tridiagonal, so all the work is in two sweeps.
"""

from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.labels import Names, pair_keys
from shrinkwise.core.rows import Rows
from shrinkwise.prior.terms.base import Conditional, Correlation, LevelEffects, LevelTerm
from shrinkwise.prior.terms.factor import Factor, number_keys, pair_names

# As a share of the range. Effects that are any nearer would lose their own digits to their precision.
_LEAST_GAP = 1e-6
# The most effects of one unit that make a cluster of a sample.
_STRETCH = 1024


class _Chain(Correlation):
    """`gaps` are between one effect and the next, in ranges, and infinite between units."""

    def __init__(self, gaps: Array) -> None:
        self.carried = np.exp(-np.maximum(gaps, _LEAST_GAP))
        self.innovation = np.append(1, 1 - self.carried**2)
        self.beside = -self.carried / self.innovation[1:]
        self.diagonal = 1 / self.innovation - np.append(self.carried * self.beside, 0)
        self.log_determinant = float(np.log(self.innovation).sum())

    def given(self, weights: Array) -> Conditional:
        from scipy.linalg.lapack import dpttrf, dpttrs

        # SciPy wants a number beside the diagonal even of a single effect.
        diagonal, beside = self.diagonal + weights, self.beside if len(self.beside) else np.zeros(1)
        forward, multipliers, _ = dpttrf(diagonal, beside)
        return Conditional(
            np.log(forward).sum() + self.log_determinant,
            lambda sums: dpttrs(forward, multipliers, sums)[0],
            # What each effect learns from the past, and from the future (Meurant 1992).
            lambda: 1 / (forward + dpttrf(diagonal[::-1], beside[::-1])[0][::-1] - diagonal),
        )

    def times(self, vector: Array) -> Array:
        return self.given(np.zeros(1)).solve(vector)

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        steps = rng.standard_normal((len(self.diagonal), count)) / np.sqrt(self.innovation)[:, None]
        steps[:-1] -= self.carried[:, None] * steps[1:]
        return self.times(steps)

    @property
    def precision(self) -> Array:
        return np.diag(self.diagonal) + np.diag(self.beside, 1) + np.diag(self.beside, -1)


@dataclass(frozen=True)
class SeriesEffects(LevelEffects):
    """The shape is the log of the range. The levels are the units, unless there is one series."""

    times: Array
    """Distinct and sorted."""
    dates: bool
    cells: Codes
    """The sorted keys of the pairs of a unit and a time that have an effect."""

    def predict(self, rows: Rows) -> tuple[Array, Array]:
        """Bridge the unit's effects just before and just after each time. Either may not exist."""
        assert rows.time is not None
        unit = np.where(np.isnan(rows.time), -1, self.levels[0].locate(rows) if self.levels else 0)
        after = np.searchsorted(self.cells, unit * len(self.times) + np.searchsorted(self.times, rows.time))
        sides = np.clip([after - 1, after], 0, len(self.cells) - 1)
        owner, period = np.divmod(self.cells[sides], len(self.times))
        exists = (owner == unit) & (sides == [after - 1, after])
        carried = np.where(exists, np.exp(-np.abs(rows.time - self.times[period]) / np.exp(self.shape)), 0)
        weights = carried * (1 - carried[::-1] ** 2) / np.maximum(1 - carried.prod(axis=0) ** 2, 1e-300)
        unexplained = self.variance * np.maximum(1 - (weights * carried).sum(axis=0), 0)
        # The posterior keeps the prior's precision between neighbours, which fixes their errors' correlation.
        sd, across = np.sqrt(self.variances[sides]), carried.prod(axis=0)
        coupling = across * sd.prod(axis=0) / (self.variance * (1 - across**2) + 1e-300)
        correlation = 2 * coupling / (1 + np.hypot(1, 2 * coupling))
        error = ((weights * sd) ** 2).sum(axis=0) + 2 * correlation * (weights * sd).prod(axis=0)
        return (weights * self.means[sides]).sum(axis=0), unexplained + error

    def names(self) -> Names:
        if self.dates:
            times = np.datetime_as_string(np.round(self.times * 86_400_000).astype("M8[ms]"), unit="auto")
        else:
            times = np.array([f"{time:.15g}" for time in self.times])
        return pair_names(self.cells, self.levels[0].names, times) if self.levels else times[self.cells]

    def finding(self) -> str:
        return f"a deviation in {self.name} has a half-life of about {self.halving:g}{' days' * self.dates}"


class Series(LevelTerm):
    """The effects are in order of unit, then time."""

    unfitted: SeriesEffects

    def __init__(self, unfitted: SeriesEffects, codes: Codes, cells: Codes) -> None:
        super().__init__(unfitted, codes, len(cells))
        self.cells, (unit, period) = cells, np.divmod(cells, len(unfitted.times))
        gaps = np.where(np.diff(unit) == 0, np.diff(unfitted.times[period]), np.inf)
        self.gaps = np.append(gaps, np.full(self.size - 1 - len(gaps), np.inf))
        self.has_gaps = bool(np.isfinite(gaps).any())
        """Whether any unit was seen twice."""

    @staticmethod
    def of(name: str, units: Factor | None, times: Array, period: Codes, dates: bool) -> "Series":
        """`period` is each row's place among `times`, or -1."""
        keys = pair_keys(units.labelled(), period, len(times)) if units else period
        cells, codes = number_keys(keys, len(times) * (units.known if units else 1))
        levels = units.unfitted.levels if units else ()
        series = Series(SeriesEffects(times, dates, cells, name=name, levels=levels), codes, cells)
        gaps = series.gaps[np.isfinite(series.gaps)]
        gap, span = np.log([np.median(gaps), times[-1] - times[0]]) if len(gaps) else (0, 0)
        series.shape = ((gap - 3, (gap + span) / 2, span + 6),)
        return series

    def correlation(self, shape: Array) -> Correlation:
        return _Chain(self.gaps * np.exp(-shape[0]))

    def clusters(self) -> Codes:
        """Whole units, or long stretches of them."""
        unit = self.components()
        return np.cumsum((np.arange(self.size) - np.searchsorted(unit, unit)) % _STRETCH == 0) - 1

    def components(self) -> Codes:
        return np.append(0, np.cumsum(np.isinf(self.gaps)))

    def at(self, positions: Codes) -> "Series":
        kept, codes = number_keys(self.codes[positions], self.size)
        series = Series(self.unfitted, codes, self.cells[kept[kept < self.known]])
        series.shape = self.shape
        return series
