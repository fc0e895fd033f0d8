"""Open the user's file, and any table of units, for the columns that the options name."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

import shrinkwise as sw
from shrinkwise.cli.observed import assumed_level
from shrinkwise.cli.progress import Progress
from shrinkwise.cli.roles import as_arguments, columns_named
from shrinkwise.cli.sections import Given
from shrinkwise.cli.wording import with_file_rows
from shrinkwise.files import Batch, Columns, Table, open_table, require_one_unit

_RAW_ROWS = ("value", "weight")


@dataclass(frozen=True)
class Input:
    given: Given
    table: Table
    units: Table | None
    progress: Progress

    @property
    def is_grouped(self) -> bool:
        return self.given.get("unit") is not None

    @property
    def output_rows(self) -> Table | None:
        """The table that has a row for each result, if there is one."""
        return self.units if self.is_grouped else self.table

    @property
    def notes(self) -> list[str]:
        return [*(note for table in self._tables for note in table.notes), *assumed_level(self.given)]

    @property
    def _tables(self) -> list[Table]:
        return [self.table, self.units] if self.units else [self.table]

    def arguments(self, given: Given) -> Given:
        arguments = as_arguments(given, [name for table in self._tables for name in table.places])
        if self.units and "units" in arguments:
            arguments["units"] = pl.concat(batch.values for batch in self.units.named_batches())
        return arguments

    def data(self) -> Any:
        """The named columns, for a fit in memory. Raw rows are summed as they are read, so need no room."""
        return self.in_passes() if self.is_grouped else pl.concat(self._values())

    def in_passes(self) -> sw.Batches:
        return sw.Batches(self._values)

    def _values(self) -> Iterator[pl.DataFrame]:
        return (batch.values for batch in self.progress.track(self.table.named_batches(), "Reading"))

    def batches(self, table: Table) -> Iterator[Batch]:
        return self.progress.track(table.batches(), "Writing")

    def check_percentages(self, per: float | None) -> None:
        percent = {name: signed for table in self._tables for name, signed in table.percent.items()}
        require_one_unit(percent)
        for name in filter(percent.get, percent):
            # Rates and targets are read as so many per `per`, and a percentage is a fraction already.
            if per not in (None, 1):
                raise sw.InputError(
                    f'column "{name}" has percent signs, so is not per {per:g}; drop them, or --per'
                )

    def located(self, error: sw.InputError) -> sw.InputError:
        if error.row is None:
            return error
        about_raw_rows = any(f'column "{self.given.get(option)}"' in str(error) for option in _RAW_ROWS)
        return sw.InputError(with_file_rows(str(error), self.table if about_raw_rows else self.output_rows))


@contextmanager
def open_input(
    path: Path, given: Given, reading: Given, *, quiet: bool, per: float | None = None
) -> Iterator[Input]:
    reading = reading | {"decimal": {"point": ".", "comma": ",", None: None}[reading.get("decimal")]}
    units_sheet = reading.pop("units_sheet", None)
    columns, units = columns_named(given), None
    with ExitStack() as stack:
        if given.get("units"):
            try:
                units = stack.enter_context(
                    open_table(given["units"], _of_units(given), **reading | {"sheet": units_sheet})
                )
            except sw.InputError as error:
                raise sw.InputError(f'in "{given["units"]}": {error}') from None
            raw_only = columns_named({option: given.get(option) for option in (*_RAW_ROWS, "unit")}).required
            columns = columns.without([name for name in units.places if name not in raw_only])
        table = stack.enter_context(open_table(path, columns, **reading))
        source = Input(
            given, table, units, stack.enter_context(Progress(shown=not (quiet or table.in_memory)))
        )
        source.check_percentages(per)
        try:
            yield source
        except sw.InputError as error:
            raise source.located(error) from None


def _of_units(given: Given) -> Columns:
    """A table of units must have the ids, and may have any column that describes a unit."""
    columns = columns_named({option: value for option, value in given.items() if option not in _RAW_ROWS})
    ids = columns_named({"unit": given["unit"]}).labels
    return replace(
        columns, optional=[*columns.optional, *(name for name in columns.required if name not in ids)]
    )
