"""Leave out the lines of a hand-made table that are not data: units, footnotes and repeated headers.

A row with a name and no numbers is a unit that was not observed, so each rule asks for more than that.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise, takewhile

import polars as pl

from shrinkwise.files.cells import MISSING, as_text
from shrinkwise.files.source import ROW

_MOST_LINES = 50
_MOST_NAMED = 3
_NOTE = re.compile(r"(?i)\W*(data )?(sources?|(foot)?notes?)\s*\d*:|[*†‡©]|#\s|```|\(\d+ rows?\b")
_NUMBER = re.compile(r"(?i)\W*\d[\d\W]*(e[+-]?\d+)?")
_BRACKETED = re.compile(r"\(.*\)|\[.*\]")
_RULE = re.compile(r"[-–—=:+ ]+")

Lines = dict[int, list[str]]
"""The stripped cells of a few rows, by row number."""


class Asides:
    """Takes them out of each pass over a table, and remembers what they were."""

    def __init__(self, header: Sequence[str]) -> None:
        self._header = header
        self._found: Lines = {}

    @property
    def notes(self) -> list[str]:
        texts = {row: " ".join(filter(None, cells)) for row, cells in sorted(self._found.items())}
        named = [f'row {row} ("{text[:30]}{"..." * (len(text) > 30)}")' for row, text in texts.items()]
        more = f" and {len(named) - _MOST_NAMED:,} more" if len(named) > _MOST_NAMED else ""
        return [f"Left out, as not data: {', '.join(named[:_MOST_NAMED])}{more}."] if named else []

    def removed(self, batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        filled = (cells for cells in batches if cells.height)
        for index, (cells, following) in enumerate(pairwise(chain(filled, [None]))):
            assert cells is not None
            found = self._repeated_headers(cells)
            if index == 0:
                found |= _under_header(_lines(cells.head(_MOST_LINES)))
            if following is None:
                found |= _under_table(_lines(cells.tail(_MOST_LINES)))
            self._found |= found
            kept = cells.filter(~pl.col(ROW).is_in(list(found))) if found else cells
            if kept.height:
                yield kept

    def _repeated_headers(self, cells: pl.DataFrame) -> Lines:
        """Joining files end to end leaves these."""
        for position, name in enumerate(self._header):
            if name:
                cells = cells.filter(as_text(cells[str(position)]) == name)
        return _lines(cells) if len(self._header) > 1 else {}


def is_note(cells: Sequence[str]) -> bool:
    return bool(_NOTE.match(cells[0])) and not _has_number(cells)


def _lines(cells: pl.DataFrame) -> Lines:
    text = pl.DataFrame([as_text(column).fill_null("").str.strip_chars() for column in cells.drop(ROW)])
    return dict(zip(cells[ROW], map(list, text.rows()), strict=True))


def _has_number(cells: Sequence[str]) -> bool:
    return any(map(_NUMBER.fullmatch, cells))


def _under_header(lines: Lines) -> Lines:
    numeric = [_has_number(column) for column in zip(*lines.values(), strict=True)]
    return dict(takewhile(lambda line: _is_heading(line[1], numeric), lines.items()))


def _is_heading(cells: list[str], numeric: list[bool]) -> bool:
    """Whether a row is a comment, a rule, the columns' units, or their numbers: (1), (2), (3)."""
    filled = list(filter(None, cells))
    if is_note(cells) or (len(filled) > 1 and filled == [f"({n + 1})" for n in range(len(filled))]):
        return True
    if all(map(_RULE.fullmatch, filled)):
        return cells[0].lower() not in MISSING or not cells[0]
    return not _has_number(cells) and all(
        _BRACKETED.fullmatch(cell) or (over_numbers and not cells[0] and cell.lower() not in MISSING)
        for cell, over_numbers in zip(cells, numeric, strict=True)
        if cell and not _RULE.fullmatch(cell)
    )


def _under_table(lines: Lines) -> Lines:
    """Everything from the first footnote on, if no data follow it."""
    wordy = takewhile(lambda row: is_note(lines[row]) or _is_lone_text(lines[row]), reversed(lines))
    last = sorted(wordy)
    longest_name = max((len(cells[0]) for row, cells in lines.items() if row not in last), default=None)
    for index, row in enumerate(last):
        text, after_gap = lines[row][0], row - 1 not in lines
        is_prose = len(text.split()) >= 3 and (after_gap or text.endswith("."))
        if is_note(lines[row]) or (is_prose and longest_name is not None and len(text) > longest_name):
            return {each: lines[each] for each in last[index:]}
    return {}


def _is_lone_text(cells: list[str]) -> bool:
    return len(cells) > 1 and not any(cells[1:]) and not _has_number(cells)
