import datetime

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from shrinkwise.errors import InputError
from shrinkwise.files import Columns


def test_every_type_passes_through_in_batches(tmp_path, copied, small_batches):
    table = pl.DataFrame({"y": range(30)}).with_columns(
        se=pl.lit(1, pl.Float32),
        row=pl.lit(2**63 + 1, pl.UInt64),
        day=datetime.date(2024, 1, 31),
        tags=pl.lit(["a", "b"]),
    )
    table.write_parquet(tmp_path / "in [1].parquet")
    output = pl.read_parquet(copied(tmp_path / "in [1].parquet", "out.parquet"))
    assert_frame_equal(output, table.with_columns(half=pl.col("y") / 2))
    with pytest.raises(InputError, match=r'column "tags" .* write to \.parquet'):
        copied(tmp_path / "in [1].parquet")


def test_a_folder_is_read_in_order_with_its_partition_columns(tmp_path, values):
    for year, part in [(2023, 2), (2023, 10), (2024, 1)]:
        (tmp_path / f"year={year}").mkdir(exist_ok=True)
        pl.DataFrame({"y": [part]}).write_parquet(tmp_path / f"year={year}" / f"part-{part}.parquet")
    (tmp_path / "_SUCCESS").touch()
    read = values(tmp_path, Columns(numbers=["y"], labels=["year"]))
    assert read == {"y": [2, 10, 1], "year": [2023, 2023, 2024]}


def test_files_with_different_columns_are_refused(tmp_path, values):
    pl.DataFrame({"y": [1], "se": [1]}).write_parquet(tmp_path / "a.parquet")
    pl.DataFrame({"y": [1]}).write_parquet(tmp_path / "b.parquet")
    with pytest.raises(InputError, match="different columns"):
        values(tmp_path)


def test_a_damaged_file_is_refused(saved, values):
    with pytest.raises(InputError, match="damaged"):
        values(saved(b"PAR1" + bytes(40), "in.parquet"))
