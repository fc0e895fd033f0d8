"""Find the header among a file's first rows, by the columns that the user named."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Flag, auto
from pathlib import Path

from shrinkwise.errors import InputError, unknown

MAX_TITLE_ROWS = 200
_POSITION = re.compile("@[0-9]+")


class Role(Flag):
    """What a column that the user named must hold."""

    NUMBER = auto()
    LABEL = auto()
    # Numbers if they look like numbers, and otherwise labels.
    COVARIATE = auto()
    # Numbers that share one unit, such as an estimate and its standard error.
    SAME_UNIT = auto()
    # A standard error or the like.
    SPREAD = auto()
    # Wanted in percent, whether or not it has the sign.
    PERCENT = auto()
    # The file need not have it: "2019" may be a column, or just a number.
    OPTIONAL = auto()


Roles = dict[str, Role]


@dataclass(frozen=True)
class Reading:
    """What the user said of a file."""

    columns: Roles
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    missing: Sequence[str] = ()
    skip_bounds: bool = False

    @property
    def required(self) -> list[str]:
        return [name for name, role in self.columns.items() if Role.OPTIONAL not in role]


class Header:
    """Names may be empty or repeated, so the columns of a frame of cells are called "0", "1", ..."""

    def __init__(self, rows: Sequence[list[str]], reading: Reading, first_row: int = 1) -> None:
        self.reading, self.marks = reading, [mark.strip().lower() for mark in reading.missing]
        index = header_index(rows, required := reading.required)
        self.cells = rows[index]
        self.positions = [str(position) for position in range(len(self.cells))]
        # The row that it ends on, with any units under it.
        self.last_row = first_row + index
        # The titles, and the other rows found so far that are not data.
        self.left_out = {first_row + i: row for i, row in enumerate(rows[:index]) if "".join(row).strip()}
        names = (name for name in reading.columns if name in required or likeness(self.cells, [name]))
        self.places = {name: str(_position(self.cells, name)) for name in names}
        self.numbers = set(self.having(Role.NUMBER).values())

    def having(self, role: Role) -> dict[str, str]:
        """The places of the named columns that have a role."""
        return {name: place for name, place in self.places.items() if role in self.reading.columns[name]}


def signature(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(4)


def likeness(row: Sequence[str], names: Sequence[str]) -> int:
    """Count the names that a row holds."""
    cells = set(map(str.strip, _folded("\0".join(row)).split("\0")))
    return sum(_folded(name) in cells for name in names)


def header_index(rows: Sequence[Sequence[str]], names: Sequence[str]) -> int:
    """Choose the first row with the most names in it or, if none has any, the first of the usual width."""
    if not any(cell.strip() for row in rows for cell in row):
        raise InputError("the file is empty")
    # A comment may list the columns too.
    matches = [(likeness(row, names), not "".join(row[:1]).startswith("#")) for row in rows]
    if max(matches)[0]:
        return matches.index(max(matches))
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    usual = next(index for index, count in enumerate(filled) if count >= 2 * max(filled) / 3)
    # Columns that are named by position may have an empty header, or a year, but no other number.
    places = [int(name[1:]) - 1 for name in names if _POSITION.fullmatch(name)]
    cells = (cell.strip() for place, cell in enumerate(rows[usual]) if place in places)
    is_data = len(rows) > 1 and any(re.fullmatch(r"(?!(19|20)\d\d$)\W*\d[\d\W]*", cell) for cell in cells)
    if is_data and not usual:
        raise InputError("the first row holds numbers; add a header above it")
    return usual - is_data


def _position(header: Sequence[str], name: str) -> int:
    """Case, spaces and underscores count only to break a tie."""
    exact = [position for position, cell in enumerate(header) if cell == name]
    found = exact or [position for position, cell in enumerate(header) if _folded(cell) == _folded(name)]
    if not found and _POSITION.fullmatch(name):
        if not 1 <= int(name[1:]) <= len(header):
            raise InputError(f'there is no column "{name}"; the columns are @1 to @{len(header)}')
        return int(name[1:]) - 1
    if not found:
        raise unknown("column", name, filter(None, header))
    if len(found) > 1:
        places = " or ".join(f"@{position + 1}" for position in found)
        raise InputError(f'{len(found)} columns are called "{name}"; name one by its position, as {places}')
    return found[0]


def _folded(name: str) -> str:
    return re.sub(r"[\s_\ufeff]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()
