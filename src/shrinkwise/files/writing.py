"""Write batches of rows to a file, whole or not at all, or to standard output."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Literal

import polars as pl
from polars.io.plugins import register_io_source

from shrinkwise.atomic import is_stream, replacing
from shrinkwise.errors import InputError
from shrinkwise.files.cells import MIXED, as_text, is_plain, numbers_if_lossless


@dataclass(frozen=True)
class Layout:
    """What the frames to be written can't say for themselves."""

    # May hold empty and repeated names.
    header: Sequence[str]
    # Cells pass through as they were written, so new numbers must take the same decimal mark.
    decimal: str = "."
    # The columns that came from a text file, where a number is text like any other cell.
    untyped: Sequence[str] = ()


Writer = Callable[[IO[bytes], Layout, Iterable[pl.DataFrame]], None]


def write_table(path: Path | None, layout: Layout, frames: Iterable[pl.DataFrame]) -> None:
    """Write in the format that the extension names, or as CSV to standard output if there is no path."""
    if path is None:
        with _system_errors(None):
            _write_csv(sys.stdout.buffer, layout, frames)
        return
    write = output_format(path)
    with replacing(path) as temporary, _system_errors(path), temporary.open("wb") as stream:
        write(stream, layout, frames)


def keeps_types(path: Path | None) -> bool:
    """Whether the format tells numbers from text."""
    return path is not None and output_format(path) in (_write_parquet, _write_xlsx)


def output_format(path: Path) -> Writer:
    """Choose the writer for a path, or refuse its extension."""
    writers: dict[str, Writer] = {
        ".csv": _write_csv,
        ".tsv": partial(_write_csv, separator="\t"),
        ".csv.gz": partial(_write_csv, compression="gzip"),
        ".tsv.gz": partial(_write_csv, separator="\t", compression="gzip"),
        ".parquet": _write_parquet,
        ".xlsx": _write_xlsx,
    }
    for extension, write in writers.items():
        if path.name.lower().endswith(extension):
            return write
    if is_stream(path):
        return _write_csv
    raise InputError(f'the format of "{path}" is not known; end its name with one of {", ".join(writers)}')


@contextmanager
def _system_errors(path: Path | None) -> Iterator[None]:
    """Raise a full disk or a closed pipe as Python would. Polars gives only their text."""
    try:
        yield
    except (OSError, pl.exceptions.ComputeError) as error:
        if not (found := re.search(r"\(os error (\d+)\)", str(error))):
            raise
        raise OSError(int(found[1]), os.strerror(int(found[1])), path and str(path)) from None


def _write_csv(
    stream: IO[bytes],
    layout: Layout,
    frames: Iterable[pl.DataFrame],
    separator: str | None = None,
    compression: Literal["uncompressed", "gzip"] = "uncompressed",
) -> None:
    frames = (
        _flat(frame, layout, lambda dtype: is_plain(dtype) and dtype != pl.Duration) for frame in frames
    )
    # The first batch is made before the header is written, so that an error in it leaves no output.
    first = next(frames)
    header = pl.DataFrame([[name or None for name in layout.header]], orient="row")
    for frame in chain([header, first], frames):
        frame.write_csv(
            stream,
            include_header=False,
            separator=separator or (";" if layout.decimal == "," else ","),
            decimal_comma=layout.decimal == ",",
            compression=compression,
            compression_level=None if compression == "uncompressed" else 3,
            check_extension=False,
        )


def _write_parquet(stream: IO[bytes], layout: Layout, frames: Iterable[pl.DataFrame]) -> None:
    names = _distinct(layout.header)
    named = (
        _flat(frame, layout, lambda dtype: dtype != MIXED).rename(
            dict(zip(frame.columns, names, strict=True))
        )
        for frame in frames
    )
    first = next(named)
    failures: list[BaseException] = []

    def batches(*_: object) -> Iterator[pl.DataFrame]:
        # Polars would wrap an error from here in one of its own.
        try:
            yield first
            yield from named
        except BaseException as failure:
            failures.append(failure)

    register_io_source(batches, schema=first.schema).sink_parquet(stream, compression="snappy")
    if failures:
        raise failures[0]


def _write_xlsx(stream: IO[bytes], layout: Layout, frames: Iterable[pl.DataFrame]) -> None:
    from shrinkwise.files.spreadsheet import one_sheet, write_sheet

    table = one_sheet(
        _flat(frame, layout, lambda dtype: is_plain(dtype) or dtype == MIXED) for frame in frames
    )
    write_sheet(stream, layout.header, _typed(table, layout))


def _flat(frame: pl.DataFrame, layout: Layout, fits: Callable[[pl.DataType], bool]) -> pl.DataFrame:
    """Turn into text the columns that the format can't hold as they are."""
    named = zip(frame, layout.header, strict=True)
    return frame.with_columns(
        as_text(each.alias(name)).alias(each.name) for each, name in named if not fits(each.dtype)
    )


def _typed(table: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    untyped = [name for name in layout.untyped if table[name].dtype == pl.String]
    return table.with_columns(numbers_if_lossless(table[name], layout.decimal) for name in untyped)


def _distinct(header: Sequence[str]) -> list[str]:
    """Number the repeats among the names, which Parquet does not allow."""
    names: list[str] = []
    for name in header:
        candidate, count = name, 1
        while candidate in names or (count > 1 and candidate in header):
            count += 1
            candidate = f"{name}_{count}"
        names.append(candidate)
    return names
