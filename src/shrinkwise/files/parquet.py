"""Read a Parquet file, or a folder of them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from shrinkwise.errors import InputError
from shrinkwise.files.header import locate
from shrinkwise.files.source import ROW, positions

BATCH_ROWS = 2**19
BATCH_CELLS = 2**23


class Parquet:
    separator = ""

    def __init__(self, path: Path, names: Sequence[str]) -> None:
        self.notes: list[str] = []
        files = _parts(path) if path.is_dir() else [path]
        with _readable():
            scan = pl.scan_parquet(files, glob=False, hive_partitioning=path.is_dir())
            self.header = scan.collect_schema().names()
            self._height = scan.select(pl.len()).collect().item()
        self._scan = scan.rename(dict(zip(self.header, positions(self.header), strict=True)))
        self.places = locate(self.header, names)

    def read(self) -> Iterator[pl.DataFrame]:
        return self._batches(self._scan)

    def read_named(self) -> Iterator[pl.DataFrame]:
        return self._batches(self._scan.select(set(self.places.values())))

    def _batches(self, scan: pl.LazyFrame) -> Iterator[pl.DataFrame]:
        # Slices, because `collect_batches` reads ahead: it took twice the memory, and more time.
        size = min(BATCH_ROWS, BATCH_CELLS // len(self.header))
        for start in range(0, self._height, size):
            with _readable():
                cells = scan.slice(start, size).collect()
            yield cells.with_row_index(ROW, offset=start + 1)


def _parts(folder: Path) -> list[Path]:
    """List a folder's Parquet files, part-2 before part-10, without the bookkeeping that Spark leaves."""
    files = [
        file
        for file in folder.rglob("*")
        if file.is_file()
        and file.suffix.lower() in (".parquet", ".parq", ".pq")
        and not any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)
    ]
    if not files:
        raise InputError("the folder holds no .parquet files; give a file, or a folder of Parquet files")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0].partition(", hint")[0]
        raise InputError(
            f"the Parquet data is damaged, or its files have different columns ({cause})"
        ) from None
