import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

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


def test_long_and_narrow_integers_keep_every_digit():
    assert spelled(np.array([2**63 - 1, 2**63 - 2])) == [str(2**63 - 1), str(2**63 - 2)]
    assert spelled(np.array([-128, 127], np.int8)) == ["-128", "127"]


def test_several_columns_never_merge_different_groups():
    assert len(set(spelled(np.array(["a, b", "a"]), np.array(["c", "b, c"])))) == 2
