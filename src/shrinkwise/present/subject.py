"""A result, with the names that its rows and its numbers go by."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.observations.layout import Layout
from shrinkwise.present.facts import MOST_STUDIES, Facts
from shrinkwise.present.measure import Measure
from shrinkwise.present.names import (
    TextColumn,
    category_columns,
    group_columns,
    label_columns,
    shortened,
    unit_columns,
)
from shrinkwise.present.units import about_units
from shrinkwise.results.estimates import Estimates
from shrinkwise.results.review import Review
from shrinkwise.tables.columns import Column

LONGEST_NAME = 80
_MOST_CATEGORIES = 2
_MOST_RIVALS = 1000


@dataclass(frozen=True, eq=False)
class Subject:
    result: Estimates
    label: Column = None
    heading: Callable[[str], str] = str
    """What a column is called, if it was named in another way, as by its position in a file."""
    row_number: Callable[[int], int] = lambda place: place + 1
    """The number that the user knows a row by, which in a file counts the header and any titles."""

    def row_names(self, at: Codes) -> list[str]:
        return [f"row {self.row_number(place)}" for place in at.tolist()]

    @property
    def layout(self) -> Layout:
        assert self.result.table.layout is not None
        return self.result.table.layout

    def called(self, argument: Column, otherwise: str = "") -> str:
        """The column or columns that an argument names."""
        names = argument.split(", ") if isinstance(argument, str) else argument
        named = isinstance(names, tuple | list) and all(isinstance(each, str) for each in names)
        return ", ".join(map(self.heading, names)) if named else otherwise

    @cached_property
    def facts(self) -> Facts:
        result = self.result
        return Facts(result.fitted, Review.of(result), result.rows if len(result) <= MOST_STUDIES else None)

    @cached_property
    def measure(self) -> Measure:
        measure = Measure.of(self.layout.observed, self.result.settings, self.heading)
        units = self.result.table.units
        if not (units and (adjustment := units.as_given.adjustment)):
            return measure
        factors = self.called([each.name for each in adjustment.factors])
        return replace(measure, definition=f"{measure.definition}, adjusted for differences in {factors}")

    @property
    def notes(self) -> list[str]:
        """How raw rows were gathered into units."""
        units, variances = self.result.table.units, self.result.fitted.overall.variances
        return list(about_units(units, variances.variance if variances else np.nan)) if units else []

    @cached_property
    def sizes(self) -> Array | None:
        """Each row's sample size, trials or exposure, if the table has them."""
        rows = self.result.rows
        if self.result.settings.family.has_constant_variance:
            return rows.size
        with np.errstate(divide="ignore"):
            return 1 / rows.noise

    @cached_property
    def typical_se(self) -> float:
        """It sets the digits that are shown."""
        se = self.result.se[self.result.se > 0]
        return float(np.median(se)) if len(se) else np.nan

    @cached_property
    def labels(self) -> list[TextColumn]:
        """By default, units are named by their ids, and the rows of a series by their units and times."""
        result, units = self.result, self.result.table.units
        found = label_columns(result, units.unmatched.columns if units and self.label is None else self.label)
        if not found and (result.rows.time is not None or result.rows.area is not None):
            found = unit_columns(result)
        return self._unrepeated(found, [])

    @cached_property
    def groups(self) -> list[TextColumn]:
        return self._unrepeated(group_columns(self.result, self.called(self.layout.by, "group")), self.labels)

    @cached_property
    def categories(self) -> list[TextColumn]:
        """The first few, since they say much of why rows have different targets."""
        return self._unrepeated(category_columns(self.result), self.labels + self.groups)[:_MOST_CATEGORIES]

    def _unrepeated(self, columns: list[TextColumn], others: list[TextColumn]) -> list[TextColumn]:
        shown = {each.heading for each in others}
        found = (replace(each, heading=self.called(each.heading)) for each in columns)
        return [each for each in found if not shown.issuperset(each.heading.split(", "))]

    def names(self, at: Codes, width: int = LONGEST_NAME) -> list[str]:
        """A name for each of these rows, unlike each other's and, in a short table, unlike any row's."""
        rivals = np.arange(len(self.result)) if len(self.result) <= _MOST_RIVALS else np.unique(at)
        labels, groups = (_joined(each, rivals) for each in (self.labels, self.groups))
        numbers = self.row_names(rivals)
        labels = labels if self.labels else numbers
        groups = shortened(groups, max(width // 2, width - 3 - max(map(len, labels), default=0)))
        labels = shortened(labels, max(width - max(map(len, groups), default=0), 2 * width // 3))
        both = [f"{a} ({b})" if a and b else a or b for a, b in zip(labels, groups, strict=True)]
        counts = Counter(both)
        names = [
            f"{name} ({number})" if name and counts[name] > 1 else name or number
            for name, number in zip(both, numbers, strict=True)
        ]
        return [names[place] for place in np.searchsorted(rivals, at)]

    def in_prose(self, at: Codes) -> list[str]:
        """A name that is a number would be taken for a figure, so it follows its column's."""
        kind = self.labels[0].heading if self.labels else ""
        return [f"{kind} {name}" if re.match(r"-?[\d.]+($|,| \()", name) else name for name in self.names(at)]


def _joined(columns: list[TextColumn], at: Codes) -> list[str]:
    cells = [column.cells(at) for column in columns]
    return [", ".join(filter(None, (each[i] for each in cells))) for i in range(len(at))]
