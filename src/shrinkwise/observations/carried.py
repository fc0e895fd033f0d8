"""Which columns of the raw rows must be carried to their units, because another argument needs them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from shrinkwise.errors import unknown
from shrinkwise.observations.layout import PARTS, Layout
from shrinkwise.observations.places import LatLon, Neighbours
from shrinkwise.tables.columns import Column, Columns
from shrinkwise.tables.frames import as_frame

_LABELS = ("categories", "within", "by", "area")


@dataclass
class Carried:
    """`renamed` holds the arguments that were arrays, now as the names of columns of the units."""

    raw: Columns
    units: Columns
    labels: dict[str, Column] = field(default_factory=dict)
    numbers: dict[str, Column] = field(default_factory=dict)
    renamed: dict[str, Any] = field(default_factory=dict)
    factors: dict[str, Column] = field(default_factory=dict)
    """Those of the raw rows. They may vary within a unit."""
    period: dict[str, Column] = field(default_factory=dict)
    """The raw rows' times, if they have any."""
    skip: Column = None
    """Why raw rows are left out, if any are."""
    longitude: str | None = None
    """Which of `numbers` is one, if any is."""

    def find(self, layout: Layout) -> None:
        self._find_structure(layout)
        for part in [each for each in PARTS if each not in ("categories", *self.renamed)]:
            argument = getattr(layout, part)
            if not (part == "toward" and isinstance(argument, str) and argument in ("fitted", "ols", "wls")):
                self._argument(part, argument)
        for name in [layout.categories] if isinstance(layout.categories, str) else layout.categories or ():
            if name in self.numbers:
                self.labels[name] = self.numbers.pop(name)
            elif name not in self.labels and not isinstance(layout.covariates, Mapping):
                self._argument("categories", name)

    def _find_structure(self, layout: Layout) -> None:
        if self._is_raw(layout.over):
            name = layout.over if isinstance(layout.over, str) else "time"
            self.period[name], self.renamed["over"] = layout.over, name
        if layout.near:
            part = "area" if isinstance(layout.near, Neighbours) else "near"
            near = self.renamed["near"] = layout.near.with_columns(partial(self._array, part))
            if isinstance(near, LatLon) and isinstance(near.lon, str):
                self.longitude = near.lon
        if layout.factors is not None:
            given = layout.factor_columns(self.raw)
            for name, column in given.items():
                if isinstance(column, str) and (self.units.has(column) or not self.raw.has(column)):
                    self._named("factors", column)
                elif self._is_raw(column):
                    self.factors[name] = column
            self.renamed["factors"] = given | {name: name for name in self.factors}
        if self._is_raw(layout.skip) and not (isinstance(layout.skip, str) and self.units.has(layout.skip)):
            self.skip, self.renamed["skip"] = layout.skip, None

    def _is_raw(self, column: Column) -> bool:
        return self.raw.has(column) if isinstance(column, str) else self._has_raw_length(column)

    def _argument(self, part: str, argument: Any) -> None:
        if isinstance(argument, str):
            self._named(part, argument)
        elif self._are_names(part, argument):
            for name in argument:
                self._named(part, name)
        elif isinstance(argument, Mapping):
            self.renamed[part] = {name: self._array(part, name, each) for name, each in argument.items()}
        elif hasattr(argument, "columns"):
            self._argument(part, {each.name: each.to_native() for each in as_frame(argument).iter_columns()})
        elif part == "covariates" and self._has_raw_length(argument):
            matrix = self.raw.matrix(argument, part)
            self._argument(part, {f"x{j + 1}": column for j, column in enumerate(matrix.T)})
        elif self._has_raw_length(argument):
            self.renamed[part] = self._array(part, part, argument)

    def _named(self, part: str, name: str) -> None:
        if self.units.has(name):
            return
        frames = [each.frame for each in (self.raw, self.units) if each.frame is not None]
        if frames and not self.raw.has(name):
            raise unknown("column", name, dict.fromkeys(known for each in frames for known in each.columns))
        self._keep(part, name, name)

    def _array(self, part: str, name: str, column: Column) -> Column:
        if isinstance(column, str):
            self._named(part, column)
        elif self._has_raw_length(column):
            self._keep(part, name, column)
            return name
        return column

    def _keep(self, part: str, name: str, column: Column) -> None:
        is_category = part == "covariates" and self.raw.is_text(column)
        is_label = is_category or part in _LABELS or name in self.labels
        self.numbers.pop(name, None)
        (self.labels if is_label else self.numbers)[name] = column

    def _are_names(self, part: str, argument: Any) -> bool:
        """Tell a list of column names from a list with a label for each row or unit."""
        if not isinstance(argument, list | tuple) or not all(isinstance(each, str) for each in argument):
            return False
        known = [self.raw.has(each) or self.units.has(each) for each in argument]
        return (
            part not in _LABELS
            or len(argument) == 1
            or all(known)
            or (any(known) and not self._has_raw_length(argument))
        )

    def _has_raw_length(self, argument: Any) -> bool:
        """An array as long as the table of units belongs to that table."""
        if np.isscalar(argument) or not hasattr(argument, "__len__") or getattr(argument, "ndim", 1) == 0:
            return False
        fits_units = self.units.frame is not None and len(argument) == len(self.units)
        return len(argument) == len(self.raw) and not fits_units
