"""End a run that can't go on with one message, in the terms of the command line, and no traceback."""

import os
import re
import signal
import sys
from collections.abc import Container
from functools import partial
from typing import Any

import click

from shrinkwise.cli.sections import flag_of
from shrinkwise.errors import InputError
from shrinkwise.files import FileTable

# The user's own text: what is quoted, and the table of coefficients.
_VERBATIM = r'"[^"\n]*"|(?m:^  .*)'
# An argument opens a message, is given a value, or has a name that is no English word.
_ARGUMENT = r"^[a-z]+(?= (?:must|is|has|can't|\()|:)|\b[a-z]+=|\b[a-z]+(?:_[a-z]+)+\b"


class Refusal(click.ClickException):
    exit_code = 2


class Program(click.Group):
    def invoke(self, context: click.Context) -> Any:
        # Treat `kill` and a closed terminal like Ctrl-C, so that a half-written file is cleared away.
        # Under `nohup` the second is ignored, and stays so.
        for number in filter(None, (signal.SIGTERM, getattr(signal, "SIGHUP", None))):
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, signal.default_int_handler)
                context.call_on_close(partial(signal.signal, number, signal.SIG_DFL))
        try:
            return super().invoke(context)
        except InputError as error:
            params = (each for command in self.commands.values() for each in command.params)
            options = {each.name for each in params if isinstance(each, click.Option)}
            raise Refusal(_with_flags(str(error), options)) from None
        except BrokenPipeError:
            # The reader, such as `head`, has all that it wants. Python would complain on flushing at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            context.exit(0)
        except OSError as error:
            where = f'"{error.filename}": ' if error.filename else ""
            raise Refusal(f"{where}{error.strerror or error}") from None
        except MemoryError:
            raise Refusal("there is not enough memory for this table with these options") from None
        except KeyboardInterrupt:
            context.exit(130)


def _with_flags(message: str, options: Container[str | None]) -> str:
    def flagged(found: re.Match[str]) -> str:
        name = (found["name"] or "").removesuffix("=")
        return flag_of(name) + " " * found[0].endswith("=") if name in options else found[0]

    return re.sub(f"{_VERBATIM}|(?P<name>{_ARGUMENT})", flagged, message)


def with_file_rows(message: str, table: FileTable | None) -> str:
    """Renumber the rows that a message names: the library counts a table's, but the user sees the file's."""

    def renumbered(found: re.Match[str]) -> str:
        if table is None or not found["rows"]:
            return found[0]
        return re.sub(r"\d+", lambda row: str(table.row_number(int(row[0]) - 1)), found[0])

    try:
        return re.sub(
            rf"{_VERBATIM}|(?P<rows>\brows? \d+(, \d+)*( and \d+(?!,\d| more))?\b)", renumbered, message
        )
    except IndexError:
        return message  # The words were part of a name.
