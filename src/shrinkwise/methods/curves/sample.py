"""A sample of bounded size that depends neither on the order of the rows nor on how they were split."""

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.core.rows import Rows
from shrinkwise.prior.terms.seen import scramble

# A hundred degrees of freedom fitted to this many rows add under 1% to the variance about the fit.
MOST_ROWS = 2**14
# Rows whose fingerprints are closer than this differ only by rounding.
_ROUNDING = 2.0**-36


def fingerprints(columns: Array) -> Array:
    """A number for each row that tells it from any other, if the columns have a scale near 1."""
    return np.sin(np.arange(1, len(columns) + 1)) @ columns


class Sample:
    """The distinct rows with the lowest hashes, and how many copies of each the table has."""

    def __init__(self, rows: Rows, fingerprints: Array, copies: Array) -> None:
        hashes = scramble(np.rint(fingerprints / _ROUNDING).view(np.uint64))
        order = np.argsort(hashes)
        starts = np.flatnonzero(np.append(True, np.diff(hashes[order])))
        self.copies, kept = np.add.reduceat(copies[order], starts)[:MOST_ROWS], order[starts[:MOST_ROWS]]
        self.rows, self.fingerprints = rows[kept], fingerprints[kept]

    def __add__(self, other: "Sample") -> "Sample":
        rows, copies = Rows.concatenate([self.rows, other.rows]), np.append(self.copies, other.copies)
        return Sample(rows, np.append(self.fingerprints, other.fingerprints), copies)

    def worth(self, total: int) -> Array:
        """How many independent rows each stands for. Copies are taken or left together (Kish 1965)."""
        taken = self.copies.sum()
        return self.copies / (1 + (1 - taken / total) * (self.copies @ self.copies / taken - 1))
