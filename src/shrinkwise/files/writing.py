"""Write batches of rows to a file, whole or not at all, or to standard output."""

import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

import polars as pl
from polars.io.plugins import register_io_source

from shrinkwise.atomic import is_stream, replacing
from shrinkwise.errors import InputError
from shrinkwise.files.cells import MIXED, OutputSchema, as_text, is_plain

_SLICE_CELLS = 2**20

Frames = Iterable[pl.DataFrame]
Writer = Callable[[IO[bytes], OutputSchema, Frames], None]


def write_table(path: Path | None, schema: OutputSchema, frames: Frames) -> None:
    """Write in the format that the extension names, or as CSV to standard output if there is no path."""
    if path is None:
        return _write_csv(sys.stdout.buffer, schema, frames)
    write = output_format(path)
    with replacing(path) as temporary, _system_errors(), temporary.open("wb") as stream:
        return write(stream, schema, frames)


def output_format(path: Path) -> Writer:
    """Choose the writer for a path, or refuse its extension."""
    writers: dict[str, Writer] = {
        ".csv": _write_csv,
        ".tsv": partial(_write_csv, separator="\t"),
        ".csv.gz": partial(_write_csv, gzip=True),
        ".tsv.gz": partial(_write_csv, separator="\t", gzip=True),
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
def _system_errors() -> Iterator[None]:
    """Raise a full disk as Python would. Polars gives only its text."""
    try:
        yield
    except (OSError, pl.exceptions.ComputeError) as error:
        if not (found := re.search(r"\(os error (\d+)\)", str(error))):
            raise
        raise OSError(int(found[1]), os.strerror(int(found[1]))) from None


def _write_csv(
    stream: IO[bytes], schema: OutputSchema, frames: Frames, separator: str = "", gzip: bool = False
) -> None:
    frames = _flat(frames, schema, lambda dtype: is_plain(dtype) and dtype != pl.Duration)
    # The first batch is made before the header is written, so that an error in it leaves no output.
    first = next(frames)
    header = pl.DataFrame([[name or None for name in schema.header]], orient="row")
    # In slices, so that the memory for one's text is used again for the next.
    slices = (frame.iter_slices(_SLICE_CELLS // frame.width + 1) for frame in chain([header, first], frames))
    for frame in chain.from_iterable(slices):
        # Through memory, because Polars 1 says nothing if its last write fails.
        text = io.BytesIO()
        frame.write_csv(
            text,
            include_header=False,
            separator=separator or (";" if schema.decimal == "," else ","),
            decimal_comma=schema.decimal == ",",
            compression="gzip" if gzip else "uncompressed",
            compression_level=3 if gzip else None,
            check_extension=False,
        )
        stream.write(text.getbuffer())
        stream.flush()


def _write_parquet(stream: IO[bytes], schema: OutputSchema, frames: Frames) -> None:
    names = _distinct(schema.header)
    flat = _flat(frames, schema, lambda dtype: dtype != MIXED)
    named = (frame.rename(dict(zip(frame.columns, names, strict=True))) for frame in flat)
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


def _write_xlsx(stream: IO[bytes], schema: OutputSchema, frames: Frames) -> None:
    from shrinkwise.files.spreadsheet import write_sheet

    write_sheet(stream, schema, _flat(frames, schema, lambda dtype: is_plain(dtype) or dtype == MIXED))


def _flat(
    frames: Frames, schema: OutputSchema, fits: Callable[[pl.DataType], bool]
) -> Iterator[pl.DataFrame]:
    """Turn into text the columns that the format can't hold as they are."""
    for frame in frames:
        unfit = (pair for pair in zip(frame, schema.header, strict=True) if not fits(pair[0].dtype))
        yield frame.with_columns(as_text(each.alias(name)).alias(each.name) for each, name in unfit)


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
