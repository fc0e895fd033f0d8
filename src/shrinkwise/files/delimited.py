"""Read CSV and its relatives, with every cell as text."""

import csv
import gzip
import io
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import IO, cast

import chardet
import polars as pl

from shrinkwise.errors import InputError, unknown
from shrinkwise.files.asides import Asides, is_note
from shrinkwise.files.cells import without_empty_rows
from shrinkwise.files.header import MAX_TITLE_ROWS, header_index, likeness, locate
from shrinkwise.files.source import ROW, positions

BLOCK_CHARACTERS = 2**23
MAX_CELL_CHARACTERS = 2**24
SAMPLE_BYTES = 2**24
SEPARATORS = ",\t;|"
# A table has too few words to tell one code page from another, so the others must be asked for.
ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


class Delimited:
    def __init__(self, path: Path, names: Sequence[str], encoding: str | None = None) -> None:
        csv.field_size_limit(MAX_CELL_CHARACTERS)
        self._path = path
        self._is_guessed = not encoding
        self._encoding = encoding or self._detected_encoding()
        with self._text() as text:
            lines = list(islice(iter(lambda: text.readline(MAX_CELL_CHARACTERS), ""), MAX_TITLE_ROWS))
        tops = {separator: _top_rows(lines, separator) for separator in SEPARATORS}
        self.separator = max(tops, key=lambda separator: _fit(tops[separator], names))
        rows = tops[self.separator]
        self._header_row = header_index(rows, names) + 1
        self.header = rows[self._header_row - 1]
        self.places = locate(self.header, names)
        self._asides = Asides(self.header)
        self._schema = dict.fromkeys(positions(self.header), pl.String)
        # In a file typed as "a, b, c", the space belongs to the separator.
        self._spaced = lines[self._header_row - 1].count(f"{self.separator} ") >= max(len(self.header) - 1, 1)

    @property
    def notes(self) -> list[str]:
        doubtful = self._is_guessed and not self._encoding.lower().startswith("utf")
        read_as = f"The text was read as {self._encoding}. If names look wrong, give --encoding."
        return [read_as] * doubtful + self._asides.notes

    def read(self) -> Iterator[pl.DataFrame]:
        return self._asides.removed(self._blocks())

    # Only a row split in full shows that it has too many cells.
    read_named = read

    def _blocks(self) -> Iterator[pl.DataFrame]:
        with self._text() as text:
            header = csv.reader(text, delimiter=self.separator, skipinitialspace=True)
            row = 1 + sum(1 for _ in islice(header, self._header_row))
            while block := text.read(BLOCK_CHARACTERS) + text.readline():
                cells = self._regular(block)
                if cells is None:
                    cells = self._irregular(block, text, row)
                yield without_empty_rows(cells.with_row_index(ROW, offset=row))
                row += cells.height

    def _regular(self, block: str) -> pl.DataFrame | None:
        """Split a block with Polars, if it follows RFC 4180."""
        lone_returns = "\r" in block and block.count("\r") > block.count("\r\n")
        open_quote = '"' in block and block.count('"') % 2
        if not (self._spaced or lone_returns or open_quote):
            with suppress(pl.exceptions.PolarsError):
                return pl.read_csv(
                    block.encode(),
                    has_header=False,
                    separator=self.separator,
                    schema=self._schema,
                    missing_columns="insert",
                )
        return None

    def _irregular(self, block: str, rest: IO[str], first_row: int) -> pl.DataFrame:
        """Split a block that has inch marks, ragged rows or a cell that runs on into the rest of the file."""
        lines = io.StringIO(block, newline="").readlines()
        reader = csv.reader(
            chain(lines, rest), delimiter=self.separator, skipinitialspace=self._spaced, strict=True
        )
        width = len(self.header)
        rows: list[list[str]] = []
        try:
            while reader.line_num < len(lines):
                cells = next(reader)
                if len(cells) > width and is_note(cells):
                    cells = [self.separator.join(cells)]
                if len(cells) > width and "".join(cells[width:]).strip():
                    raise InputError(
                        f"row {first_row + len(rows)} has {len(cells)} cells and the header has {width}; "
                        f'put quotes around any cell that holds a "{self.separator}"'
                    )
                rows.append(cells[:width] + [""] * (width - len(cells)))
        except csv.Error as error:
            raise InputError(
                f"row {first_row + len(rows)}: a quoted cell is not closed where it ends ({error}); "
                "close it, and double any quote inside it"
            ) from None
        return pl.DataFrame(rows, schema=self._schema, orient="row").select(pl.all().replace("", None))

    def _detected_encoding(self) -> str:
        with self._bytes() as stream:
            sample = stream.read(SAMPLE_BYTES)
        encoding = chardet.detect(sample, include_encodings=ENCODINGS, max_bytes=SAMPLE_BYTES)["encoding"]
        if encoding is None:
            raise InputError("the file is not a table; give a CSV, TSV, Parquet or xlsx file")
        return encoding.replace("ascii", "utf-8")

    @contextmanager
    def _bytes(self) -> Iterator[IO[bytes]]:
        with self._path.open("rb") as stream:
            try:
                zipped = stream.peek(2).startswith(b"\x1f\x8b")
                yield cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if zipped else stream
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise InputError(f"the gzip file is damaged or cut short ({error}); copy it again") from None

    @contextmanager
    def _text(self) -> Iterator[IO[str]]:
        with self._bytes() as stream:
            try:
                text = io.TextIOWrapper(stream, self._encoding, newline="")
            except LookupError:
                raise unknown("encoding", self._encoding, ENCODINGS) from None
            try:
                with text:
                    yield text
            except UnicodeError:
                raise InputError(
                    f"the text is not all {self._encoding}; give --encoding, or save the file as UTF-8"
                ) from None


def _top_rows(lines: Sequence[str], separator: str) -> list[list[str]]:
    rows = []
    # What is wrong below the header is reported later, with its row.
    with suppress(csv.Error):
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
            rows.append(row)
    return rows


def _fit(rows: Sequence[Sequence[str]], names: Sequence[str]) -> tuple[int, int]:
    """Rank a separator by the names that it reveals, and then by how many rows it splits."""
    return max((likeness(row, names) for row in rows), default=0), sum(len(row) > 1 for row in rows)
