"""An independent effect for each level of a factor, or for each pair of levels of two."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.core.labels import Names, pair_keys
from shrinkwise.core.rows import Rows
from shrinkwise.prior.terms.base import LevelEffects, Levels, LevelTerm, labels_of


def number_keys(keys: Codes, bound: int) -> tuple[Codes, Codes]:
    """The distinct keys from 0 to `bound`, and each key's place among them. Each key of -1 comes after."""
    missing = np.flatnonzero(keys < 0)
    if bound > 8 * len(keys):
        distinct, codes = np.unique(keys, return_inverse=True)
        distinct, codes = distinct[distinct >= 0], codes - bool(len(missing))
    else:
        used = np.zeros(bound + 1, bool)
        used[keys] = True
        distinct = np.flatnonzero(used[:-1])
        if len(distinct) == bound and not len(missing):
            return distinct, keys
        codes = (np.cumsum(used) - 1)[keys]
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


def pair_names(keys: Codes, first: Names, second: Names) -> Names:
    return np.strings.add(np.strings.add(first, " × ")[keys // len(second)], second[keys % len(second)])


@dataclass(frozen=True)
class FactorEffects(LevelEffects):
    pairs: Codes | None = None
    """For two factors, the sorted keys of the pairs of levels that have an effect."""

    @cached_property
    def _with_new_level(self) -> tuple[Array, Array]:
        return np.append(self.means, 0), np.append(self.variances, self.variance)

    def predict(self, rows: Rows) -> tuple[Array, Array]:
        (means, variances), level = self._with_new_level, self.levels[0].locate(rows)
        if self.pairs is not None:
            second = self.levels[1]
            level = find_keys(self.pairs, pair_keys(level, second.locate(rows), len(second.names)))
        return means[level], variances[level]

    def names(self) -> Names:
        names = [each.names for each in self.levels]
        return names[0] if self.pairs is None else pair_names(self.pairs, *names)


class Factor(LevelTerm):
    @staticmethod
    def of(name: str, rows: Rows, source: int) -> "Factor":
        labels = labels_of(rows, source).compact()
        order = np.argsort(labels.names, kind="stable")
        places = np.full(len(order) + 1, -1)
        places[order] = np.arange(len(order))
        used, codes = number_keys(places[labels.codes], len(order))
        levels = Levels(source, labels.names[order[used]])
        return Factor(FactorEffects(name=name, levels=(levels,)), codes, len(used))

    def labelled(self) -> Codes:
        """Each row's level, or -1 if it has no label."""
        return self.codes if self.size == self.known else np.where(self.codes < self.known, self.codes, -1)

    def crossed(self, name: str, other: "Factor") -> "Factor":
        keys = pair_keys(self.labelled(), other.labelled(), other.known)
        pairs, codes = number_keys(keys, self.known * other.known)
        levels = self.unfitted.levels + other.unfitted.levels
        return Factor(FactorEffects(pairs, name=name, levels=levels), codes, len(pairs))

    def at(self, positions: Codes) -> "Factor":
        return Factor(self.unfitted, number_keys(self.codes[positions], self.size)[1], 0)
