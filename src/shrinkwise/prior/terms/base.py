"""What a term is: normal effects with one variance and a correlation, which rows pick or weigh."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Values, sum_by
from shrinkwise.core.labels import Labels, Names
from shrinkwise.core.matrix import Matrix
from shrinkwise.core.rows import Rows
from shrinkwise.prior.terms.blocks import remembered

WITHIN, AREA = -1, -2
"""The sources of labels that are `rows.within` and `rows.area`. Any other is a position in `rows.factors`."""


class Conditional(NamedTuple):
    """Effects with correlation R, once each has been seen with a precision, or weight, in the diagonal D."""

    log_determinant: float
    """log det(I + R·D). It is differenced, so it must be smooth in the weights and the shape."""
    solve: Callable[[Array], Array]
    """Multiplies effects × columns by (R⁻¹ + D)⁻¹."""
    variances: Callable[[], Array]
    """Gives the diagonal of that matrix."""


class Correlation(ABC):
    """The covariance R of a term's effects when the term's variance is 1."""

    @abstractmethod
    def given(self, weights: Array) -> Conditional:
        """Any of the weights may be 0."""

    @abstractmethod
    def times(self, vector: Array) -> Array:
        """R·vector."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, count: int) -> Array:
        """From the prior, as effects × count."""

    @property
    @abstractmethod
    def precision(self) -> Array:
        """R⁻¹, spelt out. Only small terms are asked."""

    @cached_property
    def log_determinant(self) -> float:
        return -float(np.linalg.slogdet(self.precision)[1])


class Independent(Correlation):
    """Effects with no correlation. Some may have `scales` times the variance of the others."""

    def __init__(self, size: int, scales: Values = 1.0) -> None:
        self.size, self.scales, self.log_determinant = size, scales, float(np.log(scales).sum())

    def given(self, weights: Array) -> Conditional:
        narrowing = 1 + self.scales * weights
        variances = self.scales / narrowing
        return Conditional(np.log(narrowing).sum(), lambda sums: sums * variances[:, None], lambda: variances)

    def times(self, vector: Array) -> Array:
        return self.scales * vector

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        return rng.standard_normal((self.size, count)) * np.sqrt(self.scales).reshape(-1, 1)

    @property
    def precision(self) -> Array:
        return np.diag(np.ones(self.size) / self.scales)


class Covariance(NamedTuple):
    variance: float
    correlation: Correlation


class Term(ABC):
    """`size` effects, and the matrix Z that gives them to the rows of one fit."""

    size: int
    shape: tuple[tuple[float, float, float], ...] = ()
    """The least, likeliest and greatest value of each parameter of the correlation, on a scale such as a
    logarithm's, on which 1 is a moderate step. They must mean the same for any other rows."""

    def correlation(self, shape: Array) -> Correlation:
        return Independent(self.size)

    @abstractmethod
    def sums(self, values: Array) -> Array:
        """Zᵀ·values, for a vector or for rows × columns."""

    @abstractmethod
    def spread(self, effects: Array) -> Array:
        """Z·effects, likewise."""


class Indicator(Term):
    """Each row has the effect with its code."""

    def __init__(self, codes: Codes, size: int) -> None:
        self.codes, self.size = codes, size

    @cached_property
    def transposed(self) -> Any:
        from scipy.sparse import csc_array

        count = len(self.codes)
        return csc_array((np.ones(count), self.codes, np.arange(count + 1)), (self.size, count))

    def sums(self, values: Array) -> Array:
        if values.ndim == 1:
            return sum_by(self.codes, values, self.size)
        if values.shape[1] and (values.flags.f_contiguous or (values.size < 4096 and values.shape[1] < 8)):
            return np.stack([self.sums(column) for column in values.T], axis=1)
        return self.transposed @ values

    def spread(self, effects: Array) -> Array:
        return effects.take(self.codes, axis=0)

    def enclosing(self, outer: Codes) -> Codes | None:
        """For each code, the one outer code that its rows have; None if some code's rows have several."""
        parents = np.zeros(self.size, np.intp)
        # Crossed codes show it within a few rows.
        for rows in (slice(4096), slice(None)):
            parents[self.codes[rows]] = outer[rows]
            if (parents[self.codes[rows]] != outer[rows]).any():
                return None
        return parents


class Columns(Term):
    """Each row has a weighted sum of all the effects, as in a regression."""

    def __init__(self, matrix: Matrix) -> None:
        self.matrix, self.size = matrix, matrix.width
        self._slots = [Indicator(slot, self.size + 1) for slot in matrix.slots]

    def sums(self, values: Array) -> Array:
        sums = np.zeros((self.size + 1, *values.shape[1:]))
        sums[: len(self.matrix.numbers)] = self.matrix.numbers @ values
        return sum((slot.sums(values) for slot in self._slots), sums)[:-1]

    def spread(self, effects: Array) -> Array:
        padded = np.concatenate([effects, np.zeros((1, *effects.shape[1:]))])
        numeric = np.dot(self.matrix.numbers.T, effects[: len(self.matrix.numbers)])
        return sum((slot.spread(padded) for slot in self._slots), numeric)

    @cached_property
    def sparse(self) -> Any:
        from scipy.sparse import csr_array

        numbers = csr_array(self.matrix.numbers)
        numbers.resize((self.size + 1, numbers.shape[1]))
        return sum((slot.transposed for slot in self._slots), numbers)[:-1].T.tocsr()


def labels_of(rows: Rows, source: int) -> Labels:
    labels = (*(rows.factors.labels if rows.factors else ()), rows.area, rows.within)[source]
    assert labels is not None
    return labels


@dataclass(frozen=True)
class Levels:
    """The labels that one column had in the fit."""

    source: int
    names: Names
    """Sorted."""

    def locate(self, rows: Rows) -> Codes:
        labels = labels_of(rows, self.source)
        is_few = 4 * len(self.names) < len(labels.names)
        return labels.locate(self.names) if is_few else self._places(labels.names)[labels.codes]

    @remembered
    def _places(self, names: Names) -> Codes:
        """The chunks of a table share their names, and so one search."""
        return Labels(np.append(np.arange(len(names)), -1), names).locate(self.names)


@dataclass(frozen=True, kw_only=True)
class LevelEffects(ABC):
    """What a model keeps of a `LevelTerm`, on the link scale."""

    name: str
    levels: tuple[Levels, ...] = ()
    """Of the columns of labels that pick the effects."""
    variance: float = 0
    """Of a row's effect, before any is seen."""
    shape: Array = field(default_factory=lambda: np.zeros(0))
    means: Array = field(default_factory=lambda: np.zeros(0))
    variances: Array = field(default_factory=lambda: np.zeros(0))
    finer: Codes = field(default_factory=lambda: np.zeros(0, np.intp))
    """The model's earlier terms that are nested in this one, and so make up for part of its error."""

    @property
    def halving(self) -> float:
        """For a term with a range: the gap over which its correlation halves, to two digits."""
        return float(f"{np.exp(self.shape[0]) * np.log(2):.2g}")

    @abstractmethod
    def predict(self, rows: Rows) -> tuple[Array, Array]:
        """The mean and variance of the effects of new rows: 0 and `variance` where nothing is known."""

    @abstractmethod
    def names(self) -> Names:
        """Of the levels."""

    def table(self) -> tuple[Names, Array, Array]:
        return self.names(), self.means, self.variances

    def finding(self) -> str:
        """What the shape says, as a phrase."""
        return ""


class LevelTerm(Indicator):
    """An effect for each of `known` levels, times or places; then one for each row that has none."""

    def __init__(self, unfitted: LevelEffects, codes: Codes, known: int) -> None:
        super().__init__(codes, max(int(codes.max()) + 1, known))
        self.unfitted, self.known, self.name = unfitted, known, unfitted.name

    def clusters(self) -> Codes:
        """A number for each effect. A sample of whole clusters shows the correlation as all the rows do."""
        return np.arange(self.size)

    def components(self) -> Codes:
        """A number for each effect, such that those with different numbers are independent."""
        return np.arange(self.size)

    @abstractmethod
    def at(self, positions: Codes) -> "LevelTerm":
        """The term at some of the rows, with the same `shape`. It is never asked for `fitted`."""

    def fitted(self, variance: float, shape: Array, means: Array, variances: Array) -> LevelEffects:
        means, variances = means[: self.known], variances[: self.known]
        return replace(self.unfitted, variance=variance, shape=shape, means=means, variances=variances)
