"""What a lazy table holds comes through, and what is wrong with it is reported."""

from datetime import date, datetime
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

import shrinkwise as sw

pytestmark = pytest.mark.xdist_group("engines")

NORMAL = sw.Normal("y", "se")
SIZE = 60
_rng = np.random.default_rng(5)
TABLE = pl.DataFrame({"id": np.arange(SIZE), "y": _rng.normal(0, 2, SIZE), "se": _rng.uniform(0.5, 2, SIZE)})
MODEL = sw.fit_model(NORMAL, TABLE, method="ure")


def cycle(*values, dtype=None):
    return pl.Series([values[i % len(values)] for i in range(SIZE)], dtype=dtype)


def shrunk(engine, observed, table, **options):
    lazy = engine.lazy(table)
    return engine.collect(
        sw.fit_model(observed, lazy, method="ure", **options).transform(observed, lazy)
    ).sort("id")


def assert_as_in_memory(engine, observed, table, **options):
    found, expected = (
        shrunk(engine, observed, table, **options),
        sw.shrink(observed, table, method="ure", **options),
    )
    assert found.columns[: table.width] == table.columns
    assert found["shrunk_status"].to_list() == expected.status.tolist()
    np.testing.assert_allclose(found["shrunk"], expected.estimate, atol=1e-5)


def test_unused_columns_come_out_as_they_went_in(engine):
    table = TABLE.with_columns(
        long=cycle(2**63 - 1, None, -(2**63) + 1),
        text=cycle("007", "1E5", "", None, "NULL", "it's"),
        money=cycle(Decimal("12345678901234567890.10"), None, dtype=pl.Decimal(30, 2)),
        odd=cycle(float("nan"), None, float("inf"), 0.1 + 0.2, 5e-324),
        day=cycle(date(2020, 2, 29), None),
        moment=cycle(datetime(2020, 2, 29, 1, 2, 3, 456789), None),
        flag=cycle(True, None, False),
        blob=cycle(b"\x00\xff\\x", None),
        tags=cycle(["a, b", "'", "NULL", None, " ", ""], [], None),
        nothing=cycle(None, dtype=pl.Float64),
    )
    lazy = engine.lazy(table)
    before, after = (engine.collect(each).sort("id") for each in (lazy, MODEL.transform(NORMAL, lazy)))
    assert after[table.columns].schema == before.schema
    assert after[table.columns].equals(before)


def test_column_names_are_only_names(engine):
    names = ["a.b", 'say "se"', "`x`; drop table t --", "^.*$", "*", "c0", "new"]
    table = pl.DataFrame(
        {
            "id": TABLE["id"],
            **dict(
                zip(
                    names,
                    [TABLE["y"], TABLE["se"], cycle(1, 5, 2), cycle("p", "q"), cycle(1), cycle(2), cycle(3)],
                    strict=True,
                )
            ),
        }
    )
    assert_as_in_memory(engine, sw.Normal(*names[:2]), table, covariates=[names[2]], by=names[3])


def test_new_columns_may_have_odd_names_too(engine):
    name = 'it\'s "a.b" `c`'
    found = engine.collect(MODEL.transform(NORMAL, engine.lazy(TABLE), name=name))
    assert found.columns == MODEL.transform(NORMAL, TABLE, name=name).columns


def test_decimals_and_categoricals_are_read(engine):
    table = TABLE.with_columns(
        pl.col("y", "se").cast(pl.Decimal(9, 3)), kind=cycle("a", "b", None, dtype=pl.Categorical)
    )
    assert_as_in_memory(engine, NORMAL, table, covariates=["kind"])


def test_groups_are_the_same_whichever_engine_fitted_them(engine):
    keys = {
        "long": cycle(2**62, 2**62 + 1, 2**62, 2**62 + 1, 2**62, None),
        "code": cycle(Decimal("1.10"), Decimal("7.00"), dtype=pl.Decimal(9, 2)),
        "real": cycle(1.5, 7.0),
        "day": cycle(date(2020, 2, 29), date(2021, 1, 1)),
        "moment": cycle(datetime(2020, 2, 29, 1), datetime(2021, 1, 1)),
        "flag": cycle(True, False),
    }
    table = TABLE.with_columns(**keys)
    lazy, expected = engine.lazy(table), sw.shrink(NORMAL, table, method="ure", by=list(keys))
    assert list(sw.fit_model(NORMAL, lazy, method="ure", by=list(keys)).groups) == list(expected.model.groups)
    found = engine.collect(expected.model.transform(NORMAL, lazy)).sort("id")
    assert found["shrunk_status"].to_list() == expected.status.tolist()


@pytest.mark.parametrize("column", ["y", "group"])
def test_a_column_may_be_all_missing(engine, column):
    table = TABLE.with_columns(group=cycle("a", "b")).with_columns(pl.when(False).then(column))
    assert_as_in_memory(engine, NORMAL, table, by="group")


def test_an_empty_table_can_be_transformed_but_not_fitted(engine):
    lazy = engine.lazy(TABLE.clear())
    assert engine.collect(MODEL.transform(NORMAL, lazy)).shape == (0, 10)
    with pytest.raises(sw.InputError, match="no rows"):
        sw.fit_model(NORMAL, lazy)


def test_bad_input_in_a_worker_is_an_input_error_with_no_row(engine):
    lazy = engine.lazy(TABLE.with_columns(se=pl.when(pl.col("id") == 50).then(-0.3).otherwise("se")))
    with pytest.raises(sw.InputError, match=r'^column "se": -0.3 is negative') as raised:
        sw.fit_model(NORMAL, lazy)
    assert raised.value.row is None

    # Nothing is read until it is wanted, and by then the engine decides the type of the error.
    transformed = MODEL.transform(NORMAL, lazy)
    with pytest.raises(Exception, match=r'column "se": -0.3 is negative'):
        engine.collect(transformed)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda lazy: sw.shrink(NORMAL, lazy), "not in memory. Use model = sw.fit_model"),
        (lambda lazy: MODEL.apply(NORMAL, lazy), "not in memory"),
        (lambda lazy: sw.fit_model(sw.Normal("y", np.ones(SIZE)), lazy), "se can't be lined up"),
        (lambda lazy: sw.fit_model(NORMAL, lazy, covariates=np.ones((SIZE, 2))), "covariates can't be lined"),
        (lambda lazy: sw.fit_model(NORMAL, lazy, by=["a"] * SIZE), 'unknown column "a"'),
        (lambda lazy: sw.fit_model(NORMAL, lazy, by=np.arange(SIZE)), "by can't be lined up"),
        (lambda lazy: sw.fit_model(sw.Grouped("y", unit=np.arange(SIZE)), lazy), "unit can't be lined up"),
        (lambda lazy: MODEL.transform(sw.Normal(np.ones(SIZE), "se"), lazy), "estimate can't be lined up"),
        (lambda lazy: sw.fit_model(sw.Normal("y", "sse"), lazy), 'did you mean "se"'),
        (lambda lazy: MODEL.transform(sw.Normal("y", "sse"), lazy), 'did you mean "se"'),
        (lambda lazy: MODEL.transform(NORMAL, lazy, name="y"), 'already has a column "y".*"name" option'),
    ],
)
def test_a_bad_call_is_refused_at_once(engine, call, message):
    with pytest.raises(sw.InputError, match=message):
        call(engine.lazy(TABLE))


def test_batches_are_transformed_into_batches():
    transformed = MODEL.transform(NORMAL, sw.Batches(lambda: TABLE.iter_slices(20)))
    assert pl.concat(transformed.read()).equals(MODEL.transform(NORMAL, TABLE))


def test_arrays_are_refused_even_if_they_are_as_long_as_a_batch():
    with pytest.raises(sw.InputError, match="se can't be lined up"):
        sw.fit_model(sw.Normal("y", np.ones(20)), sw.Batches(lambda: TABLE.iter_slices(20)))


@pytest.mark.parametrize("name", ["duckdb", "spark"])
def test_in_sql_a_name_is_taken_whatever_its_case(request, name):
    with pytest.raises(sw.InputError, match="already has a column"):
        MODEL.transform(NORMAL, request.getfixturevalue(f"{name}_engine").lazy(TABLE), name="Y")


def test_an_old_spark_is_told_what_it_needs(spark_engine, monkeypatch):
    monkeypatch.delattr("pyspark.sql.functions.arrow_udf")
    with pytest.raises(sw.InputError, match=r"needs PySpark 4\.1 or later"):
        sw.fit_model(NORMAL, spark_engine.lazy(TABLE))
