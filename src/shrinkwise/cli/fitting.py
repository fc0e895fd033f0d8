"""Fit a file and write the result: the whole of `shrink` and of `combine`."""

from pathlib import Path

import shrinkwise as sw
from shrinkwise.api.shrink import request
from shrinkwise.cli.delivery import deliver_in_batches, deliver_whole
from shrinkwise.cli.inputs import open_input
from shrinkwise.cli.observed import check_levels, observed_from
from shrinkwise.cli.outputs import Outputs
from shrinkwise.cli.sections import Given


def fit_file(
    file: Path, observed: Given, columns: Given, settings: Given, reading: Given, writing: Given
) -> None:
    outputs = Outputs(**writing).check(file)
    check_levels(observed, settings)
    # Options that contradict each other are reported before a large file is read.
    request(observed_from(observed), **settings)
    with open_input(file, observed | columns, reading, quiet=outputs.quiet) as source:
        source.check_per(settings.get("per"), observed | columns)
        asked = request(observed_from(source.arguments(observed)), **source.arguments(columns), **settings)
        if source.table.in_memory:
            deliver_whole(asked.result(source.all_values()), source, outputs)
        else:
            model = asked.model(sw.Batches(source.values))
            deliver_in_batches(model, model.layout, source, outputs, in_sample=True)
