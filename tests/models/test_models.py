import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import shrinkwise as sw


def coverage(fit, truth, rows=slice(None)):
    return np.mean(((fit.lower <= truth) & (truth <= fit.upper))[rows])


@pytest.mark.parametrize("method", ["ure", "ure-monotone", "ml", "reml", "moments", "james-stein"])
@pytest.mark.parametrize(("p", "draws"), [(10, 150), (500, 4)])
@pytest.mark.parametrize("follows_variance", [False, True])
def test_linear_rules_cover_with_few_rows_and_when_means_follow_precision(
    rng, method, p, draws, follows_variance
):
    covered = []
    for _ in range(draws):
        variance = rng.uniform(0.1, 1, p)
        truth = variance if follows_variance else rng.normal(0, 0.7, p)
        fit = sw.shrink(sw.Normal(rng.normal(truth, np.sqrt(variance)), variance=variance), method=method)
        covered.append(coverage(fit, truth))
    assert np.mean(covered) > 0.92


@pytest.mark.parametrize("method", ["ure", "ml", "moments"])
def test_count_intervals_cover(rng, method):
    truth, trials = rng.beta(2, 30, 3000), rng.integers(1, 60, 3000)
    fit = sw.shrink(sw.Binomial(rng.binomial(trials, truth), trials), method=method, level=0.9)
    assert coverage(fit, truth) == pytest.approx(0.9, abs=0.04)


def test_naive_gives_the_raw_intervals():
    normal = sw.shrink(sw.Normal([1.0, 5, 2], [1, 2, 3]), method="naive")
    assert_allclose(normal.upper, stats.norm.ppf(0.975, [1, 5, 2], [1, 2, 3]))
    assert normal.risk == pytest.approx(normal.naive_risk) == pytest.approx(14 / 3)
    rates = sw.shrink(sw.Binomial([3, 7], [10, 12]), method="naive")
    assert_allclose(rates.lower, stats.beta.ppf(0.025, [3.5, 7.5], [7.5, 5.5]), rtol=1e-4)


@pytest.mark.parametrize("method", ["reml", "auto"])
def test_moderated_variances_beat_plugging_them_in(rng, method):
    p = 3000
    n, truth, sd = rng.integers(3, 6, p), rng.normal(0, 0.7, p), np.sqrt(8 / rng.chisquare(8, p))
    y, variance = rng.normal(truth, sd / np.sqrt(n)), sd**2 * rng.chisquare(n - 1) / (n - 1) / n
    plugged = sw.shrink(sw.Normal(y, variance=variance), method=method)
    moderated = sw.shrink(sw.Normal(y, variance=variance, n=n, df=n - 1), method=method)
    assert np.mean((moderated.estimate - truth) ** 2) < 0.97 * np.mean((plugged.estimate - truth) ** 2)
    assert coverage(plugged, truth) < 0.92 < 0.935 < coverage(moderated, truth) < 0.97


@pytest.mark.parametrize("method", ["reml", "auto"])
def test_a_row_with_a_missing_covariate_uses_the_others_and_still_covers(rng, method):
    x = rng.normal(size=(3000, 2))
    truth = rng.normal(x @ [3, 1.5], 0.3)
    y, gaps = rng.normal(truth), slice(600)
    x[gaps, 1] = np.nan
    fit = sw.shrink(sw.Normal(y, 1), method=method, covariates=x)
    assert_allclose(fit.target[gaps], 3 * x[gaps, 0], atol=0.25)
    assert np.mean((fit.estimate - truth)[gaps] ** 2) < 0.8
    assert coverage(fit, truth, gaps) > 0.92


def test_bounds_hold_estimates_and_leave_intervals_some_width(rng):
    y = np.append(-30, rng.normal(2, 4, 50))
    free, held = (sw.shrink(sw.Normal(y, 1), method="reml", bounds=bounds) for bounds in (None, (0, None)))
    assert_allclose(held.estimate, np.maximum(free.estimate, 0))
    assert held.lower.min() == 0
    assert (held.upper > held.lower).all()


def test_max_move_caps_each_move_in_standard_errors(rng):
    se = rng.uniform(1, 3, 50)
    y = rng.normal(0, se)
    free, held = (sw.shrink(sw.Normal(y, se), method="ure", max_move=cap) for cap in (None, 0.5))
    assert_allclose(held.estimate, np.clip(free.estimate, y - se / 2, y + se / 2))
    assert_allclose(held.estimate, y - held.shrinkage * (y - held.target), atol=1e-12)


@pytest.mark.parametrize("method", ["ure", "reml", "ure-monotone"])
def test_batches_give_the_model_that_the_whole_table_gives(rng, method):
    p = 30_000
    table = pl.DataFrame(
        {"se": rng.uniform(0.5, 2, p), "x": rng.normal(size=p), "g": rng.choice(list("abc"), p)}
    )
    table = table.with_columns(y=rng.normal(table["x"], 2), kind=rng.choice(list("uvw"), p)).sort("g", "kind")
    options = {"method": method, "covariates": ["x", "kind"], "by": "g"}
    model = sw.fit_model(sw.Normal("y", "se"), sw.Batches(lambda: table.iter_slices(7000)), **options)
    expected = sw.shrink(sw.Normal("y", "se"), table, **options)
    assert_allclose(model.apply(None, table).estimate, expected.estimate, atol=1e-6)


def test_a_bad_row_in_a_later_batch_is_named_by_its_place_in_the_table():
    table = pl.DataFrame({"y": np.zeros(10), "se": [1.0] * 8 + [-1, 1]})
    with pytest.raises(sw.InputError, match="row 9"):
        sw.fit_model(sw.Normal("y", "se"), sw.Batches(lambda: table.iter_slices(3)))


@pytest.mark.parametrize("method", ["ure", "reml", "auto"])
@pytest.mark.parametrize("kind", [pl.Float64, pl.String])
def test_a_covariate_that_a_whole_group_lacks_leaves_it_the_others(rng, method, kind):
    x = rng.normal(size=200)
    table = pl.DataFrame({"y": rng.normal(2 * x, 1.5), "x": x, "g": ["a", "b"] * 100, "z": [0, 0, 1, 1] * 50})
    table = table.with_columns(z=pl.when(pl.col("g") == "a").then("z").cast(kind))
    fit = sw.shrink(sw.Normal("y", 1), table, method=method, covariates=["x", "z"], by="g")
    alone = sw.shrink(sw.Normal("y", 1), table[1::2], method=method, covariates=["x"])
    assert set(fit.status[1::2]) == {"missing covariate"}
    assert_allclose(fit.estimate[1::2], alone.estimate, atol=0.1 if method == "auto" else 1e-9)


@pytest.mark.parametrize("method", ["reml", "ure", "james-stein"])
def test_samples_that_missed_a_skewed_tail_do_not_drag_the_table_down(rng, method):
    truth, unit = rng.lognormal(0, 0.4, 1000), np.repeat(np.arange(1000), 4)
    fit = sw.shrink(sw.Grouped(rng.gamma(0.3, truth[unit] / 0.3), unit=unit), method=method)
    assert fit.estimate.mean() == pytest.approx(fit.raw.mean(), rel=0.06)
    assert np.mean((fit.estimate - truth) ** 2) < 1.1 * truth.var()
