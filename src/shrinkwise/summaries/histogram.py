"""A sparse histogram in a few dimensions, whose cells keep the means of some columns."""

import math
from collections.abc import Mapping, Sequence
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

    names: tuple[str, ...]
    keys: Codes
    sums: Array
    """The counts and then each named column's sums, as columns × cells."""

    @staticmethod
    def of(coordinates: Sequence[Array], columns: Mapping[str, Array | None]) -> "Histogram":
        """Bin rows by up to four coordinates, each in units of its bins' width."""
        given = {name: each for name, each in columns.items() if each is not None}
        keys, cell = _cells(
            [(each.clip(-_REACH, _REACH) + (_REACH + _NUDGE)).astype(np.int32) for each in coordinates]
        )
        sums = [sum_by(cell, column, len(keys)) for column in (1.0, *given.values())]
        used = np.flatnonzero(sums[0] > 0)
        return Histogram(tuple(given), keys[used], np.array([each[used] for each in sums]))

    def __add__(self, other: "Histogram") -> "Histogram":
        keys = np.append(self.keys, other.keys)
        # A stable sort merges two sorted runs in one sweep.
        order = keys.argsort(kind="stable")
        starts = np.flatnonzero(np.diff(keys[order], prepend=-1) > 0)
        sums = np.hstack([self.sums, other.sums]).take(order, axis=1)
        return Histogram(self.names, keys[order[starts]], np.add.reduceat(sums, starts, axis=1))

    @property
    def counts(self) -> Array:
        return self.sums[0]

    @property
    def means(self) -> dict[str, Array]:
        return dict(zip(self.names, self.sums[1:] / self.counts, strict=True))


def _cells(bins: list[Codes]) -> tuple[Codes, Codes]:
    """Sorted keys, and each row's place among them. A small box of cells needs no sorting."""
    spans = [np.arange(each.min(), each.max() + 1) for each in bins]
    if math.prod(map(len, spans)) > _MOST_DENSE_CELLS:
        keys = sum(each.astype(np.intp) << (_BITS * i) for i, each in enumerate(bins))
        return np.unique(keys, return_inverse=True)
    keys, cell = spans[0], bins[0] - int(spans[0][0])
    for i in range(1, len(bins)):
        cell += (bins[i] - int(spans[i][0])) * len(keys)
        keys = np.add.outer(spans[i] << (_BITS * i), keys).ravel()
    return keys, cell.astype(np.intp)
