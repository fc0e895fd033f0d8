"""Open the user's file, and any table of units, for the columns that the options name."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click
import polars as pl

import shrinkwise as sw
from shrinkwise.cli.observed import assumed_level
from shrinkwise.cli.pools import pooled
from shrinkwise.cli.progress import Progress
from shrinkwise.cli.roles import as_arguments, columns_named
from shrinkwise.cli.sections import Given
from shrinkwise.cli.totals import find_totals
from shrinkwise.cli.wording import with_file_rows
from shrinkwise.files import Batch, Columns, Table, open_table
from shrinkwise.files.cells import as_lines
from shrinkwise.files.parsing import SKIP, require_one_unit

_RAW_ROWS = ("value", "weight")
_MOST_NAMED = 5


@dataclass(frozen=True)
class Input:
    given: Given
    table: Table
    units: Table | None
    progress: Progress
    # The rows that pool others, as the file numbers them.
    totals: Collection[int] = ()

    @property
    def is_grouped(self) -> bool:
        return self.given.get("unit") is not None

    @property
    def output_rows(self) -> Table | None:
        """The table that has a row for each result, if there is one."""
        # Units without times are repeated for each period.
        over = self.given.get("over")
        has_rows = self.units and (over is None or over in self.units.places)
        return (self.units if has_rows else None) if self.is_grouped else self.table

    @property
    def notes(self) -> list[str]:
        assumed = (note for table in self._tables for note in table.notes)
        return [*self.omissions, *assumed, *assumed_level(self.given)]

    @property
    def omissions(self) -> Iterator[str]:
        for table, which in zip(self._tables, ("", " of the units"), strict=False):
            if table.left_out:
                yield f"Left out{which}, as not data: {_named(table.left_out)}."
        if self.totals:
            where = "" if self.is_grouped else " of the fit"
            rows = _named(dict.fromkeys(self.totals, ()))
            yield f"Left out{where}, as totals of other rows: {rows}. To fit them, give --keep-totals."

    @property
    def _tables(self) -> list[Table]:
        return [self.table, self.units] if self.units else [self.table]

    def arguments(self, given: Given) -> Given:
        arguments = as_arguments(given, [name for table in self._tables for name in table.places])
        if self.units and "units" in arguments:
            arguments["units"] = pl.concat(batch.values for batch in self.units.named_batches())
        return arguments

    def columns(self, given: Given) -> Given:
        """Give the arguments that say what part each column plays, the rows to skip among them."""
        skips = not self.is_grouped and (self.totals or self.table.has_bounds)
        return self.arguments(given) | ({"skip": SKIP} if skips else {})

    def data(self) -> Any:
        """The named columns, for a fit in memory. Raw rows are summed as they are read, so need no room."""
        return self.in_passes() if self.is_grouped else pl.concat(self._values())

    def in_passes(self) -> sw.Batches:
        return sw.Batches(self._values)

    def _values(self) -> Iterator[pl.DataFrame]:
        return (
            self._marked(batch).values for batch in self.progress.track(self.table.named_batches(), "Reading")
        )

    def batches(self, table: Table) -> Iterator[Batch]:
        return map(self._marked, self.progress.track(table.batches(), "Writing"))

    def _marked(self, batch: Batch) -> Batch:
        if self.is_grouped or not self.totals:
            return batch
        total = pl.when(batch.rows.is_in(list(self.totals))).then(pl.lit("total"))
        reason = total.otherwise(pl.col(SKIP) if self.table.has_bounds else None)
        return replace(batch, values=batch.values.with_columns(reason.alias(SKIP)))

    def surveyed(self, *, skip_totals: bool, keep_totals: bool) -> "Input":
        """Make the first pass, which finds the notes and the totals."""
        table = self.table
        batches = self.progress.track(
            table.named_batches() if self.is_grouped else table.batches(), "Checking"
        )
        found = find_totals(pooled(batches, table, {} if keep_totals else self.given))
        if found.possible and not skip_totals:
            cells = (batch.cells.filter(batch.rows.is_in(list(found.possible))) for batch in table.batches())
            lines = (line for each in cells for line in as_lines(each[:_MOST_NAMED, :_MOST_NAMED]))
            rows = dict.fromkeys(found.possible, ()) | dict(
                zip(sorted(found.possible)[:_MOST_NAMED], lines, strict=False)
            )
            raise sw.InputError(
                f"{_named(rows)} may be a total of other rows, or a unit whose numbers happen to add up so; "
                "give --skip-totals to leave such rows out of the fit, or --keep-totals to fit every row"
            )
        totals = found.certain | found.possible
        if self.is_grouped and totals:
            table.drop(totals)
        return replace(self, totals=totals)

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
    totals = {option: reading.pop(option, False) for option in ("skip_totals", "keep_totals")}
    if all(totals.values()):
        raise sw.InputError("--skip-totals and --keep-totals contradict each other; leave one out")
    columns, units = columns_named(given), None
    with ExitStack() as stack:
        if given.get("units"):
            try:
                units = stack.enter_context(
                    open_table(given["units"], _of_units(given), **reading | {"sheet": units_sheet})
                )
            except sw.InputError as error:
                raise sw.InputError(f'in "{given["units"]}": {error}') from None
            raw_only = columns_named(
                {option: given.get(option) for option in (*_RAW_ROWS, "unit", "over")}
            ).required
            columns = columns.without([name for name in units.places if name not in raw_only])
        table = stack.enter_context(open_table(path, columns, **reading))
        source = Input(
            given, table, units, stack.enter_context(Progress(shown=not (quiet or table.is_small)))
        )
        source.check_percentages(per)
        source = source.surveyed(**totals)
        for omission in source.omissions if quiet else ():
            click.echo(omission, err=True)
        try:
            yield source
        except sw.InputError as error:
            raise source.located(error) from None


def _named(rows: Mapping[int, Sequence[str]]) -> str:
    texts = {row: " ".join(" ".join(rows[row]).split()) for row in sorted(rows)[:_MOST_NAMED]}
    named = (
        f"row {row}" + f' ("{text[:40]}{"..." * (len(text) > 40)}")' * bool(text)
        for row, text in texts.items()
    )
    return ", ".join(named) + f" and {len(rows) - len(texts):,} more" * (len(rows) > len(texts))


def _of_units(given: Given) -> Columns:
    """A table of units must have the ids, and may have any column that describes a unit."""
    columns = columns_named({option: value for option, value in given.items() if option not in _RAW_ROWS})
    ids = columns_named({"unit": given["unit"]}).labels
    # A position is one in the table of raw rows.
    columns = columns.without([name for name in columns.required if name[:1] == "@" and name not in ids])
    return replace(
        columns, optional=[*columns.optional, *(name for name in columns.required if name not in ids)]
    )
