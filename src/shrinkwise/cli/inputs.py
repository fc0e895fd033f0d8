"""Open the user's file for the columns that the options name."""

from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from shrinkwise.cli.progress import Progress
from shrinkwise.cli.sections import Given
from shrinkwise.errors import InputError
from shrinkwise.files import Batch, Columns, Table, open_table

# What each option's column must hold.
_MAIN_MEASURES = ("estimate", "ratio", "rate", "mean", "value", "biased", "truth")
_OTHER_MEASURES = (
    "se",
    "variance",
    "sd",
    "lower",
    "upper",
    "margin",
    "biased_se",
    "toward",
    "above",
    "below",
)
_MAIN_NUMBERS = ("successes", "count", "numeric_covariates", "total_over", "mean_over")
_OTHER_NUMBERS = ("n", "df", "trials", "exposure", "weight", "weights", "loss_weights", "error_covariance")
_LABELS = ("by", "within", "unit", "categories", "label")
# These may be given one number for all rows instead.
_COLUMN_OR_NUMBER = (*_OTHER_MEASURES, *_OTHER_NUMBERS)
# A column of the same name wins over these, or for --toward is an error.
_KEYWORDS = {"toward": ("fitted", "ols", "wls"), "total_over": ("all", "top"), "mean_over": ("all", "top")}


@dataclass(frozen=True)
class Input:
    table: Table
    progress: Progress

    def arguments(self, given: Given) -> Given:
        return arguments(given, self.table.places)

    def values(self) -> Iterator[pl.DataFrame]:
        """One pass over the named columns."""
        return (batch.values for batch in self.progress.track(self.table.named_batches(), "Reading"))

    def all_values(self) -> pl.DataFrame:
        return pl.concat(self.values())

    def batches(self) -> Iterator[Batch]:
        return self.progress.track(self.table.batches(), "Writing")

    def check_per(self, per: float | None, given: Given) -> None:
        """Rates and targets are read as so many per `per`, which a percentage is not."""
        for name in _named(given, (*_MAIN_MEASURES, *_OTHER_MEASURES)):
            if per not in (None, 1) and name in self.table.percentages:
                raise InputError(
                    f'column "{name}" has percent signs, so it is not per {per:g}; drop them, or --per'
                )


@contextmanager
def open_input(path: Path, given: Given, reading: Given, *, quiet: bool) -> Iterator[Input]:
    decimal = {"point": ".", "comma": ",", None: None}[reading.get("decimal")]
    with (
        open_table(path, _columns(given), **reading | {"decimal": decimal}) as table,
        Progress(shown=not (quiet or table.in_memory)) as progress,
    ):
        try:
            yield Input(table, progress)
        except InputError as error:
            if error.row is None:
                raise
            # The library counts the table's rows, but the user sees the file's.
            in_file = table.row_number(error.row - 1)
            raise InputError(str(error).replace(f"row {error.row}:", f"row {in_file}:", 1)) from None


def arguments(given: Given, columns: Container[str]) -> Given:
    """Turn options into Python arguments, once the table's `columns` tell a number from a name."""

    def argument(name: str, value: Any) -> Any:
        if isinstance(value, tuple) and name != "coefficients":
            several = [argument(name, each) for each in value]
            return several[0] if len(several) == 1 else several
        is_number = name in _COLUMN_OR_NUMBER and value not in columns and _is_number(value)
        return float(value) if is_number else value

    return {name: argument(name, value) for name, value in given.items()}


def _columns(given: Given) -> Columns:
    keywords = [given[option] for option, words in _KEYWORDS.items() if given.get(option) in words]
    return Columns(
        measures=_named(given, (*_MAIN_MEASURES, *_OTHER_MEASURES)),
        numbers=_named(given, (*_MAIN_NUMBERS, *_OTHER_NUMBERS)),
        labels=_named(given, _LABELS),
        covariates=_named(given, ["covariates"]),
        optional=[*keywords, *filter(_is_number, _named(given, _COLUMN_OR_NUMBER))],
    )


def _named(given: Given, options: Iterable[str]) -> list[str]:
    values = (given.get(option) for option in options)
    listed = (each for value in values for each in (value if isinstance(value, tuple | list) else [value]))
    return [each for each in listed if isinstance(each, str)]


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
