from pathlib import Path
from typing import Any

import shrinkwise as sw
from shrinkwise.api.regress import regression_name
from shrinkwise.cli.fitting import fit_file
from shrinkwise.cli.options import FITTING, OBSERVED, PICTURES, READING, STRUCTURE, WRITING, file_argument
from shrinkwise.cli.questions import QUESTIONS
from shrinkwise.cli.sections import Given, Section, command, option
from shrinkwise.cli.types import coefficients
from shrinkwise.observations.base import Observed

PRIOR = Section(
    "settings",
    "The prior (V is one number, or a list such as 1,2 or dose=1,age=2)",
    [
        option(
            "--prior-mean", "V", "What the slopes shrink toward, or fitted.  [default: 0]", type=coefficients
        ),
        option(
            "--prior-covariance",
            "V",
            "Up to a factor: its diagonal, or rows as in 2,1;1,2.",
            type=coefficients,
        ),
        option("--no-intercept", None, "Pass through the origin.", is_flag=True),
    ],
)


@command(
    *OBSERVED,
    STRUCTURE.only("covariates", "categories", "by"),
    PRIOR,
    FITTING.without("max_move", "sizes").replacing(
        option("--method", "NAME", "ure or ure-monotone.  [default: ure]")
    ),
    QUESTIONS,
    PICTURES,
    READING,
    WRITING.without("save_effects"),
)
@file_argument
def regress(file: Path, **sections: Given) -> None:
    """Fit a regression whose coefficients are shrunk. Each row's estimate is its prediction.

    \b
    shrinkwise regress trials.csv --estimate effect --se se --covariate dose --covariate age
    """
    sections["columns"].setdefault("covariates", ())
    sections["settings"]["intercept"] = not sections["settings"].pop("no_intercept", False)
    fit_file(sw.regress, _in_passes, file, **sections)


def _in_passes(observed: Observed, data: sw.Batches, method: str = "ure", **options: Any) -> sw.Model:
    return sw.fit_model(observed, data, method=regression_name(method), **options)
