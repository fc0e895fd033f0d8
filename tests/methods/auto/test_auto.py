from functools import partial

import numpy as np
import polars as pl
import pytest

import shrinkwise as sw
from benchmarks.accuracy import problems
from benchmarks.accuracy.scores import draws_of, error, score


def squared_error(fit, truth):
    return np.mean((fit.estimate - truth) ** 2)


def noisy(rng, truth, **more):
    variance = rng.uniform(0.1, 1, len(truth))
    return sw.Normal(rng.normal(truth, np.sqrt(variance)), variance=variance, **more)


def test_normal_means_cost_nothing_against_reml(rng):
    truth = rng.normal(size=1000)
    observed = noisy(rng, truth)
    reml = sw.shrink(observed, method="reml")
    assert squared_error(sw.shrink(observed), truth) < 1.01 * squared_error(reml, truth)


@pytest.mark.parametrize("method", ["auto", "npmle"])
@pytest.mark.parametrize("p", [800, 20_000])
def test_two_clusters_come_close_to_the_bayes_rule(rng, method, p):
    truth = rng.choice([-2.0, 2.0], p)
    value = rng.normal(truth)
    bayes = np.mean((2 * np.tanh(2 * value) - truth) ** 2)
    assert squared_error(sw.shrink(sw.Normal(value, se=1), method=method), truth) < 1.15 * bayes


@pytest.mark.parametrize("method", ["auto", "npmle"])
def test_intervals_cover_with_twenty_rows(method):
    draws = draws_of(lambda rng: problems.normal(rng, rng.normal(size=20), rng.uniform(0.1, 1, 20)), 60)
    found = score(draws, method)
    assert found.coverage > 0.9
    assert found.width < 0.9


@pytest.mark.parametrize("problem", [*problems.NORMAL[1:], *problems.OTHER_FAMILIES])
def test_no_problem_is_much_worse_than_maximum_likelihood(problem):
    draws = draws_of(partial(problem, p=300), 3)
    found = score(draws)
    assert found.error < 1.08 * error(draws, "ml")
    assert found.coverage > 0.88


@pytest.mark.parametrize(
    "problem", [problems.skewed_with_equal_se, problems.gross_outliers, problems.many_zeros]
)
def test_a_shape_far_from_the_conjugate_prior_is_learnt(problem):
    draws = draws_of(partial(problem, p=1000), 2)
    assert error(draws, "auto") < 0.9 * error(draws, "ml")


def test_skewed_noise_is_not_taken_for_signal(rng):
    n, truth = rng.integers(1, 10, 1500), rng.normal(0, 0.25, 1500)
    observed = sw.Normal(truth + rng.gamma(n / 4, 2 / n) - 0.5, variance=1 / n)
    fit = sw.shrink(observed)
    assert squared_error(fit, truth) < squared_error(sw.shrink(observed, method="reml"), truth)
    assert "the noise is skewed" in str(fit)


@pytest.mark.parametrize("p", [400, 6000])
def test_errors_that_move_with_the_estimates_do_not_drag_the_centre(rng, p):
    samples = rng.lognormal(0, 1, (p, 20)) + rng.normal(0, 0.3, (p, 1))
    observed = sw.Normal(samples.mean(axis=1), sd=samples.std(axis=1, ddof=1), n=20)
    fit, reml = sw.shrink(observed), sw.shrink(observed, method="reml")
    assert abs(fit.estimate.mean() - np.exp(0.5)) < abs(reml.estimate.mean() - np.exp(0.5)) * 0.6
    assert "errors move with the estimates" in str(fit)


@pytest.mark.parametrize("p", [30, 5000])
def test_errors_in_proportion_to_the_estimates_do_not_ruin_the_large_rows(p):
    def totals(rng):
        truth = rng.lognormal(0, 1.2, p)
        return problems.normal(rng, truth, truth**2 / 10)

    draws = draws_of(totals, 40 if p < 100 else 3)
    assert error(draws, "auto") < 1.1 * error(draws, "naive") < error(draws, "reml") / 2
    assert "errors move with the estimates" in str(draws[0].fit("auto"))


def test_variances_that_truly_differ_are_not_pooled(rng):
    variance = rng.lognormal(-2, 2, 400)
    value = rng.normal(0, np.sqrt(1 + variance))
    given_n, plain = (sw.shrink(sw.Normal(value, variance=variance, n=n)) for n in (20, None))
    assert np.mean(np.abs(given_n.estimate - plain.estimate) / plain.se) < 0.1


def test_a_far_row_is_left_where_it_is(rng):
    value = np.append(rng.normal(size=199), 45)
    assert sw.shrink(sw.Normal(value, se=np.append(np.ones(199), 5))).estimate[-1] > 35


@pytest.mark.parametrize("covariates", [0, 1, 3])
def test_a_far_row_leaves_the_precise_rows_of_a_small_table_their_precision(rng, covariates):
    for _ in range(20):
        design, se = rng.normal(size=(12, covariates)), rng.lognormal(-2, 0.4, 12)
        truth = design.sum(axis=1) + np.append(30, rng.normal(0, 0.5, 11))
        fit = sw.shrink(sw.Normal(rng.normal(truth, se), se=se), covariates=design if covariates else None)
        assert fit.risk < 2 * np.mean(se**2)


def test_a_mistyped_covariate_does_not_carry_its_row_away(rng):
    x = rng.normal(size=100)
    value, variance = rng.normal(2 * x, 0.3), np.append(25, np.full(99, 0.1))
    x[0] = 15
    assert abs(sw.shrink(sw.Normal(value, variance=variance), covariates=x[:, None]).estimate[0]) < 6


def test_trials_that_stop_at_a_success_are_no_trend(rng):
    truth = rng.beta(10, 40, 300)
    fit = sw.shrink(sw.Binomial(3, 3 + rng.negative_binomial(3, truth)))
    assert squared_error(fit, truth) < 0.3 * np.mean((fit.raw - truth) ** 2)


def test_renaming_categories_changes_nothing(rng):
    codes = rng.integers(6, size=60)
    observed = noisy(rng, 0.5 * rng.normal(size=6)[codes])
    first, second = (
        sw.shrink(observed, pl.DataFrame({"kind": np.array(list(names))[codes]}), covariates=["kind"])
        for names in ("abcdef", "fedcba")
    )
    np.testing.assert_allclose(first.estimate, second.estimate, atol=0.01)


@pytest.mark.parametrize("p", [3, 300, 5000])
def test_equal_values_stay_as_they_are(rng, p):
    np.testing.assert_allclose(sw.shrink(sw.Normal(np.full(p, 5.0), se=rng.uniform(0.3, 1, p))).estimate, 5)


@pytest.mark.parametrize("p", [200, 5000])
def test_a_given_target_is_kept(rng, p):
    fit = sw.shrink(noisy(rng, rng.normal(3, 0.1, p)), toward=1)
    np.testing.assert_allclose(fit.target, 1)
    assert (np.abs(fit.estimate - 1) <= np.abs(fit.raw - 1) + 0.01).all()
    assert fit.risk > 0.7 * fit.naive_risk


def test_a_row_of_unknown_precision_may_be_anywhere_on_the_trend(rng):
    variance = rng.uniform(0.1, 1, 500)
    fit = sw.shrink(
        sw.Normal([np.nan, *rng.normal(4 * variance, variance**0.5)], variance=[np.nan, *variance])
    )
    assert fit.lower[0] < 4 * np.quantile(variance, 0.1)
    assert fit.upper[0] > 4 * np.quantile(variance, 0.9)


@pytest.mark.parametrize(("bias", "limit"), [("offset 3, scatter 0.3", 0.35), ("scatter 30", 1.02)])
def test_combine_corrects_an_offset_and_survives_any_bias(bias, limit):
    draws = draws_of(partial(problems.combined, problems.BIASES[bias]), 40)
    assert error(draws, "auto") < limit * error(draws, "naive")


@pytest.mark.parametrize("p", [100, 5000])
def test_combine_finds_the_useful_one_of_two_biased_estimates(rng, p):
    truth = rng.normal(0, 5, p)
    fit = sw.combine(noisy(rng, truth), {"good": rng.normal(truth / 2 + 3, 0.1), "junk": rng.normal(0, 5, p)})
    assert squared_error(fit, truth) < 0.2 * np.mean((fit.raw - truth) ** 2)


FINDINGS = {
    "means rise with sample size": lambda rng, n: np.log(n),
    "a few units are far from the rest": lambda rng, n: (
        rng.normal(0, 5, len(n)) * (rng.random(len(n)) < 0.05)
    ),
    "separate clusters": lambda rng, n: rng.choice([-2.0, 2.0], len(n)),
    "a long upper tail": lambda rng, n: rng.exponential(2, len(n)),
    "vary less as sample size grows": lambda rng, n: rng.normal(0, 20 / n),
    "most of the differences between the rows are noise": lambda rng, n: np.zeros(len(n)),
}


@pytest.mark.parametrize("phrase", FINDINGS)
def test_the_summary_says_what_was_found_and_nothing_else(rng, phrase):
    n = rng.integers(10, 100, 800)
    summary = str(sw.shrink(sw.Normal(rng.normal(FINDINGS[phrase](rng, n), n**-0.5), se=n**-0.5, n=n)))
    assert phrase in summary
    assert "fall with" not in summary


def test_the_summary_finds_nothing_in_plain_normal_means(rng):
    assert "Found" not in str(sw.shrink(noisy(rng, rng.normal(size=500))))


def test_the_summary_finds_no_outlier_among_four_close_rows():
    assert "far from" not in str(sw.shrink(sw.Normal([1, 3, 5, 2], se=[1, 2, 1, 1])))


@pytest.mark.parametrize(("shape", "sd"), [(0.3, 0.4), (2, 1)])
def test_intervals_cover_for_small_groups_of_skewed_values(rng, shape, sd):
    truth, unit = rng.lognormal(0, sd, 1000), np.repeat(np.arange(1000), 4)
    fit = sw.shrink(sw.Grouped(rng.gamma(shape, truth[unit] / shape), unit=unit))
    assert np.mean((fit.lower <= truth) & (truth <= fit.upper)) > 0.88
    assert squared_error(fit, truth) < 1.1 * np.mean((fit.raw - truth) ** 2)


def test_combine_stays_honest_when_the_errors_are_shared(rng):
    errors = rng.multivariate_normal([0, 0], [[1, -0.5], [-0.5, 1]], 3000)
    fit = sw.combine(sw.Normal(errors[:, 0], se=1), errors[:, 1], error_covariance=-0.5)
    assert np.mean((fit.lower <= 0) & (fit.upper >= 0)) > 0.93
    assert 0.8 < fit.risk / np.mean(fit.estimate**2) < 2


@pytest.mark.parametrize("p", [500, 6000])
def test_intervals_allow_for_rates_whose_standard_errors_came_from_themselves(rng, p):
    trials, truth = rng.integers(60, 300, p), rng.beta(5, 45, p)
    rate = rng.binomial(trials, truth) / trials
    fit = sw.shrink(sw.Normal(rate, variance=rate * (1 - rate) / trials))
    assert np.mean((fit.lower <= truth) & (truth <= fit.upper)) > 0.92
    assert "errors move with the estimates" in str(fit)


def test_a_mean_of_three_with_one_wild_value_is_not_taken_for_a_far_unit():
    kept = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        unit = np.repeat(np.arange(200), rng.integers(10, 40, 200))
        values = 0.15 * rng.standard_t(4, 200)[unit] + (rng.lognormal(-0.5, 1, len(unit)) - 1) / 1.31
        new = sw.fit_model(sw.Grouped(values, unit=unit)).apply(sw.Grouped([1, 2, 14], unit=[0, 0, 0]))
        kept.append(new.estimate[0] / new.raw[0])
    assert max(kept) < 0.2
