from pathlib import Path

import click

import shrinkwise as sw
from shrinkwise.cli.delivery import Delivery
from shrinkwise.cli.inputs import open_input
from shrinkwise.cli.observed import renamed
from shrinkwise.cli.options import BIASED, OBSERVED, PICTURES, READING, STRUCTURE, WRITING, file_argument
from shrinkwise.cli.outputs import Outputs
from shrinkwise.cli.places import with_near
from shrinkwise.cli.questions import QUESTIONS, Questions
from shrinkwise.cli.sections import Given, Section, command, option
from shrinkwise.observations.base import Observed
from shrinkwise.observations.layout import Layout
from shrinkwise.observations.unobserved import Unobserved

NOTHING = Section(
    "observed",
    "Or nothing",
    [option("--predict", None, "Predict rows in which nothing was observed.", is_flag=True)],
)
AREAS = Section(
    "columns", "Areas", [option("--area", "C", "The ids of --neighbours, if their column has another name.")]
)


@command(
    *OBSERVED,
    NOTHING,
    STRUCTURE.without("covariates", "categories", "neighbours"),
    AREAS,
    BIASED,
    QUESTIONS,
    PICTURES,
    READING,
    WRITING.without("save", "save_coefficients"),
)
@click.argument("model_file", metavar="MODEL", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@file_argument
def apply(
    model_file: Path,
    file: Path,
    observed: Given,
    columns: Given,
    questions: Given,
    reading: Given,
    writing: Given,
) -> None:
    """Shrink new rows with a model that --save wrote.

    The model knows its columns. Name them again only if they have other names in FILE.

    \b
    shrinkwise apply model.json rookies.csv -o shrunk.csv
    """
    outputs, model = Outputs(**writing).check(file, model_file, observed.get("units")), sw.load(model_file)
    area = columns.pop("area", None)
    columns = with_near(columns) | ({"near": sw.Neighbours(area)} if area else {})
    given = _columns_read(model._layout_for(_rows(model, observed), columns)) | questions
    given["label"] = outputs.label
    with open_input(
        file, given, reading, quiet=outputs.quiet, per=model._fitted.settings.scale.per
    ) as source:
        rows, arguments = _rows(model, source.arguments(observed)), source.columns(columns)
        delivery = Delivery(source, Questions(**source.arguments(questions)), outputs)
        if delivery.can_stream:
            delivery.in_batches(model, model._layout_for(rows, arguments), in_sample=False)
        else:
            delivery.whole(model.apply(rows, source.data(), **arguments))


def _rows(model: sw.Model, observed: Given) -> Observed | None:
    saved = model._layout.observed
    if observed.keys() == {"predict"}:
        return Unobserved(saved)
    return renamed(saved, observed) if observed else None


def _columns_read(layout: Layout) -> Given:
    """Give a layout as options. Which covariates are numbers was settled by the fit."""
    given = vars(layout.observed) | vars(layout)
    if layout.observed.is_ratio and "estimate" in given:
        given["ratio"] = given.pop("estimate")
    if known := layout.known_total:
        given |= {"total_weights": known.weights, "total_by": known.by}
    covariates = given.pop("covariates") or ()
    names = [covariates] if isinstance(covariates, str) else covariates
    return given | {"numeric_covariates": [name for name in names if name not in (layout.categories or ())]}
