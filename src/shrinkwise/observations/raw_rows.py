"""Raw rows, wherever they are: which of their columns the units need, and the sums of those."""

from collections.abc import Mapping, Sized
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from shrinkwise.errors import InputError, unknown
from shrinkwise.observations.arguments import named_columns, names_in
from shrinkwise.observations.grouped import Grouped
from shrinkwise.observations.layout import PARTS, Layout, skip_codes
from shrinkwise.observations.places import LatLon, Neighbours, longitudes
from shrinkwise.observations.unit_sums import Longitudes, Moments, Pile, UnitSums
from shrinkwise.tables.columns import Column, Columns
from shrinkwise.tables.sources import Source

_LABELS = ("within", "by", "area")
# A row with no value sets its unit's covariates only if no other row does.
_LAST_RESORT = 1e-100


@dataclass
class RawRows:
    """Raw rows in memory, or a sample of those in `source`, and their columns by the names they get."""

    columns: Columns
    source: Source | None
    grouped: Grouped
    unit: dict[str, Column]
    period: dict[str, Column] = field(default_factory=dict)
    factors: dict[str, Column] = field(default_factory=dict)
    """They may vary within a unit, whereas `labels` must not, and `numbers` are averaged."""
    labels: dict[str, Column] = field(default_factory=dict)
    numbers: dict[str, Column] = field(default_factory=dict)
    skip: Column = None
    longitude: str | None = None
    """Which of `numbers` is one, if any is."""

    def __getstate__(self) -> dict[str, Any]:
        """A result may be pickled, though the connection or the reader that its rows came from can't."""
        return vars(self) | ({"columns": Columns(), "source": None} if self.source else {})

    def sums(self) -> tuple[UnitSums, dict[str, int]]:
        """The sums of the rows that share their unit, period and factors; and some counts of rows."""
        found = self._sums(self.columns) if self.source is None else self.source.scan(self._sums)
        if found is None or not found[1]["rows"]:
            raise InputError("the table has no rows")
        return found[0].pooled(), found[1]

    @np.errstate(all="ignore")
    def _sums(self, piece: Columns) -> tuple[Pile, dict[str, int]]:
        keys, value = self.unit | self.period, self._values(piece)
        ids = {name: piece.native(column, name) for name, column in (keys | self.factors).items()}
        labels = {
            name: piece.native(column, name) for name, column in self.labels.items() if name not in keys
        }
        numbers = {
            name: self._numbers(piece, name, value) for name in self.numbers if name not in keys | labels
        }
        rows = UnitSums(ids, labels, value, numbers, ids.keys() - self.unit)
        unit, first = rows.units()
        sums, named = rows.pooled(unit, first), int(np.count_nonzero(unit >= 0))
        not_binary = (value.weight > 0) & (unit >= 0) & (value.mean != 0) & (value.mean != 1)
        return Pile((sums,)), {
            "rows": len(rows),
            "without unit": len(rows) - named,
            "without value": named - int(sums.value.count.sum()),
            "not binary": int(np.count_nonzero(not_binary)),
        }

    def _values(self, piece: Columns) -> Moments:
        values, family = piece.numbers(self.grouped.value, "value"), self.grouped.distribution
        values.finite("a value")
        low, high = family.range
        advice = "with a weight, each value is a rate: the count over that weight"
        values.within(
            low, high, f"is outside {low:g} to {high:g}, the range of {family.name} values; {advice}"
        )
        weight = piece.numbers(1.0 if self.grouped.weight is None else self.grouped.weight, "weight")
        weights = np.broadcast_to(weight.amount("a weight"), len(piece))
        if self.skip is not None:
            weights = np.where(skip_codes(piece, self.skip), 0, weights)
        return Moments.of(values.values, weights)

    def _numbers(self, piece: Columns, name: str, value: Moments) -> Moments:
        weight = np.maximum(value.weight, _LAST_RESORT)
        if name == self.longitude:
            return Longitudes.of(longitudes(piece, self.numbers[name]), weight)
        return Moments.of(piece.numbers(self.numbers[name], name).finite("a number"), weight)


@dataclass(frozen=True)
class Carrier:
    """Notes in `raw` each column that an argument needs of it, and that the table of `units` lacks."""

    raw: RawRows
    units: Columns
    categories: tuple[str, ...]

    def layout(self, given: Layout) -> Layout:
        """`given`, with each array of the raw rows replaced by the name of its column among the units."""
        raw, renamed = self.raw, dict[str, Any]()
        if self._is_raw(given.over):
            renamed["over"] = given.over if isinstance(given.over, str) else "time"
            raw.period[renamed["over"]] = given.over
        if self._is_raw(given.skip) and not (isinstance(given.skip, str) and self.units.has(given.skip)):
            raw.skip, renamed["skip"] = given.skip, None
        if given.near:
            part = "area" if isinstance(given.near, Neighbours) else "near"
            near = renamed["near"] = given.near.with_columns(partial(self._column, part))
            raw.longitude = near.lon if isinstance(near, LatLon) and isinstance(near.lon, str) else None
        if isinstance(given.toward, str) and given.toward in ("fitted", "ols", "wls"):
            renamed["toward"] = given.toward
        for part in PARTS:
            if part not in (*renamed, "categories"):
                renamed[part] = self._argument(part, getattr(given, part))
        for name in self.categories:
            if name not in names_in(renamed["covariates"]):
                self._column("categories", name, name)
        return replace(given, **renamed)

    def _argument(self, part: str, argument: Any) -> Any:
        if part == "covariates" and named_columns(argument) is None and self._is_raw(argument):
            matrix = self.raw.columns.matrix(argument, part)
            argument = {f"x{j + 1}": column for j, column in enumerate(matrix.T)}
        if isinstance(argument, Mapping) or hasattr(argument, "columns"):
            several = named_columns(argument) or {}
            return {name: self._column(part, name, each) for name, each in several.items()}
        if isinstance(argument, list | tuple) and self._lists_columns(part, argument):
            return [self._column(part, f"{part}{j + 1}", each) for j, each in enumerate(argument)]
        return self._column(part, part, argument)

    def _column(self, part: str, name: str, column: Column) -> Column:
        raw, is_label = self.raw, part in _LABELS or name in self.categories
        if isinstance(column, str):
            if self.units.has(column):
                return column
            if (known := raw.columns.names | self.units.names) and column not in known:
                raise unknown("column", column, known)
            name, is_label = column, is_label or column in self.categories
        elif not self._is_raw(column):
            return column
        is_label = is_label or (part == "covariates" and raw.columns.is_text(column))
        (raw.factors if part == "factors" else raw.labels if is_label else raw.numbers)[name] = column
        return name

    def _lists_columns(self, part: str, argument: list[Any] | tuple[Any, ...]) -> bool:
        """Tell a list of columns from a list with a value for each row or unit."""
        if part not in _LABELS:
            return any(isinstance(each, Sized) for each in argument)
        names = self.raw.columns.names | self.units.names
        known = [isinstance(each, str) and each in names for each in argument]
        return all(known) or ((any(known) or len(argument) == 1) and not self._is_raw(argument))

    def _is_raw(self, column: Column) -> bool:
        """An array as long as the table of units belongs to that table."""
        if isinstance(column, str):
            return self.raw.columns.has(column)
        if not isinstance(column, Sized) or getattr(column, "ndim", 1) == 0:
            return False
        fits_units = self.units.frame is not None and len(column) == len(self.units)
        return len(column) == len(self.raw.columns) and not fits_units
