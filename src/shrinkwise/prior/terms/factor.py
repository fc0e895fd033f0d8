"""An independent effect for each level of a factor, or for each pair of levels of two."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Mask
from shrinkwise.core.labels import Labels, Lookup, Names
from shrinkwise.core.rows import Rows
from shrinkwise.prior.terms.base import Term

WITHIN = -1
"""The source of labels that is `rows.within`. Any other is a position in `rows.factors`."""


def labels_of(rows: Rows, source: int) -> Labels:
    labels = rows.within if source == WITHIN else rows.factors and rows.factors.labels[source]
    assert isinstance(labels, Labels)
    return labels


def number_keys(keys: Codes, bound: int) -> tuple[Codes, Codes]:
    """The distinct keys from 0 to `bound`, and each key's place among them. Each negative key comes after."""
    missing = np.flatnonzero(keys < 0)
    if bound > 8 * len(keys):
        distinct, codes = np.unique(keys, return_inverse=True)
        negative = int(np.searchsorted(distinct, 0))
        distinct, codes = distinct[negative:], codes - negative
    else:
        used = np.zeros(bound + 1, bool)
        used[np.maximum(keys, -1) if len(missing) else keys] = True
        distinct = np.flatnonzero(used[:-1])
        if len(distinct) == bound and not len(missing):
            return distinct, keys
        codes = (np.cumsum(used) - 1)[np.maximum(keys, -1)]
    codes[missing] = len(distinct) + np.arange(len(missing))
    return distinct, codes


def find_keys(known: Codes, keys: Codes) -> Codes:
    """Each key's place among the sorted keys `known`, or -1."""
    if not len(known):
        return np.full(len(keys), -1)
    # Searching in order is several times quicker than leaping about in memory.
    order, place = np.argsort(keys), np.empty(len(keys), np.intp)
    place[order] = np.minimum(np.searchsorted(known, keys[order]), len(known) - 1)
    return np.where(known[place] == keys, place, -1)


@dataclass(frozen=True)
class Levels:
    """The labels that one column had in the fit."""

    source: int
    names: Names
    """Sorted."""

    @staticmethod
    def of(rows: Rows, source: int) -> tuple["Levels", Codes]:
        """With each row's level, or -1."""
        labels = labels_of(rows, source)
        used = np.zeros(len(labels.names) + 1, bool)
        used[labels.codes] = True
        present = np.flatnonzero(used[:-1])
        order = present[np.argsort(labels.names[present], kind="stable")]
        places = np.full(len(used), -1)
        places[order] = np.arange(len(order))
        return Levels(source, labels.names[order]), places[labels.codes]

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.names)

    def locate(self, rows: Rows) -> Codes:
        return self._lookup.locate(labels_of(rows, self.source))


def pair_keys(first: Codes, second: Codes, size: int) -> Codes:
    """One number for two codes, the second of them below `size`; -1 if either is."""
    return np.where((first < 0) | (second < 0), -1, first * size + second)


def pair_names(first: Names, second: Names) -> Names:
    return np.strings.add(np.strings.add(first, " × "), second)


@dataclass(frozen=True)
class FactorEffects:
    name: str
    variance: float
    levels: tuple[Levels, ...]
    """One factor, or two that interact."""
    pairs: Codes | None
    """For two factors, the sorted keys of the pairs of levels that have an effect."""
    means: Array
    variances: Array

    def locate(self, rows: Rows) -> Codes:
        first = self.levels[0].locate(rows)
        if self.pairs is None:
            return first
        return find_keys(self.pairs, pair_keys(first, self.levels[1].locate(rows), len(self.levels[1])))

    @cached_property
    def _with_new_level(self) -> tuple[Array, Array]:
        return np.append(self.means, 0), np.append(self.variances, self.variance)

    def predict(self, rows: Rows) -> tuple[Array, Array]:
        (means, variances), level = self._with_new_level, self.locate(rows)
        return means[level], variances[level]

    def table(self) -> tuple[Names, Array, Array]:
        names = self.levels[0].names
        if self.pairs is not None:
            first, second = np.divmod(self.pairs, len(self.levels[1]))
            names = pair_names(names[first], self.levels[1].names[second])
        return names, self.means, self.variances


@dataclass(frozen=True)
class Factor(Term):
    name: str
    size: int
    codes: Codes = field()
    levels: tuple[Levels, ...]
    pairs: Codes | None = None

    @staticmethod
    def of(name: str, levels: Levels, codes: Codes) -> "Factor":
        codes = number_keys(codes, len(levels))[1]
        return Factor(name, int(codes.max()) + 1, codes, (levels,))

    def labelled(self) -> Codes:
        """Each row's level, or -1 if it has no label."""
        count = len(self.levels[0])
        return self.codes if self.size == count else np.where(self.codes < count, self.codes, -1)

    def crossed(self, name: str, other: "Factor") -> "Factor":
        levels = (self.levels[0], other.levels[0])
        keys = pair_keys(self.labelled(), other.labelled(), len(levels[1]))
        pairs, codes = number_keys(keys, len(levels[0]) * len(levels[1]))
        return Factor(name, int(codes.max()) + 1, codes, levels, pairs)

    def components(self) -> Codes:
        return np.arange(self.size)

    def at(self, positions: Codes) -> "Factor":
        distinct, codes = number_keys(self.codes[positions], self.size)
        return replace(self, size=len(distinct), codes=codes)

    def fitted(self, variance: float, shape: Array, means: Array, variances: Array) -> FactorEffects:
        count = len(self.levels[0] if self.pairs is None else self.pairs)
        return FactorEffects(self.name, variance, self.levels, self.pairs, means[:count], variances[:count])


def enclosing(inner: Codes, size: int, outer: Codes) -> Codes | None:
    """For each of `size` inner codes, the one outer code that its rows have; None if they have several."""
    parents = np.zeros(size, np.intp)
    # Crossed codes show it within a few rows.
    for rows in (slice(4096), slice(None)):
        parents[inner[rows]] = outer[rows]
        agree: Mask = parents[inner[rows]] == outer[rows]
        if not agree.all():
            return None
    return parents
