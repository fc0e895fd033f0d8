import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import shrinkwise as sw

CASES = json.loads((Path(__file__).parents[2] / "reference/nested.json").read_text())["cases"]
NORMAL = sw.Normal("y", "se")
FAMILIES = pytest.mark.parametrize(
    ("observed", "truth"),
    [(NORMAL, "mean"), (sw.Binomial("clicks", "views"), "chance"), (sw.Poisson("events", "views"), "rate")],
)


def experiments(rng, groups=60, size=4, unit_sd=0.3):
    test, rows = rng.permutation(np.repeat(np.arange(groups), size)), groups * size
    x, se, views = rng.normal(size=rows), rng.uniform(0.2, 0.8, rows), rng.integers(20, 200, rows)
    mean = -2.5 + 0.2 * x + rng.normal(0, 0.7, groups)[test] + rng.normal(0, unit_sd, rows)
    chance, rate = 1 / (1 + np.exp(-mean)), np.exp(mean)
    seen = {
        "y": rng.normal(mean, se),
        "clicks": rng.binomial(views, chance),
        "events": rng.poisson(views * rate),
    }
    given = {"test": test, "x": x, "kind": rng.choice(list("abc"), rows), "se": se, "views": views}
    return pl.DataFrame(given | seen | {"mean": mean, "chance": chance, "rate": rate})


@pytest.mark.parametrize("method", ["reml", "ml"])
@pytest.mark.parametrize("case", CASES.values(), ids=list(CASES))
def test_normal_fits_agree_with_metafor(case, method):
    observed, expected = sw.Normal(case["y"], variance=case["variance"]), case[method]
    fit = sw.shrink(observed, within=case["group"], covariates=case["covariates"], method=method)
    model = fit.model
    assert_allclose(fit.estimate, expected["blup"], atol=1e-4)
    assert_allclose(model.spread, expected["unit_variance"], rtol=1e-4)
    assert_allclose(model.group_spread, expected["group_variance"], rtol=1e-4)
    assert_allclose(list(model.coefficients.values()), expected["coefficients"], rtol=1e-4)
    assert_allclose(list(model.coefficient_se.values()), expected["coefficients_se"], rtol=1e-4)


def test_estimates_with_categories_are_the_dense_best_linear_predictions(rng):
    table = experiments(rng, 15)
    fit = sw.shrink(NORMAL, table, within="test", covariates=["x", "kind"], method="reml")
    test, y = table["test"].to_numpy(), table["y"].to_numpy()
    design = np.column_stack([table["x"], table["kind"].to_dummies()])
    between = fit.model.spread * np.eye(len(y)) + fit.model.group_spread * (test[:, None] == test)
    precision = np.linalg.inv(between + np.diag(table["se"] ** 2))
    centre = design @ np.linalg.solve(design.T @ precision @ design, design.T @ precision @ y)
    assert_allclose(fit.estimate, centre + between @ precision @ (y - centre))


@FAMILIES
@pytest.mark.parametrize("method", ["auto", "ml", "reml"])
def test_nesting_lowers_the_error_and_intervals_cover(rng, observed, truth, method):
    table = experiments(rng, 1000)
    fit, true = (
        sw.shrink(observed, table, within="test", covariates="x", method=method),
        table[truth].to_numpy(),
    )
    flat = sw.shrink(observed, table, covariates="x", method="ml")
    error = np.mean((fit.estimate - true) ** 2)
    assert error < 0.85 * np.mean((flat.estimate - true) ** 2)
    assert np.mean((fit.lower < true) & (true < fit.upper)) == pytest.approx(0.95, abs=0.015)
    assert fit.risk == pytest.approx(error, rel=0.15)


@pytest.mark.parametrize("method", ["auto", "reml", "ml"])
def test_intervals_cover_with_few_groups(rng, method):
    covered = []
    for _ in range(60):
        table = experiments(rng, 5, 3)
        fit, true = sw.shrink(NORMAL, table, within="test", method=method), table["mean"].to_numpy()
        covered.append((fit.lower < true) & (true < fit.upper))
    assert 0.92 < np.mean(covered) < 0.99


@FAMILIES
def test_batches_give_what_the_whole_table_gives(rng, observed, truth):
    table, options = experiments(rng), {"within": "test", "covariates": ["x", "kind"]}
    model = sw.fit_model(observed, sw.Batches(lambda: table.iter_slices(17)), **options)
    assert_allclose(
        model.apply(None, table).estimate, sw.shrink(observed, table, **options).estimate, rtol=1e-5
    )


@pytest.mark.parametrize(("times", "plus"), [(1e100, 0), (1e-100, 0), (1, 1e9)])
def test_results_move_with_the_units_of_measurement(rng, times, plus):
    table = experiments(rng)
    moved = sw.shrink(sw.Normal(table["y"] * times + plus, table["se"] * times), within=table["test"])
    assert_allclose((moved.upper - plus) / times, sw.shrink(NORMAL, table, within="test").upper, atol=1e-4)


def test_a_saved_model_knows_its_groups_and_says_when_it_does_not(rng, tmp_path):
    table = experiments(rng)
    fit = sw.shrink(NORMAL, table, within="test", method="reml")
    fit.model.save(tmp_path / "model.json")
    model = sw.load(tmp_path / "model.json")
    assert_array_equal(model.apply(None, table).upper, fit.upper)
    new = model.apply(None, {"test": [table["test"][0], 999, None], "y": [0.0] * 3, "se": [0.5] * 3})
    assert list(new.status) == ["ok", "unseen group", "unseen group"]
    effect = fit.effects().filter(level=str(table["test"][0]))["estimate"].item()
    assert_allclose(new.target, model.coefficients["intercept"] + np.array([effect, 0, 0]))
    prior = model.spread + model.group_spread + model.coefficient_se["intercept"] ** 2
    assert_allclose(new.shrinkage[1], 0.25 / (0.25 + prior))


def test_a_unit_with_nothing_observed_gets_its_groups_target(rng):
    table = experiments(rng).select("test", "y", "se")
    fit = sw.shrink(NORMAL, pl.concat([table, table[:1].with_columns(y=None)]), within="test", method="reml")
    effect = fit.effects().filter(level=str(table["test"][0]))["estimate"].item()
    assert fit.status[-1] == "predicted"
    assert fit.estimate[-1] == pytest.approx(fit.model.coefficients["intercept"] + effect)
    assert_allclose(fit.estimate[:-1], sw.shrink(NORMAL, table, within="test", method="reml").estimate)


@pytest.mark.parametrize("method", ["auto", "ml"])
@pytest.mark.parametrize(
    "observed",
    [
        sw.Binomial([0] * 12, 5),
        sw.Binomial([0, 0, 0, 1, 1, 1] * 2, 1),
        sw.Poisson([0] * 9 + [10**6] * 3),
        sw.Normal([3.0] * 12, 1),
        sw.Normal(np.arange(12), np.geomspace(1e-6, 1e6, 12)),
    ],
)
@pytest.mark.parametrize("size", [1, 3, 12])
def test_degenerate_tables_get_intervals_of_some_width(observed, size, method):
    fit = sw.shrink(observed, within=np.arange(12) // size, method=method)
    assert np.isfinite([fit.estimate, fit.se, fit.lower, fit.upper]).all()
    assert (fit.lower < fit.upper).all()
    assert (fit.estimate >= np.min(fit.raw) - 1e-9).all()
    assert (fit.estimate <= np.max(fit.raw) + 0.1 + 0.01 * fit.se).all()


def test_groups_shrink_toward_a_given_or_biased_target(rng):
    table = experiments(rng, 300, unit_sd=1).with_columns(guess=pl.col("mean") + pl.col("test") % 3 - 1)
    for fit in (
        sw.shrink(NORMAL, table, within="test", toward="guess"),
        sw.combine(NORMAL, "guess", table, within="test"),
    ):
        assert fit.model.group_spread == pytest.approx(2 / 3, rel=0.15)
        assert fit.model.spread < 0.03


def test_groups_that_do_not_matter_leave_the_default_its_shape(rng):
    true = rng.choice([-3, 3], 1000)
    observed = sw.Normal(rng.normal(true), 1)
    fits = (
        sw.shrink(observed, within=np.arange(1000) // 4),
        sw.shrink(observed),
        sw.shrink(observed, method="ml"),
    )
    grouped, flat, linear = (np.mean((fit.estimate - true) ** 2) for fit in fits)
    assert grouped < flat + 0.05 * linear


@FAMILIES
@pytest.mark.parametrize("groups", [30, 500])
def test_a_unit_far_from_its_group_keeps_its_value_and_moves_no_other(rng, observed, truth, groups):
    table = experiments(rng, groups)
    far = table[:1].with_columns(y=pl.lit(1e4), clicks=pl.col("views"), events=pl.col("views") * 10**5)
    usual = sw.shrink(observed, table, within="test")
    fit = sw.shrink(observed, pl.concat([table, far]), within="test")
    assert fit.estimate[-1] == pytest.approx(fit.raw[-1], rel=0.02)
    assert (np.abs(fit.estimate[:-1] - usual.estimate) < usual.se / 2).all()


def test_a_group_far_from_the_others_keeps_its_mean(rng):
    test = np.arange(40_000) // 4
    true = rng.normal(0, 0.5, 10_000)[test] + rng.normal(0, 0.3, len(test)) + 6 * (test == 0)
    fit = sw.shrink(sw.Normal(rng.normal(true), 1), within=test)
    assert fit.estimate[:4].mean() == pytest.approx(fit.raw[:4].mean(), abs=0.1)


@pytest.mark.parametrize("family", ["poisson", "gamma"])
@pytest.mark.parametrize("groups", [20, 400])
def test_intervals_cover_when_true_values_span_orders_of_magnitude(rng, family, groups):
    test, size = np.arange(5 * groups) // 5, rng.integers(2, 20, 5 * groups)
    true = np.exp(rng.normal(0, 0.5, groups)[test] + rng.standard_t(1.5, len(test)).clip(-10, 10))
    observed = {
        "poisson": sw.Poisson(rng.poisson(true * size), size),
        "gamma": sw.Gamma(rng.gamma(size, true / size), size, shape=1),
    }
    fit = sw.shrink(observed[family], within=test)
    assert np.mean((fit.lower < true) & (true < fit.upper)) > 0.85


def test_raw_rows_nest_too(rng):
    table = experiments(rng).with_row_index("arm")
    pupils = pl.concat([table] * 3).with_columns(y=pl.col("mean") + rng.normal(size=3 * len(table)))
    assert sw.shrink(sw.Grouped("y", unit="arm"), pupils, within="test").model.group_spread > 0.2


def test_a_method_with_no_structured_form_is_refused(rng):
    with pytest.raises(sw.InputError, match='choose from "auto", "reml", "ml"'):
        sw.shrink(NORMAL, experiments(rng), within="test", method="ure")


@pytest.mark.parametrize("seed", range(6))
def test_wild_counts_with_many_covariates_keep_their_targets_on_the_scale_of_the_data(seed):
    rng = np.random.default_rng(seed)
    x, exposure = rng.normal(size=(60, 26)), rng.lognormal(0, 1, 60)
    count = rng.poisson(exposure * np.exp(rng.standard_t(1.5, 60).clip(-8, 8)))
    fit = sw.shrink(sw.Poisson(count, exposure), covariates=x, within=np.arange(60) % 5)
    assert fit.target.max() < 1000 * fit.raw.max()
    assert (fit.lower < fit.upper).all()


def test_single_trials_have_no_variance_of_their_own_to_stretch_the_coefficients(rng):
    group, x = rng.integers(150, size=6000), rng.normal(size=6000)
    won = rng.random(6000) < 1 / (1 + np.exp(-x - rng.normal(size=150)[group]))
    model = sw.shrink(sw.Binomial(won * 1, 1), within=group, covariates={"x": x}, method="ml").model
    assert model.spread == 0
    assert model.coefficients["x"] == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize(("rows", "groups", "rate"), [(20_000, 400, 0.02), (40_000, 4000, 0.01)])
def test_rare_events_in_groups_keep_their_total_and_their_variance(rows, groups, rate, rng):
    group = rng.integers(0, groups, rows)
    truth = rate * np.exp(rng.normal(-0.32, 0.8, groups))[group]
    events = rng.binomial(1, truth)
    fit = sw.shrink(sw.Binomial(events, 1), within=group)
    assert fit.estimate.sum() == pytest.approx(events.sum(), rel=0.05)
    assert np.mean((fit.lower < truth) & (truth < fit.upper)) > 0.87
    assert np.mean((fit.estimate - truth) ** 2) < truth.var()


def test_a_group_with_a_few_rare_events_is_not_taken_to_have_them_always(rng):
    group = np.arange(100_000) // 50
    events = np.append([1, 1, 1], rng.poisson(0.0008, 99_997))
    assert sw.shrink(sw.Poisson(events), within=group).estimate.max() < 0.2


@pytest.mark.parametrize("method", ["auto", "reml"])
def test_a_table_with_no_event_allows_for_one(method):
    fit = sw.shrink(sw.Poisson(np.zeros(30)), within=np.arange(30) // 5, method=method)
    assert fit.upper.min() > 1 / 30 > fit.estimate.max()
