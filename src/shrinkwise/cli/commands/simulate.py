from pathlib import Path

import click

import shrinkwise as sw
from shrinkwise.cli.inputs import open_input
from shrinkwise.cli.observed import observed_from
from shrinkwise.cli.options import (
    BIASED,
    COUNTS,
    ESTIMATES,
    INPUT_PATH,
    MEANS,
    METHOD_LIST,
    READING,
    STRUCTURE,
    TRUTH,
    WRITING,
)
from shrinkwise.cli.outputs import Outputs, alone
from shrinkwise.cli.places import neighbours_file, with_near
from shrinkwise.cli.roles import as_arguments
from shrinkwise.cli.sections import Given, Section, command, option
from shrinkwise.simulation.problems import PROBLEMS

EXPERIMENT = Section(
    "settings",
    "The experiment",
    [
        option("--problem", "NAME", f"One of {', '.join(PROBLEMS)}.  [default: normal]"),
        METHOD_LIST,
        option("--p", "N", "The number of units. Repeat for more.  [default: 100]", type=int, multiple=True),
        option("--bias", "NUMBER", "For the problem combine. Repeat for more.", type=float, multiple=True),
        option("--draws", "N", "How many times to draw the data.  [default: 200]", type=int),
        option("--seed", "N", "Seeds the draws.  [default: 0]", type=int),
    ],
)


@command(
    EXPERIMENT,
    ESTIMATES,
    COUNTS,
    MEANS,
    TRUTH,
    STRUCTURE,
    BIASED,
    READING.without("units_sheet"),
    WRITING.only("output", "quiet"),
)
@click.argument("file", type=INPUT_PATH, required=False)
def simulate(
    file: Path | None, observed: Given, columns: Given, settings: Given, reading: Given, writing: Given
) -> None:
    """Measure each method's mean squared error, on a built-in problem or on one shaped like FILE.

    \b
    shrinkwise simulate --problem dependent --p 20 --p 100
    shrinkwise simulate schools.csv --estimate score --se score_se --method auto --method reml
    """
    outputs = Outputs(**writing).check(file, neighbours_file(columns))
    columns = with_near(columns)
    if file is None:
        if observed or reading:
            raise sw.InputError("options that name columns need a FILE")
        risks = sw.simulate(**settings, **as_arguments(columns, ()))
    elif "problem" in settings:
        raise sw.InputError("FILE is the problem; leave out either it or --problem")
    else:
        with open_input(file, observed | columns, reading, quiet=outputs.quiet) as source:
            rows = observed_from(source.arguments(observed))
            risks = sw.simulate(rows, source.data(), **settings, **source.columns(columns))
            outputs.say(*source.notes)
    outputs.write(alone(risks), {})
