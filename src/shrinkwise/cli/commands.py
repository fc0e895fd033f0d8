"""The commands. Each gets the options that the user gave, and the outputs that those ask for."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, wraps
from pathlib import Path
from typing import Any

import click

import shrinkwise as sw
from shrinkwise.api.regress import regression_name
from shrinkwise.cli import options as o
from shrinkwise.cli.arguments import as_arguments, columns_named, observed_from, renamed
from shrinkwise.cli.delivery import Delivery
from shrinkwise.cli.inputs import open_input, with_near
from shrinkwise.cli.outputs import Outputs, alone
from shrinkwise.cli.sections import INPUT_PATH, Given, Section, SectionedCommand, picked
from shrinkwise.files import Role
from shrinkwise.observations.base import Observed, Unobserved
from shrinkwise.tables.columns import Column

file_argument = click.argument("file", type=INPUT_PATH)
_TO_RESULTS = (o.QUESTIONS, o.PICTURES, o.READING)
_TO_SCORES = o.WRITING.only("output", "quiet")
_COLUMNS = (o.STRUCTURE, o.BIASED, o.TRUTH)


def command(*sections: Section) -> Callable[[Callable[[Given, Outputs], None]], click.Command]:
    def decorate(function: Callable[[Given, Outputs], None]) -> click.Command:
        @wraps(function)
        def run(**params: Any) -> None:
            given = {
                key: each for key, each in params.items() if each is not False and each not in (None, ())
            }
            outputs = Outputs(**picked(given, o.WRITING, o.PICTURES))
            *_, pairs = given.get("neighbours", [None])
            outputs.check(given.get("file"), given.get("model_file"), given.get("units"), pairs)
            # `level` is an argument both of limits and of a fit, so --level stands for both.
            if "level" in given and given.keys() & {"lower", "margin"}:
                given.setdefault("input_level", given["level"])
            function(with_near(given), outputs)

        return click.command(cls=SectionedCommand, sections=sections)(run)

    return decorate


@command(*o.OBSERVED, o.STRUCTURE, o.FITTING, *_TO_RESULTS, o.WRITING)
@file_argument
def shrink(given: Given, outputs: Outputs) -> None:
    """Give each row a better estimate, by borrowing from the others.

    FILE is CSV, TSV, Parquet or xlsx, a folder of Parquet files, or - for standard input. It comes out with
    new columns, and a summary goes to standard error.

    \b
    shrinkwise shrink schools.csv --estimate score --se score_se -o shrunk.csv
    shrinkwise shrink players.csv --successes hits --trials at_bats --covariate position
    """
    _fit(given, outputs, sw.shrink, sw.fit_model)


@command(*o.OBSERVED, o.BIASED, o.STRUCTURE.without("toward"), o.FITTING, *_TO_RESULTS, o.WRITING)
@file_argument
def combine(given: Given, outputs: Outputs) -> None:
    """Improve unbiased estimates with others that may be biased.

    \b
    shrinkwise combine stands.csv --estimate plots --se plots_se --biased lidar
    """
    if "biased" not in given:
        raise sw.InputError("combine needs a column of biased estimates; give --biased")
    _fit(given, outputs, sw.combine, sw.fit_model)


@command(
    *o.OBSERVED,
    o.STRUCTURE.only("covariates", "categories", "by"),
    o.PRIOR,
    o.FITTING.without("sizes").replacing(o.REGRESSION_METHOD),
    *_TO_RESULTS,
    o.WRITING.without("save_effects"),
)
@file_argument
def regress(given: Given, outputs: Outputs) -> None:
    """Fit a regression whose coefficients are shrunk. Each row's estimate is its prediction.

    \b
    shrinkwise regress trials.csv --estimate effect --se se --covariate dose --covariate age
    """

    def in_passes(observed: Observed, data: sw.Batches, method: str = "ure", **options: Any) -> sw.Model:
        return sw.fit_model(observed, data, method=regression_name(method), **options)

    prior: Given = {"intercept": not given.pop("no_intercept", False)} | picked(given, o.PRIOR)
    _fit({"covariates": ()} | given, outputs, partial(sw.regress, **prior), partial(in_passes, **prior))


@command(
    *o.OBSERVED,
    o.TRUTH,
    o.STRUCTURE.without("within", "factors", "over", "near", "lat_lon", "neighbours"),
    o.FITTING.without("sizes").replacing(o.ORACLE_METHOD),
    o.READING,
    o.WRITING.without("save_effects"),
)
@file_argument
def oracle(given: Given, outputs: Outputs) -> None:
    """Find the rule of a class that comes closest to known true values, as a yardstick.

    \b
    shrinkwise oracle simulated.csv --estimate y --se se --truth theta
    """
    if "truth" not in given:
        raise sw.InputError("an oracle needs a column of true values; give --truth")
    _fit(given, outputs, sw.oracle, None)


def _fit(
    given: Given, outputs: Outputs, whole: Callable[..., sw.Result], in_passes: Callable[..., sw.Model] | None
) -> None:
    # Options that contradict each other are reported before a large file is read.
    observed_from(picked(given, *o.OBSERVED))
    with open_input(given) as source:
        delivery = Delivery(source, outputs, given)
        options = source.columns(picked(given, *_COLUMNS, o.FITTING))
        if in_passes and delivery.can_stream:
            model = in_passes(source.observed, source.in_passes(), **options)
            delivery.in_batches(model, replace(model._layout, skip=options.get("skip")), in_sample=True)
        else:
            delivery.whole(whole(source.observed, data=source.data(), **options))


@command(
    *o.OBSERVED,
    o.NOTHING,
    o.STRUCTURE.without("covariates", "categories", "neighbours"),
    o.AREAS,
    o.BIASED,
    *_TO_RESULTS,
    o.WRITING.without("save", "save_coefficients"),
)
@click.argument("model_file", metavar="MODEL", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@file_argument
def apply(given: Given, outputs: Outputs) -> None:
    """Shrink new rows with a model that --save wrote.

    The model knows its columns. Name them again only if they have other names in FILE.

    \b
    shrinkwise apply model.json rookies.csv -o shrunk.csv
    """
    model, observed = sw.load(given["model_file"]), picked(given, *o.OBSERVED, o.NOTHING)

    def rows(observed: Given) -> Observed | None:
        if observed.keys() == {"predict"}:
            return Unobserved(model._layout.observed)
        return renamed(model._layout.observed, observed) if observed else None

    # What the model will read is put as options, beside those that say nothing of it.
    layout = model._layout_for(rows(observed), picked(given, *_COLUMNS))
    read = vars(layout.observed) | vars(layout) | {"per": model._fitted.settings.scale.per}
    if layout.observed.is_ratio and "estimate" in read:
        read["ratio"] = read.pop("estimate")
    if known := layout.known_total:
        read |= {"total_weights": known.weights, "total_by": known.by}
    read |= picked(given, *_TO_RESULTS, o.WRITING) | {"file": given["file"]}
    # Which covariates are numbers was settled by the fit.
    numeric = columns_named({key: read[key] for key in ("covariates", "categories")})
    settled = {name: Role.NUMBER for name, role in numeric.items() if Role.COVARIATE in role}
    with open_input(read, settled) as source:
        new, columns = rows(source.arguments(observed)), source.columns(picked(given, *_COLUMNS))
        delivery = Delivery(source, outputs, given)
        if delivery.can_stream:
            delivery.in_batches(model, model._layout_for(new, columns), in_sample=False)
        else:
            delivery.whole(model.apply(new, source.data(), **columns))


@command(
    *o.OBSERVED,
    o.COMPARED,
    o.HOLDOUT,
    o.STRUCTURE,
    o.BIASED,
    o.FITTING.without("method"),
    o.READING,
    _TO_SCORES,
)
@file_argument
def compare(given: Given, outputs: Outputs) -> None:
    """Score methods on a table, best first, and say which differences could be chance.

    \b
    shrinkwise compare schools.csv --estimate score --se score_se
    shrinkwise compare schools.csv --estimate score --se score_se --holdout next_score
    """
    observed_from(picked(given, *o.OBSERVED))
    with open_input(given) as source:
        options = source.columns(picked(given, *_COLUMNS, o.FITTING, o.COMPARED))
        later = _holdout(source.arguments(given))
        scores = sw.compare(source.observed, source.data(), holdout=later, **options)
    outputs.write(alone(scores), {})
    outputs.say(*source.notes)


def _holdout(given: Given) -> Column:
    later = {key.removeprefix("holdout_"): value for key, value in picked(given, o.HOLDOUT).items()}
    if later.keys() <= {"holdout"}:
        return later.get("holdout")
    if later.keys() == {"holdout", "se"}:
        later["estimate"] = later.pop("holdout")
    try:
        return observed_from(later | {key: given[key] for key in ("dispersion", "unit") if key in given})
    except sw.InputError as error:
        raise sw.InputError(f"in the --holdout options: {error}") from None


@command(
    o.EXPERIMENT, o.ESTIMATES, o.COUNTS, o.MEANS, *_COLUMNS, o.READING.without("units_sheet"), _TO_SCORES
)
@click.argument("file", type=INPUT_PATH, required=False)
def simulate(given: Given, outputs: Outputs) -> None:
    """Measure each method's mean squared error, on a built-in problem or on one shaped like FILE.

    \b
    shrinkwise simulate --problem dependent --p 20 --p 100
    shrinkwise simulate schools.csv --estimate score --se score_se --method auto --method reml
    """
    options = picked(given, o.EXPERIMENT, *_COLUMNS)
    if "file" not in given:
        if picked(given, *o.OBSERVED, o.READING):
            raise sw.InputError("options that name columns need a FILE")
        risks = sw.simulate(**as_arguments(options, ()))
    elif "problem" in given:
        raise sw.InputError("FILE is the problem; leave out either it or --problem")
    else:
        with open_input(given) as source:
            risks = sw.simulate(source.observed, source.data(), **source.columns(options))
            outputs.say(*source.notes)
    outputs.write(alone(risks), {})


@click.command()
def demo() -> None:
    """Shrink a season of batting averages, and check them against the next."""
    click.echo(sw.demo.run())
