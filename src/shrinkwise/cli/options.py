"""The commands' options. Each has the name of its Python argument."""

from functools import partial
from typing import get_args

from click import Choice, IntRange

from shrinkwise.api.options import Sizes
from shrinkwise.api.oracle import ORACLES
from shrinkwise.cli.sections import INPUT_PATH, OUTPUT_PATH, Option, Section, output, switch
from shrinkwise.cli.types import bounds, coefficients, noise, numbers
from shrinkwise.files import Role
from shrinkwise.methods.registry import METHODS
from shrinkwise.simulation.problems import PROBLEMS

NUMBER, LABEL, COVARIATE = Role.NUMBER, Role.LABEL, Role.COVARIATE
MEASURE = NUMBER | Role.SAME_UNIT
SPREAD, PERCENT = MEASURE | Role.SPREAD, NUMBER | Role.SPREAD | Role.PERCENT
repeated, number = partial(Option, multiple=True), partial(Option, type=float)

ESTIMATES = Section(
    "Estimates, and their precision (C is a column, or @6 for the sixth; X is a column or a number)",
    Option("--estimate", "C", "Estimates with normal errors.", MEASURE),
    Option("--ratio", "C", "Odds, risk or hazard ratios, with limits or the --se of their logs.", MEASURE),
    Option("--se", "X", "Standard errors.", SPREAD),
    Option("--relative-se", "X", "Standard errors, in percent of each estimate.", PERCENT),
    Option("--variance", "X", "Squared standard errors.", MEASURE),
    Option("--sd", "X", "Standard deviations of single observations, with --n.", SPREAD),
    Option("--lower", "X", "Lower confidence limits, with --upper.", MEASURE),
    Option("--upper", "X", "Upper confidence limits.", MEASURE),
    Option("--margin", "X", "Margins of error.", SPREAD),
    number("--input-level", "P", "Confidence level of the limits or margins.  [default: --level]"),
    Option("--n", "X", "The sample size behind each estimate or mean.", NUMBER),
    Option("--df", "X", "Degrees of freedom, if the variances are themselves estimates.", NUMBER),
)
COUNTS = Section(
    "Or counts",
    Option("--successes", "C", "Successes, with --trials.", NUMBER),
    Option("--trials", "X", "Binomial trials.", NUMBER),
    Option("--count", "C", "Poisson counts of events.", NUMBER),
    Option("--exposure", "X", "What the counts are out of, such as person-years.  [default: 1]", NUMBER),
    Option("--rate", "C", "Rates, in place of --successes or --count.", MEASURE),
    number("--dispersion", "NUMBER", "Makes the counts negative binomial."),
)
MEANS = Section(
    "Or means of --n observations, with one kind of noise",
    Option("--mean", "C", "The means.", MEASURE),
    number("--shape", "NUMBER", "Gamma observations of this shape."),
    Option("--noise", "NAME(...)", "A SciPy distribution, such as t(5) or laplace(scale=2).", type=noise),
    Option("--coefficients", "V0,V1,V2", "A variance of V0 + V1*mean + V2*mean^2.", type=numbers),
)
GROUPED = Section(
    "Or raw rows, several to a unit",
    Option("--value", "C", "What was measured on each pupil, plot or click.", MEASURE),
    repeated("--unit", "C", "A column of the key that says whose row it is.", LABEL),
    Option("--weight", "X", "How much each value is an average over.", NUMBER),
    Option("--family", "NAME", "normal, binomial or poisson.  [default: binomial if all are 0 or 1]"),
    Option("--units", "FILE", "A table of the units, which sets the output's rows.", type=INPUT_PATH),
)
NOTHING = Section("Or nothing", switch("--predict", "Predict rows in which nothing was observed."))
HOLDOUT = Section(
    "Later observations of the same rows, to score against",
    Option("--holdout", "C", "Later values. Without --holdout-se, their noise stays in the score.", MEASURE),
    Option("--holdout-estimate", "C", "Or later estimates, with --holdout-se.", MEASURE),
    Option("--holdout-se", "X", "Their standard errors.", SPREAD),
    Option("--holdout-successes", "C", "Or later successes, with --holdout-trials.", NUMBER),
    Option("--holdout-trials", "X", "Their trials.", NUMBER),
    Option("--holdout-count", "C", "Or later counts.", NUMBER),
    Option("--holdout-exposure", "X", "Their exposure.", NUMBER),
    Option("--holdout-value", "C", "Or later raw values, of the same --unit.", MEASURE),
    Option("--holdout-weight", "X", "Their weights.", NUMBER),
)
STRUCTURE = Section(
    "What to shrink toward",
    Option("--toward", "X", "fitted, ols, wls, a number or a column.  [default: fitted]", MEASURE),
    repeated("--covariate --covariates covariates", "C", "A column that predicts the truth.", COVARIATE),
    repeated("--category --categories categories", "C", "A covariate whose numbers are codes.", LABEL),
    repeated("--within", "C", "Groups that the rows are nested in, and that are shrunk too.", LABEL),
    repeated("--factor --factors factors", "C", "A category whose effects are shrunk.", LABEL),
    Option("--over", "C", "Numbers or dates, to follow each --within or --unit through time.", COVARIATE),
    Option("--near", "X Y", "Columns of places on a plane.", nargs=2),
    Option("--lat-lon", "LAT LON", "Or of places on the Earth, in degrees.", nargs=2),
    Option("--neighbours", "C FILE", "Or of areas, with a file of pairs that touch.", type=(str, INPUT_PATH)),
    repeated("--by", "C", "Groups that each get a separate fit.", LABEL),
    Option("--loss-weights", "X", "How much each row's error matters.", NUMBER),
)
AREAS = Section("Areas", Option("--area", "C", "The ids of --neighbours, if their column has another name."))
BIASED = Section(
    "The estimates that may be biased",
    repeated("--biased", "C", "Such as a model's predictions.", MEASURE),
    repeated("--biased-se", "X", "Their standard errors, for inverse-variance.", SPREAD),
    Option("--error-covariance", "X", "The covariance of the two errors, if they share a sample.", NUMBER),
)
TRUTH = Section("The truth", Option("--truth", "C", "Each row's true value.", MEASURE))
FITTING = Section(
    "How to fit",
    Option("--method", "NAME", f"One of {', '.join(METHODS)}.  [default: auto]"),
    Option(
        "--sizes",
        None,
        "Sample sizes were fixed without a look at the results, or followed them.  [default: unknown]",
        type=Choice(get_args(Sizes)),
    ),
    number("--level", "P", "Coverage of the intervals.  [default: 0.95]"),
    number("--per", "NUMBER", "Give rates per so many, such as 100000."),
    Option("--bounds", "LOW,HIGH", "The possible range. One end may be left out, as in 0,", type=bounds),
    number("--max-move", "NUMBER", "The farthest that a row may move, in standard errors."),
)
REGRESSION_METHOD = Option("--method", "NAME", "ure or ure-monotone.  [default: ure]")
ORACLE_METHOD = Option("--method", "NAME", f"The class of rules: {', '.join(ORACLES)}.  [default: ure]")
COMPARED = Section(
    "Methods (by default, all that suit the table)", repeated("--method methods", "NAME", "A method to try.")
)
PRIOR = Section(
    "The prior (V is one number, or a list such as 1,2 or dose=1,age=2)",
    Option("--prior-mean", "V", "What the slopes shrink toward, or fitted.  [default: 0]", type=coefficients),
    Option("--prior-covariance", "V", "Up to a factor: a diagonal, or rows: 2,1;1,2.", type=coefficients),
    switch("--no-intercept", "Pass through the origin."),
)
EXPERIMENT = Section(
    "The experiment",
    Option("--problem", "NAME", f"One of {', '.join(PROBLEMS)}.  [default: normal]"),
    COMPARED.options["methods"],
    repeated("--p", "N", "The number of units.  [default: 100]", type=int),
    repeated("--bias", "NUMBER", "For the problem combine.", type=float),
    Option("--draws", "N", "How many times to draw the data.  [default: 200]", type=int),
    Option("--seed", "N", "Seeds the draws.  [default: 0]", type=int),
)
QUESTIONS = Section(
    "Decisions",
    Option("--above", "X", "Add the probability that each true value is above this.", MEASURE),
    Option("--below", "X", "Or below this. With both, between the two.", MEASURE),
    switch("--ranks", "Add expected ranks, their intervals and the chance of the top."),
    Option("--top", "K", "How many rows the top is. Implies --ranks.", type=IntRange(1)),
    repeated("--rank-within", "C", "Groups that are each ranked on their own.", LABEL),
    switch("--lowest", "Take the lowest value as the best."),
    switch("--chance-best", "Add each row's chance of being the best of its group."),
    switch("--expected-loss", "Add how far it is expected to fall short of that best."),
    Option("--control", "C", "Add each row's lift over the row of its group where this is true.", NUMBER),
    switch("--relative", "Give that lift as a share of the control."),
    repeated("--among", "C", "The groups for those four.  [default: --within or --by]", LABEL),
    Option("--total-over", "ROWS", "Print the total over: all, top, or a true-or-false column.", NUMBER),
    Option("--mean-over", "ROWS", "Print the mean, likewise.", NUMBER),
    Option("--weights", "X", "Weights for that total or mean, such as areas.", NUMBER),
    Option("--total", "X", "Move the estimates to add up to this, or to raw: the raw total.", NUMBER),
    Option("--total-weights", "X", "The weights in that sum, such as populations.", NUMBER),
    Option("--total-by", "C", "Groups that each add up to their own --total.", LABEL),
)
READING = Section(
    "Input",
    Option("--sheet", "NAME", "A workbook's sheet, by name or number."),
    Option("--units-sheet", "NAME", "The same for the table of units."),
    Option("--decimal", None, "The decimal mark, if it is in doubt.", type=Choice(["point", "comma"])),
    repeated("--missing", "TEXT", "Another mark for missing, such as -999."),
    switch("--skip-totals", "Leave rows that may be totals of others out of the fit."),
    switch("--keep-totals", "Fit every row, even one that is the total of others."),
    switch("--skip-bounds", "Leave rows with a bound, such as 250,000+ or <5, out of the fit."),
    Option("--encoding", "NAME", "For text that is not UTF-8, UTF-16 or Windows-1252."),
)
WRITING = Section(
    "Output",
    output("-o --output", "A .csv, .tsv, .gz, .parquet or .xlsx file.  [default: standard output]"),
    Option("--name", "PREFIX", "What the new columns start with.  [default: shrunk]"),
    output("--save", "Save the model as JSON, for `shrinkwise apply`."),
    output("--save-coefficients", "Save the target's coefficients as a table."),
    output("--save-effects", "Save each group's, time's or place's effect as a table."),
    output("--summary", "Save the summary and the checks as JSON."),
    switch("--strict", "Write everything, but exit with status 3 if a check fails."),
    switch("--overwrite", "Let --output replace the input."),
    switch("-q --quiet", "Print no summary and no progress bar."),
)
PICTURES = Section(
    "Pictures",
    output("--report", "Write one HTML page, for a reader who is no statistician."),
    repeated(
        "--plot plots",
        "KIND PATH",
        "Draw lines, funnel, forest, shrinkage, risk, prior, series or map, as .png, .svg or .pdf.",
        type=(str, OUTPUT_PATH),
    ),
    repeated("--label", "C", "Names for the rows in these.", LABEL),
    Option("--series", "NAME", "The unit that --plot series follows.  [default: the longest]"),
    Option("--title", "TEXT", "The report's title.  [default: what was measured]"),
)

OBSERVED = (ESTIMATES, COUNTS, MEANS, GROUPED)
NAMING_COLUMNS = {
    name: option
    for section in (*OBSERVED, HOLDOUT, STRUCTURE, BIASED, TRUTH, QUESTIONS, PICTURES)
    for name, option in section.options.items()
    if option.role
}
