"""Leave out the lines of a text file or a sheet that are not data, by their shape and never by their words.

A row with a number in a named column is data. So is a name with no numbers, a unit that was not observed,
unless the row is short of cells or lies below an empty one.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from shrinkwise.files.cells import MISSING, ROW, SHORT, Batch, as_lines, as_text
from shrinkwise.files.header import Header

# Loose, so as to take in bounds, flags and every notation.
_NUMBER = re.compile(r"(?i)\W*(\d[\d\W]*(e[+-]?\d+)?\W*[a-z]{0,3}\W*|true|false|inf|infinity)")


def without_footnotes(batches: Iterable[pl.DataFrame], header: Header) -> Iterator[Batch]:
    """Yield the rows of data, and add the others to `header.left_out`."""
    last = 0
    for cells in filter(len, map(_without_empty_rows, batches)):
        after_gap = cells[ROW].diff().fill_null(cells[ROW][0] - last if last else 1) > 1
        found = header.left_out
        found |= _repeated_headers(cells, header.cells) | ({} if last else _subheadings(cells, header))
        if after_gap.any() or cells[SHORT].any() or last in found:
            numbers = [as_text(cells[place]).cast(pl.Float64, strict=False) for place in header.numbers]
            rows = cells.with_columns(gap=after_gap).filter(True, *(each.is_null() for each in numbers))
            for index, (row, short, gap) in enumerate(rows.select(ROW, SHORT, "gap").iter_rows()):
                if short or gap or (row - 1 in found and row - 1 > header.last_row):
                    text = _lines(rows[index].drop("gap"))[row]
                    found |= {row: text} if _is_note(text, header, short) else {}
        last = cells[ROW][-1]
        if len(kept := cells.filter(~cells[ROW].is_in(list(found))) if found else cells):
            yield Batch(kept[ROW].cast(pl.Int64), kept.drop(ROW, SHORT))


def _without_empty_rows(cells: pl.DataFrame) -> pl.DataFrame:
    empty = pl.int_range(len(cells), eager=True)
    for column in cells.drop(ROW, SHORT):
        filled = as_text(column if len(empty) == len(cells) else column[empty]).str.contains(r"\S")
        if (empty := empty.filter(~filled.fill_null(False))).is_empty():
            return cells
    return cells.filter(~pl.int_range(len(cells)).is_in(empty.implode()))


def has_number(cells: Iterable[str]) -> bool:
    return any(map(_NUMBER.fullmatch, cells))


def _lines(cells: pl.DataFrame) -> dict[int, list[str]]:
    return dict(zip(cells[ROW], as_lines(cells.drop(ROW, SHORT)), strict=True))


def _is_note(cells: list[str], header: Header, short: bool) -> bool:
    """A note with a comma in it spills words into the columns to its right."""
    if not (header.numbers or short) and sum(map(bool, cells)) > 1:
        return False  # Rows to predict from their labels have no numbers to show that they are data.
    first = next((place for place, cell in enumerate(cells) if cell), None)
    named = {place: cells[int(place)] for place in header.places.values() if cells[int(place)]}
    return len(cells) > 1 and not any(
        (place in header.numbers and not _is_word(cell, header))
        or (int(place) != first and not (short and place in header.numbers))
        for place, cell in named.items()
    )


def _is_word(cell: str, header: Header) -> bool:
    return cell.lower() not in (*MISSING, *header.marks) and not has_number([cell])


def _repeated_headers(cells: pl.DataFrame, names: Sequence[str]) -> dict[int, list[str]]:
    """Joining files end to end leaves these."""
    words = [(str(place), name) for place, name in enumerate(names) if name and not has_number([name])]
    if len(names) < 2 or not words or not (alike := as_text(cells[words[0][0]]) == words[0][1]).any():
        return {}
    names = [name.strip() for name in names]
    return {row: text for row, text in _lines(cells.filter(alike)).items() if text == names}


def _subheadings(cells: pl.DataFrame, header: Header) -> dict[int, list[str]]:
    """Find the rows under the header that give the columns' numbers, units or longer names."""
    lines, found = _lines(cells.head(20)), {}
    for row, text in list(lines.items()):
        del lines[row]
        filled = list(filter(None, text))
        numbered = len(filled) > 1 and filled == [f"({n + 1})" for n in range(len(filled))]
        wordy = any(_is_word(text[int(place)], header) for place in header.numbers)
        wordy |= not text[0] and not "".join(text).strip("-–— ")
        wordy &= not has_number(
            cell for place, cell in enumerate(text) if str(place) in header.numbers or cell[:1] != "("
        )
        if not (numbered or (wordy and not _has_name(text, list(lines.values()), header))):
            break
        found[row], header.last_row = text, row
    return found


def _has_name(cells: list[str], below: list[list[str]], header: Header) -> bool:
    """Tell a unit whose numbers are suppressed from a row of labels, which is unlike the rows of data."""
    data = [line for line in below if has_number(line[int(place)] for place in header.numbers)]
    names = [(place, cell) for place, cell in enumerate(cells) if cell and str(place) not in header.numbers]
    distinct = len(set(filter(None, cells))) == sum(map(bool, cells))
    for place, cell in names if distinct and len(data) > 1 else ():
        # It has no digit where each of them has an id, or it alone echoes the header.
        title, column = header.cells[place].lower(), [line[place].lower() for line in data]
        has_no_id = not re.search(r"\d", cell) and all(re.search(r"\d", each) for each in column)
        has_no_id &= place < min(map(int, header.numbers))
        if has_no_id or (len(title) > 3 and title in cell.lower() and title not in "".join(column)):
            return False
    unnamed = not cells[0] and all(line[0] for line in data)
    return not unnamed and any(re.search(r"^(?![(\[].*[)\]]$).*\w", cell) for _, cell in names[:1])
