from pathlib import Path

import shrinkwise as sw
from shrinkwise.cli.fitting import fit_file
from shrinkwise.cli.options import FITTING, OBSERVED, PICTURES, READING, STRUCTURE, WRITING, file_argument
from shrinkwise.cli.questions import QUESTIONS
from shrinkwise.cli.sections import Given, command


@command(*OBSERVED, STRUCTURE, FITTING, QUESTIONS, PICTURES, READING, WRITING)
@file_argument
def shrink(file: Path, **sections: Given) -> None:
    """Give each row a better estimate, by borrowing from the others.

    FILE is CSV, TSV, Parquet or xlsx, a folder of Parquet files, or - for standard input. It comes out with
    new columns, and a summary goes to standard error.

    \b
    shrinkwise shrink schools.csv --estimate score --se score_se -o shrunk.csv
    shrinkwise shrink players.csv --successes hits --trials at_bats --covariate position
    """
    fit_file(sw.shrink, sw.fit_model, file, **sections)
