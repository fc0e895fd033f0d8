"""Where a run's files go: checked before any work is done, and put in place together at the end."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain, combinations
from pathlib import Path

import click
import polars as pl

from shrinkwise.atomic import is_stream, replacing
from shrinkwise.cli.sections import flag_of
from shrinkwise.errors import InputError
from shrinkwise.files import Batch, FileTable, OutputSchema, count_sheets, write_table
from shrinkwise.files.writing import output_format

OutputRows = tuple[OutputSchema, Iterable[pl.DataFrame]]
Files = Mapping[Path | None, Callable[[Path], object]]


@dataclass(frozen=True)
class Outputs:
    output: Path | None = None
    name: str = "shrunk"
    save: Path | None = None
    save_coefficients: Path | None = None
    save_effects: Path | None = None
    summary: Path | None = None
    report: Path | None = None
    plots: tuple[tuple[str, Path], ...] = ()
    label: tuple[str, ...] | None = None
    title: str | None = None
    series: str | None = None
    strict: bool = False
    overwrite: bool = False
    quiet: bool = False

    def __post_init__(self) -> None:
        if self.output == Path("-"):
            object.__setattr__(self, "output", None)

    def check(self, *inputs: Path | None) -> None:
        """Refuse paths that would lose an input or each other. Only the first input may be overwritten."""
        paths = [(flag_of(key), path) for key, path in vars(self).items() if isinstance(path, Path)]
        paths += [("--plot", path) for _, path in self.plots]
        for (flag, path), (other_flag, other) in combinations(paths, 2):
            if _same(path, other):
                raise InputError(f'{flag} and {other_flag} are both "{path}"; give each its own file')
        for flag, path in paths:
            if path == Path("-"):
                raise InputError(f'{flag} needs a path; only --output takes "-", for standard output')
            if not path.resolve().parent.is_dir() and not is_stream(path):
                raise InputError(f'{flag}: the folder "{path.parent}" does not exist')
            for source in filter(None, inputs):
                if not _overlaps(path, source):
                    continue
                allowable = flag == "--output" and source is inputs[0] and not source.is_dir()
                if not (allowable and self.overwrite):
                    advice = "choose another path" + ", or give --overwrite" * allowable
                    raise InputError(f'{flag} "{path}" would change the input "{source}"; {advice}')
                if count_sheets(path) > 1:
                    raise InputError(f'{flag} "{path}" would lose its other sheets; choose another path')
        for _, path in self.plots:
            if path.suffix.lower() not in (".png", ".svg", ".pdf"):
                raise InputError(f'the format of "{path}" is not known; end its name with .png, .svg or .pdf')
        for path in filter(None, (self.output, self.save_coefficients, self.save_effects)):
            output_format(path)

    def beside(self, table: FileTable, pieces: Iterable[tuple[Batch, pl.DataFrame]]) -> OutputRows:
        """Put each batch's new columns after its own cells."""
        pieces = iter(pieces)
        first = next(pieces)
        for name in first[1].columns:
            if name in table.header:
                raise InputError(
                    f'the table already has a column "{name}"; choose another prefix with --name'
                )
        typed = self.output and self.output.suffix.lower() in (".parquet", ".xlsx")

        def frames() -> Iterator[pl.DataFrame]:
            for batch, new in chain([first], pieces):
                cells = table.typed_cells(batch) if typed else batch.cells
                yield cells.hstack(new.rename(lambda name: f"new {name}"))

        return table.schema(first[1].columns), frames()

    def write(self, rows: OutputRows, others: Files, meanwhile: Callable[[], object] | None = None) -> None:
        """Write the table and the other files that were asked for: all of them, or none.

        Polars leaves the interpreter free as it writes, so `meanwhile` is called on another thread.
        """
        closed_pipe = None
        with ExitStack() as stack:
            for path, write in others.items():
                if path:
                    write(stack.enter_context(replacing(path)))
            if meanwhile:
                stack.enter_context(ThreadPoolExecutor(1)).submit(meanwhile)
            try:
                write_table(self.output, *rows)
            except BrokenPipeError as error:
                closed_pipe = error  # `| head` is no reason to lose the model.
        if closed_pipe:
            raise closed_pipe

    def say(self, *lines: str) -> None:
        if lines and not self.quiet:
            click.echo("\n".join(lines), err=True)


def alone(frame: pl.DataFrame, decimal: str = ".") -> OutputRows:
    """A table that is not the input's own rows."""
    return OutputSchema(frame.columns, decimal), [frame]


def _same(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.is_file() and first.samefile(second)
    return os.path.normcase(first.resolve()) == os.path.normcase(second.resolve())


def _overlaps(path: Path, source: Path) -> bool:
    if source.is_dir():
        return path.suffix.lower() == ".parquet" and path.resolve().is_relative_to(source.resolve())
    return _same(path, Path("/dev/stdin") if source == Path("-") else source)
