import numpy as np
import pytest

import shrinkwise as sw
from benchmarks.accuracy import safety
from benchmarks.accuracy.scores import draws_of, error, score


@pytest.mark.parametrize("mechanism", safety.MECHANISMS)
def test_the_default_is_safe_however_the_table_came_about(mechanism):
    draws = draws_of(mechanism, 8)
    found = score(draws)
    assert found.error < 1.05 * found.raw_error
    assert found.error < 1.3 * error(draws, "ml")
    assert found.coverage > 0.9


def trending(rng, p=800):
    n = rng.integers(5, 200, p)
    truth = 0.3 * np.log(n) + rng.normal(0, 0.05, p)
    return truth, sw.Normal(rng.normal(truth, n**-0.5), se=n**-0.5, n=n)


def test_the_default_lies_between_trusting_a_trend_and_ignoring_it(rng):
    truth, observed = trending(rng)
    fixed, default, adaptive = (
        np.mean((sw.shrink(observed, sizes=sizes).estimate - truth) ** 2)
        for sizes in ("fixed", None, "adaptive")
    )
    assert fixed < default < (fixed + adaptive) / 2 < adaptive


def test_adaptive_sizes_give_every_row_one_target(rng):
    assert np.ptp(sw.shrink(trending(rng)[1], sizes="adaptive").target) < 1e-9


def test_a_trusted_trend_is_flagged_on_rows_of_other_sizes(rng):
    model = sw.shrink(trending(rng)[1], sizes="fixed").model
    like, unlike = (model.apply(sw.Normal(np.ones(50), se=n**-0.5, n=n)) for n in (50.0, 1.0))
    assert "sizes" in str(unlike)
    assert "sizes" not in str(like)


def test_one_more_row_moves_no_other_far():
    assert max(map(safety.largest_move, safety.generators(25))) < 1


def test_a_combined_total_is_as_good_as_the_raw_one():
    combined, raw = np.sqrt(
        np.mean(np.square(list(map(safety.forest_total_errors, safety.generators(60)))), axis=0)
    )
    assert combined < 1.1 * raw


@pytest.mark.parametrize("name", safety.FALSE_FINDINGS)
def test_findings_are_seldom_false(name):
    assert safety.false_share(safety.FALSE_FINDINGS[name], 20) <= 0.05


def test_five_studies_give_a_range_for_the_true_sd(rng):
    fit = sw.shrink(sw.Normal(rng.normal(rng.normal(0, 0.05, 5), 0.2), se=0.2))
    low, median, high = np.sqrt(fit.model._fitted.overall.rule.spread_quantiles([0.025, 0.5, 0.975]))
    assert low < 0.05 < median < 0.25 < high


def test_errors_that_are_a_tenth_too_large_do_not_hide_all_the_differences(rng):
    truth, se = rng.normal(0, 0.7, 3000), np.exp(rng.uniform(0, 1.1, 3000))
    fit = sw.shrink(sw.Normal(rng.normal(truth, se), 1.1 * se))
    assert np.mean((fit.lower <= truth) & (truth <= fit.upper)) > 0.8


def test_precise_rows_keep_their_errors_when_all_are_relative(rng):
    truth, relative = rng.lognormal(0, 0.15, 1000), rng.uniform(0.05, 0.6, 1000)
    value = truth * rng.lognormal(0, relative)
    fit = sw.shrink(sw.Normal(value, se=relative * value))
    assert np.mean((fit.lower <= truth) & (truth <= fit.upper)) > 0.9


@pytest.mark.parametrize("within", [None, np.arange(1000) % 30], ids=["flat", "in groups"])
def test_a_target_of_zero_is_not_taken_as_exact(rng, within):
    truth, exposure = rng.gamma(2, 1, 1000), rng.uniform(0.5, 10, 1000)
    last_year = rng.poisson(2 * truth) / 2
    fit = sw.shrink(sw.Poisson(rng.poisson(exposure * truth), exposure), toward=last_year, within=within)
    assert np.mean(((fit.lower <= truth) & (truth <= fit.upper))[last_year == 0]) > 0.9


def test_a_few_targets_that_were_rounded_to_zero_are_not_taken_as_exact(rng):
    expected = rng.beta(2, 30, 3000)
    truth, trials = expected * rng.lognormal(0, 0.2, 3000), rng.integers(5, 300, 3000)
    fit = sw.shrink(sw.Binomial(rng.binomial(trials, truth), trials), toward=expected.round(2))
    zeros = expected < 0.005
    assert fit.estimate[zeros].mean() == pytest.approx(truth[zeros].mean(), rel=0.5)
    assert np.mean(((fit.lower <= truth) & (truth <= fit.upper))[zeros]) > 0.9


def test_a_saved_model_that_saw_no_target_of_zero_does_not_take_one_as_exact(rng, tmp_path):
    target = rng.uniform(0.02, 0.2, 200).round(2)
    sw.fit_model(sw.Binomial(rng.binomial(100, target), 100), toward=target).save(tmp_path / "model.json")
    new = sw.load(tmp_path / "model.json").apply(sw.Binomial([1, 0], 100), toward=[0.0, 0.0])
    assert (new.upper > 0.01).all()


def test_rates_may_stray_further_from_their_targets_where_the_trials_are_few(rng):
    truth, trials = rng.beta(5, 10, 1000), np.geomspace(3, 100, 1000).astype(int)
    last_year, this_year = rng.binomial(trials, truth, (2, 1000))
    fit = sw.shrink(sw.Binomial(this_year, trials), toward=last_year / trials)
    assert np.mean((fit.lower <= truth) & (truth <= fit.upper)) > 0.88


def test_single_trials_in_groups_do_as_well_as_the_plain_mixed_model(rng):
    group = np.repeat(np.arange(100), 20)
    truth, tables = rng.beta(4, 4, 100)[group], {"within": group}
    observed = sw.Binomial(rng.binomial(1, truth), 1)
    auto, ml = (
        np.mean((sw.shrink(observed, method=m, **tables).estimate - truth) ** 2) for m in ("auto", "ml")
    )
    assert auto < 1.1 * ml


def test_biased_estimates_that_are_all_zero_do_no_harm(rng):
    truth, trials = rng.beta(2, 30, 300), rng.integers(20, 300, 300)
    observed = sw.Binomial(rng.binomial(trials, truth), trials)
    fit, alone = sw.combine(observed, np.zeros(300)), sw.shrink(observed)
    assert np.mean(fit.upper - fit.lower) < 1.15 * np.mean(alone.upper - alone.lower)
