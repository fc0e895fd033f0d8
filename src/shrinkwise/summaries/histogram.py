"""A sparse histogram in a few dimensions, whose cells keep the means of some columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Codes, sum_by

MOST_GATHERED = 4_000
"""Up to this many rows, a method that would bin them fetches the rows themselves."""

# Four dimensions fit in one 64-bit key. Coordinates beyond this share the outermost bins.
_BITS = 15
_REACH = 2 ** (_BITS - 1) - 1
# Keeps round coordinates off the edges, where rounding would decide their bin.
_NUDGE = 1 / math.pi
_MOST_DENSE_CELLS = 2**18


@dataclass(frozen=True)
class Histogram:
    """Only cells that hold a row are kept, so a rare far value costs one cell and is never averaged away."""

    keys: Codes
    counts: Array
    sums: Array
    """Columns × cells."""

    @staticmethod
    def of(coordinates: Sequence[Array], columns: Sequence[Array]) -> "Histogram":
        """Bin rows by up to four coordinates, each in units of its bins' width."""
        bins = [(each.clip(-_REACH, _REACH) + (_REACH + _NUDGE)).astype(np.intp) for each in coordinates]
        keys, cell = _cells(bins)
        counts = np.bincount(cell, minlength=len(keys))
        sums = np.array([sum_by(cell, column, len(keys)) for column in columns])
        return Histogram(keys[counts > 0], counts[counts > 0].astype(float), sums[:, counts > 0])

    def __add__(self, other: "Histogram") -> "Histogram":
        keys, cell = np.unique(np.append(self.keys, other.keys), return_inverse=True)
        both = np.hstack([np.vstack([each.counts, each.sums]) for each in (self, other)])
        totals = np.array([sum_by(cell, column, len(keys)) for column in both])
        return Histogram(keys, totals[0], totals[1:])

    @property
    def means(self) -> Array:
        return self.sums / self.counts


def _cells(bins: list[Codes]) -> tuple[Codes, Codes]:
    """Sorted keys, and each row's place among them. A small box of cells needs no sorting."""
    spans = [range(each.min(), each.max() + 1) for each in bins]
    if math.prod(map(len, spans)) > _MOST_DENSE_CELLS:
        keys, cell = np.unique(sum(each << (_BITS * i) for i, each in enumerate(bins)), return_inverse=True)
        return keys, cell
    keys, cell = np.zeros(1, np.intp), np.zeros(len(bins[0]), np.intp)
    for i, (each, span) in enumerate(zip(bins, spans, strict=True)):
        cell += (each - span.start) * len(keys)
        keys = np.add.outer(np.array(span) << (_BITS * i), keys).ravel()
    return keys, cell
