"""Summaries with an entry for each of very many groups, whose merging stays linear in the rows."""

from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Mask
from shrinkwise.core.labels import Labels, Names
from shrinkwise.core.plan import merge


@dataclass(frozen=True)
class GroupNames:
    """Which groups have rows."""

    names: Names
    used: Mask

    @staticmethod
    def of(labels: Labels) -> "GroupNames":
        used = np.zeros(len(labels.names), bool)
        used[labels.codes] = True
        return GroupNames(labels.names, used)

    def __add__(self, other: "GroupNames") -> "GroupNames":
        if self.names is other.names:
            return GroupNames(self.names, self.used | other.used)
        names = np.union1d(self.names[self.used], other.names[other.used])
        return GroupNames(names, np.ones(len(names), bool))

    def sorted(self) -> Names:
        return np.sort(self.names[self.used])


@dataclass(frozen=True)
class GroupSums:
    """Sums of several terms over each group. Terms wait to be added until they outnumber the sums."""

    size: int
    waiting: tuple[tuple[Codes, Array], ...]
    """Places in the flattened groups × terms array, and what to add there."""
    sums: Array | None = None

    def __add__(self, other: "GroupSums") -> "GroupSums":
        return GroupSums(self.size, self.waiting + other.waiting, merge(self.sums, other.sums)).settled()

    def settled(self) -> "GroupSums":
        if sum(len(places) for places, _ in self.waiting) < self.size:
            return self
        return GroupSums(self.size, (), self.total())

    def total(self) -> Array:
        if self.sums is not None and not self.waiting:
            return self.sums
        sums = np.zeros(self.size) if self.sums is None else self.sums.copy()
        for places, terms in self.waiting:
            np.add.at(sums, places, terms)
        return sums
