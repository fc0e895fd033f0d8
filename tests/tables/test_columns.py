import numpy as np
import pandas as pd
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
