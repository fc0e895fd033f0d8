"""Arrange the terms so that as many as possible are solved together and exactly, at a linear cost."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shrinkwise.core.arrays import Codes
from shrinkwise.core.matrix import Matrix
from shrinkwise.prior.terms.base import Columns, Indicator, LevelTerm, Term
from shrinkwise.prior.terms.factor import Factor
from shrinkwise.prior.terms.series import Series

Limits = tuple[float, float, float]
"""The most effects in the dense border, the most numbers in its product with the first nest, and the most
multiplications in eliminating that nest. The least limits hold once there is a second nest."""
GREATEST, MODEST, LEAST = (2000, 2e7, 1e10), (500, 2e7, 3e8), (200, 4e6, 1e8)
# In a narrower border, sparse products can't pay for themselves.
_WIDE = 100


class Nest(NamedTuple):
    """A term, then factors that are each coarser than the last."""

    finest: Indicator
    parents: dict[Term, Indicator]
    """For each coarser factor, its level for each effect of the finest term."""


class Layout:
    """Nests of terms, and a dense border that holds the small terms and the regression.

    The first nest and the border are solved together. If there is no other nest, that is the whole solution.
    """

    def __init__(
        self, terms: Sequence[Term], regression: Matrix, limits: Limits = GREATEST, ml: bool = False
    ) -> None:
        """With `ml`, determinants leave out the regression's part, which REML has."""
        self.ml = ml
        self.terms, self.regression, self.count = terms, Columns(regression), regression.numbers.shape[1]
        left = sorted((term for term in terms if isinstance(term, LevelTerm)), key=lambda term: -term.size)
        dense = [term for term in terms if isinstance(term, Columns)]
        self.nests = [_take_nest(left) if left else Nest(Indicator(np.zeros(self.count, np.intp), 1), {})]
        while left and not self._fits(left, dense, LEAST if self.nests[1:] else limits):
            self.nests.append(_take_nest(left))

        border = regression.after(*(term.matrix.numbers for term in dense)) if dense else regression
        for term in left:
            slots = [np.where(slot < border.width, slot, border.width + term.size) for slot in border.slots]
            border = Matrix(border.numbers, (*slots, border.width + term.codes), border.width + term.size)
        self.border = Columns(border)
        self.is_intercept = border.width == 1 == regression.width
        """Whether that is all of the border."""
        self.order = np.roll(np.arange(border.width), sum(term.size for term in left))
        """In which its columns are eliminated: from the finest term to the regression."""
        self.blocks: dict[Term, slice] = {}
        """Of `order`."""
        start = 0
        for each in *left, *dense, self.regression:
            self.blocks[each] = slice(start, start := start + each.size)

    @cached_property
    def runs(self) -> Codes | None:
        """If the border is best taken as sparse: where each finest effect's run of dependent ones starts."""
        finest, border = self.nests[0].finest, self.border.matrix
        if border.width < _WIDE or not isinstance(finest, Factor | Series):
            return None
        run = finest.components()
        rows = max(self.count / (run[-1] + 1), np.bincount(run).max())
        is_sparse = len(border.numbers) + rows * len(border.slots) < border.width / 2
        return np.searchsorted(run, run) if is_sparse else None

    def _fits(self, levels: Sequence[Term], dense: Sequence[Term], limits: Limits) -> bool:
        """A few levels cost a border less than a nest of their own would, however large it is already."""
        added, size = sum(term.size for term in levels), self.nests[0].finest.size
        width = added + self.regression.size + sum(term.size for term in dense)
        is_small = width <= limits[0] and size * width <= limits[1] and size * width**2 <= limits[2]
        return is_small or added < min(width / 3, limits[0])


def _take_nest(left: list[LevelTerm]) -> Nest:
    """Take from `left` its first term, and the factors that it is nested in."""
    finest = left.pop(0)
    nest, top = Nest(finest, {}), finest.components()
    for term in [each for each in left if isinstance(each, Factor)]:
        parent = finest.enclosing(term.codes)
        if parent is not None and Indicator(top, int(top.max()) + 1).enclosing(parent) is not None:
            left.remove(term)
            nest.parents[term] = Indicator(top := parent, term.size)
    return nest
