"""Raw rows, wherever they are, summed by unit."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from shrinkwise.core.arrays import Array
from shrinkwise.errors import InputError
from shrinkwise.observations.base import full
from shrinkwise.observations.grouped import Grouped
from shrinkwise.observations.layout import skip_codes
from shrinkwise.observations.places import longitudes
from shrinkwise.observations.unit_sums import Census, Longitudes, Moments, Pile, UnitSums, id_codes
from shrinkwise.observations.unit_table import locate
from shrinkwise.tables.columns import Column, Columns
from shrinkwise.tables.frames import Frame
from shrinkwise.tables.gathering import joined
from shrinkwise.tables.sources import Source

# A row with no value sets its unit's covariates only if no other row does.
_LAST_RESORT = 1e-100


@dataclass(frozen=True)
class RawRows:
    """Raw rows in memory, or a sample of those in `source`. `keys` tell the result's rows apart."""

    columns: Columns
    source: Source | None
    grouped: Grouped
    keys: Mapping[str, Column]
    period: tuple[str, ...]
    """The key that is the time, if one is."""
    skip: Column
    longitude: str | None

    def __getstate__(self) -> dict[str, Any]:
        """A result may be pickled, though the connection or the reader that its rows came from can't."""
        return vars(self) | ({"columns": Columns(), "source": None} if self.source else {})

    def sums(
        self, labels: Mapping[str, Column], numbers: Mapping[str, Column], factors: Mapping[str, Column]
    ) -> Pile:
        """Sum the rows that share their keys and all of `factors`."""
        ids, optional = {**self.keys, **factors}, (*self.period, *factors)
        summarise = partial(
            _summarise, self.grouped, self.skip, ids, optional, labels, numbers, self.longitude
        )
        pile = summarise(self.columns) if self.source is None else self.source.scan(summarise)
        if pile is None or not pile.census.rows:
            raise InputError("the table has no rows")
        return pile


class UnitColumns(Columns):
    """A table of units that also has each column of the raw rows that is constant within every unit."""

    def __init__(self, frame: Frame, raw: RawRows) -> None:
        super().__init__(frame)
        self._units, self._raw = Columns(frame), raw
        self.names = raw.columns.names | self.names

    def _series(self, name: str) -> Any:
        if self.has(name) and not self._units.has(name):
            sums, frame = self._raw.sums({name: name}, {}, {}).pooled(), self._units.frame
            assert frame is not None
            self._units = Columns(joined(frame, sums.labels, locate(self._units, sums.ids)))
        return (self._units._series if self.has(name) else super()._series)(name)


def _summarise(
    grouped: Grouped,
    skip: Column,
    keys: Mapping[str, Column],
    optional: tuple[str, ...],
    labels: Mapping[str, Column],
    numbers: Mapping[str, Column],
    longitude: str | None,
    raw: Columns,
) -> Pile:
    ids = {name: raw.native(column, name) for name, column in keys.items()}
    codes, size = id_codes(ids, optional)
    with np.errstate(all="ignore"):
        value = _values(grouped, raw)
        if skip is not None:
            value = replace(value, weight=np.where(skip_codes(raw, skip), 0, value.weight))
        used = value.weight > 0
        count = 1.0 if used.all() else used.astype(float)
        say = np.maximum(value.weight, _LAST_RESORT) if numbers else value.weight
        means = {
            name: _moments(say, full(raw.numbers(column, name).finite("a number"), raw))
            for name, column in numbers.items()
        }
        if longitude is not None and longitude in numbers:
            means[longitude] = Longitudes(
                means[longitude].weight, full(longitudes(raw, numbers[longitude]), raw)
            )
        native = {name: raw.native(column, name) for name, column in labels.items()}
        sums = UnitSums(ids, native, count, value, means, optional).pooled(codes, size)
    nameless = codes < 0
    not_binary = used & (value.mean != 0) & (value.mean != 1)
    counts = map(np.count_nonzero, (nameless, ~(used | nameless), not_binary & ~nameless))
    return Pile((sums,), Census(len(raw), *map(int, counts)))


def _values(grouped: Grouped, raw: Columns) -> Moments:
    values, family = raw.numbers(grouped.value, "value"), grouped.distribution
    values.finite("a value")
    low, high = family.range
    advice = "with a weight, each value is a rate: the count over that weight"
    values.within(low, high, f"is outside {low:g} to {high:g}, the range of {family.name} values; {advice}")
    weight = raw.numbers(1.0 if grouped.weight is None else grouped.weight, "weight").amount("a weight")
    return _moments(np.broadcast_to(weight, len(raw)), full(values.values, raw))


def _moments(weight: Array, values: Array) -> Moments:
    gaps = np.isnan(values) | np.isnan(weight)
    return Moments(np.where(gaps, 0, weight) if gaps.any() else weight, values)
