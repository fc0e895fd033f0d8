"""The command line. Each command is a file in commands/; what they share is beside this one."""

import click

from shrinkwise import __version__
from shrinkwise.cli.commands.apply import apply
from shrinkwise.cli.commands.combine import combine
from shrinkwise.cli.commands.compare import compare
from shrinkwise.cli.commands.demo import demo
from shrinkwise.cli.commands.oracle import oracle
from shrinkwise.cli.commands.regress import regress
from shrinkwise.cli.commands.shrink import shrink
from shrinkwise.cli.commands.simulate import simulate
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
