"""Write out a result: from memory, or a batch at a time for a table that does not fit there."""

from collections.abc import Iterator
from dataclasses import dataclass

import click
import polars as pl

import shrinkwise as sw
from shrinkwise.cli.inputs import Input
from shrinkwise.cli.outputs import Outputs, Rows, alone
from shrinkwise.cli.questions import Questions
from shrinkwise.files import Batch
from shrinkwise.observations.layout import Layout
from shrinkwise.observations.table import read_table
from shrinkwise.present.summary import summary
from shrinkwise.results.tally import Tally
from shrinkwise.tables.columns import Columns
from shrinkwise.tables.frames import as_frame, with_columns


@dataclass(frozen=True)
class Delivery:
    source: Input
    questions: Questions
    outputs: Outputs

    @property
    def can_stream(self) -> bool:
        """Otherwise the named columns are held in memory, though the others still pass through in batches."""
        source = self.source
        return not (source.table.in_memory or source.is_grouped or self.questions.need_all_rows)

    def whole(self, result: sw.Result) -> None:
        result, outputs = self.questions.adjusted(result), self.outputs
        answers = list(self.questions.answers(result))
        outputs.write(self._rows(result), {outputs.save: result.model.save})
        outputs.say(*self.source.notes, str(result))
        for answer in answers:
            click.echo(answer, err=True)

    def _rows(self, result: sw.Result) -> Rows:
        new, table = self.questions.new_columns(result, self.outputs.name), self.source.output_rows
        if table is None:
            units = with_columns(result.table.frame, new.to_dict())
            return alone(units, self.source.table.decimal)

        def pieces() -> Iterator[tuple[Batch, pl.DataFrame]]:
            start = 0
            for batch in self.source.batches(table):
                yield batch, new.slice(start, len(batch.rows))
                start += len(batch.rows)

        return self.outputs.beside(table, pieces())

    def in_batches(self, model: sw.Model, layout: Layout, *, in_sample: bool) -> None:
        source, outputs, tallies = self.source, self.outputs, []

        def pieces() -> Iterator[tuple[Batch, pl.DataFrame]]:
            first_row = 1
            for batch in source.batches(source.table):
                columns = Columns(as_frame(batch.values), first_row)
                table = read_table(layout, columns, model.fitted.settings.scale)
                result = sw.Result(model, table, in_sample=in_sample)
                yield batch, self.questions.new_columns(result, outputs.name)
                tallies.append(result.tally)
                first_row += len(result)

        outputs.write(outputs.beside(source.table, pieces()), {outputs.save: model.save})
        outputs.say(*source.notes, summary(model.fitted, sum(tallies, Tally())))
