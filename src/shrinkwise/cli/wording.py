"""Put the library's messages in the terms of the command line: options, and rows as the file numbers them."""

import re
from collections.abc import Container

from shrinkwise.cli.sections import flag_of
from shrinkwise.files import Table

# The user's own text: what is quoted, and the table of coefficients.
_VERBATIM = r'"[^"\n]*"|(?m:^  .*)'
# An argument opens a message, is given a value, or has a name that is no English word.
_ARGUMENT = r"^[a-z]+(?= (?:must|is|has|can't|\()|:)|\b[a-z]+=|\b[a-z]+(?:_[a-z]+)+\b"


def with_flags(message: str, options: Container[str]) -> str:
    def flagged(found: re.Match[str]) -> str:
        name = (found["name"] or "").removesuffix("=")
        return flag_of(name) + " " * found[0].endswith("=") if name in options else found[0]

    return re.sub(f"{_VERBATIM}|(?P<name>{_ARGUMENT})", flagged, message)


def with_file_rows(message: str, table: Table | None) -> str:
    """Renumber the rows that a message names: the library counts a table's, but the user sees the file's."""

    def renumbered(found: re.Match[str]) -> str:
        if table is None or not found["rows"]:
            return found[0]
        return re.sub(r"\d+", lambda row: str(table.row_number(int(row[0]) - 1)), found[0])

    try:
        return re.sub(rf"{_VERBATIM}|(?P<rows>\brows? \d+(, \d+)*\b)", renumbered, message)
    except IndexError:
        return message  # The words were part of a name.
