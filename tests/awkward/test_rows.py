"""Rows that are exact, missing, extreme or too few."""

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

import shrinkwise as sw
from tests.awkward.cases import (
    FAMILIES,
    assert_same,
    assert_sound,
    every,
    interfaces,
    quick,
    seeds,
    with_rows,
)

COUNTS = ("binomial", "poisson", "negative binomial", "quadratic")


@every()
@quick
@given(seeds, interfaces)
def test_unobserved_rows_get_the_prior_and_leave_the_rest_alone(case, seed, interface):
    table, nothing = case.table(seed), np.inf if case.family == "normal" else 0
    fit = case.shrink(with_rows(table, y=[np.nan, np.nan, 0], n=[table["n"][0], np.nan, nothing]), interface)
    assert_sound(fit, case)
    assert_same(fit, case.shrink(table), slice(30), tolerance=1e-9)
    assert list(fit.status) == ["ok"] * 30 + ["predicted"] * 3
    assert_allclose(fit.estimate[30:], fit.target[30:])
    assert fit.se[30:].min() > fit.se[:30].min()


@every(lambda case: case.family == "normal")
@quick
@given(seeds, interfaces)
def test_an_exact_row_is_returned_and_left_out_of_the_fit(case, seed, interface):
    table = case.table(seed)
    fit = case.shrink(with_rows(table, y=[7.0], n=[0]), interface)
    assert_same(fit, case.shrink(table), slice(30), tolerance=1e-9)
    assert (fit.status[30], fit.estimate[30], fit.lower[30], fit.upper[30], fit.se[30]) == (
        "exact",
        7,
        7,
        7,
        0,
    )


@every(lambda case: case.family == "normal" and case.method not in ("naive", "minimax"))
@pytest.mark.parametrize("estimated", [{"n": np.full(30, 4)}, {"df": np.full(30, 3)}])
def test_an_estimated_se_of_zero_is_luck(case, estimated):
    table = case.table(0)
    table["n"][0] = 0
    fit = sw.shrink(sw.Normal(table["y"], table["n"], **estimated), method=case.method)
    assert_sound(fit, case)
    assert fit.status[0] == "ok"
    assert fit.estimate[0] != table["y"][0]


@every(lambda case: case.family in COUNTS)
@quick
@given(seeds)
def test_counts_at_the_edge_of_their_range_get_an_interval(case, seed):
    table = with_rows(case.table(seed), y=[1, 0], n=[1, 3])
    fit = case.shrink(table)
    assert_sound(fit, case)
    assert set(fit.status) == {"ok"}
    if case.method in ("auto", "ml", "moments"):
        assert fit.estimate[30] < 1
        assert fit.estimate[31] > 0


@every(lambda case: case.family in COUNTS)
@pytest.mark.parametrize("options", [{}, {"covariates": ["x"]}], ids=["plain", "covariates"])
def test_counts_that_are_all_zero_still_leave_room_for_a_rate(case, options):
    table = case.table(0) | {"y": np.zeros(30)}
    fit = case.shrink(table, **options)
    assert_sound(fit, case)
    assert fit.estimate.max() < 0.1
    assert fit.upper.min() > 0.2 / table["n"].sum()


@every(lambda case: case.family == "binomial")
def test_successes_in_every_trial_mirror_none(case):
    table = case.table(0)
    full, none = case.shrink(table | {"y": table["n"]}), case.shrink(table | {"y": np.zeros(30)})
    assert_sound(full, case)
    assert_allclose(1 - full.estimate, none.estimate, atol=1e-4)


@every(lambda case: case.family in ("normal", "gamma", "location-scale") and case.method != "minimax")
def test_equal_estimates_stay_where_they_are(case):
    fit = case.shrink(case.table(0) | {"y": np.full(30, 2.5)})
    assert_sound(fit, case)
    assert_allclose(fit.estimate, 2.5, rtol=0.01 if case.family == "gamma" else 1e-4)


@every()
def test_equal_precisions_keep_the_order_of_the_values(case):
    table = case.table(2)
    table["n"] = np.full(30, table["n"].max() if case.family != "normal" else 0.1)
    fit = case.shrink(table)
    assert_sound(fit, case)
    assert np.diff(fit.estimate[np.argsort(table["y"])]).min() > -1e-9


@every(lambda case: case.family == "normal" and case.method not in ("pooled", "minimax"))
@quick
@given(seeds)
def test_precise_rows_hold_their_value_among_se_over_twelve_orders(case, seed):
    rng = np.random.default_rng(seed)
    se, truth = np.geomspace(1e-6, 1e6, 60), rng.normal(size=60)
    fit = case.shrink({"y": rng.normal(truth, se), "n": se})
    assert_sound(fit, case)
    if case.method in ("auto", "ml", "reml"):
        assert (np.abs(fit.estimate - truth) < 6 * np.minimum(se, 1.2)).all()


@every()
@pytest.mark.parametrize("rows", [1, 2, 3, 4])
def test_tiny_tables_are_shrunk_or_returned_raw(case, rows):
    table = case.table(rows, rows)
    fit = case.shrink(table)
    assert np.isfinite([fit.estimate, fit.se, fit.lower, fit.upper]).all()
    assert (fit.lower < fit.upper).all()
    assert set(fit.status) <= ({"too few"} if rows == 1 else {"ok", "too few"})
    assert_array_equal(fit.estimate[fit.status == "too few"], fit.raw[fit.status == "too few"])
    assert "nan" not in str(fit)


@every()
@quick
@given(seeds, interfaces)
def test_each_by_group_is_its_own_fit_and_a_lone_row_stays_raw(case, seed, interface):
    table = case.table(seed, 31) | {"g": np.array(["b", "a"] * 15 + ["lone"])}
    fit = case.shrink(table, interface, by="g")
    assert_same(fit, case.shrink({name: values[1:30:2] for name, values in table.items()}), slice(1, 30, 2))
    assert (fit.status[30], fit.estimate[30]) == ("too few", fit.raw[30])


@every(lambda case: case.method != "minimax")
@quick
@given(seeds, interfaces)
def test_constant_and_collinear_covariates_change_nothing(case, seed, interface):
    table = case.table(seed)
    table |= {"one": np.ones(30), "twice": 2 * table["x"] + 5, "same": np.array(["k"] * 30)}
    fit = case.shrink(table, interface, covariates=["one", "x", "twice", "same"])
    assert_same(fit, case.shrink(table, covariates=["x"]))


@every(lambda case: case.method != "minimax")
@quick
@given(seeds, interfaces)
def test_missing_covariates_and_rare_or_new_labels_are_still_estimated(case, seed, interface):
    table = case.table(seed) | {"kind": np.array(["a", "b"] * 14 + ["a", "only"]), "g": np.array(["g"] * 30)}
    table["x"][0] = np.nan
    fit = case.shrink(table, interface.replace("arrays", "pandas"), covariates=["x", "kind"], by="g")
    assert_sound(fit, case)
    assert list(fit.status) == ["missing covariate"] + ["ok"] * 29

    table["kind"][1], table["g"][2] = "new", "h"
    applied = fit.model.apply(FAMILIES[case.family][0]("y", "n"), table)
    assert_sound(applied, case)
    assert list(applied.status[:4]) == ["missing covariate", "unseen category", "unseen group", "ok"]


@pytest.mark.parametrize("bounds", [None, (0.01, None)])
def test_a_gap_makes_no_row_surer_where_its_target_is_clipped(bounds, rng):
    z, trials = np.append(-3, rng.normal(size=300)), np.append(2, np.full(300, 20))
    successes = np.append(0, rng.binomial(20, 1 / (1 + np.exp(2 - 1.5 * z[1:]))))
    covariates = {"z": z, "x": np.append(np.nan, rng.normal(size=300))}
    fit = sw.shrink(sw.Binomial(successes, trials), covariates=covariates, method="ure", bounds=bounds)
    whole = fit.model.apply(sw.Binomial([0], [2]), covariates={"z": [-3], "x": [0]})
    assert fit.status[0] == "missing covariate"
    assert_allclose([fit.se[0], fit.upper[0]], [whole.se[0], whole.upper[0]], rtol=0.05)
