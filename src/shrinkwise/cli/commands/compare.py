from pathlib import Path

import shrinkwise as sw
from shrinkwise.cli.inputs import open_input
from shrinkwise.cli.observed import at_level, observed_from
from shrinkwise.cli.options import (
    BIASED,
    FITTING,
    METHOD_LIST,
    OBSERVED,
    READING,
    STRUCTURE,
    WRITING,
    file_argument,
)
from shrinkwise.cli.outputs import Outputs, alone
from shrinkwise.cli.places import neighbours_file, with_near
from shrinkwise.cli.sections import Given, Section, command, option
from shrinkwise.tables.columns import Column

HOLDOUT = Section(
    "holdout",
    "Later observations of the same rows, to score against",
    [
        option("--holdout", "C", "Later values. Without --holdout-se, their noise stays in the score."),
        option("--holdout-estimate", "C", "Or later estimates, with --holdout-se."),
        option("--holdout-se", "X", "Their standard errors."),
        option("--holdout-successes", "C", "Or later successes, with --holdout-trials."),
        option("--holdout-trials", "X", "Their trials."),
        option("--holdout-count", "C", "Or later counts."),
        option("--holdout-exposure", "X", "Their exposure."),
        option("--holdout-value", "C", "Or later raw values, of the same --unit."),
        option("--holdout-weight", "X", "Their weights."),
    ],
)
METHODS = Section("settings", "Methods (by default, all that suit the table)", [METHOD_LIST])


@command(
    *OBSERVED,
    METHODS,
    HOLDOUT,
    STRUCTURE,
    BIASED,
    FITTING.without("method"),
    READING,
    WRITING.only("output", "quiet"),
)
@file_argument
def compare(
    file: Path,
    observed: Given,
    holdout: Given,
    columns: Given,
    settings: Given,
    reading: Given,
    writing: Given,
) -> None:
    """Score methods on a table, best first, and say which differences could be chance.

    \b
    shrinkwise compare schools.csv --estimate score --se score_se
    shrinkwise compare schools.csv --estimate score --se score_se --holdout next_score
    """
    outputs = Outputs(**writing).check(file, observed.get("units"), neighbours_file(columns))
    columns = with_near(columns)
    observed = at_level(observed, settings)
    observed_from(observed)
    with open_input(
        file, observed | holdout | columns, reading, quiet=outputs.quiet, per=settings.get("per")
    ) as source:
        observed = source.arguments(observed)
        rows, later = observed_from(observed), _later(source.arguments(holdout), observed)
        scores = sw.compare(rows, source.data(), holdout=later, **source.columns(columns), **settings)
    outputs.write(alone(scores), {})
    outputs.say(*source.notes)


def _later(holdout: Given, observed: Given) -> Column:
    if holdout.keys() <= {"holdout"}:
        return holdout.get("holdout")
    given = {option.removeprefix("holdout_"): value for option, value in holdout.items()}
    if given.keys() == {"holdout", "se"}:
        given["estimate"] = given.pop("holdout")
    given |= {option: observed[option] for option in ("dispersion", "unit") if option in observed}
    try:
        return observed_from(given)
    except sw.InputError as error:
        raise sw.InputError(f"in the --holdout options: {error}") from None
