"""Find the header among a file's first rows, by the columns that the user named."""

import re
import unicodedata
from collections.abc import Sequence

from shrinkwise.errors import InputError, quoted, unknown

MAX_TITLE_ROWS = 200


def likeness(row: Sequence[str], names: Sequence[str]) -> int:
    """Count the names that a row holds."""
    cells = {_folded(cell) for cell in row}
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
    return next(index for index, count in enumerate(filled) if count > 2 * max(filled) / 3)


def locate(header: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """Give each name's position in the header. Case, spaces and underscores count only to break a tie."""
    return {name: str(_position(header, name)) for name in names}


def _position(header: Sequence[str], name: str) -> int:
    exact = [position for position, cell in enumerate(header) if cell == name]
    found = exact or [position for position, cell in enumerate(header) if _folded(cell) == _folded(name)]
    if not found and len(header) == 1 and _folded(name) in _folded(header[0]).split():
        raise InputError(
            "the cells are not separated by commas, tabs, semicolons or bars; save the file as CSV"
        )
    if not found:
        raise unknown("column", name, filter(None, header))
    if len(found) > 1:
        places = " and ".join(str(position + 1) for position in found)
        raise InputError(
            f'column "{name}" could be any of columns {places} ({quoted(header[each] for each in found)}); '
            "give them different headers"
        )
    return found[0]


def _folded(name: str) -> str:
    return re.sub(r"[\s_\ufeff]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()
