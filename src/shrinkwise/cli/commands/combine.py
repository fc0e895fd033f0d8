from pathlib import Path

import shrinkwise as sw
from shrinkwise.cli.fitting import fit_file
from shrinkwise.cli.options import (
    BIASED,
    FITTING,
    OBSERVED,
    PICTURES,
    READING,
    STRUCTURE,
    WRITING,
    file_argument,
)
from shrinkwise.cli.questions import QUESTIONS
from shrinkwise.cli.sections import Given, command


@command(*OBSERVED, BIASED, STRUCTURE.without("toward"), FITTING, QUESTIONS, PICTURES, READING, WRITING)
@file_argument
def combine(file: Path, **sections: Given) -> None:
    """Improve unbiased estimates with others that may be biased.

    \b
    shrinkwise combine stands.csv --estimate plots --se plots_se --biased lidar
    """
    if "biased" not in sections["columns"]:
        raise sw.InputError("combine needs a column of biased estimates; give --biased")
    fit_file(sw.combine, sw.fit_model, file, **sections)
