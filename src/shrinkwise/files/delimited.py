"""Read CSV and its relatives, with every cell as text."""

import csv
import encodings
import gzip
import io
import re
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import IO, cast

import polars as pl

from shrinkwise.errors import InputError, unknown
from shrinkwise.files.cells import MISSING, ROW, SHORT, Batch
from shrinkwise.files.footnotes import has_number, without_footnotes
from shrinkwise.files.header import MAX_TITLE_ROWS, Header, Reading, header_index, likeness

BLOCK_CHARACTERS = 2**23
MAX_CELL_CHARACTERS = 2**24
SAMPLE_BYTES = 2**24
SEPARATORS = ",\t;| "
# A table has too few words to tell one code page from another, so the others must be asked for.
ENCODINGS = ["utf_8", "cp1252"]
WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]


class Delimited:
    height = 0

    def __init__(self, path: Path, reading: Reading) -> None:
        csv.field_size_limit(MAX_CELL_CHARACTERS)
        self.files, encoding, wanted = [path], reading.encoding, reading.required
        if encoding and not encodings.search_function(encodings.normalize_encoding(encoding.lower())):
            raise unknown("encoding", encoding, ENCODINGS)
        self._encoding = encoding or self._detected_encoding()
        doubtful = not encoding and self._encoding == "cp1252"
        self.notes = ["The text was read as Windows-1252. If names look wrong, give --encoding."] * doubtful
        with self._text() as text:
            lines = list(islice(iter(lambda: text.readline(MAX_CELL_CHARACTERS), ""), MAX_TITLE_ROWS))
        if re.search("[\0-\b]", "".join(lines[:1])):
            raise InputError("the file is not a table; give a CSV, TSV, Parquet or xlsx file")
        tops = {separator: _top_rows(lines, separator) for separator in SEPARATORS}
        self.separator = max(tops, key=lambda each: _fit(tops[each], wanted, each))
        rows = tops[self.separator]
        self._skipped = 1 + header_index(rows, wanted)
        names, line = rows[self._skipped - 1], lines[self._skipped - 1]
        # In a file typed as "a, b, c", the space belongs to the separator.
        self._spaced = line.count(f"{self.separator} ") >= max(len(names) - 1, 1)
        if _has_row_names(names, rows[self._skipped :], self.separator == "," and line[0] != '"'):
            names.insert(0, "")
            self.notes.append("The header is one cell short, so the first column was taken as row names.")
        self.header = Header(rows, reading)
        self._width = max((place + 1 for place, name in enumerate(names) if name), default=len(names))
        self._schema = dict.fromkeys(self.header.positions, pl.String)

    def read(self, places: Collection[str] = ()) -> Iterator[Batch]:
        """Yield every column, since only a row split in full shows that it has too many cells."""
        return without_footnotes(self._blocks(), self.header)

    def _blocks(self) -> Iterator[pl.DataFrame]:
        with self._text() as text:
            header = csv.reader(text, delimiter=self.separator, skipinitialspace=True)
            row = 1 + sum(1 for _ in islice(header, self._skipped))
            while block := text.read(BLOCK_CHARACTERS) + text.readline():
                block = block.replace("\t", " ") if self.separator == " " else block
                cells = self._regular(block)
                if cells is None:
                    cells = self._irregular(block, text, row)
                yield cells.with_row_index(ROW, offset=row)
                row += cells.height

    def _regular(self, block: str) -> pl.DataFrame | None:
        """Split a block with Polars, if it follows RFC 4180."""
        lone_returns = "\r" in block and block.count("\r") > block.count("\r\n")
        open_quote = '"' in block and block.count('"') % 2
        aligned = self.separator == " " and (block[0] == " " or "  " in block or "\n " in block)
        if self._spaced or lone_returns or open_quote or aligned:
            return None
        # With a header of our own, a first cell such as x^2 can't be taken for the start of a zlib stream.
        headed = f"{self.separator.join(self._schema)}\n{block}".encode()
        with suppress(pl.exceptions.PolarsError):
            cells = pl.read_csv(headed, separator=self.separator, schema=self._schema)
            if not cells[str(self._width - 1)].has_nulls():
                return cells.with_columns(pl.lit(False).alias(SHORT))
            if self.separator != " ":
                bare = pl.Series([block.removesuffix("\n")]).str.replace_all('"[^"]*"', "")
                counts = bare.str.split("\n")[0].str.count_matches(self.separator, literal=True)
                return cells.hstack([(counts < self._width - 1).alias(SHORT)])
        return None

    def _irregular(self, block: str, rest: IO[str], first_row: int) -> pl.DataFrame:
        """Split a block that has inch marks, ragged rows or a cell that runs on into the rest of the file."""
        lines = io.StringIO(block, newline="").readlines()
        spaced, text = self._spaced or self.separator == " ", chain(lines, rest)
        reader = csv.reader(text, delimiter=self.separator, skipinitialspace=spaced, strict=True)
        rows: list[list[object]] = []
        try:
            while reader.line_num < len(lines):
                rows.append(self._fitted(next(reader), first_row + len(rows)))
        except csv.Error as error:
            raise InputError(
                f"row {first_row + len(rows)}: a quoted cell is not closed where it ends ({error}); "
                "close it, and double any quote inside it"
            ) from None
        cells = pl.DataFrame(rows, schema=self._schema | {SHORT: pl.Boolean}, orient="row")
        return cells.with_columns(pl.col(pl.String).replace("", None))

    def _fitted(self, cells: list[str], row: int) -> list[object]:
        """Bring a row to the header's width, and add whether it was short."""
        width = len(self._schema)
        # Between spaces an empty cell leaves no trace, so that those after it would shift.
        shifted = self.separator == " " and 0 < sum(map(bool, cells)) < self._width
        if shifted or "".join(cells[width:]).strip():
            if has_number(cells) or any(cell.strip().lower() in MISSING for cell in cells):
                raise InputError(
                    f"row {row} has {len(cells)} cells and the header has {width}; "
                    f'put quotes around any cell that is empty or holds a "{self.separator}"'
                )
            cells = [self.separator.join(cells)]  # A sentence.
        return [*cells[:width], *[""] * (width - len(cells)), len(cells) < self._width]

    def _detected_encoding(self) -> str:
        with self._bytes() as stream:
            sample = stream.read(SAMPLE_BYTES)
            sample += stream.readline(SAMPLE_BYTES)
        if sample.isascii() and b"\0" not in sample:
            return "utf_8"
        from charset_normalizer import from_bytes

        # The library ranks by how like prose the text is, which a table is not, and so needs this much help.
        allowed = WIDE_ENCODINGS if sample.count(0, 0, 400) > 2 else ENCODINGS
        found = from_bytes(sample, cp_isolation=allowed, threshold=99, preemptive_behaviour=False)
        if not found:
            raise InputError("the file is not a table, or its text needs --encoding")
        is_utf8 = any("utf_8" in each.could_be_from_charset for each in found)
        return "utf_8_sig" if is_utf8 else found[0].encoding

    @contextmanager
    def _bytes(self) -> Iterator[IO[bytes]]:
        with self.files[0].open("rb") as stream:
            try:
                zipped = stream.peek(2).startswith(b"\x1f\x8b")
                yield cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if zipped else stream
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise InputError(f"the gzip file is damaged or cut short ({error}); copy it again") from None

    @contextmanager
    def _text(self) -> Iterator[IO[str]]:
        try:
            with self._bytes() as stream, io.TextIOWrapper(stream, self._encoding, newline="") as text:
                yield text
        except UnicodeError:
            raise InputError("the text has another encoding; give --encoding, or save it as UTF-8") from None


def _top_rows(lines: Sequence[str], separator: str) -> list[list[str]]:
    rows, lines = [], [line.replace("\t", " ") for line in lines] if separator == " " else lines
    # What is wrong below the header is reported later, with its row.
    with suppress(csv.Error):
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
            rows.append(row)
    return rows


def _fit(rows: Sequence[Sequence[str]], names: Sequence[str], separator: str) -> tuple[int, int]:
    """Rank a separator by the names that it reveals, and then by how many rows it splits."""
    # Names and titles hold spaces, whatever separates the cells.
    split = sum(len(row) > 1 for row in rows)
    split = split if separator != " " else split == len(rows) and len(set(map(len, rows))) == 1
    return max((likeness(row, names) for row in rows), default=0), split


def _has_row_names(header: list[str], rows: list[list[str]], bare_commas: bool) -> bool:
    """R writes no heading for them. Between bare commas, a decimal comma in each row would look the same."""
    rows = list(filter(None, rows))
    longer = all(len(row) == len(header) + 1 for row in rows) and any(row[-1].strip() for row in rows)
    return longer and not bare_commas and len({row[0] for row in rows}) == len(rows)
