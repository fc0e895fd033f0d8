import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import shrinkwise as sw
from shrinkwise.diagnostics.review import Review
from shrinkwise.present.facts import Facts
from shrinkwise.present.summary import summary
from tests.drawn import FAMILIES, draw


def assert_fails(fit, words):
    assert words in str(fit)
    assert "No gain" in str(fit)
    assert "lower than" not in str(fit)


@pytest.mark.parametrize("family", FAMILIES)
def test_clean_tables_seldom_raise_an_alarm(family, rng):
    texts = [str(sw.shrink(draw(family, rows, rng)[1])) for rows in [8, 30] * 10 + [300, 3000]]
    assert sum("Check:" in text or "Far from" in text for text in texts) <= 1


def test_groups_that_explain_all_the_scatter_raise_no_alarm(rng):
    group = np.repeat(np.arange(300), 2)
    y = rng.normal(rng.normal(0, 5, 300)[group])
    assert "Check:" not in str(sw.shrink(sw.Normal(y, 1), within=group))


def four_metrics(rng, correlation):
    """Each of 150 experiments moves all its metrics alike, and they have the same users."""
    shared, own = np.repeat(rng.normal(size=150), 4), rng.normal(size=600)
    truth = np.repeat(rng.normal(size=150), 4)
    y = truth + correlation**0.5 * shared + (1 - correlation) ** 0.5 * own
    return {"y": y, "test": np.repeat(np.arange(150), 4), "metric": list("abcd") * 150}


@pytest.mark.parametrize("method", ["auto", "reml"])
def test_rows_of_a_group_that_share_their_errors_are_reported(method, rng):
    def fit(table, se=1, **options):
        return sw.shrink(sw.Normal("y", se), table, within="test", method=method, **options)

    table = four_metrics(rng, 0.6)
    assert_fails(fit(table), "more alike than their noise allows")
    assert "overstated" not in str(fit(table))
    assert fit(table).summary()["failed_checks"][0]["ratio"] == pytest.approx(0.4**0.5, rel=0.1)
    assert_fails(fit(table | {"y": table["y"] + [0, 3, 6, 9] * 150}, covariates=["metric"]), "more alike")
    assert "Check:" not in str(fit(four_metrics(rng, 0)))
    assert_fails(fit(four_metrics(rng, 0), se=4), "may be overstated")


@pytest.mark.parametrize("tiny", [3e-15, 2e-13, 8e-6])
def test_errors_that_are_only_rounding_are_pointed_out(tiny):
    means, se = [741, 655, 512, 640, 480, 618], [55, 3.1, tiny, 44, tiny, 30]
    assert_fails(sw.shrink(sw.Normal(means, se)), "only rounding in rows 3, 5,")


def test_with_sample_sizes_rows_whose_errors_are_rounding_are_shrunk():
    means, se = [741, 655, 512, 640, 480, 618], [55, 3.1, 3e-15, 44, 2e-13, 30]
    fit = sw.shrink(sw.Normal(means, se, n=[2, 3, 1, 2, 1, 4]))
    assert "rounding" not in str(fit)
    assert fit.se.min() > 1


def test_small_errors_on_large_values_are_not_taken_for_rounding(rng):
    assert "Check:" not in str(sw.shrink(sw.Normal(rng.normal(1e12, 2, 50), rng.uniform(0.5, 2, 50))))


def test_overstated_errors_are_reported(rng):
    assert_fails(sw.shrink(sw.Normal(rng.normal(0, 0.5, 100), 1)), "the values scatter only")
    assert_fails(sw.shrink(sw.Poisson(rng.binomial(25, 0.8, 100))), "the values scatter only")


def test_errors_worked_out_from_the_estimates_are_reported(rng):
    n = rng.integers(20, 100, 200)
    rate = rng.poisson(n * rng.gamma(8, 0.02, 200)) / n
    assert_fails(
        sw.shrink(sw.Normal(rate, variance=rate / n, n=n), method="ml"),
        "standard errors rise as the estimates",
    )


def test_a_covariate_does_not_hide_errors_that_follow_the_estimates(rng):
    for _ in range(8):
        n = rng.integers(30, 60, 200)
        rate = np.maximum(rng.poisson(n * rng.gamma(8, 0.02, 200)), 0.5) / n
        fit = sw.shrink(sw.Normal(rate, variance=rate / n), covariates=rng.normal(size=(200, 1)), method="ml")
        assert_fails(fit, "standard errors rise as the estimates")


def test_means_that_follow_a_stated_sample_size_are_no_fault(rng):
    n = rng.integers(5, 200, 400)
    y = rng.normal(0.2 * np.log(n), n**-0.5)
    assert "standard errors fall" in str(sw.shrink(sw.Normal(y, n**-0.5), method="ml"))
    assert "Check:" not in str(sw.shrink(sw.Normal(y, n**-0.5, n=n), method="ml"))
    assert "Check:" not in str(sw.shrink(sw.Normal(y, n**-0.5), sizes="fixed"))


@pytest.mark.parametrize(("cut", "level"), [(1.96, "0.05"), (2.576, "0.01")])
def test_a_table_of_only_significant_rows_is_reported(cut, level, rng):
    y = rng.normal(0.5, 1.5, 1500)
    assert_fails(sw.shrink(sw.Normal(y[abs(y) > cut], 1)), f"significant at {level}.")


@pytest.mark.parametrize("mean", [3, 4, 5, 7, 30])
def test_effects_that_are_all_large_are_not_taken_for_selection(mean, rng):
    assert "Check:" not in str(sw.shrink(sw.Normal(rng.normal(mean, 1.1, 20_000), 1), method="ure"))


def test_a_stray_row_is_named_and_is_a_failure_only_if_it_is_dragged_in(rng):
    y = rng.normal(0, 1.4, 300)
    y[41] = 25
    assert_fails(sw.shrink(sw.Normal(y, 1), method="reml"), "fits row 42 badly")
    text = str(sw.shrink(sw.Normal(y, 1)))
    assert "worth checking for mistakes: row 42." in text
    assert "lower than the raw" in text


def test_large_moves_are_no_failure_where_the_noise_was_found_to_be_wild(rng):
    se = np.exp(rng.normal(0, 0.8, 3000))
    noise = (rng.lognormal(0, 1, 3000) - np.exp(0.5)) / np.sqrt(np.e**2 - np.e)
    observed = sw.Normal(rng.normal(0, 0.3, 3000) + se * noise, se)
    assert_fails(sw.shrink(observed, method="reml"), "badly")
    assert "lower than the raw" in str(sw.shrink(observed))


def test_a_model_of_fixed_sizes_says_when_it_is_applied_to_other_sizes(rng):
    def season(trials):
        return sw.Binomial(rng.binomial(trials, np.log(sizes) / 20), trials)

    sizes = rng.integers(200, 2000, 300)
    model = sw.shrink(season(sizes), sizes="fixed").model
    assert "Check:" not in str(model.apply(season(sizes)))
    assert_fails(model.apply(season(sizes // 12)), "have sizes unlike those that the model was fitted to")


def test_the_pieces_of_a_table_give_the_summary_of_the_whole(rng):
    se = rng.uniform(0.5, 2, 900)
    y = rng.normal(2 * se, se)
    y[[5, 700]] = 20, -30
    table = pl.DataFrame({"y": y, "se": se, "group": rng.integers(0, 3, 900)})
    model = sw.fit_model(sw.Normal("y", "se"), table, method="ml", by="group")
    pieces = {start + 1: model.apply(None, table.slice(start, 250)) for start in range(0, 900, 250)}
    review = sum((Review.of(each._estimates, first) for first, each in pieces.items()), Review())
    assert summary(Facts(model._fitted, review, None)) == str(model.apply(None, table))
    assert "rows 701, 6 badly" in summary(Facts(model._fitted, review, None))


@pytest.mark.parametrize("rows", [20, 400])
def test_the_range_of_the_gain_usually_holds_the_true_one(rows, rng):
    hits = []
    for _ in range(150):
        truth, observed = draw("normal", rows, rng)
        fit = sw.shrink(observed, method="ure")
        stated = fit.summary()["gain"]
        true = 1 - np.square(fit.estimate - truth).sum() / np.square(fit.raw - truth).sum()
        hits.append(stated["lower"] <= true <= stated["upper"])
    assert 0.85 < np.mean(hits) < 1


def test_a_summary_loads_no_heavy_library():
    code = (
        "import sys, shrinkwise as sw; str(sw.shrink(sw.Normal(range(30), 2)));"
        "assert not {'scipy.stats', 'matplotlib', 'jinja2'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_overstated_errors_hide_no_more_than_the_values_vary(rng):
    truth = rng.normal(0, 0.25, 200)
    values = rng.normal(truth, 0.15)
    fit = sw.shrink(sw.Normal(values, 1))
    assert fit.se.max() < 2 * values.std()
    assert ((fit.lower < truth) & (truth < fit.upper)).mean() > 0.95


def test_equal_values_are_said_to_be_shrunk_unless_the_method_is_naive():
    observed = sw.Normal([1, 1, 1, 1], 1)
    assert "Shrank 4 rows" in str(sw.shrink(observed))
    assert "nothing was shrunk" not in str(sw.shrink(observed))
    assert "Shrank none" in str(sw.shrink(observed, method="naive"))
