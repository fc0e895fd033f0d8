import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import shrinkwise as sw

LIBRARIES = pytest.mark.parametrize("make", [pl.DataFrame, pd.DataFrame, pa.table])
SCORES = sw.Grouped("score", unit="school")


def listed(table, name):
    values = table[name].to_pylist() if isinstance(table, pa.Table) else table[name].to_list()
    return [None if pd.isna(each) else each for each in values]


@pytest.fixture
def pupils(rng):
    school = rng.permutation(np.append(rng.integers(0, 30, 300), [30, 31]))
    return pd.DataFrame(
        {
            "school": [f"{each:03}" for each in school],
            "region": np.where(school % 2, "north", "south"),
            "funding": rng.normal(size=32)[school],
            "age": rng.normal(10, 1, len(school)),
            "hours": rng.uniform(1, 3, len(school)),
            "score": rng.normal(50, 4, 32)[school] + rng.normal(0, 8, len(school)),
        }
    )


def by_hand(pupils, **options):
    aggregates = {"mean": ("score", "mean"), "sd": ("score", "std"), "n": ("score", "count")}
    carried = {"age": ("age", "mean"), "funding": ("funding", "first"), "region": ("region", "first")}
    schools = pupils.groupby("school", sort=False).agg(**aggregates, **carried)
    return sw.shrink(sw.Normal("mean", sd="sd", n="n", df=schools["n"] - 1), schools, **options)


@LIBRARIES
@pytest.mark.parametrize("options", [{}, {"covariates": ["funding", "age", "region"]}, {"by": "region"}])
def test_raw_rows_give_what_their_summaries_give(pupils, make, options):
    table = make(pupils.to_dict("list"))
    fit, expected = (
        sw.shrink(SCORES, table, method="reml", **options),
        by_hand(pupils, method="reml", **options),
    )
    assert_allclose(fit.estimate, expected.estimate, rtol=1e-7)
    assert_allclose(fit.upper, expected.upper, rtol=1e-7)
    assert type(fit.to_frame()) is type(table)
    assert listed(fit.to_frame(), "school") == list(pupils["school"].unique())


def test_arrays_serve_as_columns_do(pupils):
    named = sw.shrink(SCORES, pupils, method="reml", covariates=["funding", "age"], by="region")
    grouped = sw.Grouped(pupils["score"].to_numpy(), unit=list(pupils["school"]))
    fit = sw.shrink(
        grouped, method="reml", covariates=pupils[["funding", "age"]].to_numpy(), by=pupils["region"]
    )
    assert_allclose(fit.estimate, named.estimate)
    assert listed(fit.to_frame(), "unit") == listed(named.to_frame(), "school")


def test_an_array_with_a_value_for_each_unit_is_used_as_it_is(pupils):
    guess = np.linspace(45, 55, 32)
    assert_allclose(sw.combine(SCORES, guess, pupils, method="ure").target, guess)


def test_units_of_one_row_and_constant_units_are_shrunk(pupils):
    pupils.loc[pupils["school"] == "003", "score"] = 0
    table = sw.shrink(SCORES, pupils, method="reml").to_frame().set_index("school").loc[["003", "030"]]
    assert list(table["shrunk_status"]) == ["ok", "ok"]
    assert (table["shrunk_shrinkage"] > 0.01).all()
    assert table["shrunk_raw"].iloc[0] == 0


@pytest.mark.parametrize("scores", [[0, 0, 0, 0], [40, None, 60, None]])
def test_a_group_with_no_variance_of_its_own_borrows_the_tables(pupils, scores):
    east = pd.DataFrame({"school": ["x", "x", "y", "y"], "region": "east", "score": scores})
    table = pd.concat([pupils, east])
    fit = sw.shrink(SCORES, table, by="region", method="naive")
    assert list(fit.status[-2:]) == ["ok", "ok"]
    assert_allclose(fit.se[-2:] ** 2, fit.model.within_variance / (east["score"].count() / 2), rtol=0.2)


@pytest.mark.parametrize("values", [[3.0, 5.0, 9.0, 4.0], [7.0]])
def test_a_table_of_one_row_units_has_too_few_rows_and_is_not_exact(values):
    fit = sw.shrink(sw.Grouped(values, unit=range(len(values))))
    assert set(fit.status) == {"too few"}
    assert_array_equal(fit.estimate, values)
    assert (fit.se > np.std(values)).all()


def test_the_variance_of_skewed_values_allows_for_samples_that_missed_the_tail(rng):
    unit = np.repeat(np.arange(2000), 4)
    fit = sw.shrink(sw.Grouped(rng.gamma(0.3, size=len(unit)), unit=unit))
    assert fit.model.within_variance == pytest.approx(0.3, rel=0.15)
    assert fit.estimate.mean() == pytest.approx(0.3, rel=0.15)


def test_a_large_offset_costs_no_precision(pupils):
    moved = sw.shrink(SCORES, pupils.assign(score=pupils["score"] + 1e9), method="reml")
    assert_allclose(moved.estimate - 1e9, sw.shrink(SCORES, pupils, method="reml").estimate, atol=1e-4)


def test_zeros_and_ones_are_binomial(pupils):
    pupils["passed"] = pupils["score"] > 50
    counts = pupils.groupby("school", sort=False)["passed"].agg(["sum", "count"])
    fit = sw.shrink(sw.Grouped("passed", unit="school"), pupils, method="ml", per=100)
    expected = sw.shrink(sw.Binomial("sum", "count"), counts, method="ml", per=100)
    assert_allclose(fit.estimate, expected.estimate, rtol=1e-6)
    normal = sw.shrink(sw.Grouped("passed", unit="school", family=sw.Normal), pupils, method="ml")
    assert "(normal)" in str(normal)


def test_a_weighted_poisson_value_is_a_rate(pupils, rng):
    pupils["absences"] = rng.poisson(pupils["hours"] * pupils["score"] / 10)
    sums = pupils.groupby("school", sort=False)[["absences", "hours"]].sum()
    grouped = sw.Grouped(
        pupils["absences"] / pupils["hours"], unit="school", weight="hours", family="poisson"
    )
    expected = sw.shrink(sw.Poisson("absences", "hours"), sums, method="ure")
    assert_allclose(sw.shrink(grouped, pupils, method="ure").estimate, expected.estimate, rtol=1e-6)


@LIBRARIES
def test_several_keys_name_a_unit_and_come_out_unchanged(make):
    big = 2**62 + 1
    rows = {
        "a": [big, big, big - 1, big, big - 1],
        "b": ["1E5", "007", "007", "1E5", "007"],
        "y": [1, 2, 3, 5, 4],
    }
    table = sw.shrink(sw.Grouped("y", unit=["a", "b"]), make(rows), method="naive").to_frame()
    assert listed(table, "a") == [big, big, big - 1]
    assert listed(table, "b") == ["1E5", "007", "007"]
    assert listed(table, "shrunk") == [3, 2, 3.5]
    assert listed(table, "shrunk_n") == [2, 1, 2]


@pytest.mark.parametrize("dtype", ["category", "Int64", "uint64"])
def test_ids_keep_their_type(dtype):
    rows = pd.DataFrame({"id": pd.Series([2**62 + 1, 2**62 + 1, 2**62], dtype=dtype), "y": [1, 2, 3]})
    table = sw.shrink(sw.Grouped("y", unit="id"), rows).to_frame()
    pd.testing.assert_series_equal(table["id"], rows["id"][1:].reset_index(drop=True))


def test_several_arrays_name_a_unit():
    grouped = sw.Grouped([1, 2, 3, 4], unit=[np.array([1, 1, 1, 2]), np.array(list("aaba"))])
    assert_array_equal(sw.shrink(grouped, by=list("xxy")).raw, [1.5, 3, 4])


def test_rows_without_a_value_or_an_id_are_left_out_and_counted(pupils):
    gaps = pd.DataFrame({"school": [None, "001", "new"], "score": [900, np.nan, np.nan]})
    fit = sw.shrink(SCORES, pd.concat([pupils, gaps]), method="reml")
    assert_allclose(fit.estimate[:-1], sw.shrink(SCORES, pupils, method="reml").estimate)
    assert fit.status[-1] == "predicted"
    assert "no value or no weight: 2." in str(fit)
    assert "no id: 1." in str(fit)


@LIBRARIES
def test_a_table_of_units_sets_the_rows_and_reports_ids_that_it_lacks(pupils, make):
    ids = ["empty", *(f"{each:03}" for each in range(30, -1, -1))]
    schools = make({"school": ids, "model": np.linspace(45, 55, 32), "n": range(32)})
    grouped = sw.Grouped("score", unit="school", units=schools)
    fit = sw.combine(grouped, "model", pupils, method="reml", covariates=["region", "age"])
    table = fit.to_frame()
    assert type(table) is type(schools)
    assert (listed(table, "school"), listed(table, "n")) == (ids, list(range(32)))
    assert listed(table, "region")[:3] == [None, "south", "north"]
    assert_allclose(fit.raw[1:], pupils.groupby("school")["score"].mean()[ids[1:]])
    assert fit.status[0] == "predicted"
    assert np.isfinite(fit.estimate[0])
    assert listed(fit.unmatched, "school") == ["031"]
    assert '"031"' in str(fit)


@pytest.mark.parametrize("convert", [pl.from_pandas, pd.DataFrame, pa.Table.from_pandas])
def test_batches_give_what_the_whole_table_gives(pupils, convert):
    pupils.loc[::3, "region"] = None
    grouped = sw.Grouped("score", unit="school", weight="hours")
    options = {"method": "reml", "covariates": ["age", "region"]}
    pieces = [convert(pupils[i : i + 37]) for i in range(0, len(pupils), 37)]
    batches, whole = sw.Batches(lambda: pieces), sw.shrink(grouped, pupils, **options)
    streamed = sw.fit_model(grouped, batches, **options).apply(None, batches)
    assert_allclose(streamed.estimate, whole.estimate, rtol=1e-7)
    assert listed(streamed.to_frame(), "school") == listed(whole.to_frame(), "school")


def test_a_saved_model_reads_raw_rows_again_and_keeps_its_family(pupils, tmp_path):
    fit = sw.shrink(SCORES, pupils, covariates=["age"])
    fit.model.save(tmp_path / "model.json")
    model = sw.load(tmp_path / "model.json")
    assert_array_equal(model.apply(None, pupils).estimate, fit.estimate)
    lucky = model.apply(SCORES, {"school": ["x", "y"], "score": [0, 1], "age": [10, 10]})
    assert list(lucky.status) == ["ok", "ok"]


@pytest.mark.parametrize(
    ("grouped", "options", "message"),
    [
        (SCORES, {"by": "age"}, '"age" varies within the unit'),
        (SCORES, {"covariates": ["fundng"]}, 'did you mean "funding"'),
        (sw.Grouped("score", unit="school", family="binomial"), {}, 'column "score", row 1'),
        (sw.Grouped("score", unit="school", weight="funding"), {}, "is negative"),
        (sw.Grouped("score", unit="school", units={"school": [1, 2]}), {}, "write them alike"),
        (sw.Grouped("score", unit="school", units={"id": ["001"]}), {}, 'no column "school"'),
        (sw.Grouped("score", unit="school", units={"school": ["001", "001"]}), {}, "rows 1 and 2"),
    ],
)
def test_bad_input_is_named(pupils, grouped, options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.shrink(grouped, pupils, **options)


def test_buhlmann_straub_follows_the_textbook_formulas(pupils):
    fit = sw.shrink(sw.Grouped("score", unit="school", weight="hours"), pupils, method="buhlmann-straub")
    unit, _ = pupils["school"].factorize()
    weight = np.bincount(unit, pupils["hours"])
    mean = np.bincount(unit, pupils["hours"] * pupils["score"]) / weight
    within = pupils["hours"] @ (pupils["score"] - mean[unit]) ** 2 / (len(pupils) - 32)
    excess = weight @ (mean - np.average(mean, weights=weight)) ** 2 - 31 * within
    between = excess / (weight.sum() - weight @ weight / weight.sum())
    credibility = weight / (weight + within / between)
    collective = np.average(mean, weights=credibility)
    assert_allclose([fit.model.within_variance, fit.model.spread], [within, between])
    assert_allclose(fit.estimate, collective + credibility * (mean - collective))


def test_a_list_may_mix_numbers_with_columns_of_the_raw_rows(pupils):
    options = {"biased": ["funding", "age"], "data": pupils.assign(one=1), "method": "inverse-variance"}
    mixed, named = (sw.combine(SCORES, biased_se=[first, "hours"], **options) for first in (1, "one"))
    assert_allclose(mixed.estimate, named.estimate)


@pytest.mark.parametrize("of_rows", ["category", "str", "object", "Int64", "float64"])
@pytest.mark.parametrize("of_units", ["category", "str", "object", "Int64"])
def test_ids_are_joined_whatever_their_types(of_rows, of_units):
    rows = pd.DataFrame({"id": pd.Series([7, 8, 7, 9]).astype(of_rows), "y": [1, 5, 3, 6]})
    units = pd.DataFrame({"id": pd.Series([8, 4, 7]).astype(of_units)})
    assert_array_equal(sw.shrink(sw.Grouped("y", unit="id", units=units), rows).raw, [5, np.nan, 2])
