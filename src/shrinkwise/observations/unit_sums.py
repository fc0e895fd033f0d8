"""What is kept of each unit's raw rows. A raw row is a unit of one, so reading and merging are one sum."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from shrinkwise.core.arrays import Array, Codes, Values, sum_by
from shrinkwise.errors import InputError, quoted
from shrinkwise.tables.factorise import factorise, joint_codes
from shrinkwise.tables.frames import stacked, taken


@dataclass(frozen=True)
class Moments:
    """Weighted means, and sums of squares about them. A mean with no weight is NaN."""

    count: Array
    weight: Array
    mean: Array
    squares: Array

    @classmethod
    def of(cls, values: Values, weight: Array) -> Self:
        gaps = np.isnan(values) | np.isnan(weight)
        return cls(
            *np.broadcast_arrays(1.0, np.where(gaps, 0, weight) if gaps.any() else weight, values, 0.0)
        )

    def __getitem__(self, at: Codes) -> Self:
        return type(self)(self.count[at], self.weight[at], self.mean[at], self.squares[at])

    def pooled(self, codes: Codes, size: int) -> Self:
        """Pool the entries that share a code. Those whose code is -1 are left out."""
        if not self.weight.min(initial=1) > 0 or codes.min(initial=0) < 0:
            used = np.flatnonzero((self.weight > 0) & (codes >= 0))
            return self[used].pooled(codes[used], size)
        # Sums about one of the unit's own values don't cancel, and are exactly 0 for a constant unit.
        anchor = np.zeros(size)
        anchor[codes] = self.mean
        offset = self.mean - anchor[codes]
        count, weight = sum_by(codes, self.count, size), sum_by(codes, self.weight, size)
        step = sum_by(codes, self.weight * offset, size) / weight
        offset -= step[codes]
        offset *= offset * self.weight
        offset += self.squares
        return type(self)(count, weight, anchor + step, sum_by(codes, offset, size))

    @staticmethod
    def concatenate(parts: Sequence["Moments"]) -> "Moments":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return type(parts[0])(*map(np.concatenate, columns))


class Longitudes(Moments):
    """Degrees, averaged the short way round: 179 and −179 meet at the date line, not at Greenwich."""

    def pooled(self, codes: Codes, size: int) -> Self:
        used, anchor = self.weight > 0, np.zeros(size + 1)
        anchor[codes[used]] = self.mean[used]
        turns = np.where(used, np.round((self.mean - anchor[codes]) / 360), 0)
        plain = Moments(self.count, self.weight, self.mean - 360 * turns, self.squares).pooled(codes, size)
        turned = sum_by(codes, np.abs(turns), size + 1)[:size] > 0
        mean = np.where(turned, (plain.mean + 180) % 360 - 180, plain.mean)
        return type(self)(plain.count, plain.weight, mean, plain.squares)


@dataclass(frozen=True)
class UnitSums:
    """`ids` and `labels` hold columns of their own library, so that they come out as they went in."""

    ids: Mapping[str, Any]
    labels: Mapping[str, Any]
    value: Moments
    numbers: Mapping[str, Moments]
    optional: Collection[str]
    """The ids that an entry may lack, such as its time. A gap is then a value like any other."""

    def __len__(self) -> int:
        return len(self.value.weight)

    def units(self) -> tuple[Codes, Codes]:
        """Each entry's unit, numbered as they appear, or -1 if it lacks an id; and each unit's first."""
        ids = [factorise(each)[0] + 1 if name in self.optional else each for name, each in self.ids.items()]
        codes, size = joint_codes(ids)
        first, unit = np.full(size + 1, len(self)), np.full(size + 1, -1)
        np.minimum.at(first, codes, np.arange(len(self)))
        first = np.sort(first[:size][first[:size] < len(self)])
        unit[codes[first]] = np.arange(len(first))
        return unit[codes], first

    def pooled(self, unit: Codes, first: Codes) -> "UnitSums":
        """Make one entry of each unit."""
        return UnitSums(
            {name: taken(column, first) for name, column in self.ids.items()},
            {name: self._label(name, unit, first) for name in self.labels},
            self.value.pooled(unit, len(first)),
            {name: moments.pooled(unit, len(first)) for name, moments in self.numbers.items()},
            self.optional,
        )

    def _label(self, name: str, unit: Codes, first: Codes) -> Any:
        chosen, odd = agreement(self.labels[name], unit, first)
        if len(odd):
            whose = ", ".join(str(next(iter(taken(column, odd[:1])))) for column in self.ids.values())
            both = taken(self.labels[name], np.array([odd[0], chosen[unit[odd[0]]]]))
            raise InputError(
                f'"{name}" varies within the unit "{whose}", which has both {quoted(both, " and ")}. If '
                f'these are two units, add "{name}" to unit. To adjust for a category that varies, fit with '
                "it in factors; for a covariate, give a 0/1 column, whose mean is used"
            )
        return taken(self.labels[name], chosen)


def agreement(column: Any, unit: Codes, first: Codes) -> tuple[Codes, Codes]:
    """For each unit, an entry that has a label if any has; and the entries whose labels differ from it."""
    labels, _ = factorise(column)
    present, chosen = np.flatnonzero((labels >= 0) & (unit >= 0)), first.copy()
    chosen[unit[present]] = present
    return chosen, present[labels[present] != labels[chosen][unit[present]]]


@dataclass(frozen=True)
class Pile:
    """The sums of pieces of a table. Pooling waits until they have doubled, which keeps its cost linear."""

    parts: tuple[UnitSums, ...]

    def __add__(self, other: "Pile") -> "Pile":
        pile = Pile(self.parts + other.parts)
        doubled = sum(map(len, pile.parts)) >= 2 * max(*map(len, pile.parts), 2**15)
        return Pile((pile.pooled(),)) if doubled else pile

    @np.errstate(all="ignore")
    def pooled(self) -> UnitSums:
        parts = [part for part in self.parts if len(part)] or self.parts[:1]
        if len(parts) == 1:
            return parts[0]
        sums = replace(
            parts[0],
            ids={name: stacked([part.ids[name] for part in parts]) for name in parts[0].ids},
            labels={name: stacked([part.labels[name] for part in parts]) for name in parts[0].labels},
            value=Moments.concatenate([part.value for part in parts]),
            numbers={
                key: Moments.concatenate([part.numbers[key] for part in parts]) for key in parts[0].numbers
            },
        )
        return sums.pooled(*sums.units())
