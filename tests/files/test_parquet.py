import datetime
import decimal
import os
import uuid

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal

from shrinkwise.errors import InputError
from tests.files.roles import named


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
    with pytest.raises(InputError, match=r'column "tags" .* \.parquet'):
        copied(tmp_path / "in [1].parquet")


def test_a_folder_is_read_in_order_with_its_partition_columns(tmp_path, values):
    for year, part in [(2023, 2), (2023, 10), (2024, 1)]:
        (tmp_path / f"year={year}").mkdir(exist_ok=True)
        pl.DataFrame({"y": [part]}).write_parquet(tmp_path / f"year={year}" / f"part-{part}.parquet")
    (tmp_path / "_SUCCESS").touch()
    read = values(tmp_path, named(numbers=["y"], labels=["year"]))
    assert read == {"y": [2, 10, 1], "year": [2023, 2023, 2024]}


def save(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pl.DataFrame(columns).write_parquet(path)


def test_partitions_keep_their_text_and_only_those_inside_the_input_count(tmp_path, values):
    folder = tmp_path / "id=7" / "table"
    for index, code in enumerate(["007", "7", "a%2Fb", "__HIVE_DEFAULT_PARTITION__"]):
        save(folder / f"code={code}" / "part.parquet", id=[index])
    read = values(folder, named(numbers=["id"], labels=["code"]))
    assert dict(zip(*read.values(), strict=True)) == {0: "007", 1: "7", 2: "a/b", 3: None}
    assert values(folder / "code=7" / "part.parquet", named(numbers=["id"])) == {"id": [1]}


@pytest.mark.parametrize("given", [".", "table", "table/data/day=1"])
@pytest.mark.parametrize(
    ("log", "kind"),
    [("_delta_log/0.json", "Delta Lake"), ("metadata/v1.metadata.json", "Iceberg"), (".hoodie/x", "Hudi")],
)
def test_a_table_format_with_deleted_rows_is_refused_by_name(log, kind, given, tmp_path, values):
    save(tmp_path / "table/data/day=1/part.parquet", y=[1], se=[1])
    save(tmp_path / "table" / log, log=[1])
    with pytest.raises(InputError, match=kind):
        values(tmp_path / given)


def with_column(path, column, **options):
    pq.write_table(pa.table({"y": [1.0], "se": [1.0], "c": column}), path, **options)
    return path


def period(text):
    return pa.Table.from_pandas(pd.DataFrame({"c": [pd.Period(text)]}))["c"]


@pytest.mark.parametrize("year", [1, 2020, 9999])
def test_sparks_timestamps_keep_their_dates(year, tmp_path, copied):
    day = datetime.datetime(year, 12, 31)
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    path = with_column(tmp_path / "in.parquet", [day], **options)
    if year != 2020 and pl.__version__.startswith("1."):
        with pytest.raises(InputError, match=r'column "c" .* Polars 2'):
            copied(path)
    else:
        assert pl.read_parquet(copied(path, "out.parquet"))["c"].item() == day


@pytest.mark.parametrize(
    ("column", "text"),
    [
        (pa.array([decimal.Decimal("1.5")], pa.decimal256(20, 2)), "1.50"),
        (pa.array([uuid.UUID(int=255).bytes], pa.uuid()), str(uuid.UUID(int=255))),
        (pa.array(["[1]"], getattr(pa, "json_", pa.string)()), "[1]"),
        *((period(text), text) for text in ("2020", "2020Q3", "1969-11", "2020-02-29")),
    ],
)
def test_unusual_types_pass_through_and_serve_as_labels(column, text, tmp_path, copied, values):
    path = with_column(tmp_path / "in.parquet", column)
    assert copied(path).read_text().splitlines()[1] == f"1.0,1.0,{text},0.5"
    assert copied(path, "out.xlsx").exists()
    assert_frame_equal(pl.read_parquet(copied(path, "out.parquet")).drop("half"), pl.read_parquet(path))
    assert list(map(str, values(path, named(labels=["c"]))["c"])) == [text]


@pytest.mark.parametrize("zone", ["+05:30", "-03:30", "+02:00", "+00:00", "Asia/Kolkata"])
def test_times_in_any_zone_keep_their_instants_and_the_environment_is_left_alone(zone, tmp_path, copied):
    environment, folder = dict(os.environ), tmp_path / "in"
    for part in (1, 2):
        (folder / f"part={part}").mkdir(parents=True)
        with_column(folder / f"part={part}" / "0.parquet", pa.array([part], pa.timestamp("ms", zone)))
    output = pl.read_parquet(copied(folder, "out.parquet"))
    assert output["c"].dt.epoch("ms").to_list() == output["part"].to_list() == [1, 2]
    assert pl.read_csv(copied(folder), try_parse_dates=True)["c"].dt.epoch("ms").to_list() == [1, 2]
    assert copied(folder, "out.xlsx").exists()
    assert os.environ == environment


@pytest.mark.parametrize("column", [pa.array([1], pa.decimal256(50, 2)), pa.array([b"\xff"])])
def test_a_column_that_cannot_pass_is_named(column, tmp_path, copied):
    with pytest.raises(InputError, match='column "c"'):
        copied(with_column(tmp_path / "in.parquet", column))


def test_a_part_with_no_extension_is_read_too(tmp_path, values):
    pl.DataFrame({"y": [1], "se": [1]}).write_parquet(tmp_path / "000000_0")
    pl.DataFrame({"y": [2], "se": [1]}).write_parquet(tmp_path / "000001_0.parquet")
    (tmp_path / "README").write_text("Notes")
    assert values(tmp_path, named(numbers=["y"]))["y"] == [1, 2]


def test_files_with_different_columns_are_refused(tmp_path, values):
    pl.DataFrame({"y": [1], "se": [1]}).write_parquet(tmp_path / "a.parquet")
    pl.DataFrame({"y": [1]}).write_parquet(tmp_path / "b.parquet")
    with pytest.raises(InputError, match="different columns"):
        values(tmp_path)


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_files_whose_types_were_guessed_one_by_one_are_read_together(names, tmp_path, values):
    save(tmp_path / names[0], y=[1], id=[2**53 - 1], note=[None])
    save(tmp_path / names[1], y=[2.5], id=[3.0], note=["late"])
    read = values(tmp_path, named(numbers=["y", "id"], labels=["note"]))
    assert set(zip(*read.values(), strict=True)) == {(1, 2**53 - 1, None), (2.5, 3, "late")}
    save(tmp_path / names[0], y=[1], id=[2**53 + 1], note=[None])
    with pytest.raises(InputError, match='"id" has long integers'):
        values(tmp_path, named(numbers=["y"]))


def test_a_damaged_file_is_refused(saved, values):
    with pytest.raises(InputError, match="damaged"):
        values(saved(b"PAR1" + bytes(40), "in.parquet"))
