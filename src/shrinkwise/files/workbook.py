"""Read one sheet of an Excel workbook, keeping the type of each cell."""

import datetime
import re
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from shrinkwise.errors import InputError, unknown
from shrinkwise.files.cells import MIXED, ROW, SHORT, Batch
from shrinkwise.files.footnotes import without_footnotes
from shrinkwise.files.header import MAX_TITLE_ROWS, Header, Reading, likeness

MAX_UNPACKED_BYTES = 2**30
MAX_CELLS = 25_000_000

# The address of a cell that has content. A cell that is only formatted closes its own tag.
_FILLED_CELL = re.compile(rb"""[<:]c\s[^<>]*?\br=["']([A-Za-z]+)(\d+)["'][^<>]*(?<!/)>""")


class Workbook:
    separator, height = "", 0

    def __init__(self, path: Path, reading: Reading) -> None:
        self.files, sheet, names = [path], reading.sheet, reading.required
        try:
            _check_size(path)
            with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
                chosen = _named_sheet(book, sheet) if sheet else _likeliest_sheet(book, names)
                guessed = not sheet and len(book.sheet_names) > 1
        except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise InputError(f"the workbook can't be opened ({error}); save it as xlsx or CSV") from None
        self.notes = [f'Read the sheet "{chosen.name}". Choose another with --sheet.'] if guessed else []
        first_row = (chosen.start or (0, 0))[0] + 1
        self.header = Header(_top_rows(chosen), reading, first_row)
        rows = dict(list(enumerate(_rows(chosen), first_row))[self.header.last_row - first_row + 1 :])
        # A row that is merged across has fewer cells.
        merged = [top + 1 for (top, left), (_, right) in chosen.merged_cell_ranges or () if right > left]
        numbers = pl.Series(ROW, list(rows), pl.Int64)
        cells = _frame(rows.values()).with_columns(numbers, numbers.is_in(merged).alias(SHORT))
        self._batches = list(without_footnotes([cells] if rows else [], self.header))
        if rows.keys() & self.header.left_out:
            # A footnote under a column of numbers or dates must not change the column's type.
            self._batches = [
                Batch(each.rows, _frame(rows[row] for row in each.rows)) for each in self._batches
            ]

    def read(self, places: Collection[str] = ()) -> Iterator[Batch]:
        return iter(self._batches)


def count_sheets(path: Path) -> int:
    """A file that is not a workbook has none."""
    if not zipfile.is_zipfile(path):
        return 0
    with zipfile.ZipFile(path) as archive:
        return sum(bool(re.fullmatch(r"xl/\w+sheets/[^/]+\.xml", name)) for name in archive.namelist())


def _check_size(path: Path) -> None:
    """Refuse a small file that would fill memory: calamine holds the whole rectangle around the cells."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if not any(name.lower().endswith("workbook.xml") for name in archive.namelist()):
            raise InputError(
                "the file is a zip archive but not an xlsx workbook; unpack it, or save it as xlsx"
            )
        if (size := sum(member.file_size for member in archive.infolist())) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"the workbook unpacks to {size >> 20:,} MB, over the limit of "
                f"{MAX_UNPACKED_BYTES >> 20:,} MB; save the sheet as CSV"
            )
        for name in archive.namelist():
            with archive.open(name) as member:
                height, width = _extent(member)
            if height * width > MAX_CELLS:
                raise InputError(
                    f"a sheet spans {height:,} rows and {width:,} columns, over the limit of "
                    f"{MAX_CELLS:,} cells; delete any stray cells far from the table, or save it as CSV"
                )


def _extent(xml: IO[bytes]) -> tuple[int, int]:
    height, letters, overlap = 0, {b""}, b""
    while block := xml.read(2**22):
        addresses, overlap = _FILLED_CELL.findall(overlap + block), block[-1024:]
        height = max([height, *map(int, {row for _, row in addresses})])
        letters |= {column.upper() for column, _ in addresses}
    last = max(letters, key=lambda column: (len(column), column))
    return height, sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(last)))


def _named_sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
    for candidate in book.sheet_names:
        if candidate.strip().casefold() == name.strip().casefold():
            return book.get_sheet_by_name(candidate, load_merged_cells=True)
    if name.isdecimal() and 1 <= int(name) <= len(book.sheet_names):
        return book.get_sheet_by_index(int(name) - 1, load_merged_cells=True)
    raise unknown("sheet", name, book.sheet_names)


def _likeliest_sheet(book: CalamineWorkbook, names: Sequence[str]) -> CalamineSheet:
    """Choose the first visible sheet with all the named columns, or else the one with most of them."""
    found = []
    for about in book.sheets_metadata:
        if about.visible == SheetVisibleEnum.Visible:
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=True)
            matches = max((likeness(row, names) for row in _top_rows(sheet)), default=-1)
            if matches == len(names):
                return sheet
            found.append((matches, about.name))
    if not found:
        raise InputError("the workbook has no visible sheet; choose one with --sheet")
    return _named_sheet(book, max(found, key=lambda each: each[0])[1])


def _top_rows(sheet: CalamineSheet) -> list[list[str]]:
    return [[_text(cell) for cell in row] for row in sheet.to_python(nrows=MAX_TITLE_ROWS)]


def _rows(sheet: CalamineSheet) -> list[list[Any]]:
    rows = sheet.to_python(preserve_errors=True, empty_as_none=True)
    top, left = sheet.start or (0, 0)
    # A label merged down several rows is stored in the first, and belongs to them all.
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        if first >= top and 0 <= column - left < sheet.width:
            merged = rows[first - top : last - top + 1]
            for row in merged[1:]:
                row[column - left] = merged[0][column - left]
    return rows


def _frame(rows: Iterable[list[Any]]) -> pl.DataFrame:
    return pl.DataFrame({str(place): _column(cells) for place, cells in enumerate(zip(*rows, strict=True))})


def _column(cells: Sequence[Any]) -> pl.Series:
    kinds = set(map(type, cells)) - {type(None)}
    if kinds and kinds <= {int, float}:
        numbers = pl.Series(cells, dtype=pl.Float64)
        whole = ((numbers == numbers.round()) & (numbers.abs() < 2**53)).all()
        return numbers.cast(pl.Int64) if whole else numbers
    if kinds == {datetime.date, datetime.datetime}:
        return pl.Series([cell and datetime.datetime.fromisoformat(str(cell)) for cell in cells])
    if len(kinds) == 1 and CellError not in kinds:
        return pl.Series(cells)
    if kinds.isdisjoint({int, float}):
        return pl.Series([_text(cell) or None for cell in cells], dtype=pl.String)
    pairs = [(cell, None) if type(cell) in (int, float) else (None, _text(cell) or None) for cell in cells]
    fields = pl.DataFrame(pairs, schema=MIXED.to_schema(), orient="row")
    return fields.select(
        pl.when(pl.any_horizontal(pl.all().is_not_null())).then(pl.struct(pl.all()))
    ).to_series()


def _text(cell: object) -> str:
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    return "" if cell is None else str(cell)
