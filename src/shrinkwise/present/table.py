"""Some rows of a result as the cells of a table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.families import NormalFamily
from shrinkwise.present.names import shortened
from shrinkwise.present.subject import LONGEST_NAME, Subject
from shrinkwise.results.digits import written
from shrinkwise.results.estimates import some_rows

_LONGEST_HEADING = 40


@dataclass(frozen=True)
class Field:
    """A column of a listing."""

    heading: str
    texts: list[str]
    keys: list[float] | None = None
    """The numbers that it is sorted by; None for text."""
    role: str = "number"

    @property
    def short_heading(self) -> str:
        return shortened([self.heading], _LONGEST_HEADING)[0]


@dataclass(frozen=True)
class Figures:
    """The numbers of the rows `at` some positions, each with as many digits as it deserves."""

    at: Codes
    raw: Field
    target: Field
    estimate: Field
    interval: Field
    lower: Array
    upper: Array
    precision: Field

    @staticmethod
    def of(subject: Subject, at: Codes) -> "Figures":
        result, shown = subject.result, some_rows(subject.result, at)
        # One rounding for the whole table keeps its columns aligned, unless a row needs more digits.
        se = np.where(result.se[at] == 0, 0, np.fmin(10 * result.se[at], subject.typical_se))
        return Figures(
            at,
            numbers("Raw figure", result.raw[at], se),
            numbers("Compared with", result.target[at], np.where(se > 0, se, subject.typical_se)),
            numbers("Estimate", result.estimate[at], se, "estimate"),
            spans("Likely range", shown.lower, shown.upper, se),
            shown.lower,
            shown.upper,
            _precision(subject, at),
        )


def numbers(heading: str, values: Array, se: Array, role: str = "number") -> Field:
    return Field(heading, list(map(written, values.tolist(), se.tolist())), values.tolist(), role)


def spans(heading: str, lower: Array, upper: Array, se: Array) -> Field:
    lows, highs = (numbers(heading, each, se).texts for each in (lower, upper))
    texts = [f"{low} to {high}" if low != high else low for low, high in zip(lows, highs, strict=True)]
    return Field(heading, texts, lower.tolist())


def _precision(subject: Subject, at: Codes) -> Field:
    """A row's sample size, or else the error that was stated for it."""
    result = subject.result
    if subject.sizes is not None:
        sizes = np.round(subject.sizes[at], 9)
        return numbers(
            subject.measure.size, sizes, np.where(np.isclose(sizes, sizes.round(), 1e-9), 99, sizes / 30)
        )
    se = np.sqrt(result.rows.noise[at])
    se[np.isinf(se)] = np.nan
    if not result.settings.scale.log:
        return numbers("Standard error", se, se)
    raw, factor = result.raw[at], np.exp(NormalFamily().quantile((1 + result.settings.level) / 2, 0, se**2))
    return spans("Raw range", raw / factor, raw * factor, raw * np.fmin(se, 0.3))


def name_fields(subject: Subject, at: Codes) -> list[Field]:
    """The labels and the groups. The first names the row, so is never empty. Numbers tell like rows apart."""
    fields = [
        Field(column.heading, shortened(column.cells(at), LONGEST_NAME), role=role)
        for columns, role in ((subject.labels, "name"), (subject.groups + subject.categories, "group"))
        for column in columns
    ]
    if not subject.labels:
        fields.insert(0, Field("Row", [""] * len(at), role="name"))
    rows = subject.row_names(at)
    first = [text or row for text, row in zip(fields[0].texts, rows, strict=True)]
    fields[0] = Field(fields[0].heading, first, role="name")
    if any(name.endswith(f"({row})") for name, row in zip(subject.names(at), rows, strict=True)):
        fields.append(Field("Row", [row.removeprefix("row ") for row in rows]))
    return fields


def status_fields(subject: Subject, at: Codes) -> list[Field]:
    """One, unless all these rows are ordinary."""
    if not subject.result.status_codes[at].any():
        return []
    statuses = some_rows(subject.result, at).status
    return [Field("Status", ["" if each == "ok" else each for each in statuses], role="status")]


def listing(subject: Subject, figures: Figures, *more: Sequence[Field]) -> list[Field]:
    shown = [figures.precision, figures.raw, figures.target, figures.estimate, figures.interval]
    if subject.facts.nothing_shrunk:
        shown.remove(figures.target)
    others = (field for fields in more for field in fields)
    filled = (each for each in shown if any(each.texts))
    return [*name_fields(subject, figures.at), *filled, *others, *status_fields(subject, figures.at)]
