"""Write out a result: from memory, or a batch at a time for a table that does not fit there."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import click
import polars as pl

import shrinkwise as sw
from shrinkwise.cli.inputs import Input
from shrinkwise.cli.outputs import Outputs, Rows, alone
from shrinkwise.cli.questions import Questions
from shrinkwise.cli.wording import with_file_rows
from shrinkwise.files import Batch, write_table
from shrinkwise.observations.layout import Layout
from shrinkwise.observations.table import read_table
from shrinkwise.present.summary import summary
from shrinkwise.results.tally import Tally
from shrinkwise.tables.columns import Column, Columns
from shrinkwise.tables.frames import as_frame, with_columns


@dataclass(frozen=True)
class Delivery:
    source: Input
    questions: Questions
    outputs: Outputs

    @property
    def can_stream(self) -> bool:
        """Otherwise the named columns are held in memory, though the others still pass through in batches."""
        source, outputs = self.source, self.outputs
        need_all_rows = self.questions.need_all_rows or outputs.report or outputs.plots
        return not (source.table.in_memory or source.is_grouped or need_all_rows)

    def whole(self, result: sw.Result) -> None:
        result, outputs = self.questions.adjusted(result), self.outputs
        answers = list(self.questions.answers(result))
        label = self._label() if outputs.report or outputs.plots else None
        files: dict[Path | None, Callable[[Path], None]] = {
            **self._model_files(result.model),
            outputs.report: partial(result.report, label=label),
            **{path: partial(_draw, result, kind, label) for kind, path in outputs.plots},
        }
        outputs.write(self._rows(result), files)
        self._summarise(str(result))
        for answer in answers:
            click.echo(answer, err=True)

    def _label(self) -> Column:
        return self.outputs.label or self.source.given.get("unit") or self.source.table.row_names()

    def _model_files(self, model: sw.Model) -> dict[Path | None, Callable[[Path], None]]:
        return {self.outputs.save: model.save, self.outputs.save_coefficients: partial(_tabulate, model)}

    def _rows(self, result: sw.Result) -> Rows:
        new, table = self.questions.new_columns(result, self.outputs.name), self.source.output_rows
        if table is None:
            units = with_columns(result._estimates.table.frame, new.to_dict())
            return alone(units, self.source.table.decimal)

        def pieces() -> Iterator[tuple[Batch, pl.DataFrame]]:
            start = 0
            for batch in self.source.batches(table):
                yield batch, new.slice(start, len(batch))
                start += len(batch)

        return self.outputs.beside(table, pieces())

    def in_batches(self, model: sw.Model, layout: Layout, *, in_sample: bool) -> None:
        source, outputs, tallies = self.source, self.outputs, []

        def pieces() -> Iterator[tuple[Batch, pl.DataFrame]]:
            first_row = 1
            for batch in source.batches(source.table):
                columns = Columns(as_frame(batch.values), first_row)
                table = read_table(layout, columns, model._fitted.settings.scale)
                result = sw.Result(model, table, in_sample=in_sample)
                yield batch, self.questions.new_columns(result, outputs.name)
                tallies.append(result._estimates.tally)
                first_row += len(result)

        outputs.write(outputs.beside(source.table, pieces()), self._model_files(model))
        self._summarise(summary(model._fitted, sum(tallies, Tally())))

    def _summarise(self, text: str) -> None:
        self.outputs.say(*self.source.notes, with_file_rows(text, self.source.output_rows))


def _tabulate(model: sw.Model, path: Path) -> None:
    rows = [
        (group, name, value, each.coefficient_se[name])
        for group, each in (model.groups or {"": model}).items()
        for name, value in each.coefficients.items()
    ]
    schema = {"group": pl.String, "coefficient": pl.String, "estimate": pl.Float64, "se": pl.Float64}
    table = pl.DataFrame(rows, schema, orient="row")
    write_table(path, *alone(table if model.groups else table.drop("group")))


def _draw(result: sw.Result, kind: str, label: Column, path: Path) -> None:
    # A bare figure, because pyplot would look for a screen.
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained")
    result.plot(kind, figure.add_subplot(), label)
    figure.savefig(path, dpi=150)
