"""Read a Parquet file, or a folder of them."""

import re
import shutil
from base64 import b64decode, b64encode
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote

import polars as pl

from shrinkwise.errors import InputError
from shrinkwise.files.cells import Batch
from shrinkwise.files.header import Header, Reading, signature

BATCH_ROWS = 2**19
BATCH_CELLS = 2**24
_FILE, _NO_VALUE = "shrinkwise: file", "__HIVE_DEFAULT_PARTITION__"
# These keep deleted and outdated rows in their files, and a log of which they are.
_LOGS = {"_delta_log": "Delta Lake", "metadata/*.metadata.json*": "Iceberg", ".hoodie": "Hudi"}
# A time zone such as +05:30 in a stored Arrow schema, after its length, and UTC in the same room.
_OFFSET, _UTC = re.compile(rb"\x06\0\0\0[+-]\d\d:(?!00)\d\d\0"), b"\x03\0\0\0UTC\0\0\0\0"
# Polars 1 would read a Period as a bare count.
with suppress(pl.exceptions.PolarsError):
    pl.register_extension_type("pandas.period", pl.Extension)


class Parquet:
    separator = ""

    def __init__(self, path: Path, reading: Reading, stack: ExitStack) -> None:
        self.files = files = _parts(path) if path.is_dir() else [path]
        self.notes = []
        with _readable():
            if _OFFSET.search(b64decode(_arrow_schema(files[0]))):
                folder = Path(stack.enter_context(TemporaryDirectory(prefix="shrinkwise-")))
                files = [_copy_in_utc(file, folder / str(index)) for index, file in enumerate(files)]
                self.notes.append("Times in a zone such as +05:30 come out as the same instants in UTC.")
            scan = _scan(files)
            own, paths = scan.collect_schema(), list(map(str, files))
            keys = (key for key in _partitions(path, self.files) if key.name not in own)
            scan = scan.with_columns(pl.col(_FILE).replace_strict(paths, key).alias(key.name) for key in keys)
            scan = scan.drop(_FILE)
            self.header = Header([scan.collect_schema().names()], reading)
            self.height: int = scan.select(pl.len()).collect().item()
        self._scan = scan.rename(dict(zip(self.header.cells, self.header.positions, strict=True)))

    def read(self, places: Collection[str] = ()) -> Iterator[Batch]:
        """Yield every column, or only those at `places`."""
        scan = self._scan.select(places) if places else self._scan
        # Slices, because `collect_batches` reads ahead: it took twice the memory, and more time.
        size = min(BATCH_ROWS, BATCH_CELLS // len(self.header.cells))
        for start in range(0, self.height, size):
            with _readable():
                cells = scan.slice(start, size).collect()
            yield Batch(pl.int_range(start + 1, start + 1 + len(cells), eager=True), cells)


def _arrow_schema(file: Path) -> bytes:
    return pl.read_parquet_metadata(file).get("ARROW:schema", "").encode()


def _copy_in_utc(file: Path, copy: Path) -> Path:
    """Polars can't open a zone that is not whole hours. Times are stored in UTC, so only its name changes."""
    schema = _arrow_schema(file)
    with shutil.copyfile(file, copy).open("r+b") as stream:
        stream.seek(-8, 2)
        start = stream.seek(-8 - int.from_bytes(stream.read(4), "little"), 2)
        stream.seek(start + stream.read().index(schema))
        stream.write(b64encode(_OFFSET.sub(_UTC, b64decode(schema))))
    return copy


def _scan(files: list[Path]) -> pl.LazyFrame:
    scan = partial(pl.scan_parquet, files, glob=False, hive_partitioning=False)
    own = [pl.scan_parquet(file, glob=False).collect_schema() for file in files]
    for name, dtype in own[0].items():
        if isinstance(dtype, pl.Decimal) and (dtype.precision or 0) > 38:
            raise InputError(f'column "{name}" has decimals of over 38 digits; save it as text, or drop it')
    # pandas types each file alone: an empty column has no type, and integers with a gap are floats.
    schema = pl.concat((each.to_frame() for each in own), how="diagonal_relaxed").schema
    casts = pl.ScanCastOptions(
        integer_cast=["upcast", "allow-float"], float_cast="upcast", datetime_cast="nanosecond-downcast"
    )
    scan = partial(scan, schema=schema, cast_options=casts)
    for place, (name, dtype) in enumerate(schema.items()):
        was_whole = dtype.is_float() and any(each.get(name, dtype).is_integer() for each in own)
        if was_whole and scan().select((pl.nth(place).abs() >= 2**53).any()).collect().item():
            raise InputError(
                f'column "{name}" has long integers in some files and floats in others; save it as text'
            )
        # Spark's INT96 is read as nanoseconds, and any time outside 1677 to 2262 as the last of them.
        latest = pl.nth(place).max().to_physical()
        if dtype == pl.Datetime("ns") and scan().select(latest).collect().item() == 2**63 - 1:
            if pl.__version__.startswith("1."):
                raise InputError(f'column "{name}" has times outside 1677 to 2262, which need Polars 2')
            schema[name] = pl.Datetime("us")
    return scan(schema=schema, include_file_paths=_FILE)


def _partitions(folder: Path, files: list[Path]) -> pl.DataFrame:
    """Read the key=value folders below `folder`. A key is a number or a date only if that loses nothing."""
    found = (re.findall(r"([^/=]+)=([^/]*)/", file.relative_to(folder).as_posix()) for file in files)
    rows = [{unquote(key): unquote(value) for key, value in pairs} for pairs in found]
    keys = pl.DataFrame(rows, infer_schema_length=None).select(pl.all().replace(_NO_VALUE, None))
    for text in keys:
        for typed in (text.cast(pl.Int64, strict=False), text.str.to_date("%F", strict=False)):
            keys = keys.with_columns(typed) if typed.cast(pl.String).equals(text) else keys
    return keys


def _parts(folder: Path) -> list[Path]:
    """List a folder's Parquet files, part-2 before part-10, without the bookkeeping that Spark leaves."""
    root = folder.resolve()
    while "=" in root.name or root.name == "data":
        root = root.parent
    for log, kind in _LOGS.items():
        if any(root.glob(log)) or any(folder.rglob(log)):
            raise InputError(
                f"the folder holds a {kind} table, whose files include deleted rows; "
                f"export the table to plain Parquet with a tool that reads {kind}"
            )
    files = [
        file
        for file in folder.rglob("*")
        if file.is_file()
        and not any(re.match(r"\.|_[^=]*$", part) for part in file.relative_to(folder).parts)
        # Hive and Athena give theirs no extension.
        and (file.suffix.lower() in (".parquet", ".parq", ".pq") or signature(file) == b"PAR1")
    ]
    if not files:
        raise InputError("the folder holds no Parquet files; give a file, or a folder of them")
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
