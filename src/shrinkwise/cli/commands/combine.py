from pathlib import Path

from shrinkwise.cli.fitting import fit_file
from shrinkwise.cli.options import BIASED, FITTING, OBSERVED, READING, STRUCTURE, WRITING, file_argument
from shrinkwise.cli.sections import Given, command
from shrinkwise.errors import InputError


@command(*OBSERVED, BIASED, STRUCTURE.without("toward"), FITTING, READING, WRITING)
@file_argument
def combine(file: Path, **sections: Given) -> None:
    """Improve unbiased estimates with others that may be biased.

    \b
    shrinkwise combine stands.csv --estimate plots --se plots_se --biased lidar
    """
    if "biased" not in sections["columns"]:
        raise InputError("combine needs a column of biased estimates; give --biased")
    fit_file(file, **sections)
