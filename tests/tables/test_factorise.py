import subprocess
import sys
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import shrinkwise as sw
from shrinkwise.tables.factorise import as_labels


def spelled(*columns):
    labels = as_labels(columns)
    return [str(labels.names[code]) if code >= 0 else None for code in labels.codes]


@pytest.mark.parametrize(
    "column",
    [
        np.array([7.0, np.nan, 12, 7]),
        np.array(["7", None, 12, 7], object),
        pd.Series([7, None, 12, 7], dtype="Int64"),
        pd.Series(["7", None, "12", "7"], dtype="category"),
        pl.Series([7, None, 12, 7]),
        pl.Series(["7", None, "12", "7"], dtype=pl.Categorical),
        pa.chunked_array([["7", None], ["12", "7"]]),
    ],
)
def test_labels_are_the_same_text_whatever_held_them(column):
    assert spelled(column) == ["7", None, "12", "7"]


@pytest.mark.parametrize(
    "hold", [pl.Series, pd.Series, pa.array, lambda cells: np.array(cells, object), pd.Categorical]
)
@pytest.mark.parametrize(
    ("cell", "name"),
    [
        (datetime(2020, 1, 2, 3, 30), "2020-01-02T03:30"),
        (datetime(2020, 1, 2, tzinfo=UTC), "2020-01-02"),
        (datetime(2020, 1, 2, 3, tzinfo=ZoneInfo("Europe/Paris")), "2020-01-02T02:00"),
        (timedelta(days=2, hours=1), "2 days, 1:00:00"),
    ],
)
def test_times_are_the_same_text_whatever_held_them(hold, cell, name):
    assert spelled(hold([cell, None])) == [name, None]


@pytest.mark.parametrize(
    "table",
    [
        pl.DataFrame({"group": [[1], [2]]}),
        pl.DataFrame({"group": [{"a": 1}, {"a": 2}]}),
        pd.DataFrame({"group": [[1], [2]]}),
        pa.table({"group": pa.array([(1, 0, 0), (0, 30, 0)], pa.month_day_nano_interval())}),
    ],
)
def test_cells_of_several_parts_are_refused_as_labels(table):
    with pytest.raises(sw.InputError, match='column "group" has cells of several parts'):
        sw.shrink(sw.Normal([1, 2], 1), table, by="group")


def test_long_and_narrow_integers_keep_every_digit():
    assert spelled(np.array([2**63 - 1, 2**63 - 2])) == [str(2**63 - 1), str(2**63 - 2)]
    assert spelled(np.array([-128, 127], np.int8)) == ["-128", "127"]


def test_several_columns_never_merge_different_groups():
    assert len(set(spelled(np.array(["a, b", "a"]), np.array(["c", "b, c"])))) == 2


@pytest.mark.parametrize(
    "column",
    [
        np.array([7, 0, 2**40, 7]) * np.ma.masked_equal([1, 0, 1, 1], 0),
        pl.Series([7, None, 2**40, 7], dtype=pl.Int128),
        pa.array([7.0, np.nan, 2**40, 7]),
        pa.chunked_array([pa.array(each).dictionary_encode() for each in (["7", None], [str(2**40), "7"])]),
        pa.array(["7", None, str(2**40), "7"], pa.string_view()),
    ],
)
def test_rarer_types_give_the_same_labels(column):
    assert spelled(column) == ["7", None, str(2**40), "7"]


@pytest.mark.parametrize("column", [pl.Series([], dtype=pl.String), pa.chunked_array([], pa.string())])
def test_an_empty_column_has_no_labels(column):
    assert spelled(column) == []


def run_script(script):
    start = "import numpy as np, shrinkwise as sw; y, g = np.sin(range(3000)), np.array(list('abc') * 1000)\n"
    subprocess.run([sys.executable, "-W", "ignore", "-c", start + script], check=True, timeout=120)


def test_arrays_never_load_polars():
    run_script("""
for by in g, g.tolist(), g.astype(object), y.round():
    sw.shrink(sw.Normal(y, 1), by=by, method="ure").lower
import sys
assert "polars" not in sys.modules
""")


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_worker_that_was_forked_after_polars_ran_does_not_hang():
    run_script("""
import multiprocessing, polars as pl
pl.Series(g).unique()
y[0] = np.nan
def work():
    sw.shrink(sw.Normal(y, 1), by=g.tolist(), method="ure").to_frame()
    sw.shrink(sw.Normal("y", 1), {"y": y, "g": g}, by="g", method="ure").to_frame()
    sw.shrink(sw.Grouped(y, unit=(np.arange(3000) % 30).astype(str)), by=g, method="ure").to_frame()
with multiprocessing.get_context("fork").Pool(1) as pool:
    pool.apply_async(work).get(20)
""")
