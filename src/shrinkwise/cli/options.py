"""The options that several commands share. Each has the name of its Python argument."""

from pathlib import Path
from typing import get_args

import click

from shrinkwise.api.options import Sizes
from shrinkwise.cli.sections import Section, option
from shrinkwise.cli.types import bounds, noise, numbers
from shrinkwise.methods.registry import METHODS

INPUT_PATH = click.Path(exists=True, allow_dash=True, path_type=Path)
OUTPUT_PATH = click.Path(dir_okay=False, readable=False, path_type=Path)

file_argument = click.argument("file", type=INPUT_PATH)

ESTIMATES = Section(
    "observed",
    "Estimates, and their precision (C is a column, or @6 for the sixth; X is a column or a number)",
    [
        option("--estimate", "C", "Estimates with normal errors."),
        option(
            "--ratio",
            "C",
            "Odds, risk or hazard ratios, with --lower and --upper, or the --se of their logs.",
        ),
        option("--se", "X", "Standard errors."),
        option("--relative-se", "X", "Standard errors, in percent of each estimate."),
        option("--variance", "X", "Squared standard errors."),
        option("--sd", "X", "Standard deviations of single observations, with --n."),
        option("--lower", "X", "Lower confidence limits, with --upper."),
        option("--upper", "X", "Upper confidence limits."),
        option("--margin", "X", "Margins of error."),
        option(
            "--input-level", "P", "Confidence level of the limits or margins.  [default: --level]", type=float
        ),
        option("--n", "X", "The sample size behind each estimate or mean."),
        option("--df", "X", "Degrees of freedom, if the variances are themselves estimates."),
    ],
)

COUNTS = Section(
    "observed",
    "Or counts",
    [
        option("--successes", "C", "Successes, with --trials."),
        option("--trials", "X", "Binomial trials."),
        option("--count", "C", "Poisson counts of events."),
        option("--exposure", "X", "What the counts are out of, such as person-years.  [default: 1]"),
        option("--rate", "C", "Rates, in place of --successes or --count."),
        option("--dispersion", "NUMBER", "Makes the counts negative binomial.", type=float),
    ],
)

MEANS = Section(
    "observed",
    "Or means of --n observations, with one kind of noise",
    [
        option("--mean", "C", "The means."),
        option("--shape", "NUMBER", "Gamma observations of this shape.", type=float),
        option("--noise", "NAME(...)", "A SciPy distribution, such as t(5) or laplace(scale=2).", type=noise),
        option("--coefficients", "V0,V1,V2", "A variance of V0 + V1*mean + V2*mean^2.", type=numbers),
    ],
)

GROUPED = Section(
    "observed",
    "Or raw rows, several to a unit",
    [
        option("--value", "C", "What was measured on each pupil, plot or click."),
        option("--unit", "C", "Whose row it is. Repeat for a key of several columns.", multiple=True),
        option("--weight", "X", "How much each value is an average over."),
        option("--family", "NAME", "normal, binomial or poisson.  [default: binomial if all are 0 or 1]"),
        option("--units", "FILE", "A table of the units, which sets the output's rows.", type=INPUT_PATH),
    ],
)

OBSERVED = (ESTIMATES, COUNTS, MEANS, GROUPED)

STRUCTURE = Section(
    "columns",
    "What to shrink toward",
    [
        option("--toward", "X", "fitted, ols, wls, a number or a column.  [default: fitted]"),
        option(
            "--covariate --covariates covariates",
            "C",
            "A column that predicts the truth. Repeat for more.",
            multiple=True,
        ),
        option(
            "--category --categories categories", "C", "A covariate whose numbers are codes.", multiple=True
        ),
        option(
            "--within", "C", "Groups that the rows are nested in, and that are shrunk too.", multiple=True
        ),
        option(
            "--factor --factors factors",
            "C",
            "A category whose effects are shrunk. Repeat for more.",
            multiple=True,
        ),
        option("--over", "C", "Numbers or dates, to follow each --within or --unit through time."),
        option("--near", "X Y", "Columns of places on a plane.", nargs=2),
        option("--lat-lon", "LAT LON", "Or of places on the Earth, in degrees.", nargs=2),
        option(
            "--neighbours",
            "C FILE",
            "Or of areas, with a file of two columns: the pairs that touch.",
            type=(str, INPUT_PATH),
        ),
        option("--by", "C", "Groups that each get a separate fit.", multiple=True),
        option("--loss-weights", "X", "How much each row's error matters."),
    ],
)

BIASED = Section(
    "columns",
    "The estimates that may be biased",
    [
        option("--biased", "C", "Such as a model's predictions. Repeat for more.", multiple=True),
        option("--biased-se", "X", "Their standard errors, for inverse-variance.", multiple=True),
        option("--error-covariance", "X", "The covariance of the two errors, if they share a sample."),
    ],
)

TRUTH = Section("columns", "The truth", [option("--truth", "C", "Each row's true value.")])

METHOD_LIST = option("--method methods", "NAME", "A method to try. Repeat for more.", multiple=True)

FITTING = Section(
    "settings",
    "How to fit",
    [
        option("--method", "NAME", f"One of {', '.join(METHODS)}.  [default: auto]"),
        option(
            "--sizes",
            None,
            "Sample sizes were fixed without a look at the results, or followed them.  [default: unknown]",
            type=click.Choice(get_args(Sizes)),
        ),
        option("--level", "P", "Coverage of the intervals.  [default: 0.95]", type=float),
        option("--per", "NUMBER", "Give rates per so many, such as 100000.", type=float),
        option("--bounds", "LOW,HIGH", "The possible range. One end may be left out, as in 0,", type=bounds),
        option("--max-move", "NUMBER", "The farthest that a row may move, in standard errors.", type=float),
    ],
)

READING = Section(
    "reading",
    "Input",
    [
        option("--sheet", "NAME", "A workbook's sheet, by name or number."),
        option("--units-sheet", "NAME", "The same for the table of units."),
        option(
            "--decimal", None, "The decimal mark, if it is in doubt.", type=click.Choice(["point", "comma"])
        ),
        option(
            "--missing", "TEXT", "Another mark for missing, such as -999. Repeat for more.", multiple=True
        ),
        option(
            "--skip-totals", None, "Leave rows that may be totals of others out of the fit.", is_flag=True
        ),
        option("--keep-totals", None, "Fit every row, even one that is the total of others.", is_flag=True),
        option(
            "--skip-bounds",
            None,
            "Leave rows with a bound, such as 250,000+ or <5, out of the fit.",
            is_flag=True,
        ),
        option("--encoding", "NAME", "For text that is not UTF-8, UTF-16 or Windows-1252."),
    ],
)

WRITING = Section(
    "writing",
    "Output",
    [
        option(
            "-o --output",
            "PATH",
            "A .csv, .tsv, .gz, .parquet or .xlsx file.  [default: standard output]",
            type=OUTPUT_PATH,
        ),
        option("--name", "PREFIX", "What the new columns start with.  [default: shrunk]"),
        option("--save", "PATH", "Save the model as JSON, for `shrinkwise apply`.", type=OUTPUT_PATH),
        option("--save-coefficients", "PATH", "Save the target's coefficients as a table.", type=OUTPUT_PATH),
        option(
            "--save-effects",
            "PATH",
            "Save each group's, time's or place's effect as a table.",
            type=OUTPUT_PATH,
        ),
        option("--summary", "PATH", "Save the summary and the checks as JSON.", type=OUTPUT_PATH),
        option("--strict", None, "Write everything, but exit with status 3 if a check fails.", is_flag=True),
        option("--overwrite", None, "Let --output replace the input.", is_flag=True),
        option("-q --quiet", None, "Print no summary and no progress bar.", is_flag=True),
    ],
)

PICTURES = Section(
    "writing",
    "Pictures",
    [
        option(
            "--report", "PATH", "Write one HTML page, for a reader who is no statistician.", type=OUTPUT_PATH
        ),
        option(
            "--plot plots",
            "KIND PATH",
            "Draw lines, funnel, forest, shrinkage, risk, prior, series or map, as .png, .svg or .pdf. "
            "Repeat for more.",
            type=(str, OUTPUT_PATH),
            multiple=True,
        ),
        option("--label", "C", "Names for the rows in these. Repeat for more.", multiple=True),
        option("--series", "NAME", "The unit that --plot series follows.  [default: the longest]"),
        option("--title", "TEXT", "The report's title.  [default: what was measured]"),
    ],
)
