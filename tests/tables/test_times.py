from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from shrinkwise.errors import InputError
from shrinkwise.tables.columns import Columns
from shrinkwise.tables.frames import as_frame

INDIA = timezone(timedelta(hours=5, minutes=30))
CELLS = {
    "dates": ([date(1970, 1, 3), None, date(1969, 12, 1)], [2, np.nan, -31], True),
    "times": ([datetime(1970, 1, 3, 12), None, datetime(1970, 1, 1)], [2.5, np.nan, 0], True),
    "zoned": ([datetime(1970, 1, 2, tzinfo=UTC), None], [1, np.nan], True),
    "offset": ([datetime(1970, 1, 2, 5, 30, tzinfo=INDIA)], [1], True),
    "text": (
        ["1970-01-03", " ", None, "1970-02", "1970-01-02T08:00+02:00"],
        [2, np.nan, np.nan, 31, 1.25],
        True,
    ),
    "numbers": ([2019, None, 2021], [2019, np.nan, 2021], False),
    "numbers as text": (["2019", None, "2020.5"], [2019, np.nan, 2020.5], False),
    "durations": ([timedelta(hours=36), None], [1.5, np.nan], False),
}


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table, None])
@pytest.mark.parametrize("kind", CELLS)
def test_times_are_read_alike_from_every_library(library, kind):
    cells, expected, are_dates = CELLS[kind]
    columns = Columns(library and as_frame(library({"t": cells})))
    times, found = columns.times("t" if library else cells, "over")
    np.testing.assert_array_equal(times, expected)
    assert found is are_dates


@pytest.mark.parametrize(
    "column", [np.array(["1970-02", "NaT"], "M8[M]"), pd.Series(["1970-02", None], dtype="period[M]")]
)
def test_a_month_is_its_first_day(column):
    np.testing.assert_array_equal(Columns().times(column, "over")[0], [31, np.nan])


@pytest.mark.parametrize(
    ("cell", "complaint"), [("03/04/2020", "is not a time"), ("2020", "is a number among")]
)
def test_an_ambiguous_time_is_refused_with_its_row(cell, complaint):
    with pytest.raises(InputError, match=f'over, row 2: "{cell}" {complaint}'):
        Columns().times(["2020-01-01", cell], "over")
