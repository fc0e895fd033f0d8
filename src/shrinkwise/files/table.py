"""Open a file of any format as a table that can be gone through again and again, a batch at a time."""

import re
import shutil
import sys
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from shrinkwise.atomic import is_stream
from shrinkwise.errors import InputError
from shrinkwise.files.header import likeness, locate
from shrinkwise.files.parsing import Parser, twin_labels
from shrinkwise.files.source import ROW, Columns, Source, positions
from shrinkwise.files.totals import possible_totals, without_total
from shrinkwise.files.writing import Layout

# A table up to this size is read once and kept, as a single batch.
MAX_KEPT_BYTES = 2**27
# Text is slow to parse, so up to this much of its parsed values is kept from pass to pass.
MAX_KEPT_VALUE_BYTES = 2**28


@dataclass(frozen=True)
class Batch:
    # Every column as the file has it, named by position.
    cells: pl.DataFrame
    # The columns that the user named, parsed.
    values: pl.DataFrame

    def __len__(self) -> int:
        return self.values.height


class Table:
    def __init__(self, source: Source, columns: Columns, decimal: str | None, missing: Sequence[str]) -> None:
        self._source = source
        self.header = source.header
        columns = columns.without([name for name in columns.optional if not likeness(self.header, [name])])
        source.places |= locate(self.header, columns.optional)
        self.places = source.places
        start, self.in_memory = _start(source)
        self._parser = Parser(start, self.places, columns, source.separator, decimal, missing)
        start, self._notes = without_total(start, self._parser.decimal) if self.in_memory else (start, [])
        self._row_numbers: dict[int, range | pl.Series] = {}
        first = self._batch(start)
        self._kept = [first] if self.in_memory else []
        self._kept_values = self._kept
        self.percent = self._parser.percent
        self._notes += twin_labels(first.values)
        if self.in_memory:
            self._notes += possible_totals(start, first.values)
        else:
            self._row_numbers.clear()

    @property
    def notes(self) -> list[str]:
        return [*self._source.notes, *self._notes, *self._parser.notes]

    def batches(self) -> Iterator[Batch]:
        """Go through every row with all its cells, to write them out again."""
        return iter(self._kept) if self._kept else map(self._batch, self._source.read())

    def named_batches(self) -> Iterator[Batch]:
        """Go through the same rows for their values alone, which is faster."""
        if self._kept_values:
            yield from self._kept_values
            return
        kept, size = [], 0.0
        for batch in map(self._batch, self._source.read_named()):
            yield batch
            size += _size(batch.values)
            kept.append(Batch(pl.DataFrame(), batch.values))
            if size > MAX_KEPT_VALUE_BYTES or not self._source.separator:
                kept.clear()
        self._kept_values = kept

    def typed_cells(self, batch: Batch) -> pl.DataFrame:
        """Give a batch's cells, with the parsed numbers in place of the text that they were read from."""
        numbers = batch.values.select(pl.col(pl.Float64)).get_columns() if self._source.separator else []
        return batch.cells.with_columns(column.alias(self.places[column.name]) for column in numbers)

    def row_number(self, index: int) -> int:
        """Say where in the file a row that has been read is: titles and empty rows were left out."""
        for numbers in self._row_numbers.values():
            if index < len(numbers):
                return numbers[index]
            index -= len(numbers)
        raise IndexError(index)

    def row_names(self) -> pl.Series:
        """Name every row that has been read by its number in the file."""
        spans = [pl.Series(each, dtype=pl.Int64) for each in self._row_numbers.values()]
        return "row " + pl.concat(spans).cast(pl.String)

    def layout(self, new_names: Sequence[str]) -> Layout:
        """Describe this table's cells with more columns after them."""
        untyped = positions(self.header) if self._source.separator else []
        return Layout([*self.header, *new_names], self.decimal, untyped)

    @property
    def decimal(self) -> str:
        return self._parser.decimal or "."

    def _batch(self, cells: pl.DataFrame) -> Batch:
        rows = cells[ROW]
        span = range(rows[0], rows[-1] + 1)
        self._row_numbers[span.start] = span if len(span) == len(rows) else rows
        return Batch(cells.drop(ROW), self._parser.parse(cells))


@contextmanager
def open_table(
    path: Path,
    columns: Columns,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    missing: Sequence[str] = (),
) -> Iterator[Table]:
    """Open a CSV, TSV, gzip, Parquet or xlsx file, a folder of Parquet files, or "-" for standard input."""
    with ExitStack() as stack:
        if path == Path("-") or is_stream(path):
            path = stack.enter_context(_spooled(path))
        yield Table(_source(path, columns.required, sheet, encoding), columns, decimal, missing)


def count_sheets(path: Path) -> int:
    """A file that is not a workbook has none."""
    if not zipfile.is_zipfile(path):
        return 0
    with zipfile.ZipFile(path) as archive:
        return sum(bool(re.fullmatch(r"xl/\w+sheets/[^/]+\.xml", name)) for name in archive.namelist())


def _source(path: Path, names: list[str], sheet: str | None, encoding: str | None) -> Source:
    """Go by the first bytes, since standard input has no extension and a file's may be wrong."""
    signature = b"PAR1"
    if not path.is_dir():
        with path.open("rb") as stream:
            signature = stream.read(4)
    # Each reader's library is loaded only for its own format.
    if signature in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        from shrinkwise.files.workbook import Workbook

        return Workbook(path, names, sheet)
    if sheet:
        raise InputError("--sheet is for workbooks, and this file is not one; leave it out")
    if signature == b"PAR1":
        from shrinkwise.files.parquet import Parquet

        return Parquet(path, names)
    from shrinkwise.files.delimited import Delimited

    return Delimited(path, names, encoding)


def _start(source: Source) -> tuple[pl.DataFrame, bool]:
    """Read as much as may be kept, and say whether that was everything."""
    parts: list[pl.DataFrame] = []
    size = 0.0
    for cells in source.read():
        if size > MAX_KEPT_BYTES:
            return pl.concat(parts), False
        if cells.height:
            parts.append(cells)
            size += _size(cells)
    if not parts:
        raise InputError("the table has a header but no rows")
    return pl.concat(parts), True


def _size(frame: pl.DataFrame) -> float:
    """Polars' estimate leaves out the 16 bytes that stand for each string."""
    return frame.estimated_size() + 16 * frame.height * frame.dtypes.count(pl.String())


@contextmanager
def _spooled(path: Path) -> Iterator[Path]:
    """Copy a pipe to disk, because fitting and then writing takes more than one pass."""
    with TemporaryDirectory(prefix="shrinkwise-") as folder, ExitStack() as stack:
        copy = Path(folder, "input")
        stream = sys.stdin.buffer if path == Path("-") else stack.enter_context(path.open("rb"))
        with copy.open("wb") as spool:
            shutil.copyfileobj(stream, spool)
        yield copy
