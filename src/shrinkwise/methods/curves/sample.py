"""A sample of bounded size that depends neither on the order of the rows nor on how they were split."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shrinkwise.core.arrays import Array
from shrinkwise.core.rows import Rows
from shrinkwise.prior.terms.curves import ROUNDING
from shrinkwise.prior.terms.seen import scramble

# A hundred degrees of freedom fitted to this many rows add under 1% to the variance about the fit.
MOST_ROWS = 2**14


@dataclass(frozen=True)
class Sample:
    """The distinct rows with the lowest hashes, and how many copies of each the table has."""

    rows: Rows
    hashes: NDArray[np.uint64]
    copies: Array

    @staticmethod
    def of(rows: Rows, fingerprints: Array) -> "Sample":
        hashes = scramble(np.rint(fingerprints / ROUNDING).view(np.uint64))
        return Sample(rows, hashes, np.ones(len(rows)))._lowest()

    def __add__(self, other: "Sample") -> "Sample":
        rows = Rows.concatenate([self.rows, other.rows])
        return Sample(
            rows, np.append(self.hashes, other.hashes), np.append(self.copies, other.copies)
        )._lowest()

    def worth(self, total: int) -> Array:
        """How many independent rows each stands for. Copies are taken or left together (Kish 1965)."""
        taken = self.copies.sum()
        return self.copies / (1 + (1 - taken / total) * (self.copies @ self.copies / taken - 1))

    def _lowest(self) -> "Sample":
        order = np.argsort(self.hashes)
        hashes = self.hashes[order]
        starts = np.flatnonzero(np.append(True, hashes[1:] != hashes[:-1]))
        copies, starts = np.add.reduceat(self.copies[order], starts)[:MOST_ROWS], starts[:MOST_ROWS]
        return Sample(self.rows[order[starts]], hashes[starts], copies)
