"""End a run that can't go on with one message and no traceback."""

import os
import signal
import sys
from functools import partial
from typing import Any

import click

from shrinkwise.cli.wording import with_flags
from shrinkwise.errors import InputError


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
            raise Refusal(with_flags(str(error), self._option_names())) from None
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

    def _option_names(self) -> set[str]:
        options = (each for command in self.commands.values() for each in command.params)
        return {str(each.name) for each in options if isinstance(each, click.Option)}
