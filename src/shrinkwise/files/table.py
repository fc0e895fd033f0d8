"""Open a file of any format as a table that can be gone through again and again, a batch at a time."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from shrinkwise.atomic import is_stream
from shrinkwise.errors import InputError
from shrinkwise.files.oddities import totals_row, twin_labels
from shrinkwise.files.parsing import Parser
from shrinkwise.files.source import ROW, Columns, Source

# A table up to this size is read once and kept, as a single batch.
MAX_KEPT_BYTES = 2**26


@dataclass(frozen=True)
class Batch:
    # Every column as the file has it, named by position.
    cells: pl.DataFrame
    # The columns that the user named, parsed.
    values: pl.DataFrame
    # Each row's number in the file.
    rows: pl.Series


class Table:
    def __init__(self, source: Source, columns: Columns, decimal: str | None = None) -> None:
        self._source = source
        self.header = source.header
        start, self.in_memory = _start(source)
        self._parser = Parser(start, source.places, columns, source.separator, decimal)
        self.decimal = self._parser.decimal or "."
        self.places = source.places
        self.separator = source.separator
        first = self._batch(start)
        self.schema = first.values.schema
        self.notes = [*source.notes, *twin_labels(first.values), *self._parser.notes]
        if self.in_memory:
            self.notes += totals_row(start, first.values)
        self._kept = [first] if self.in_memory else []

    def batches(self) -> Iterator[Batch]:
        """Go through every row with all its cells, to write them out again."""
        return iter(self._kept) if self.in_memory else map(self._batch, self._source.read())

    def named_batches(self) -> Iterator[Batch]:
        """Go through the same rows for their values alone, which some formats can read faster."""
        return iter(self._kept) if self.in_memory else map(self._batch, self._source.read_named())

    def _batch(self, cells: pl.DataFrame) -> Batch:
        return Batch(cells.drop(ROW), self._parser.parse(cells), cells[ROW])


@contextmanager
def open_table(
    path: Path,
    columns: Columns,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
) -> Iterator[Table]:
    """Open a CSV, TSV, gzip, Parquet or xlsx file, a folder of Parquet files, or "-" for standard input."""
    with ExitStack() as stack:
        if path == Path("-") or is_stream(path):
            path = stack.enter_context(_spooled(path))
        yield Table(_source(path, columns.names, sheet, encoding), columns, decimal)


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
            size += cells.estimated_size()
    if not parts:
        raise InputError("the table has a header but no rows")
    return pl.concat(parts), True


@contextmanager
def _spooled(path: Path) -> Iterator[Path]:
    """Copy a pipe to disk, because fitting and then writing takes more than one pass."""
    with TemporaryDirectory(prefix="shrinkwise-") as folder, ExitStack() as stack:
        copy = Path(folder, "input")
        stream = sys.stdin.buffer if path == Path("-") else stack.enter_context(path.open("rb"))
        with copy.open("wb") as spool:
            shutil.copyfileobj(stream, spool)
        yield copy
