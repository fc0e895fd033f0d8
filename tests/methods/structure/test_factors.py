import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import shrinkwise as sw
from shrinkwise.methods.structure import pooling, summary

NORMAL = sw.Normal("y", se=0.7)


def crossed(rng, count=900, levels=(30, 10), interaction=0.0):
    a, b = (rng.integers(size, size=count) for size in levels)
    true = rng.normal(0, 0.8, levels[0])[a] + rng.normal(0, 0.5, levels[1])[b]
    true += rng.normal(0, interaction, levels)[a, b] + rng.normal(0, 0.2, count)
    return pl.DataFrame({"a": a, "b": b, "true": true, "y": rng.normal(true, 0.7)})


def error(fit, table):
    return np.mean((fit.estimate - table["true"].to_numpy()) ** 2)


def test_only_the_default_lets_factors_interact(rng):
    table = crossed(rng, 2000, interaction=0.6)
    auto, plain = (sw.shrink(NORMAL, table, factors=["a", "b"], method=each) for each in ("auto", "reml"))
    assert set(auto.effects()["term"]) == {"a", "b", "a × b"}
    assert set(plain.effects()["term"]) == {"a", "b"}
    assert error(auto, table) < 0.6 * error(plain, table)


def test_of_many_interactions_the_real_one_is_kept(rng):
    table = crossed(rng, 1500, (8, 6), interaction=0.6)
    table = table.with_columns(**{name: rng.integers(4, size=len(table)) for name in "cdef"})
    terms = set(sw.shrink(NORMAL, table, factors=list("cdefab")).effects()["term"])
    assert "a × b" in terms
    assert len(terms) == 12


@pytest.mark.parametrize("method", ["auto", "reml"])
def test_a_factor_that_says_nothing_new_changes_nothing(rng, method):
    table = crossed(rng, 200).with_row_index("id").with_columns(one=0, again=pl.col("a") + 100)
    usual = sw.shrink(NORMAL, table, factors=["a"], method=method)
    fit = sw.shrink(NORMAL, table, factors=["a", "id", "one", "again"], method=method)
    assert_allclose(fit.estimate, usual.estimate)


def test_a_saved_model_leaves_out_its_own_rows_in_any_order_and_no_new_row(rng, tmp_path):
    table = crossed(rng, 150)
    fit = sw.shrink(NORMAL, table, factors=["a", "b"], method="reml")
    fit.model.save(tmp_path / "model.json")
    model, some = sw.load(tmp_path / "model.json"), rng.permutation(150)[:40]
    assert_array_equal(model.apply(None, table[some]).estimate, fit.estimate[some])
    new = model.apply(None, table.with_columns(pl.col("y") + 0.1))
    effects = {(term, int(level)): value for term, level, value, _ in fit.effects().iter_rows()}
    sums = [effects["a", a] + effects["b", b] for a, b in table["a", "b"].iter_rows()]
    assert_allclose(new.target, model.coefficients["intercept"] + np.array(sums))


@pytest.mark.parametrize("method", ["auto", "reml"])
def test_intervals_cover_for_rows_that_were_not_observed(rng, method):
    covered = []
    for _ in range(12):
        table = crossed(rng, 300, (60, 10))
        hidden = table.with_columns(y=pl.when(pl.int_range(300) >= 150).then("y"))
        fit, true = sw.shrink(NORMAL, hidden, factors=["a", "b"], method=method), table["true"].to_numpy()
        covered.append(((fit.lower < true) & (true < fit.upper))[:150])
    assert 0.92 < np.mean(covered) < 0.985


def test_a_large_crossed_design_is_as_good_from_a_sample_and_by_iteration(rng):
    a, b = rng.integers(5000, size=60_000), rng.integers(2500, size=60_000)
    true = rng.normal(0, 0.8, 5000)[a] + rng.normal(0, 0.5, 2500)[b] + rng.normal(0, 0.2, len(a))
    fit = sw.shrink(sw.Normal(rng.normal(true, 0.7), 0.7), factors={"a": a, "b": b})
    assert np.mean((fit.lower < true) & (true < fit.upper)) == pytest.approx(0.95, abs=0.015)
    # Each level's mean of 12 or 24 rows, and the row's own variance.
    assert np.mean((fit.estimate - true) ** 2) < 0.53 / 12 + 0.53 / 24 + 0.04


@pytest.mark.parametrize("method", ["auto", "reml"])
def test_a_model_of_a_long_table_needs_only_the_rows_of_its_small_levels(rng, monkeypatch, tmp_path, method):
    table = crossed(rng, 6000, (20, 4))
    table = table.with_columns(
        a=pl.when(pl.int_range(6000) < 60).then(pl.int_range(6000) % 20 + 20).otherwise("a")
    )
    listed = sw.shrink(NORMAL, table, factors=["a", "b"], method=method)
    monkeypatch.setattr(summary, "_LISTED_ROWS", 0)
    fit = sw.shrink(NORMAL, table, factors=["a", "b"], method=method)
    assert (np.abs(fit.estimate - listed.estimate) < 0.1 * listed.se).all()
    for name, each in (("short", fit), ("long", listed)):
        each.model.save(tmp_path / name)
    assert (tmp_path / "short").stat().st_size < (tmp_path / "long").stat().st_size / 5


@pytest.mark.parametrize("method", ["auto", "ml"])
@pytest.mark.parametrize("observed", [NORMAL, sw.Poisson("count", 3)], ids=["normal", "poisson"])
def test_pooling_the_rows_by_cell_loses_nothing(rng, monkeypatch, observed, method):
    table = crossed(rng, 9000, (20, 4)).with_columns(x=rng.normal(size=9000))
    table = table.with_columns(pl.col("y", "true") + 0.3 * pl.col("x"))
    table = table.with_columns(count=rng.poisson(3 * np.exp(table["true"].to_numpy())))
    options = {"factors": ["a", "b"], "covariates": ["x"], "method": method}
    whole = sw.shrink(observed, table, **options)
    monkeypatch.setattr(pooling, "_MOST_GATHERED", 0)
    monkeypatch.setattr("shrinkwise.methods.structure.methods.gather", None)
    fit = sw.fit_model(observed, sw.Batches(lambda: table.iter_slices(1000)), **options).apply(None, table)
    assert np.mean(((fit.estimate - whole.estimate) / whole.se) ** 2) < 0.01
    assert np.mean(fit.se / whole.se) == pytest.approx(1, abs=0.05)


def test_useless_covariates_cost_the_default_less_than_they_cost_reml(rng):
    errors = np.zeros(2)
    for _ in range(5):
        table = crossed(rng, 120, (12, 4))
        options = {"within": "a", "factors": ["b"], "covariates": rng.normal(size=(120, 15))}
        errors += [
            error(sw.shrink(NORMAL, table, method=each, **options), table) for each in ("auto", "reml")
        ]
    assert errors[0] < 0.85 * errors[1]


def test_combine_finds_the_slope_of_a_biased_estimate_beside_the_factors(rng):
    table = crossed(rng, 600).with_columns(x=rng.normal(size=600))
    table = table.with_columns(pl.col("y", "true") + pl.col("x"), guess=2 * pl.col("x") + 3)
    auto, plain = (
        sw.combine(NORMAL, "guess", table, factors=["a", "b"], method=each) for each in ("auto", "reml")
    )
    assert error(auto, table) < 0.5 * error(plain, table)
    assert auto.draws(2000).sum(axis=1).std() == pytest.approx(auto.total().se, rel=0.1)


def test_a_row_is_recognised_whatever_its_last_digits(rng):
    table = crossed(rng, 150).with_columns(pl.col("y").round(1), x=rng.normal(size=150))
    fit = sw.shrink(NORMAL, table, factors=["a", "b"], covariates=["x"], method="reml")
    assert_array_equal(
        fit.model.apply(None, table.with_columns(pl.col("y", "x") * (1 - 1e-15))).target, fit.target
    )


def test_a_column_may_be_both_a_factor_and_the_time(rng):
    table = crossed(rng, 300).with_columns(again=pl.col("b"))
    same, apart = (sw.shrink(NORMAL, table, factors=["b"], over=each) for each in ("b", "again"))
    assert set(same.effects()["term"]) == {"b", "b (series)", "drift"}
    assert same.total(table["b"] < 5).se == pytest.approx(apart.total(table["b"] < 5).se)
