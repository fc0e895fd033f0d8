from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import shrinkwise as sw

GROUPED = "in.csv --value y --unit code --method reml"


@pytest.fixture
def units(table):
    frame = pl.DataFrame({"id": list("abcdefg"), "code": range(7, 0, -1), "model": [4.0, 5, 6, 5, 4, 5.5, 6]})
    frame.write_csv("units.csv")
    return frame


@pytest.mark.parametrize(
    ("options", "grouped"),
    [
        ("--value y --unit code", sw.Grouped("y", unit="code")),
        (
            "--value y --unit code --unit region --weight n",
            sw.Grouped("y", unit=["code", "region"], weight="n"),
        ),
        (
            "--value rate --unit code --weight n --family binomial",
            sw.Grouped("rate", unit="code", weight="n", family="binomial"),
        ),
    ],
)
def test_raw_rows_give_a_row_for_each_unit_in_memory_and_streamed(options, grouped, table, printed, request):
    expected = sw.shrink(grouped, table, method="ml").to_frame()
    assert_frame_equal(printed(f"shrink in.csv {options} --method ml"), expected)
    request.getfixturevalue("streamed")
    assert_frame_equal(printed(f"shrink in.csv {options} --method ml"), expected)


def test_a_table_of_units_sets_the_rows_and_keeps_its_columns(table, units, printed):
    expected = sw.combine(sw.Grouped("y", unit="code", units=units), "model", table, method="reml").to_frame()
    assert_frame_equal(printed(f"combine {GROUPED} --units units.csv --biased model --save m.json"), expected)
    assert_frame_equal(printed("apply m.json in.csv --units units.csv"), expected)


def test_covariates_may_come_from_either_table(table, units, printed):
    grouped = sw.Grouped("y", unit="code", units=units)
    expected = sw.shrink(grouped, table, method="reml", covariates=["model", "guess"]).estimate
    output = printed(f"shrink {GROUPED} --units units.csv --covariate model --covariate guess")
    assert output["shrunk"].to_numpy() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("code,model\n1,5\n2,high\n", 'in "units.csv": column "model", row 3'),
        ("code,model\n1,5\n\n2,inf\n", 'column "model", row 4'),
        ("code,model\n1,5%\n2,6%\n", '"model" has percent signs and column "y" has none'),
    ],
)
def test_an_error_in_the_table_of_units_says_where(content, message, table, refused):
    Path("units.csv").write_text(content)
    assert message in refused(f"combine {GROUPED} --units units.csv --biased model")


def test_the_table_of_units_is_never_overwritten(units, refused):
    assert "would change the input" in refused(f"shrink {GROUPED} --units units.csv -o units.csv --overwrite")


def test_later_raw_values_serve_as_a_holdout(table, printed):
    now, later = sw.Grouped("y", unit="code"), sw.Grouped("later", unit="code")
    expected = sw.compare(now, table, methods=["reml", "naive"], holdout=later)
    scores = printed(f"compare {GROUPED} --method naive --holdout-value later")
    assert_frame_equal(scores["method", "difference"], expected["method", "difference"])


def test_whole_periods_come_out_as_they_went_in(table, printed):
    table.with_columns(year=2019 + pl.int_range(len(table)) % 3).write_csv("in.csv")
    years = printed(f"shrink {GROUPED} --over year")["year"]
    assert set(years.cast(pl.String)) == {"2019", "2020", "2021"}


def test_a_repeated_unit_is_named_by_its_rows_in_the_file(units, refused):
    pl.concat([units, units[1]]).write_csv("units.csv")
    assert "rows 3 and 9" in refused(f"shrink {GROUPED} --units units.csv")
