"""Which columns of the raw rows must be carried to their units, because another argument needs them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from shrinkwise.errors import unknown
from shrinkwise.observations.layout import Layout
from shrinkwise.tables.columns import Column, Columns
from shrinkwise.tables.frames import as_frame

_LABELS = ("categories", "within", "by")


@dataclass
class Carried:
    """`renamed` holds the arguments that were arrays, now as the names of columns of the units."""

    raw: Columns
    units: Columns
    labels: dict[str, Column] = field(default_factory=dict)
    numbers: dict[str, Column] = field(default_factory=dict)
    renamed: dict[str, Any] = field(default_factory=dict)

    def find(self, layout: Layout) -> None:
        for part in (
            each.name for each in fields(layout) if each.name not in ("observed", "categories", "dates")
        ):
            argument = getattr(layout, part)
            if not (part == "toward" and isinstance(argument, str) and argument in ("fitted", "ols", "wls")):
                self._argument(part, argument)
        for name in [layout.categories] if isinstance(layout.categories, str) else layout.categories or ():
            if name in self.numbers:
                self.labels[name] = self.numbers.pop(name)
            elif name not in self.labels and not isinstance(layout.covariates, Mapping):
                self._argument("categories", name)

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
