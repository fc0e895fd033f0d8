"""Open the user's file, and any table of units, for the columns that the options name."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import click
import polars as pl

import shrinkwise as sw
from shrinkwise.cli.arguments import as_arguments, columns_named, observed_from
from shrinkwise.cli.failures import with_file_rows
from shrinkwise.cli.options import OBSERVED, READING
from shrinkwise.cli.pools import pooled
from shrinkwise.cli.sections import Given, flag_of, picked
from shrinkwise.cli.totals import find_totals
from shrinkwise.errors import InputError, quoted
from shrinkwise.files import Batch, FileTable, Role, Roles, open_table
from shrinkwise.files.cells import as_lines
from shrinkwise.files.parsing import SKIP, require_one_unit
from shrinkwise.observations.base import Observed
from shrinkwise.observations.places import as_place

_RAW_ROWS = ("value", "weight")
_MOST_NAMED = 5


@contextmanager
def open_input(given: Given, settled: Roles | None = None) -> Iterator["Input"]:
    """`settled` says what some of the columns hold, if that is not for the file to decide."""
    with ExitStack() as stack:
        source = Input(given, columns_named(given) | (settled or {}), stack)
        for omission in source.omissions if given.get("quiet") else ():
            click.echo(omission, err=True)
        try:
            yield source
        except InputError as error:
            about_raw_rows = any(f'column "{given.get(key)}"' in str(error) for key in _RAW_ROWS)
            table = source.table if about_raw_rows else source.output_rows
            table = source.units if str(error).startswith("the table of units") else table
            raise InputError(with_file_rows(str(error), table if error.row else None)) from None


class Input:
    def __init__(self, given: Given, columns: Roles, stack: ExitStack) -> None:
        if given.get("skip_totals") and given.get("keep_totals"):
            raise InputError("--skip-totals and --keep-totals contradict each other; leave one out")
        self._given, self._stack, self.is_grouped = given, stack, given.get("unit") is not None
        self._length: int | None = None
        reading = picked(given, READING.without("units_sheet", "skip_totals", "keep_totals"))
        self.units = None
        if path := given.get("units"):
            with _inside(path):
                sheet = {"sheet": given.get("units_sheet")}
                self.units = stack.enter_context(open_table(path, _of_units(given), **reading | sheet))
            raw_only = columns_named({key: given.get(key) for key in (*_RAW_ROWS, "unit", "over")})
            taken = self.units.places.keys() - raw_only.keys()
            columns = {name: role for name, role in columns.items() if name not in taken}
        self.table = stack.enter_context(open_table(given["file"], columns, **reading))
        self._tables = [self.table, self.units] if self.units else [self.table]
        self._check_percentages()
        self._totals = self._found_totals()
        if self.is_grouped and self._totals:
            self.table.drop(self._totals)

    @property
    def output_rows(self) -> FileTable | None:
        """The table that has a row for each result, if there is one."""
        # Units without times are repeated for each period.
        over = self._given.get("over")
        has_rows = self.units and (over is None or over in self.units.places)
        return (self.units if has_rows else None) if self.is_grouped else self.table

    @property
    def notes(self) -> list[str]:
        notes = [*self.omissions, *(note for table in self._tables for note in table.notes)]
        # Surveys differ in the level of their margins, and nothing in the file tells it.
        level = self._given.get("input_level") or self._given.get("level") or 0.95
        for key, stated in (("lower", "limits"), ("margin", "margins")):
            if self._given.get(key) is not None:
                notes.append(f"The {stated} were read as {level * 100:g}% ones (--input-level).")
        return notes

    @property
    def omissions(self) -> Iterator[str]:
        for table, which in zip(self._tables, ("", " of the units"), strict=False):
            if table.left_out:
                yield f"Left out{which}, as not data: {_named(table.left_out)}."
        if self._totals:
            where, rows = "" if self.is_grouped else " of the fit", _named(dict.fromkeys(self._totals, ()))
            yield f"Left out{where}, as totals of other rows: {rows}. To fit them, give --keep-totals."

    @property
    def observed(self) -> Observed:
        return observed_from(self.arguments(picked(self._given, *OBSERVED)))

    def arguments(self, given: Given) -> Given:
        arguments = as_arguments(given, [name for table in self._tables for name in table.places])
        if self.units and "units" in arguments:
            arguments["units"] = pl.concat(batch.values for batch in self.units.named_batches())
        return arguments

    def columns(self, given: Given) -> Given:
        """Give the arguments that say what part each column plays, the rows to skip among them."""
        skips = not self.is_grouped and (self._totals or self.table.has_bounds)
        return self.arguments(given) | ({"skip": SKIP} if skips else {})

    def data(self) -> pl.DataFrame | sw.Batches:
        """The named columns, for a fit in memory. Raw rows are summed as they are read, so need no room."""
        return self.in_passes() if self.is_grouped else pl.concat(self.in_passes().read())

    def in_passes(self) -> sw.Batches:
        return sw.Batches(
            lambda: (each.values for each in self.marked(self.table.named_batches(), "Reading"))
        )

    def marked(self, batches: Iterable[Batch], action: str) -> Iterator[Batch]:
        """Go through a table's batches, with its totals among the rows to skip."""
        for batch in self._tracked(batches, action):
            if self._totals and not self.is_grouped:
                total = pl.when(batch.rows.is_in(list(self._totals))).then(pl.lit("total"))
                reason = total.otherwise(pl.col(SKIP) if self.table.has_bounds else None)
                batch = replace(batch, values=batch.values.with_columns(reason.alias(SKIP)))
            yield batch

    def _tracked(self, batches: Iterable[Batch], action: str) -> Iterator[Batch]:
        """Show a terminal the progress of a pass. The bar is cleared before any message."""
        if self._given.get("quiet") or self.table.is_small or not sys.stderr.isatty():
            yield from batches
            return
        from tqdm import tqdm

        bar = tqdm(desc=action, total=self._length, unit=" rows", unit_scale=True, leave=False)
        with self._stack.enter_context(bar):
            for batch in batches:
                yield batch
                bar.update(len(batch.rows))
            self._length = bar.n

    def _found_totals(self) -> set[int]:
        """Make the first pass, which also finds the notes."""
        table, given = self.table, {} if self._given.get("keep_totals") else self._given
        batches = self._tracked(table.named_batches() if self.is_grouped else table.batches(), "Checking")
        certain, possible = find_totals(pooled(batches, table, given))
        if possible and not given.get("skip_totals"):
            cells = (batch.cells.filter(batch.rows.is_in(list(possible))) for batch in table.batches())
            lines = (line for each in cells for line in as_lines(each[:_MOST_NAMED, :_MOST_NAMED]))
            rows = dict(zip_longest(sorted(possible), islice(lines, _MOST_NAMED), fillvalue=()))
            raise InputError(
                f"{_named(rows)} may be a total of other rows, or a unit whose numbers happen to add up so; "
                "give --skip-totals to leave such rows out of the fit, or --keep-totals to fit every row"
            )
        return certain | possible

    def _check_percentages(self) -> None:
        percent = {name: signed for table in self._tables for name, signed in table.percent.items()}
        require_one_unit(percent)
        # Rates and targets are read as so many per `per`, and a percentage is a fraction already.
        per = self._given.get("per", 1)
        for name in filter(percent.get, percent) if per != 1 else ():
            raise InputError(f'column "{name}" has percent signs, so is not per {per:g}; drop them, or --per')


def with_near(given: Given) -> Given:
    """Put the argument `near` in place of whichever option gave it."""
    if len(flags := [flag_of(key) for key in ("near", "lat_lon", "neighbours") if key in given]) > 1:
        raise InputError(f"{' and '.join(flags)} each say where the rows are; give only one")
    if "near" in given:
        if len(set(given["near"])) < 2:
            raise InputError("--near needs two different columns of coordinates")
        given["near"] = as_place(given["near"])
    if "lat_lon" in given:
        given["near"] = sw.LatLon(*given.pop("lat_lon"))
    if "neighbours" in given:
        given["near"] = _neighbours(*given.pop("neighbours"))
    return given | ({"near": sw.Neighbours(given["area"])} if "area" in given else {})


def _neighbours(area: str, path: Path) -> sw.Neighbours:
    with _inside(path), open_table(path, {"@1": Role.LABEL, "@2": Role.LABEL}) as table:
        if len(table.header) != 2:
            raise InputError("give just two columns, with the ids of two neighbours in each row")
        pairs = pl.concat(batch.values for batch in table.named_batches())
        if any(column.cast(pl.String).is_in(table.header).any() for column in pairs):
            raise InputError(
                f"the header, {quoted(table.header)}, looks like a pair of neighbours; "
                "start the file with names for its two columns, such as area,neighbour"
            )
    return sw.Neighbours(area, pairs)


@contextmanager
def _inside(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f'in "{path}": {error}') from None


def _named(rows: Mapping[Any, Sequence[str]]) -> str:
    named = []
    for row in sorted(rows)[:_MOST_NAMED]:
        text = " ".join(" ".join(rows[row]).split())
        named.append(f'row {row} ("{text[:40]}{"..." * (len(text) > 40)}")' if text else f"row {row}")
    return ", ".join(named) + f" and {len(rows) - len(named):,} more" * (len(rows) > len(named))


def _of_units(given: Given) -> Roles:
    """A table of units must have the ids, and may have any column that describes a unit."""
    columns = columns_named({key: value for key, value in given.items() if key not in _RAW_ROWS})
    # A position is one in the table of raw rows.
    others = {name: role | Role.OPTIONAL for name, role in columns.items() if name[:1] != "@"}
    return others | {name: columns[name] for name in columns_named({"unit": given["unit"]})}
