"""Some rows of a result as the cells of a table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shrinkwise.core.arrays import Array, Codes
from shrinkwise.families import NormalFamily
from shrinkwise.models.status import Status
from shrinkwise.present.names import shortened
from shrinkwise.present.subject import LONGEST_NAME, Subject
from shrinkwise.results.digits import written

_LONGEST_HEADING = 40


@dataclass(frozen=True)
class Field:
    """A column of a table."""

    heading: str
    texts: list[str]
    keys: list[float] | None = None
    """The numbers that it is sorted by; None for text."""
    role: str = "number"

    @property
    def short_heading(self) -> str:
        return shortened([self.heading], _LONGEST_HEADING)[0]


def numbers(heading: str, values: Array, se: Array | float, role: str = "number") -> Field:
    digits = np.broadcast_to(se, len(values))
    return Field(heading, list(map(written, values.tolist(), digits.tolist())), values.tolist(), role)


def spans(heading: str, lower: Array, upper: Array, se: Array | float) -> Field:
    lows, highs = (numbers(heading, each, se).texts for each in (lower, upper))
    texts = [f"{low} to {high}" if low != high else low for low, high in zip(lows, highs, strict=True)]
    return Field(heading, texts, lower.tolist())


class Figures:
    """The numbers of the rows `at` some positions, each with as many digits as it deserves."""

    def __init__(self, subject: Subject, at: Codes) -> None:
        self.subject, self.at, result = subject, at, subject.result
        # One rounding for the whole table keeps its columns aligned, unless a row needs more digits.
        se = np.where(result.se[at] == 0, 0, np.fmin(10 * result.se[at], subject.typical_se))
        self.raw = numbers("Raw figure", result.raw[at], se)
        self.target = numbers("Compared with", result.target[at], np.where(se > 0, se, subject.typical_se))
        self.estimate = numbers("Estimate", result.estimate[at], se, "estimate")
        self.interval = spans("Likely range", result.lower[at], result.upper[at], se)
        self.precision = self._precision()

    def fields(self, answers: Sequence[Field] = (), *, target: bool = True) -> list[Field]:
        targets = [self.target] if target and self.subject.facts.shrunk else []
        figures = [self.precision, self.raw, *targets, self.estimate, self.interval]
        statuses = [Status(code).label if code else "" for code in self.subject.result.status_codes[self.at]]
        status = [Field("Status", statuses, role="status")] if any(statuses) else []
        return [*self._names(), *(each for each in figures if any(each.texts)), *answers, *status]

    def _precision(self) -> Field:
        """A row's sample size, or else the error that was stated for it."""
        result = self.subject.result
        rows, settings = result.rows[self.at], result.settings
        with np.errstate(divide="ignore"):
            sizes = rows.size if settings.family.has_constant_variance else 1 / rows.noise
        if sizes is not None:
            sizes = np.round(sizes, 9)
            is_whole = np.isclose(sizes, sizes.round(), 1e-9)
            return numbers(self.subject.measure.size, sizes, np.where(is_whole, 99, sizes / 30))
        se = np.sqrt(np.where(np.isinf(rows.noise), np.nan, rows.noise))
        if not settings.scale.log:
            return numbers("Standard error", se, se)
        raw, factor = result.raw[self.at], np.exp(NormalFamily().quantile((1 + settings.level) / 2, 0, se**2))
        return spans("Raw range", raw / factor, raw * factor, raw * np.fmin(se, 0.3))

    def _names(self) -> list[Field]:
        """The first names the row, so is never empty. Rows' numbers tell like ones apart."""
        subject, rows = self.subject, self.subject.row_names(self.at)
        labels = subject.labels or {"Row": subject.row_names}
        fields = [
            Field(heading, shortened(cells(self.at), LONGEST_NAME), role=role)
            for columns, role in ((labels, "name"), (subject.groups | subject.categories, "group"))
            for heading, cells in columns.items()
        ]
        fields[0].texts[:] = [text or row for text, row in zip(fields[0].texts, rows, strict=True)]
        if any(name.endswith(f"({row})") for name, row in zip(subject.names(self.at), rows, strict=True)):
            fields.append(Field("Row", [row.removeprefix("row ") for row in rows]))
        return fields
