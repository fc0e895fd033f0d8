"""Arrange the terms so that as many as possible are solved together and exactly, at a linear cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array, Codes, sum_by
from shrinkwise.core.matrix import Matrix
from shrinkwise.prior.terms.base import Term
from shrinkwise.prior.terms.factor import Factor, enclosing

# The most effects in the dense border, the most numbers in its product with the first nest, and the most
# multiplications in eliminating that nest: if that makes the solution exact, and if it can't.
_EXACT = (2000, 2e7, 1e10)
_APPROXIMATE = (200, 4e6, 1e8)


@dataclass(frozen=True)
class Indicator:
    """The 0/1 matrix that gives each row the effect with its code."""

    codes: Codes
    size: int

    @cached_property
    def _transposed(self) -> Any:
        from scipy.sparse import csc_array

        count = len(self.codes)
        return csc_array((np.ones(count), self.codes, np.arange(count + 1)), (self.size, count))

    def sums(self, values: Array) -> Array:
        """Of a vector, or of each column."""
        if values.ndim == 1:
            return sum_by(self.codes, values, self.size)
        if values.shape[1] and (values.flags.f_contiguous or (values.size < 4096 and values.shape[1] < 8)):
            return np.stack([sum_by(self.codes, column, self.size) for column in values.T], axis=1)
        return self._transposed @ values

    def spread(self, effects: Array) -> Array:
        return effects.take(self.codes, axis=0)


@dataclass(frozen=True)
class Nest:
    """A term, then factors that are each coarser than the last. With no terms, all rows share one level."""

    terms: tuple[int, ...]
    rows: Indicator
    parents: tuple[Indicator, ...] = ()
    """For each coarser factor, its level for each effect of the first term."""


class Layout:
    """Nests of terms, and a dense border that holds the small terms and the regression.

    The first nest and the border are solved together. If there is no other nest, that is the whole solution.
    """

    def __init__(self, terms: Sequence[Term], regression: Matrix, quick: bool = False) -> None:
        """With `quick`, no great cost is paid for an exact solution."""
        self.terms, self.regression = tuple(terms), regression
        self.count = regression.numbers.shape[1]
        coded = [k for k, term in enumerate(terms) if term.codes is not None]
        left = sorted(coded, key=lambda k: -terms[k].size)
        dense = [k for k in range(len(terms)) if k not in coded]
        self.nests = [self._nest(left) if left else Nest((), Indicator(np.zeros(self.count, np.intp), 1))]
        while left and not self._fits(left + dense, _APPROXIMATE if quick or self.nests[1:] else _EXACT):
            self.nests.append(self._nest(left))

        # The matrix has the regression's numbers, the dense terms, its categories, and then the other terms.
        numeric, added = len(regression.numbers), sum(terms[k].size for k in dense)
        self.columns: dict[int, Codes] = {}
        """Of each term in the border, from the finest to the coarsest."""
        for group, start in ((left, regression.width + added), (dense, numeric)):
            ends = start + np.cumsum([terms[k].size for k in group], dtype=np.intp)
            self.columns |= {
                k: np.arange(end - terms[k].size, end) for k, end in zip(group, ends, strict=True)
            }
        width = regression.width + sum(map(len, self.columns.values()))
        self.coefficients = np.r_[:numeric, numeric + added : regression.width + added]
        self.order = np.concatenate([*self.columns.values(), self.coefficients])
        slots = [np.append(self.coefficients, width)[slot] for slot in regression.slots]
        slots += [self.columns[k][terms[k].codes] for k in left]
        numbers = [regression.numbers, *(terms[k].columns for k in dense)]
        self.border = Matrix(np.vstack(numbers) if dense else regression.numbers, tuple(slots), width)  # type: ignore[arg-type]
        self.is_intercept = width == 1 == regression.width
        """Whether that is all of the border."""
        self._slots = [Indicator(slot, width + 1) for slot in slots]

    def _fits(self, border: list[int], limits: tuple[float, float, float]) -> bool:
        width = self.regression.width + sum(self.terms[k].size for k in border)
        size = self.nests[0].rows.size
        return width <= limits[0] and size * width <= limits[1] and size * width**2 <= limits[2]

    def _nest(self, left: list[int]) -> Nest:
        """Take from `left` its first term, and the factors that it is nested in."""
        members, parents = [left.pop(0)], []
        first = self.terms[members[0]]
        assert first.codes is not None
        top = first.components()
        for k in list(left):
            if top is None or not isinstance(term := self.terms[k], Factor):
                continue
            parent = enclosing(first.codes, first.size, term.codes)
            if parent is not None and enclosing(top, int(top.max()) + 1, parent) is not None:
                left.remove(k)
                members.append(k)
                parents.append(Indicator(top := parent, term.size))
        return Nest(tuple(members), Indicator(first.codes, first.size), tuple(parents))

    def border_sums(self, values: Array) -> Array:
        """Xᵀ·values, for rows × columns of them."""
        sums = np.zeros((self.border.width + 1, values.shape[1]))
        sums[: len(self.border.numbers)] = self.border.numbers @ values
        return sum((slot.sums(values) for slot in self._slots), sums)[:-1]

    def border_spread(self, effects: Array) -> Array:
        """X·effects."""
        padded = np.vstack([effects, np.zeros((1, effects.shape[1]))]) if self._slots else effects
        numeric = self.border.numbers.T @ effects[: len(self.border.numbers)]
        return sum((slot.spread(padded) for slot in self._slots), numeric)


def sums_for(term: Term, values: Array) -> Array:
    """Zᵀ·values, where Z gives each row its effect."""
    return term.columns @ values if term.codes is None else sum_by(term.codes, values, term.size)  # type: ignore[operator]


def at_rows(term: Term, effects: Array) -> Array:
    """Z·effects."""
    return term.columns.T @ effects if term.codes is None else effects.take(term.codes, axis=0)  # type: ignore[union-attr]
