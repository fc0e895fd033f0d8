import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import shrinkwise as sw
from shrinkwise.results import blocks
from shrinkwise.rules.bayes import BayesRule


@pytest.mark.parametrize("method", ["auto", "reml", "naive"])
def test_an_estimate_with_no_standard_error_is_kept_and_changes_nothing_else(method):
    fit = sw.shrink(sw.Normal([1, 2, 4, 3, 9, 50], [1, 1, 2, 1, 2, None]), method=method)
    assert (fit.estimate[5], fit.status[5]) == (50, "no standard error")
    assert np.isnan(
        [fit.se[5], fit.lower[5], fit.upper[5], fit.probability(above=0)[5], fit.chance_best()[5]]
    ).all()
    without = sw.shrink(sw.Normal([1, 2, 4, 3, 9], [1, 1, 2, 1, 2]), method=method)
    assert_allclose([fit.estimate[:5], fit.upper[:5]], [without.estimate, without.upper])
    assert fit.total().estimate == pytest.approx(without.total().estimate + 50)
    assert "no interval" in repr(fit.total())


def test_a_sample_size_gives_a_row_the_standard_error_that_it_lacks():
    fit = sw.shrink(sw.Normal([1, 2, 4, 3, 5], [1, 1, 1, 1, None], n=10))
    assert fit.status[4] == "ok"
    assert fit.lower[4] < fit.estimate[4] < min(5, fit.upper[4])


def test_a_total_row_is_returned_and_counts_in_nothing():
    hits, trials = [1, 5, 9, 4], [20, 20, 30, 10]
    fit = sw.shrink(sw.Binomial([*hits, 19], [*trials, 80]), skip=[None] * 4 + ["total"])
    without = sw.shrink(sw.Binomial(hits, trials))
    assert (fit.estimate[4], fit.status[4]) == (19 / 80, "total")
    assert (fit.mean().estimate, fit.mean().upper) == pytest.approx(
        (without.mean().estimate, without.mean().upper)
    )
    assert_array_equal(np.isnan(fit.ranks()["expected_rank"].to_numpy()), [False] * 4 + [True])
    assert np.isnan(fit.lift([1, 0, 0, 0, 0]).estimate[4])


@pytest.mark.parametrize("method", ["ure", "ure-monotone", "auto"])
@pytest.mark.parametrize(
    "observed", [sw.Binomial([0] * 20, 30), sw.Binomial([30] * 20, 30), sw.Poisson([0] * 20, 3)]
)
def test_counts_at_the_end_of_their_range_have_limits_though_a_covariate_is_missing(observed, method, rng):
    fit = sw.shrink(observed, covariates=np.append(rng.normal(size=19), np.nan)[:, None], method=method)
    assert 0 < fit.upper[19] - fit.lower[19] < 1


def test_errors_and_intervals_take_one_look_at_the_posterior(rng, monkeypatch):
    fit, calls, infer = sw.shrink(sw.Normal(rng.normal(0, 2, 50), 1)), [], BayesRule.infer
    monkeypatch.setattr(BayesRule, "infer", lambda rule, rows: calls.append(len(rows)) or infer(rule, rows))
    assert (fit.to_frame()["shrunk_se"] > 0).all()
    assert fit.risk > 0
    assert calls == [50]


@pytest.mark.parametrize("family", ["normal", "poisson"])
def test_a_large_table_is_interpolated_without_loss(family, rng, monkeypatch):
    scale = rng.uniform(0.5, 2, 60_000)
    truth = rng.normal(0, 4, 60_000) * (rng.random(60_000) < 0.1)
    observed = (
        sw.Normal(rng.normal(truth, scale), scale)
        if family == "normal"
        else sw.Poisson(rng.poisson(5 * scale * np.exp(truth / 8)), scale)
    )
    fit, calls, infer = sw.shrink(observed), [], BayesRule.infer
    monkeypatch.setattr(BayesRule, "infer", lambda rule, rows: calls.append(len(rows)) or infer(rule, rows))
    se = fit.se
    assert sum(calls) < 40_000
    assert_allclose(fit.probability(above=fit.lower, below=fit.upper), 0.95, atol=0.003)
    monkeypatch.setattr(blocks, "_INTERPOLATED_ROWS", 10**6)
    assert_allclose(se, fit.model.apply(observed).se, rtol=0.01)


@pytest.mark.parametrize("df", [None, "varied"])
def test_a_small_model_gives_many_rows_what_it_gives_a_few(df, rng):
    def observed(rows):
        return sw.Normal(y[rows], se[rows], n=df and n[rows])

    se, n = rng.uniform(0.7, 1, 200_000), rng.integers(10, 30, 200_000)
    y = rng.normal(rng.standard_t(3, len(se)), se)
    model = sw.fit_model(observed(slice(1000)))
    many, few = model.apply(observed(slice(None))), model.apply(observed(slice(4000)))
    for name in "estimate", "se", "lower", "upper":
        error = np.abs(getattr(many, name)[:4000] - getattr(few, name)) / few.se
        assert 0 < error.max() < 0.01, name
    assert len(pickle.dumps(model)) < 100_000
