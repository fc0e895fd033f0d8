"""A result, with the names that its rows and its numbers go by."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from shrinkwise.core.arrays import Codes
from shrinkwise.diagnostics.review import Review
from shrinkwise.observations.base import one_number
from shrinkwise.observations.layout import Layout
from shrinkwise.present.facts import MOST_STUDIES, Facts
from shrinkwise.present.names import Namer, cells, shortened, time_cells
from shrinkwise.present.summary import about_units, summary
from shrinkwise.results.estimates import Estimates
from shrinkwise.tables.columns import Column

LONGEST_NAME = 80
_MOST_CATEGORIES = 2
_MOST_RIVALS = 1000
# The arguments of an observation that hold its value and its size, and their words for when they are arrays.
_VALUES = ("value", "estimate", "mean", "rate", "successes", "count")
_SIZES = ("trials", "exposure", "weight", "n")
_WORDS = {"estimate": "value", "count": "events", "n": "sample size", "": "sample size"}
# They take a pass over every group, and a notebook asks for a result's text and its table at once.
_FACTS: WeakKeyDictionary[Estimates, Facts] = WeakKeyDictionary()


class Measure(NamedTuple):
    """What a table's numbers are, in the words of its own columns."""

    name: str
    """Such as "deaths per 100,000 population"."""
    definition: str
    size: str
    """What a row's sample size counts."""
    plain: str
    """The name without the user's words, for where those can't be drawn."""


@dataclass(frozen=True, eq=False)
class Subject:
    result: Estimates
    label: Column = None
    heading: Callable[[str], str] = str
    """What a column is called, if it was named in another way, as by its position in a file."""
    row_number: Callable[[int], int] = lambda place: place + 1
    """The number that the user knows a row by, which in a file counts the header and any titles."""

    @property
    def layout(self) -> Layout:
        return self.result.table.layout

    @property
    def facts(self) -> Facts:
        if (result := self.result) not in _FACTS:
            rows = result.rows if len(result) <= MOST_STUDIES else None
            _FACTS[result] = Facts(result.fitted, Review.of(result), rows)
        return _FACTS[result]

    @property
    def text(self) -> str:
        """The summary. Rows are given by number, and units by their ids."""
        if not self.result.table.units:
            return summary(self.facts)
        text = summary(self.facts, lambda at: [f'"{name}"' for name in Subject(self.result).names(at)])
        return "\n".join([text, *about_units(self.result)])

    def called(self, argument: Column, otherwise: str = "") -> str:
        """The column or columns that an argument names."""
        names = argument.split(", ") if isinstance(argument, str) else argument
        named = isinstance(names, tuple | list) and all(isinstance(each, str) for each in names)
        return ", ".join(map(self.heading, names)) if named else otherwise

    @cached_property
    def measure(self) -> Measure:
        observed, settings = getattr(self.layout.observed, "like", self.layout.observed), self.result.settings
        given = {name: each for name, each in vars(observed).items() if each is not None}
        kind, size_kind = (next((each for each in kinds if each in given), "") for kinds in (_VALUES, _SIZES))
        value, size = (
            self.heading(given[each]) if isinstance(given.get(each), str) else _WORDS.get(each, each)
            for each in (kind, size_kind)
        )
        many = f"{settings.scale.per:,.12g}" if settings.scale.per != 1 else ""
        per = many and f" per {many}"
        plain = f"Rate{per}" if settings.is_rate else "Value"
        if kind == "value":
            name = f"{value}{per or ' rate'}" if settings.is_rate else f"mean {value}"
            definition = f"the mean of {value} over its records{size_kind and ', weighted by ' + size}"
            definition += per and f",{per}"
            if adjustment := self.layout.adjustment:
                definition += f", adjusted for differences in {self.called(adjustment.names)}"
            return Measure(name, definition, size if size_kind else "records", plain)
        if settings.scale.log:
            name = "ratio" if value == "value" else f"{value} (ratio)"
            return Measure(
                name, "the ratio that was given for it, where 1 means no difference", size, "Ratio"
            )
        if kind not in ("successes", "count") or one_number(given[size_kind]) == 1:
            return Measure(value + per, "the one that was given for it", size, plain)
        unit = f"{many} {size}" if many else "trial" if size == "trials" else size
        definition = f"its {value} divided by its {size}{many and ', times ' + many}"
        return Measure(f"{value} per {unit}", definition, size, plain)

    @cached_property
    def typical_se(self) -> float:
        """It sets the digits that are shown."""
        se = self.result.se[self.result.se > 0]
        return float(np.median(se)) if len(se) else np.nan

    @cached_property
    def labels(self) -> dict[str, Namer]:
        """By default, units are named by their ids, and the rows of a series by their units and times."""
        rows, table = self.result.rows, self.result.table
        label = table.units.unmatched.columns if table.units and self.label is None else self.label
        if label is None:
            return {} if rows.time is None and rows.area is None else self._whose()
        columns = table.columns()
        return self._named((key, columns.native(key, "label")) for key in columns.keys(label))

    @cached_property
    def groups(self) -> dict[str, Namer]:
        rows = self.result.rows
        factors = zip(rows.factors.names, rows.factors.labels, strict=True) if rows.factors else ()
        found = self._named([(self.called(self.layout.by, "group"), rows.by), *factors]) | self._whose()
        return _unrepeated(found, self.labels)

    @cached_property
    def categories(self) -> dict[str, Namer]:
        """The first few, since they say much of why rows have different targets."""
        given = self.result.rows.covariates
        named = zip(given.names[given.numbers.shape[1] :], given.categories, strict=True) if given else ()
        found = _unrepeated(self._named(named), self.labels | self.groups)
        return dict(list(found.items())[:_MOST_CATEGORIES])

    def _whose(self) -> dict[str, Namer]:
        """What the fit knows of whose row each is, and of when."""
        rows, structure = self.result.rows, self.result.settings.structure
        if structure is None:
            return {}
        found = self._named([(structure.within, rows.within), (structure.near, rows.area)])
        if rows.time is not None:
            found[self.called(structure.over)] = partial(time_cells, rows.time, structure.dates)
        return found

    def _named(self, columns: Iterable[tuple[Column, Column]]) -> dict[str, Namer]:
        return {
            self.called(name) if isinstance(name, str) else "Name": partial(cells, column)
            for name, column in columns
            if column is not None
        }

    def row_names(self, at: Codes) -> list[str]:
        return [f"row {self.row_number(place)}" for place in at.tolist()]

    def names(self, at: Codes, width: int = LONGEST_NAME) -> list[str]:
        """A name for each of these rows, unlike each other's and, in a short table, unlike any row's."""
        rivals = np.arange(len(self.result)) if len(self.result) <= _MOST_RIVALS else np.unique(at)
        numbers, groups = self.row_names(rivals), _joined(self.groups, rivals)
        labels = _joined(self.labels, rivals) if self.labels else numbers
        groups = shortened(groups, max(width // 2, width - 3 - max(map(len, labels), default=0)))
        labels = shortened(labels, max(width - max(map(len, groups), default=0), 2 * width // 3))
        both = [f"{a} ({b})" if a and b else a or b for a, b in zip(labels, groups, strict=True)]
        counts = Counter(both)
        return [
            f"{both[row]} ({numbers[row]})"
            if both[row] and counts[both[row]] > 1
            else both[row] or numbers[row]
            for row in np.searchsorted(rivals, at)
        ]

    def in_prose(self, at: Codes) -> list[str]:
        """A name that is a number would be taken for a figure, so it follows its column's."""
        kind = next(iter(self.labels), "")
        return [f"{kind} {name}" if re.match(r"-?[\d.]+($|,| \()", name) else name for name in self.names(at)]


def _unrepeated(columns: dict[str, Namer], shown: dict[str, Namer]) -> dict[str, Namer]:
    return {heading: each for heading, each in columns.items() if set(heading.split(", ")) - shown.keys()}


def _joined(columns: dict[str, Namer], at: Codes) -> list[str]:
    texts = [column(at) for column in columns.values()]
    return [", ".join(filter(None, (each[i] for each in texts))) for i in range(len(at))]
