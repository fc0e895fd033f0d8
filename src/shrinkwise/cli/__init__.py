"""The command line: options become arguments, the library is called, and its result is delivered."""

import click

from shrinkwise import __version__
from shrinkwise.cli.commands import apply, combine, compare, demo, oracle, regress, shrink, simulate
from shrinkwise.cli.failures import Program


@click.group(
    cls=Program,
    commands=[shrink, combine, regress, apply, compare, simulate, oracle, demo],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, prog_name="shrinkwise")
def main() -> None:
    """Better numbers for a table of noisy estimates.

    \b
    shrinkwise demo
    shrinkwise shrink schools.csv --estimate score --se score_se -o shrunk.csv
    """
