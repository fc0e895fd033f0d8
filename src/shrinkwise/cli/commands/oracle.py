from pathlib import Path

import shrinkwise as sw
from shrinkwise.api.oracle import ORACLES
from shrinkwise.cli.fitting import fit_file
from shrinkwise.cli.options import FITTING, OBSERVED, READING, STRUCTURE, TRUTH, WRITING, file_argument
from shrinkwise.cli.places import PLACES
from shrinkwise.cli.sections import Given, command, option

CLASSES = option("--method", "NAME", f"The class of rules: {', '.join(ORACLES)}.  [default: ure]")


@command(
    *OBSERVED,
    TRUTH,
    STRUCTURE.without("within", "factors", "over", *PLACES),
    FITTING.without("sizes").replacing(CLASSES),
    READING,
    WRITING.without("save_effects"),
)
@file_argument
def oracle(file: Path, **sections: Given) -> None:
    """Find the rule of a class that comes closest to known true values, as a yardstick.

    \b
    shrinkwise oracle simulated.csv --estimate y --se se --truth theta
    """
    sections["columns"].setdefault("truth", None)
    fit_file(sw.oracle, None, file, questions={}, **sections)
