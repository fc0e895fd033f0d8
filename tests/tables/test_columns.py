import datetime
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import shrinkwise as sw


@pytest.fixture
def table(rng):
    return pd.DataFrame({"y": rng.normal(0, 2, 30), "se": rng.uniform(0.5, 2, 30), "code": np.arange(30) % 3})


@pytest.mark.parametrize("option", ["toward", "covariates", "by", "loss_weights"])
def test_a_series_in_another_order_than_the_table_is_refused(table, option):
    with pytest.raises(sw.InputError, match="another order"):
        sw.shrink(sw.Normal("y", "se"), table, method="ure", **{option: table["code"].sort_values()})


def test_two_series_in_different_orders_are_refused_but_unrelated_indexes_are_not(table):
    with pytest.raises(sw.InputError, match="se has the index of estimate in another order"):
        sw.shrink(sw.Normal(table["y"], table["se"].sort_values()))
    fit = sw.shrink(sw.Normal(table["y"], table["se"].set_axis(range(100, 130))), method="ure")
    assert_allclose(fit.estimate, sw.shrink(sw.Normal("y", "se"), table, method="ure").estimate)


def test_coded_numbers_are_categories_however_they_are_passed(table):
    table["code"] = table["code"].astype("category")
    for covariates in ["code"], table[["code"]], {"code": table["code"].array}:
        fit = sw.shrink(sw.Normal("y", "se"), table, method="reml", covariates=covariates)
        assert list(fit.coefficients) == ["intercept", "code[1]", "code[2]"]


def test_an_array_with_no_dimensions_is_a_single_number(table):
    plain, arrays = (
        sw.shrink(sw.Normal("y", variance=kind(2), df=kind(3)), table, method="james-stein", level=kind(0.9))
        for kind in (float, np.array)
    )
    assert_allclose(arrays.upper, plain.upper)


@pytest.mark.parametrize(
    ("estimate", "options", "message"),
    [
        (None, {}, "estimate is None"),
        ([10**400] * 30, {}, "row 1"),
        ("y", {"covariates": iter(["code"])}, "covariates"),
        ("y", {"covariates": ["code", np.ones(30)]}, "covariates"),
        ("y", {"categories": 3}, "column names"),
    ],
)
def test_arguments_of_the_wrong_kind_are_refused(table, estimate, options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.fit_model(sw.Normal(estimate, "se"), table, **options)


def test_a_dict_of_series_in_different_orders_is_refused(table):
    with pytest.raises(sw.InputError, match='column "se" has the index of column "y" in another order'):
        sw.shrink(sw.Normal("y", "se"), {"y": table["y"], "se": table["se"].sort_values()})


@pytest.mark.parametrize("holder", [list, lambda cells: np.array(cells, object)])
@pytest.mark.parametrize("gap", [np.nan, pd.NA, pd.NaT])
@pytest.mark.parametrize("pair", [["a", "b"], [datetime.date(2024, 1, 1), datetime.date(2025, 1, 1)]])
def test_a_gap_in_a_dict_is_no_label(table, holder, gap, pair):
    data = {"y": holder(table["y"].tolist()), "se": table["se"], "kind": holder([gap, gap, *pair * 14])}
    fit = pickle.loads(pickle.dumps(sw.shrink(sw.Normal("y", "se"), data, method="reml", by="kind")))
    assert list(fit.model.groups) == list(map(str, pair))
    assert list(fit.status[:3]) == ["unseen group", "unseen group", "ok"]


def test_a_date_among_the_numbers_of_a_dict_is_refused():
    with pytest.raises(sw.InputError, match='row 3: "2024-03-01" is not a number'):
        sw.shrink(sw.Normal("y", 1), {"y": [1, 2.5, datetime.date(2024, 3, 1), 4]})


def test_a_name_in_the_index_is_told_from_an_unknown_one(table):
    with pytest.raises(sw.InputError, match="reset_index"):
        sw.shrink(sw.Normal("y", "se"), table.set_index("code"), by="code")


def test_arrow_string_views_serve_as_units_and_labels(table):
    def fit(text):
        rows = pa.table({"y": table["y"], "year": [1, 2] * 15, "id": pa.array(list("abc") * 10, text)})
        units = pa.table({"id": pa.array(list("abcd"), text), "name": pa.array(list("ABCD"), text)})
        return sw.shrink(sw.Grouped("y", unit="id", units=units), rows, over="year", method="reml")

    assert fit(pa.string_view()).to_frame().to_pylist() == fit(pa.string()).to_frame().to_pylist()
    named = pa.table({"y": [1.0, 9.0, 5.0], "name": pa.array(list("ABC"), pa.string_view())})
    ax = sw.shrink(sw.Normal("y", 1), named, method="reml").plot("forest", label="name")
    assert {label.get_text() for label in ax.get_yticklabels()} == set("ABC")
