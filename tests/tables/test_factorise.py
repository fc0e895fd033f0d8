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
