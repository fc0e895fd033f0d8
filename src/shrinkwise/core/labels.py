"""A column of categories or groups."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from shrinkwise.core.arrays import Codes, Selection, joined

Names: TypeAlias = NDArray[np.str_]


@dataclass(frozen=True)
class Labels:
    """Each row's position in `names`, or -1 if it has no label.

    The names are distinct but in no set order, and two chunks of one table need not share them.
    """

    codes: Codes
    names: Names

    @staticmethod
    def alike(size: int, name: str = "") -> "Labels":
        return Labels(np.zeros(size, np.intp), np.array([name]))

    def __getitem__(self, rows: Selection) -> "Labels":
        return Labels(self.codes[rows], self.names)

    def __reduce__(self) -> tuple[type["Labels"], tuple[Codes, Names]]:
        """A few rows on their way to another process leave the other rows' names behind."""
        labels = self.compact()
        return Labels, (labels.codes, labels.names)

    def compact(self) -> "Labels":
        """Drop unused names if they outnumber the rows, so that work on a chunk scales with the chunk."""
        if len(self.names) <= len(self.codes):
            return self
        used, codes = np.unique(self.codes, return_inverse=True)
        unlabelled = int(len(used) > 0 and used[0] < 0)
        return Labels(codes - unlabelled, self.names[used[unlabelled:]])

    def locate(self, known: Names) -> Codes:
        """Find each row's label among the sorted names `known`; -1 if it isn't one of them."""
        if not len(known):
            return np.full(len(self.codes), -1)
        labels = self.compact()
        place = np.minimum(np.searchsorted(known, labels.names), len(known) - 1)
        return np.append(np.where(known[place] == labels.names, place, -1), -1)[labels.codes]

    def counts(self) -> dict[str, int]:
        labels = self.compact()
        counts = np.bincount(labels.codes + 1, minlength=len(labels.names) + 1)[1:]
        return dict(zip(labels.names[counts > 0].tolist(), counts[counts > 0].tolist(), strict=True))

    def groups(self) -> Iterator[tuple[str | None, Codes]]:
        """Yield each label that occurs, None for no label, with the positions of its rows."""
        shifted = self.codes + 1
        # A stable sort of 16-bit keys is a radix sort.
        order = np.argsort(shifted.astype(np.min_scalar_type(len(self.names))), kind="stable")
        counts = np.bincount(shifted)
        ends = np.cumsum(counts)
        for code in np.flatnonzero(counts):
            yield (str(self.names[code - 1]) if code else None), order[ends[code] - counts[code] : ends[code]]

    @staticmethod
    def concatenate(parts: Sequence["Labels"]) -> "Labels":
        """Unless the parts share their names, the result's are sorted."""
        if all(part.names is parts[0].names for part in parts):
            return Labels(joined([part.codes for part in parts]), parts[0].names)
        parts = [part.compact() for part in parts]
        names, places = np.unique(np.concatenate([part.names for part in parts]), return_inverse=True)
        each = np.split(places, np.cumsum([len(part.names) for part in parts[:-1]], dtype=int))
        codes = [np.append(own, -1)[part.codes] for own, part in zip(each, parts, strict=True)]
        return Labels(np.concatenate(codes), names)


def pair_keys(first: Codes, second: Codes, size: int) -> Codes:
    """One number for two codes, the second of them below `size`; -1 if either is."""
    return np.where((first < 0) | (second < 0), -1, first * size + second)
