"""Open a file of any format as a table that can be gone through again and again, a batch at a time."""

import shutil
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from shrinkwise.atomic import is_stream
from shrinkwise.errors import InputError
from shrinkwise.files.cells import Batch, OutputSchema
from shrinkwise.files.delimited import Delimited
from shrinkwise.files.header import Reading, Roles, signature
from shrinkwise.files.parquet import Parquet
from shrinkwise.files.parsing import Parser, twin_labels
from shrinkwise.files.workbook import Workbook

# Each has a header, its files, notes on what it assumed, and `read` for its cells.
Reader = Delimited | Parquet | Workbook

# Up to this size the named columns are parsed once and kept, with the other cells if there is room.
MAX_KEPT_BYTES = 2**29
# About what a fit in memory holds for each row, besides the row's own values.
_FIT_BYTES = 64


class FileTable:
    def __init__(self, source: Reader) -> None:
        self._source, self._state, header = source, _state(source.files), source.header
        self.header, self.places, self.left_out = header.cells, header.places, header.left_out
        self._dropped: list[int] = []
        self._row_numbers: dict[int, range | pl.Series] = {}
        start, self.is_small = _start(self._read(), source.height)
        self._parser = parser = Parser(start.cells, header, source.separator)
        first = self._parsed(start)
        self.percent, self.has_bounds, self.decimal = parser.percent, parser.has_bounds, parser.decimal or "."
        self._notes = list(twin_labels(first.values))
        self._kept = [first] if self.is_small else []
        # Whether the named columns are few enough to be fitted there. Unless it is small, a pass must tell.
        self.in_memory = self.is_small

    @property
    def notes(self) -> list[str]:
        return [*self._source.notes, *self._notes, *self._parser.notes]

    def title(self, name: str) -> str:
        """Give the header's own words for a column that was named by its position."""
        return (name[:1] == "@" and name in self.places and self.header[int(self.places[name])]) or name

    def batches(self) -> Iterator[Batch]:
        """Go through every row with all its cells."""
        if self.is_small:
            return iter(self._kept)
        if not self._kept:
            return self._keeping(self._read())
        return (replace(new, values=old.values) for new, old in zip(self._read(), self._kept, strict=True))

    def named_batches(self) -> Iterator[Batch]:
        """Go through the same rows for their values alone, which is faster."""
        return iter(self._kept) if self._kept else self._keeping(self._read(set(self.places.values())))

    def drop(self, rows: Collection[int]) -> None:
        """Leave these rows out from now on."""
        self._dropped, self._kept, self.is_small = list(rows), [], False

    def typed_cells(self, batch: Batch) -> pl.DataFrame:
        """Give a batch's cells, with the parsed numbers in place of the text that they were read from."""
        # A bound has no number to stand for it.
        is_text = self._source.separator and not self.has_bounds
        numbers = batch.values.select(pl.col(pl.Float64)).get_columns() if is_text else []
        return batch.cells.with_columns(**{self.places[column.name]: column for column in numbers})

    def row_number(self, index: int) -> int:
        """Say where in the file a row that has been read is: titles and empty rows were left out."""
        for numbers in self._row_numbers.values():
            if index < len(numbers):
                return numbers[index]
            index -= len(numbers)
        raise IndexError(index)

    def schema(self, new_names: Sequence[str]) -> OutputSchema:
        """Describe this table's cells with more columns after them."""
        untyped = self._source.header.positions if self._source.separator else []
        return OutputSchema([*self.header, *new_names], self.decimal, untyped)

    def _read(self, places: Collection[str] = ()) -> Iterator[Batch]:
        try:
            for index, batch in enumerate(self._source.read(places)):
                self._require_unchanged()
                if self._dropped:
                    kept = ~batch.rows.is_in(self._dropped)
                    batch = Batch(batch.rows.filter(kept), batch.cells.filter(kept))
                rows = batch.rows
                span = range(rows[0], rows[-1] + 1) if len(rows) else range(0)
                self._row_numbers[index] = span if len(span) == len(rows) else rows
                if span:
                    yield batch
        except InputError:
            self._require_unchanged()
            raise
        self._require_unchanged()

    def _require_unchanged(self) -> None:
        if _state(self._source.files) != self._state:
            raise InputError("the input changed while it was being read; run again once it is complete")

    def _keeping(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        kept, size, rows = [], 0.0, 0
        for batch in map(self._parsed, batches):
            yield batch
            size, rows = size + _size(batch.values), rows + len(batch.rows)
            kept.append(replace(batch, cells=pl.DataFrame()))
            # Parquet is as fast to read again, so it is kept only to be fitted in memory.
            if max(size, self._source.height * (size / rows + _FIT_BYTES)) > MAX_KEPT_BYTES:
                kept.clear()
        self._kept = kept if sum(len(each.rows) for each in kept) == rows else []
        self.in_memory = size + rows * _FIT_BYTES <= MAX_KEPT_BYTES

    def _parsed(self, batch: Batch) -> Batch:
        return replace(batch, values=self._parser.parse(batch.rows, batch.cells))


@contextmanager
def open_table(path: Path, columns: Roles, **options: Any) -> Iterator[FileTable]:
    """Open a CSV, TSV, gzip, Parquet or xlsx file, a folder of Parquet files, or "-" for standard input."""
    with ExitStack() as stack:
        if path == Path("-") or is_stream(path):
            # A pipe is copied to disk, because fitting and then writing takes more than one pass.
            stream = sys.stdin.buffer if path == Path("-") else stack.enter_context(path.open("rb"))
            path = Path(stack.enter_context(TemporaryDirectory(prefix="shrinkwise-")), "input")
            with path.open("wb") as spool:
                shutil.copyfileobj(stream, spool)
        yield FileTable(_source(path, Reading(columns, **options), stack))


def _source(path: Path, reading: Reading, stack: ExitStack) -> Reader:
    """Go by the first bytes, since standard input has no extension and a file's may be wrong."""
    start = b"PAR1" if path.is_dir() else signature(path)
    if start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return Workbook(path, reading)
    if reading.sheet:
        raise InputError("--sheet is for workbooks, and this file is not one; leave it out")
    return Parquet(path, reading, stack) if start == b"PAR1" else Delimited(path, reading)


def _state(files: list[Path]) -> list[tuple[int, ...]]:
    """No program can set a file's `ctime` back, as it can its `mtime`."""
    return [(each.st_ino, each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in map(Path.stat, files)]


def _start(batches: Iterator[Batch], height: int) -> tuple[Batch, bool]:
    """Read as much as may be kept whole, and say whether that was everything."""
    parts, size, rows, is_all = [], 0.0, 0, True
    for batch in batches:
        # Text must leave room for its parsed values, while typed cells are their own.
        if rows and (height * (size / rows + _FIT_BYTES) if height else 4 * size) > MAX_KEPT_BYTES:
            is_all = False
            break
        parts.append(batch)
        size, rows = size + _size(batch.cells), rows + len(batch.rows)
    if not parts:
        raise InputError("the table has a header but no rows")
    return Batch(pl.concat(each.rows for each in parts), pl.concat(each.cells for each in parts)), is_all


def _size(frame: pl.DataFrame) -> float:
    """Polars' estimate leaves out the 16 bytes that stand for each string."""
    return frame.estimated_size() + 16 * frame.height * frame.dtypes.count(pl.String())
