"""Write out a result: from memory, or a batch at a time for a table that does not fit there."""

from collections.abc import Iterator

import polars as pl

import shrinkwise as sw
from shrinkwise.cli.inputs import Input
from shrinkwise.cli.outputs import Outputs
from shrinkwise.files import Batch
from shrinkwise.observations.layout import Layout
from shrinkwise.observations.table import read_table
from shrinkwise.present.summary import summary
from shrinkwise.results.tally import Tally
from shrinkwise.tables.columns import Columns
from shrinkwise.tables.frames import as_frame, new_frame


def deliver_whole(result: sw.Result, source: Input, outputs: Outputs) -> None:
    new = new_frame(result.new_columns(outputs.name), None)

    def pieces() -> Iterator[tuple[Batch, pl.DataFrame]]:
        start = 0
        for batch in source.batches():
            yield batch, new.slice(start, len(batch.rows))
            start += len(batch.rows)

    outputs.write(outputs.beside(source.table, pieces()), {outputs.save: result.model.save})
    outputs.say(*source.table.notes, str(result))


def deliver_in_batches(
    model: sw.Model, layout: Layout, source: Input, outputs: Outputs, *, in_sample: bool
) -> None:
    tallies = []

    def pieces() -> Iterator[tuple[Batch, pl.DataFrame]]:
        first_row = 1
        for batch in source.batches():
            table = read_table(
                layout, Columns(as_frame(batch.values), first_row), model.fitted.settings.scale
            )
            result = sw.Result(model, table, in_sample=in_sample)
            yield batch, new_frame(result.new_columns(outputs.name), None)
            tallies.append(result.tally)
            first_row += len(result)

    outputs.write(outputs.beside(source.table, pieces()), {outputs.save: model.save})
    outputs.say(*source.table.notes, summary(model.fitted, sum(tallies, Tally())))
