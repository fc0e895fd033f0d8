"""What is kept of each unit's raw rows. A raw row is a unit of one, so reading and merging are one sum."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Values, sum_by
from shrinkwise.errors import InputError, quoted
from shrinkwise.tables.factorise import factorise, joint_codes
from shrinkwise.tables.gathering import stacked, taken


@dataclass(frozen=True)
class Moments:
    """Weighted means, and sums of squares about them. A mean with no weight is NaN."""

    weight: Array
    mean: Array
    squares: Array | None = None

    def __getitem__(self, at: Codes) -> "Moments":
        return type(self)(self.weight[at], self.mean[at], None if self.squares is None else self.squares[at])

    @property
    def sum_of_squares(self) -> Array:
        return np.zeros(len(self.weight)) if self.squares is None else self.squares

    def pooled(self, codes: Codes, size: int) -> "Moments":
        if not self.weight.min(initial=1) > 0:
            used = np.flatnonzero(self.weight > 0)
            return self[used].pooled(codes[used], size)
        # Sums about one of the unit's own values don't cancel, and are exactly 0 for a constant unit.
        anchor = np.zeros(size)
        anchor[codes] = self.mean
        offset = self.mean - anchor[codes]
        weight = sum_by(codes, self.weight, size)
        step = sum_by(codes, self.weight * offset, size) / weight
        offset -= step[codes]
        offset *= offset * self.weight
        squares = sum_by(codes, offset if self.squares is None else offset + self.squares, size)
        return Moments(weight, anchor + step, squares)

    @staticmethod
    def concatenate(parts: Sequence["Moments"]) -> "Moments":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return type(parts[0])(*map(np.concatenate, columns))


class Longitudes(Moments):
    """Degrees, averaged the short way round: 179 and −179 meet at the date line, not at Greenwich."""

    def pooled(self, codes: Codes, size: int) -> Moments:
        used, anchor = self.weight > 0, np.zeros(size)
        anchor[codes[used]] = self.mean[used]
        turns = np.where(used, np.round((self.mean - anchor[codes]) / 360), 0)
        plain = Moments(self.weight, self.mean - 360 * turns, self.squares).pooled(codes, size)
        mean = np.where(sum_by(codes, np.abs(turns), size) > 0, (plain.mean + 180) % 360 - 180, plain.mean)
        return Longitudes(plain.weight, mean, plain.squares)


@dataclass(frozen=True)
class Census:
    """Counts of raw rows."""

    rows: int
    without_unit: int
    without_value: int
    not_binary: int

    def __add__(self, other: "Census") -> "Census":
        return Census(*(value + getattr(other, name) for name, value in vars(self).items()))


@dataclass(frozen=True)
class UnitSums:
    """`ids` and `labels` hold columns of their own library, so that they come out as they went in."""

    ids: Mapping[str, Any]
    labels: Mapping[str, Any]
    count: Values
    value: Moments
    numbers: Mapping[str, Moments]
    optional: Collection[str] = ()
    """The ids that an entry may lack, such as its time. A gap is then a value like any other."""

    def __len__(self) -> int:
        return len(self.value.weight)

    def __getitem__(self, at: Codes) -> "UnitSums":
        return UnitSums(
            {name: taken(column, at) for name, column in self.ids.items()},
            {name: taken(column, at) for name, column in self.labels.items()},
            self.count[at],
            self.value[at],
            {name: moments[at] for name, moments in self.numbers.items()},
            self.optional,
        )

    def codes(self) -> tuple[Codes, int]:
        return id_codes(self.ids, self.optional)

    def pooled(self, codes: Codes, size: int) -> "UnitSums":
        """Make one entry of those whose ids have the same code, in order of first appearance."""
        # Entries with no id have the code -1, and so fall into a spare slot at the end.
        first = np.full(size + 1, len(codes))
        np.minimum.at(first, codes, np.arange(len(codes)))
        order = np.argsort(first[:size])
        order = order[first[order] < len(codes)]
        return UnitSums(
            {name: taken(column, first[order]) for name, column in self.ids.items()},
            {
                name: taken(self.labels[name], self._labelled(name, codes, first)[order])
                for name in self.labels
            },
            sum_by(codes, self.count, size + 1)[order],
            self.value.pooled(codes, size + 1)[order],
            {name: moments.pooled(codes, size + 1)[order] for name, moments in self.numbers.items()},
            self.optional,
        )

    def _labelled(self, name: str, codes: Codes, first: Codes) -> Codes:
        """For each unit, an entry that has the label if any has. They must all agree."""
        labels, _ = factorise(self.labels[name])
        present = np.flatnonzero((labels >= 0) & (codes >= 0))
        chosen = first.copy()
        chosen[codes[present]] = present
        odd = present[labels[present] != labels[chosen[codes[present]]]]
        if len(odd):
            unit = ", ".join(str(next(iter(taken(column, odd[:1])))) for column in self.ids.values())
            both = taken(self.labels[name], np.array([odd[0], chosen[codes[odd[0]]]]))
            raise InputError(
                f'"{name}" varies within the unit "{unit}", which has both {quoted(both, " and ")}. If these '
                f'are two units, add "{name}" to unit. To adjust for a category that varies, fit with it '
                "in factors; for a covariate, give a 0/1 column, whose mean is used"
            )
        return chosen

    @staticmethod
    def concatenate(parts: Sequence["UnitSums"]) -> "UnitSums":
        return UnitSums(
            {name: stacked([part.ids[name] for part in parts]) for name in parts[0].ids},
            {name: stacked([part.labels[name] for part in parts]) for name in parts[0].labels},
            np.concatenate([part.count for part in parts]),
            Moments.concatenate([part.value for part in parts]),
            {name: Moments.concatenate([part.numbers[name] for part in parts]) for name in parts[0].numbers},
            parts[0].optional,
        )


@dataclass(frozen=True)
class Pile:
    """The sums of pieces of a table. Pooling waits until they have doubled, which keeps its cost linear."""

    parts: tuple[UnitSums, ...]
    census: Census

    def __add__(self, other: "Pile") -> "Pile":
        pile = Pile(self.parts + other.parts, self.census + other.census)
        doubled = sum(map(len, pile.parts)) >= 2 * max(*map(len, pile.parts), 2**15)
        return replace(pile, parts=(pile.pooled(),)) if doubled else pile

    def pooled(self) -> UnitSums:
        parts = [part for part in self.parts if len(part)] or self.parts[:1]
        if len(parts) == 1:
            return parts[0]
        sums = UnitSums.concatenate(parts)
        with np.errstate(all="ignore"):
            return sums.pooled(*sums.codes())


def id_codes(ids: Mapping[str, Any], optional: Collection[str]) -> tuple[Codes, int]:
    """A code for each combination of ids, -1 if one that is needed is missing; and a bound on the codes."""
    return joint_codes([factorise(each)[0] + 1 if name in optional else each for name, each in ids.items()])
