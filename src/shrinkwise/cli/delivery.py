"""Write out a result: from memory, or a batch at a time for a table that does not fit there."""

import json
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click
import polars as pl

import shrinkwise as sw
from shrinkwise.atomic import replacing
from shrinkwise.cli.failures import with_file_rows
from shrinkwise.cli.inputs import Input
from shrinkwise.cli.options import QUESTIONS
from shrinkwise.cli.outputs import Files, OutputRows, Outputs, alone
from shrinkwise.cli.questions import Questions
from shrinkwise.cli.sections import Given, picked
from shrinkwise.diagnostics.review import Review
from shrinkwise.files import Batch, write_table
from shrinkwise.observations.layout import Layout
from shrinkwise.observations.table import read_table
from shrinkwise.present.answers import Answers
from shrinkwise.present.facts import MOST_STUDIES, Facts
from shrinkwise.present.pages import write_report
from shrinkwise.present.subject import Subject
from shrinkwise.present.summary import failed_checks, left_out, record, summary
from shrinkwise.results.effects import effect_columns
from shrinkwise.tables.columns import Columns
from shrinkwise.tables.frames import as_frame, new_frame, with_columns

CHECK_FAILED = 3
"""The exit status of `--strict`."""


class Delivery:
    def __init__(self, source: Input, outputs: Outputs, given: Given) -> None:
        self.source, self.outputs, self._over = source, outputs, given.get("over")
        self.questions = Questions(**source.arguments(picked(given, QUESTIONS)))

    @property
    def can_stream(self) -> bool:
        """Otherwise the named columns are held in memory, though the others still pass through in batches."""
        source, outputs = self.source, self.outputs
        need_all_rows = self.questions.need_all_rows or outputs.report or outputs.plots
        return not (source.table.in_memory or source.is_grouped or need_all_rows)

    def whole(self, result: sw.Result) -> None:
        result, outputs = self.questions.adjusted(result), self.outputs
        answers, sums = self.questions.answers(result._estimates), list(self.questions.sums(result))
        subject = Subject(result._estimates, outputs.label, self.source.table.title)
        if rows := self.source.output_rows:
            subject = replace(subject, row_number=rows.row_number)
        files: Files = {
            **self._model_files(result.model),
            outputs.summary: lambda path: _write_json(record(subject.facts, subject.text), path),
            outputs.report: partial(
                write_report, subject, answers, outputs.title, remarks=sums, notes=self.source.notes
            ),
            **{path: partial(self._draw, subject, kind) for kind, path in outputs.plots},
        }
        outputs.write(self._rows(result, answers), files, meanwhile=lambda: subject.text)
        units = result._estimates.table.units
        omissions = left_out(units) if units and outputs.quiet else ()
        self._finish(subject.facts, subject.text, *omissions, *sums)

    def _draw(self, subject: Subject, kind: str, path: Path) -> None:
        from shrinkwise.present.plots import picture

        unit = self.outputs.series if kind == "series" else None
        path.write_bytes(picture(subject, kind, path.suffix[1:].lower(), unit=unit))

    def _model_files(self, model: sw.Model) -> Files:
        return {
            self.outputs.save: model.save,
            self.outputs.save_coefficients: partial(_tabulate, model),
            self.outputs.save_effects: partial(_write_effects, model),
        }

    def _new_columns(self, result: sw.Result, answers: Answers) -> pl.DataFrame:
        return new_frame(result._new_columns(self.outputs.name) | answers.columns(self.outputs.name), None)

    def _rows(self, result: sw.Result, answers: Answers) -> OutputRows:
        new, table = self._new_columns(result, answers), self.source.output_rows
        if table is None:
            units = with_columns(result._estimates.table.frame, new.to_dict())
            # Numbers are read as floats, but a year is a key, and must come out as it went in.
            if (
                self._over in units
                and (times := units[self._over]).dtype.is_float()
                and (times % 1 == 0).all()
            ):
                units = units.cast({self._over: pl.Int64})
            return alone(units, self.source.table.decimal)

        def pieces() -> Iterator[tuple[Batch, pl.DataFrame]]:
            start = 0
            for batch in self.source.marked(table.batches(), "Writing"):
                yield batch, new.slice(start, len(batch.rows))
                start += len(batch.rows)

        return self.outputs.beside(table, pieces())

    def in_batches(self, model: sw.Model, layout: Layout, *, in_sample: bool) -> None:
        source, outputs, reviews, kept = self.source, self.outputs, [], []

        def pieces() -> Iterator[tuple[Batch, pl.DataFrame]]:
            first_row = 1
            for batch in source.marked(source.table.batches(), "Writing"):
                columns = Columns(as_frame(batch.values), first_row)
                table = read_table(layout, columns, model._fitted.settings.scale)
                result = sw.Result(model, table, in_sample=in_sample)
                yield batch, self._new_columns(result, self.questions.answers(result._estimates))
                reviews.append(Review.of(result._estimates, first_row))
                first_row += len(result)
                if first_row <= MOST_STUDIES + 1:
                    kept.append(table.rows)

        # The summary is known only when the last batch is out, but takes its place with the other files.
        with replacing(outputs.summary) if outputs.summary else nullcontext() as path:
            outputs.write(outputs.beside(source.table, pieces()), self._model_files(model))
            rows = kept[0].concatenate(kept) if len(kept) == len(reviews) else None
            facts = Facts(model._fitted, sum(reviews, Review()), rows)
            if path:
                _write_json(record(facts, summary(facts)), path)
        self._finish(facts, summary(facts))

    def _finish(self, facts: Facts, text: str, *always: str) -> None:
        rows, strict = self.source.output_rows, self.outputs.strict and facts.failed
        self.outputs.say(*self.source.notes, with_file_rows(text, rows))
        reasons = failed_checks(facts) if strict and self.outputs.quiet else ()
        for line in (*always, *(with_file_rows(each, rows) for each in reasons)):
            click.echo(line, err=True)
        if strict:
            raise click.exceptions.Exit(CHECK_FAILED)


def _write_json(found: dict[str, Any], path: Path) -> None:
    path.write_text(json.dumps(found, indent=2, ensure_ascii=False, allow_nan=False) + "\n", encoding="utf-8")


def _write_effects(model: sw.Model, path: Path) -> None:
    write_table(path, *alone(new_frame(effect_columns(model._fitted, model._layout.adjustment), None)))


def _tabulate(model: sw.Model, path: Path) -> None:
    rows = [
        (group, name, value, each.coefficient_se[name])
        for group, each in (model.groups or {"": model}).items()
        for name, value in each.coefficients.items()
    ]
    schema = {"group": pl.String, "coefficient": pl.String, "estimate": pl.Float64, "se": pl.Float64}
    table = pl.DataFrame(rows, schema, orient="row")
    write_table(path, *alone(table if model.groups else table.drop("group")))
