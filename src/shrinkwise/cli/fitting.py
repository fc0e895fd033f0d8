"""Fit a file and write the result, for every command that fits."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import shrinkwise as sw
from shrinkwise.cli.delivery import Delivery
from shrinkwise.cli.inputs import open_input
from shrinkwise.cli.observed import at_level, observed_from
from shrinkwise.cli.outputs import Outputs
from shrinkwise.cli.places import neighbours_file, with_near
from shrinkwise.cli.questions import Questions
from shrinkwise.cli.sections import Given


def fit_file(
    in_memory: Callable[..., sw.Result],
    in_passes: Callable[..., sw.Model] | None,
    file: Path,
    *,
    observed: Given,
    columns: Given,
    settings: Given,
    questions: Given,
    reading: Given,
    writing: Given,
) -> None:
    outputs = Outputs(**writing).check(file, observed.get("units"), neighbours_file(columns))
    columns = with_near(columns)
    observed = at_level(observed, settings)
    # Options that contradict each other are reported before a large file is read.
    observed_from(observed)
    given = observed | columns | questions | {"label": outputs.label}
    with open_input(file, given, reading, quiet=outputs.quiet, per=settings.get("per")) as source:
        delivery = Delivery(source, Questions(**source.arguments(questions)), outputs)
        rows, options = observed_from(source.arguments(observed)), source.columns(columns) | settings
        if in_passes and delivery.can_stream:
            model = in_passes(rows, source.in_passes(), **options)
            delivery.in_batches(model, replace(model._layout, skip=options.get("skip")), in_sample=True)
        else:
            delivery.whole(in_memory(rows, data=source.data(), **options))
