import numpy as np
import polars as pl
import pytest

import shrinkwise as sw
from benchmarks.accuracy import problems
from shrinkwise.methods.auto import condense

P = 6000
PROBLEMS = [
    problems.skewed_with_equal_se,
    problems.gross_outliers,
    problems.scatter_grows_with_se,
    problems.one_covariate_in_eight,
    problems.logistic_rates,
    problems.overdispersed_counts,
    problems.gamma_means,
]


@pytest.mark.parametrize("problem", PROBLEMS)
def test_a_histogram_does_as_well_as_the_rows(rng, monkeypatch, problem):
    draw = problem(rng, P)
    binned = draw.fit("auto")
    monkeypatch.setattr(condense, "MOST_GATHERED", P)
    exact = draw.fit("auto")
    assert np.sqrt(np.mean(((binned.estimate - exact.estimate) / exact.se) ** 2)) < 0.1
    assert np.mean((binned.lower <= draw.truth) & (draw.truth <= binned.upper)) > 0.93


@pytest.mark.parametrize("covariates", [None, ["x"]])
def test_batches_and_their_order_change_nothing(rng, covariates):
    x, se = rng.normal(size=P), rng.uniform(0.3, 1, P)
    table = pl.DataFrame({"y": rng.normal(x + rng.standard_t(3, P), se), "se": se, "x": x})
    observed, shuffled = sw.Normal("y", se="se"), table.sample(fraction=1, shuffle=True, seed=1)
    model = sw.fit_model(observed, sw.Batches(lambda: shuffled.iter_slices(700)), covariates=covariates)
    whole = sw.shrink(observed, table, covariates=covariates)
    np.testing.assert_allclose(model.apply(observed, table).estimate, whole.estimate, atol=1e-6)


def test_many_small_skewed_samples_do_not_give_the_true_values_a_sharp_edge(rng):
    truth = 0.26 * (rng.gamma(2, size=6000) - 2)
    values = truth + (rng.lognormal(-0.5, 1, (10, 6000)) - 1) / 1.31
    fit = sw.shrink(sw.Normal(values.mean(axis=0), sd=values.std(axis=0, ddof=1), n=10))
    assert np.mean((fit.lower < truth) & (truth < fit.upper)) > 0.88


def test_rare_large_effects_survive(rng):
    truth = np.zeros(500_000)
    truth[:5] = 9
    fit = sw.shrink(sw.Normal(rng.normal(truth), se=1))
    assert np.abs(fit.estimate - fit.raw)[:5].max() < 0.5
    assert np.mean(fit.estimate[5:] ** 2) < 1e-3


def test_a_steep_trend_is_not_lost_in_the_bins(rng):
    variance = rng.uniform(0.1, 1, 50_000)
    truth = rng.normal(50 * np.log(variance), 0.3)
    fit = sw.shrink(sw.Normal(rng.normal(truth, variance**0.5), variance=variance), sizes="fixed")
    assert np.mean((fit.estimate - truth) ** 2) < 0.25 * variance.mean()
    assert np.mean((fit.lower <= truth) & (truth <= fit.upper)) > 0.93


def test_counts_far_below_the_mean_are_told_apart(rng):
    draw = problems.poisson(rng, rng.lognormal(0, 3, P), rng.uniform(0.1, 1, P))
    fit = draw.fit("auto")
    assert np.mean((fit.lower <= draw.truth) & (draw.truth <= fit.upper)) > 0.9


@pytest.mark.parametrize("method", ["auto", "npmle"])
@pytest.mark.parametrize("problem", [problems.gross_outliers, problems.many_zeros])
def test_a_saved_model_gives_the_same_answers(rng, tmp_path, method, problem):
    draw = problem(rng, P)
    fit = draw.fit(method)
    fit.model.save(tmp_path / "model.json")
    again = sw.load(tmp_path / "model.json").apply(draw.observed)
    np.testing.assert_array_equal([again.estimate, again.upper], [fit.estimate, fit.upper])


@pytest.mark.parametrize("has_covariate", [False, True])
@pytest.mark.parametrize(("rows", "rate"), [(6000, 3e-4), (100_000, 1e-5)])
def test_rare_events_are_not_taken_for_outliers(rng, rows, rate, has_covariate):
    x = rng.normal(size=rows)
    events = rng.binomial(100, rate * np.exp(0.6 * x))
    fit = sw.shrink(sw.Binomial(events, 100), covariates={"x": x} if has_covariate else None)
    assert 100 * fit.estimate.sum() == pytest.approx(events.sum(), rel=0.1)
