import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import shrinkwise as sw
from shrinkwise.prior.terms.series import SeriesEffects

NORMAL = sw.Normal("y", se=0.6)
PANEL = {"within": "unit", "over": "time"}


def panel(rng, units=60, times=(0, 1, 2, 4, 5, 8, 9, 10), common=0.0):
    times = np.array(times)
    root = np.linalg.cholesky(np.exp(-np.abs(times - times[:, None]) / 4))
    true = rng.normal(size=(units, len(times))) @ root.T + common * root @ rng.normal(size=len(times))
    true = (true + rng.normal(0, 0.2, true.shape)).ravel()
    unit, time = np.repeat(np.arange(units), len(times)), np.tile(times, units)
    return pl.DataFrame({"unit": unit, "time": time, "true": true, "y": rng.normal(true, 0.6)})


def hiding(table, time):
    return table.with_columns(y=pl.when(pl.col("time") != time).then("y")), (table["time"] == time).to_numpy()


@pytest.mark.parametrize("time", [0, 4, 10], ids=["before", "between", "after"])
def test_an_unobserved_time_gets_the_best_linear_prediction(rng, time):
    table, hidden = hiding(panel(rng, 20), time)
    fit = sw.shrink(NORMAL, table, method="reml", **PANEL)
    unit, times, y = (table[name].to_numpy() for name in ("unit", "time", "y"))
    covariance = np.zeros((len(table), len(table)))
    for term in fit.model._fitted.overall.rule.fitted.terms:
        decay = (
            np.exp(-np.abs(times - times[:, None]) / np.exp(term.shape))
            if isinstance(term, SeriesEffects)
            else 1
        )
        covariance += term.variance * decay * (unit == unit[:, None])
    seen = covariance[~hidden][:, ~hidden] + (fit.model.spread + 0.36) * np.eye((~hidden).sum())
    mean = fit.model.coefficients["intercept"]
    expected = mean + covariance[hidden][:, ~hidden] @ np.linalg.solve(seen, y[~hidden] - mean)
    assert_allclose(fit.estimate[hidden], expected, atol=1e-6)


@pytest.mark.parametrize(("method", "common"), [("auto", 0), ("auto", 1), ("reml", 0)])
@pytest.mark.parametrize("time", [4, 10], ids=["between", "after"])
def test_the_intervals_of_unobserved_times_cover(rng, method, common, time):
    covered = []
    for _ in range(25):
        table, hidden = hiding(panel(rng, 20, common=common), time)
        fit, true = sw.shrink(NORMAL, table, method=method, **PANEL), table["true"].to_numpy()
        covered.append(((fit.lower < true) & (true < fit.upper))[hidden])
    assert 0.91 < np.mean(covered) < 0.99


def test_the_default_learns_what_all_units_share_at_a_time(rng):
    table = panel(rng).with_columns(pl.col("true", "y") + 2 * np.sin(2 * pl.col("time")))
    auto, plain = (sw.shrink(NORMAL, table, method=each, **PANEL).estimate for each in ("auto", "reml"))
    assert ((table["true"] - auto) ** 2).mean() < 0.75 * ((table["true"] - plain) ** 2).mean()


@pytest.mark.parametrize("method", ["auto", "reml"])
def test_a_saved_model_continues_each_series(rng, tmp_path, method):
    table = panel(rng)
    past, next_ = table.filter(pl.col("time") < 10), table.filter(time=10)
    sw.shrink(NORMAL, past, method=method, **PANEL).model.save(tmp_path / "model.json")
    continued = sw.load(tmp_path / "model.json").apply(None, next_)
    refitted = sw.shrink(NORMAL, table, method=method, **PANEL)
    last = (table["time"] == 10).to_numpy()
    assert np.mean(((continued.estimate - refitted.estimate[last]) / refitted.se[last]) ** 2) < 0.05


def test_a_revised_value_at_a_seen_unit_and_time_is_not_counted_twice(rng):
    table = panel(rng)
    fit = sw.shrink(NORMAL, table, method="reml", **PANEL)
    assert_allclose(fit.model.apply(None, table.with_columns(pl.col("y") + 1)).target, fit.target)


def test_without_units_the_rows_are_one_series(rng):
    table = panel(rng, 1, np.cumsum(rng.exponential(0.3, 400))).sample(fraction=1, shuffle=True, seed=0)
    fits = sw.shrink(NORMAL, table, over="time"), sw.shrink(NORMAL, table)
    series, flat = (((table["true"] - fit.estimate) ** 2).mean() for fit in fits)
    assert series < 0.6 * flat


def test_the_unit_of_time_does_not_matter(rng):
    table = panel(rng)
    stretched = sw.shrink(NORMAL, table.with_columns(pl.col("time") * 86_400 + 1.7e9), **PANEL)
    assert_allclose(stretched.estimate, sw.shrink(NORMAL, table, **PANEL).estimate, atol=1e-4)


def test_a_steady_rise_is_forecast_to_go_on(rng):
    unit, time = np.indices((40, 9)).reshape(2, -1)
    truth = rng.normal(size=40)[unit] + 0.5 * time
    values = np.where(time < 8, rng.normal(truth, 0.5), np.nan)
    fit, last = sw.shrink(sw.Normal(values, 0.5), within=unit, over=time), time == 8
    assert fit.estimate[last].mean() == pytest.approx(truth[last].mean(), abs=0.2)
    assert fit.effects().filter(term="drift")["estimate"].item() == pytest.approx(0.5, abs=0.1)
