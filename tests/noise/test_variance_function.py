import numpy as np
import pytest

import shrinkwise as sw


def learnt(observed, **options):
    noise = sw.shrink(observed, **options).model._fitted.overall.noise
    return noise and noise.learnt


def summarised(values):
    return sw.Normal(values.mean(axis=1), sd=values.std(axis=1, ddof=1), n=values.shape[1])


@pytest.mark.parametrize("p", [200, 6000])
@pytest.mark.parametrize(
    ("draw", "power"),
    [
        (lambda rng, t: rng.poisson(t), 1),
        (lambda rng, t: rng.gamma(2, t / 2), 2),
        (lambda rng, t: (rng.random(t.shape) < t / 40) * rng.gamma(2, 20, t.shape), 1),
    ],
)
def test_the_power_of_the_variance_function_is_found(rng, p, draw, power):
    family = learnt(summarised(draw(rng, np.repeat(rng.lognormal(0, 0.7, (p, 1)), 60, axis=1))))
    assert family.range[0] == 0
    assert np.log(family.variance(2.0) / family.variance(0.5)) / np.log(4) == pytest.approx(power, abs=0.3)


def test_positive_values_with_constant_noise_keep_the_normal_family(rng):
    assert learnt(summarised(rng.normal(rng.normal(3, 0.6, (300, 1)), 1, (300, 10)))) is None


@pytest.mark.parametrize("origin", [20, 1e9])
def test_errors_unrelated_to_the_values_are_taken_as_stated(rng, origin):
    se = rng.uniform(0.3, 1, 200)
    assert learnt(sw.Normal(rng.normal(origin + rng.normal(size=200), se), se)) is None


@pytest.mark.parametrize("per", [1, 100])
def test_rates_with_their_own_errors_come_close_to_the_fit_of_their_counts(rng, per):
    trials = rng.integers(15, 60, 150)
    successes = rng.binomial(trials, rng.beta(2, 18, 150))
    rate = successes / trials
    stated = sw.shrink(sw.Normal(per * rate, se=per * np.sqrt(rate * (1 - rate) / trials)))
    counts = sw.shrink(sw.Binomial(successes, trials), per=per)
    assert (successes == 0).any()
    assert set(stated.status) == {"ok"}
    assert np.mean(np.abs(stated.estimate - counts.estimate) / counts.se) < 0.15


@pytest.mark.parametrize(("p", "events", "most"), [(6000, 2, 1.1), (1000, 6, 1.02), (1000, 20, 1.02)])
def test_rates_of_events_with_their_errors_come_close_to_the_fit_of_their_counts(rng, p, events, most):
    truth = np.exp(((rng.gamma(2, size=p) - 2) * min(0.9 / events**0.5, 0.5)).clip(max=3))
    exposure = events * rng.lognormal(0, 0.5, p)
    count = rng.poisson(truth * exposure)
    exact = sw.shrink(sw.Poisson(count, exposure))
    fit = sw.shrink(sw.Normal(count / exposure, se=count**0.5 / exposure))
    assert np.mean((fit.estimate - truth) ** 2) < most * np.mean((exact.estimate - truth) ** 2)
    assert fit.estimate.mean() == pytest.approx(exact.estimate.mean(), rel=0.02)
    assert np.mean((fit.lower < truth) & (truth < fit.upper)) > 0.88


def test_a_long_table_of_proportions_is_known_by_its_whole_counts(rng):
    truth, trials = rng.beta(10, 190, 8000), rng.lognormal(6, 0.5, 8000).round()
    share = rng.binomial(trials.astype(int), truth) / trials
    exact = sw.shrink(sw.Binomial((share * trials).round(), trials))
    fit = sw.shrink(sw.Normal(share, variance=share * (1 - share) / trials))
    assert np.mean(np.abs(fit.estimate - exact.estimate) / exact.se) < 0.03


def test_means_of_waiting_times_do_not_pass_for_counts(rng):
    truth, n = rng.lognormal(0, 0.4, 1000), rng.integers(10, 15, 1000)
    mean = rng.gamma(n, truth / n)
    exact, fit = sw.shrink(sw.Gamma(mean, n, shape=1)), sw.shrink(sw.Normal(mean, se=mean / n**0.5))
    assert np.mean((fit.estimate - truth) ** 2) < 1.03 * np.mean((exact.estimate - truth) ** 2)


def test_round_values_with_round_errors_do_not_pass_for_counts(rng):
    se = rng.choice([0.5, 1], 300)
    value = rng.normal(rng.normal(12, 2, 300), se).round()
    fits = [sw.shrink(sw.Normal(value + shift, se=se)).estimate - shift for shift in (0, -12)]
    np.testing.assert_allclose(*fits, atol=1e-6)


def test_an_error_of_zero_stays_exact_where_the_variance_function_expects_one(rng):
    value = rng.gamma(10, rng.lognormal(0, 0.5, 100) / 10)
    fit = sw.shrink(sw.Normal(value, se=np.append(0, value[1:] / 10**0.5)))
    assert (fit.status[0], fit.estimate[0]) == ("exact", value[0])


@pytest.mark.parametrize("unit", [1e-6, 1000, -1])
def test_amounts_scale_with_their_units_and_keep_their_sign(rng, unit):
    truth, ids = rng.lognormal(0, 0.5, 100), np.repeat(np.arange(100), 40)
    spent = (rng.random(4000) < truth[ids] / 20) * rng.lognormal(2.5, 1, 4000)
    plain, scaled = (sw.shrink(sw.Grouped(each * spent, unit=ids)) for each in (1, unit))
    np.testing.assert_allclose(scaled.estimate / unit, plain.estimate, rtol=1e-3)
    assert (np.minimum(scaled.lower / unit, scaled.upper / unit) >= 0).all()
    assert plain.estimate.mean() == pytest.approx(plain.raw.mean(), rel=0.15)


def test_a_target_of_zero_rules_out_a_family_that_could_not_reach_it(rng):
    value = rng.gamma(10, 0.1, 100)
    assert learnt(sw.Normal(value, se=value / 3)) is not None
    assert learnt(sw.Normal(value, se=value / 3), toward=0) is None


def test_slopes_of_amounts_are_in_their_own_units(rng):
    x = rng.uniform(-1, 1, 2000)
    value = rng.gamma(10, (100 + 20 * x) / 10)
    found = sw.shrink(sw.Normal(value, se=value / 10**0.5), covariates={"x": x}).coefficients
    assert found == pytest.approx({"intercept": 100, "x": 20}, abs=4)


def test_a_negative_value_in_new_rows_gets_a_finite_answer(rng):
    value = rng.gamma(10, rng.lognormal(0, 0.5, 100) / 10)
    new = sw.shrink(sw.Normal(value, se=value / 3)).model.apply(sw.Normal([-0.2, 1.0], se=[0.3, 0.3]))
    assert np.isfinite([new.estimate, new.lower, new.upper]).all()
    assert new.estimate[0] < new.estimate[1]


def test_the_origin_is_where_rows_without_error_gather(rng):
    rates, ids = rng.beta(8, 150, 200), np.repeat(np.arange(200), rng.integers(10, 200, 200))
    profit = 100 - (rng.random(len(ids)) < rates[ids]) * rng.exponential(1500, len(ids))
    fit, truth = sw.shrink(sw.Grouped(profit, unit=ids)), 100 - 1500 * rates
    assert fit.upper.max() <= 100
    assert np.mean((fit.lower <= truth) & (truth <= fit.upper)) > 0.9


def test_a_row_plainly_below_zero_is_not_overruled(rng):
    value = rng.gamma(10, rng.lognormal(3, 0.5, 200) / 10)
    new = sw.shrink(sw.Normal(value, se=value / 3)).model.apply(sw.Normal([20, -50], se=[6, 3]))
    assert list(new.status) == ["ok", "out of range"]
    assert (new.estimate[1], new.lower[1], new.upper[1]) == pytest.approx((-50, -55.9, -44.1), abs=0.1)
    assert "out of range" in str(new)
    assert new.draws(50)[:, 1].max() < -35
    fit = sw.shrink(sw.Normal(np.append(value, -20), se=np.append(value / 3, 2)))
    assert fit.estimate[-1] == pytest.approx(-20, abs=2)


def test_ratings_that_are_nearly_all_the_best_get_intervals():
    fit = sw.shrink(sw.Grouped([5] * 39 + [1], unit=np.arange(40) % 10))
    assert np.isfinite([fit.lower, fit.upper]).all()
    assert fit.upper.max() <= 5


def test_a_single_sale_leaves_no_negative_limit():
    assert sw.shrink(sw.Grouped([0] * 79 + [30], unit=np.arange(80) % 10)).lower.min() >= 0


def test_degrees_of_freedom_change_little_for_rates(rng):
    trials = rng.integers(15, 300, 200)
    rate = rng.binomial(trials, rng.beta(2, 18, 200)) / trials
    se = np.sqrt(rate * (1 - rate) / trials)
    given, plain = (sw.shrink(sw.Normal(rate, se, df=df)) for df in (trials - 1, None))
    np.testing.assert_allclose(given.estimate, plain.estimate)
    np.testing.assert_allclose(given.se, plain.se, rtol=0.15)


@pytest.mark.parametrize("p", [1000, 10_000])
def test_rows_with_no_event_make_no_trend_with_precision(rng, p):
    exposure, truth = rng.lognormal(1.1, 1.2, p), rng.lognormal(0, 0.4, p)
    events = rng.poisson(truth * exposure)
    stated = sw.shrink(sw.Normal(events / exposure, se=events**0.5 / exposure))
    counted = sw.shrink(sw.Poisson(events, exposure))
    assert np.mean((stated.estimate - truth) ** 2) < 1.1 * np.mean((counted.estimate - truth) ** 2)


def test_errors_of_amounts_that_give_back_whole_counts_are_not_pooled(rng):
    claims, truth = rng.integers(2, 30, 20_000), rng.lognormal(4, 0.15, 20_000)
    mean = rng.gamma(claims, truth / claims)
    stated = sw.shrink(sw.Normal(mean, se=mean / claims**0.5))
    counted = sw.shrink(sw.Gamma(mean, claims, shape=1))
    assert np.mean((stated.estimate - truth) ** 2) < 1.05 * np.mean((counted.estimate - truth) ** 2)
