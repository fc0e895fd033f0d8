"""What is particular to one engine."""

import os
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import shrinkwise as sw

pytestmark = pytest.mark.xdist_group("engines")

NORMAL = sw.Normal("y", "se")
_rng = np.random.default_rng(5)
TABLE = pl.DataFrame({"id": np.arange(9000), "y": _rng.normal(0, 2, 9000), "se": _rng.uniform(0.5, 2, 9000)})
FIT = sw.shrink(NORMAL, TABLE, method="ure")


def assert_fits_alike(lazy):
    assert sw.fit_model(NORMAL, lazy, method="ure").spread == pytest.approx(FIT.model.spread, rel=1e-5)


def unreadable(*_):
    raise AssertionError("a column that no argument names was read")


def test_polars_computes_only_the_named_columns():
    lazy = TABLE.lazy().with_columns(
        other=pl.col("id").map_batches(unreadable, pl.Int64, is_elementwise=True)
    )
    assert_fits_alike(lazy)
    np.testing.assert_allclose(
        FIT.model.transform(NORMAL, lazy).select("shrunk").collect()["shrunk"], FIT.estimate
    )


def test_duckdb_fits_on_only_the_named_columns(duckdb_engine):
    assert_fits_alike(duckdb_engine.lazy(TABLE).select("*, error('read ' || id) as other"))


def test_spark_computes_only_the_named_columns(spark_engine):
    lazy = spark_engine.lazy(TABLE).selectExpr("*", "cast(raise_error('read') as int) as other")
    assert_fits_alike(lazy)
    found = spark_engine.collect(FIT.model.transform(NORMAL, lazy).select("id", "shrunk"))
    np.testing.assert_allclose(found.sort("id")["shrunk"], FIT.estimate)


def test_duckdb_keeps_its_own_types_and_the_order(duckdb_engine):
    relation = (
        duckdb_engine.lazy(TABLE)
        .order("y")
        .select(
            """*, md5(id::text)::uuid, 'b'::enum('a', 'b'), 170141183460469231731687303715884105727,
            '101'::bit, interval 14 month, timestamptz '2020-03-29 01:30:00.5+02', 'infinity'::date,
            timestamp_ns '2020-01-01 00:00:00.123456789', {'a b': 'x, ''y''}', 'c': [1, null]},
            map {'k=': 'NULL'}, [1.5, 2]::float[2], '{"a":  1}'::json,
            [union_value(n := 1)::union(n int, t text)]"""
        )
    )
    transformed = FIT.model.transform(NORMAL, relation)
    assert transformed.types[:-7] == relation.types
    as_text = "columns(*)::text"
    assert [row[:-7] for row in transformed.select(as_text).fetchall()] == relation.select(as_text).fetchall()


@pytest.mark.parametrize(
    "key",
    [
        "md5(k::text)::uuid",
        "['a', 'b'][k + 1]::enum('a', 'b')",
        "k::hugeint",
        "timestamptz '2020-01-01' + to_hours(k)",
    ],
)
def test_duckdb_types_serve_as_groups_and_units(duckdb_engine, key):
    relation = duckdb_engine.lazy(TABLE).select("*, id % 2 as k").select(f"y, se, {key} as key")
    by_key = sw.fit_model(NORMAL, relation, method="ure", by="key").transform(None, relation)
    assert by_key.select("shrunk_status").distinct().fetchall() == [("ok",)]
    units = sw.fit_model(sw.Grouped("y", unit="key"), relation, method="ure").transform(None, relation)
    assert units.types[0] == relation.types[-1]


def test_duckdb_computes_only_what_is_asked_for_and_reads_the_table_afresh():
    with pytest.importorskip("duckdb").connect() as connection:
        connection.execute("create temporary table t as select 1.5 as y, 1 as se, null as nothing")
        relation = connection.table("t").select("*, error('read ' || y) as other")
        transformed = FIT.model.transform(NORMAL, relation).select("shrunk, shrunk_status")
        connection.execute("insert into t values (null, null, null)")
        expected = FIT.model.apply(sw.Normal([1.5, np.nan], [1, np.nan]))
        assert transformed.fetchall() == list(zip(expected.estimate, expected.status, strict=True))


def test_a_duckdb_result_stays_on_its_connection(duckdb_engine):
    relation = duckdb_engine.lazy(TABLE.with_columns(unit=pl.col("id") % 30))
    for observed, key in ((NORMAL, "id"), (sw.Grouped("y", unit="unit"), "unit")):
        transformed = sw.fit_model(observed, relation, method="ure").transform(observed, relation)
        assert len(transformed.set_alias("new").join(relation.set_alias("old"), key)) == len(TABLE)


def test_dask_keeps_the_index_and_reads_object_columns(dask_engine):
    import dask
    import dask.dataframe as dd

    table = TABLE.to_pandas().set_index(pd.Index(np.arange(9000) // 3 * 10, name="repeated"))
    table["kind"] = np.array(["a", "b"], object)[table["id"] % 2]
    table = table.assign(amount=[Decimal(each % 7) for each in table["id"]]).astype({"kind": object})
    options = {"method": "ure", "covariates": ["kind", "amount"]}
    with dask.config.set({"dataframe.convert-string": False}):
        lazy = dd.from_pandas(table, npartitions=4)
        transformed = sw.fit_model(NORMAL, lazy, **options).transform(NORMAL, lazy)
        found = transformed.compute()
    assert transformed.divisions == lazy.divisions
    assert transformed.dtypes.equals(found.dtypes)
    pd.testing.assert_frame_equal(found, sw.shrink(NORMAL, table, **options).to_frame(), atol=1e-5)


def test_a_fit_survives_the_death_of_a_dask_worker(cluster, tmp_path):
    import dask.dataframe as dd

    tests, parts = os.getpid(), [part.to_pandas() for part in TABLE.iter_slices(1000)]

    def read(number):
        """The worker that reads the fifth part in the second pass dies, and its summaries with it."""
        if number == 5:
            with (tmp_path / "readers").open("a") as readers:
                print(os.getpid(), file=readers)
            if len((tmp_path / "readers").read_text().split()) == 2 and os.getpid() != tests:
                os._exit(1)
        return parts[number]

    assert_fits_alike(dd.from_map(read, range(len(parts)), meta=parts[0][:0]))
    _, dead, *later = (tmp_path / "readers").read_text().split()
    assert later
    assert dead not in later
    cluster.wait_for_workers(2)
