from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import shrinkwise as sw

SHRINK = "shrink in.csv --estimate y --se se"
PAIRS = pl.DataFrame({"from": [f"{i:03}" for i in range(59)], "to": [f"{i + 1:03}" for i in range(59)]})


@pytest.fixture
def table(table):
    days = [date(2024, 1, 1) + timedelta(7 * (row // 3)) for row in range(60)]
    table = table.with_columns(day=pl.Series(days))
    table.write_csv("in.csv")
    PAIRS.write_csv("pairs.csv")
    return table


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--factor region --factor code", {"factors": ["region", "code"]}),
        ("--factor @12", {"factors": ["region"]}),
        ("--within region --over day", {"within": "region", "over": "day"}),
        ("--over code --factor code", {"over": "code", "factors": "code"}),
        ("--near guess later", {"near": ["guess", "later"]}),
        ("--lat-lon guess later", {"near": sw.LatLon("guess", "later")}),
        ("--neighbours id pairs.csv", {"near": sw.Neighbours("id", PAIRS)}),
        ("--sizes fixed", {"sizes": "fixed"}),
    ],
)
def test_structure_gives_what_python_gives_and_is_saved(table, printed, flags, options):
    expected = sw.shrink(sw.Normal("y", "se"), table, **options).estimate
    np.testing.assert_allclose(printed(f"{SHRINK} {flags} --save model.json")["shrunk"], expected)
    np.testing.assert_allclose(printed("apply model.json in.csv")["shrunk"], expected)


@pytest.mark.parametrize("suffix", ["parquet", "xlsx"])
def test_dates_are_times_in_every_format(table, printed, suffix):
    getattr(table, {"parquet": "write_parquet", "xlsx": "write_excel"}[suffix])(f"in.{suffix}")
    found = printed(f"shrink in.{suffix} --estimate y --se se --over day")["shrunk"]
    np.testing.assert_allclose(found, printed(f"{SHRINK} --over day")["shrunk"], rtol=1e-6)


def test_a_large_file_is_followed_through_time(table, printed, streamed):
    expected = sw.shrink(sw.Normal("y", "se"), table, within="region", over="day", factors="code").estimate
    found = printed(f"{SHRINK} --within region --over day --factor code")["shrunk"]
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_columns_of_structure_may_be_renamed_at_apply(table, printed):
    expected = printed(f"{SHRINK} --factor code --neighbours id pairs.csv --save model.json")["shrunk"]
    table.rename({"id": "ward", "code": "kind"}).write_csv("new.csv")
    np.testing.assert_allclose(
        printed("apply model.json new.csv --area ward --factor kind")["shrunk"], expected
    )


def test_effects_are_saved_as_a_table(table, printed):
    printed(f"{SHRINK} --factor region --save-effects effects.csv")
    expected, found = (
        sw.shrink(sw.Normal("y", "se"), table, factors="region").effects(),
        pl.read_csv("effects.csv"),
    )
    assert sorted(found["level"]) == ["north", "south", "west"]
    np.testing.assert_allclose(found["estimate", "se"], expected["estimate", "se"])


def test_raw_rows_are_followed_through_time_and_adjusted(table, printed):
    expected = sw.shrink(sw.Grouped("y", unit="region"), table, over="code", factors="day").to_frame()
    found = printed("shrink in.csv --value y --unit region --over code --factor day --save model.json")
    assert found["region", "code"].equals(expected["region", "code"])
    np.testing.assert_allclose(found["shrunk"], expected["shrunk"])
    np.testing.assert_allclose(printed("apply model.json in.csv")["shrunk"], expected["shrunk"])


@pytest.mark.parametrize(
    ("units", "rows"),
    [("region\nwest\neast\n", 7), ("region,code\nwest,1\nwest,2\nwest,3\nnorth,1\nnorth,2\nwest,9\n", 6)],
)
def test_a_file_of_units_may_have_the_periods_or_not(table, printed, tmp_path, units, rows):
    (tmp_path / "units.csv").write_text(units)
    found = printed("shrink in.csv --value y --unit region --over code --units units.csv")
    assert len(found) == rows
    assert found["shrunk_status"][-1] == "predicted"


def test_errors_in_percent_and_of_a_log_are_read(table, printed):
    found = printed("shrink in.csv --estimate y --relative-se code --method naive")
    np.testing.assert_allclose(found["shrunk_se"], table["y"] * table["code"] / 100)
    found = printed("shrink in.csv --ratio y --se se --method naive")
    np.testing.assert_allclose(found["shrunk_upper"], table["y"] * np.exp(1.959964 * table["se"]), rtol=1e-5)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--near y se --lat-lon y se", "--near and --lat-lon each say where the rows are"),
        ("--neighbours id in.csv", "give just two columns"),
        ("--neighbours id bare.csv", "looks like a pair of neighbours"),
        ("--neighbours region pairs.csv", "write them alike"),
        ("--neighbours id pairs.csv -o pairs.csv", "would change the input"),
        ("--lat-lon n y", "is not a latitude"),
        ("--over region", "is not a time"),
        ("--save-effects effects.csv", "this fit has no effects"),
        ("--relative-se 5", "both say how precise"),
    ],
)
def test_bad_structure_gets_one_message(table, refused, flags, message):
    pl.DataFrame({"north": ["south"], "south": ["west"]}).write_csv("bare.csv")
    assert message in refused(f"{SHRINK} {flags}")


def test_a_total_row_of_a_large_file_stays_out_of_the_fit(table, printed, streamed):
    counts = table["hits", "n"]
    pl.concat([counts, counts.sum()]).write_csv("in.csv")
    found = printed("shrink in.csv --successes hits --trials n --method ml")
    assert found["shrunk_status"][-1] == "total"
    np.testing.assert_allclose(
        found["shrunk"][:-1], sw.shrink(sw.Binomial("hits", "n"), counts, method="ml").estimate
    )
