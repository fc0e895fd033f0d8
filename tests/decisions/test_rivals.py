import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import shrinkwise as sw


@pytest.fixture
def arms(rng):
    """A large nested fit, and draws from the exact joint posterior of the arms of its first 30 tests."""
    test = np.repeat(np.arange(3000), 4)
    se = np.exp(rng.normal(0, 0.7, len(test)))
    y = rng.normal(rng.normal(0, 2, 3000)[test] + rng.normal(0, 0.6, len(test)), se)
    fit = sw.shrink(sw.Normal(y, se), within=test, method="reml")
    prior = np.linalg.inv(fit.model.spread * np.eye(4) + fit.model.group_spread)
    draws = [
        rng.multivariate_normal(mean, np.linalg.inv(prior + np.diag(errors**-2)), 40_000)
        for mean, errors in zip(fit.estimate[:120].reshape(30, 4), se[:120].reshape(30, 4), strict=True)
    ]
    return fit, np.array(draws)


@pytest.mark.parametrize(("lowest", "pick"), [(False, np.argmax), (True, np.argmin)])
def test_the_chance_of_being_best_is_that_of_the_joint_posterior(arms, lowest, pick):
    fit, draws = arms
    chance = fit.chance_best(lowest=lowest).reshape(-1, 4)
    assert_allclose(chance.sum(axis=1), 1, atol=1e-6)
    assert_allclose(chance[:30], (pick(draws, axis=2)[..., None] == np.arange(4)).mean(axis=1), atol=0.02)


def test_lift_allows_for_the_controls_error_and_for_what_a_group_shares(arms):
    fit, draws = arms
    lift, differences = fit.lift(np.arange(len(fit)) % 4 == 0), draws - draws[..., :1]
    assert_allclose(lift.estimate[:120], differences.mean(axis=1).ravel(), atol=0.02)
    assert_allclose(lift.se[:120], differences.std(axis=1).ravel(), rtol=0.02)
    assert_allclose(lift.upper[:120], np.quantile(differences, 0.975, axis=1).ravel(), atol=0.05)
    assert_allclose(lift.probability[:120], (differences > 0).mean(axis=1).ravel(), atol=0.015)


def test_a_plain_fit_of_counts_takes_a_grouping_column(rng):
    table = {"test": [*"aabbb", None], "hits": [1, 30, 0, 2, 50, 5], "n": [3, 100, 4, 9, 400, 10]}
    fit = sw.shrink(sw.Binomial("hits", "n"), table, method="naive", per=100)
    hits, n = np.array(table["hits"]), np.array(table["n"])
    draws = rng.beta(hits + 0.5, n - hits + 0.5, (100_000, 6))
    expected = [np.bincount(each.argmax(axis=1)) / 100_000 for each in (draws[:, :2], draws[:, 2:5])]
    assert_allclose(fit.chance_best(within="test"), [*np.concatenate(expected), np.nan], atol=0.01)
    lift = fit.lift([False, True, False, False, False, False], within="test")
    assert_allclose(lift.estimate, [100 / 3 - 30, 0, *[np.nan] * 4])


def test_a_mixture_prior_gives_the_chances_of_its_own_posteriors(rng):
    y = rng.normal(rng.normal(0, 4, 400) * (rng.random(400) < 0.3))
    fit = sw.shrink(sw.Normal(y, 1))
    draws = fit.draws(20_000)[:, :80].reshape(-1, 20, 4)
    expected = (draws.argmax(axis=2)[..., None] == np.arange(4)).mean(axis=0).ravel()
    assert_allclose(fit.chance_best(within=np.arange(400) // 4)[:80], expected, atol=0.025)


def test_exact_rows_win_or_lose_for_certain():
    fit = sw.shrink(sw.Normal([0, 0, -1, 0, 0, 5], [0, 0, 0, 0, 1, 1]), method="naive")
    assert_allclose(fit.chance_best(within=list("aaabbc")), [0.5, 0.5, 0, 0.5, 0.5, 1], atol=0.005)


@pytest.mark.parametrize(
    ("control", "message"), [([1, 1, 0], "rows 1 and 2"), ([0, 0, 0], "marks no row"), ([0, 2, 0], "row 2")]
)
def test_each_group_has_one_control_at_most(control, message):
    with pytest.raises(sw.InputError, match=message):
        sw.shrink(sw.Normal([1, 2, 3], 1), method="naive").lift(control)


def test_a_relative_lift_has_fiellers_limits():
    lift = sw.shrink(sw.Normal([10, 12, -10, -8], [1, 2, 1, 2]), method="naive").lift(
        [1, 0, 1, 0], within=list("aabb"), relative=True
    )
    z2 = 1.959964**2
    ratios = [np.sort(np.roots([100 - z2, -20 * arm, arm**2 - 4 * z2])) for arm in (12, -8)]
    assert_allclose(lift.estimate, [0, 0.2, 0, 0.2])
    assert_allclose(
        [lift.lower[1::2], lift.upper[1::2]], np.transpose(ratios) + [-1, 1] * np.ones((2, 1)), atol=1e-3
    )


def test_a_share_of_a_control_that_may_be_nil_has_no_limits():
    lift = sw.shrink(sw.Normal([1, 5], 1), method="naive").lift([1, 0], relative=True)
    assert (lift.lower[1], lift.estimate[1], lift.upper[1]) == (-np.inf, 4, np.inf)
    assert "400%" in repr(lift)


def test_the_expected_loss_of_two_normal_arms_has_its_closed_form():
    fit = sw.shrink(sw.Normal([0, 1, 0, 1, 0, 1], [1, 1, 0.01, 3, 2, 0]), method="naive")
    sd, behind = np.repeat(np.hypot([1, 0.01, 2], [1, 3, 0]), 2), np.tile([1, -1], 3)
    exact = behind * stats.norm.cdf(behind / sd) + sd * stats.norm.pdf(behind / sd)
    assert_allclose(fit.expected_loss(within=list("aabbcc")), exact, atol=2e-3)


def test_a_lift_prints_in_a_few_lines(arms):
    text = repr(arms[0].lift(np.arange(12_000) % 4 == 0))
    assert "9,000 rows" in text
    assert len(text.splitlines()) == 5


def test_lifts_hold_when_few_tests_change_anything(rng):
    base, effect = rng.normal(0, 10, 3000), rng.normal(0, 7, 3000) * (rng.random(3000) < 0.06)
    effect += rng.normal(0, 0.1, 3000)
    values = rng.normal(np.column_stack([base, base + effect]))
    fit = sw.shrink(sw.Normal(values.ravel(), 1), within=np.arange(6000) // 2)
    lift, is_clear = fit.lift(np.arange(6000) % 2 == 0), np.abs(np.diff(values)[:, 0]) > 3 * 2**0.5
    held = (lift.lower[1::2] <= effect) & (effect <= lift.upper[1::2])
    assert held.mean() > 0.92
    assert held[is_clear].mean() > 0.86
    assert np.median(lift.se[1::2]) < 0.5 * 2**0.5


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_rows_with_few_events_and_one_uncertain_target_are_compared_as_their_draws_are(seed):
    rng, group = np.random.default_rng(seed), np.arange(80) // 4
    exposure = rng.uniform(0.5, 4, 80)
    fit = sw.shrink(sw.Poisson(rng.poisson(0.06 * exposure), exposure))
    draws, lift = fit.draws(10_000), fit.lift(np.arange(80) % 4 == 0, within=group)
    assert_allclose(lift.probability, (draws > draws[:, 4 * group]).mean(axis=0), atol=0.04)


def test_a_share_of_a_control_near_nil_has_the_limits_of_its_draws():
    for seed in range(6):
        rng, group = np.random.default_rng(seed), np.arange(60) // 2
        size, mean = (
            rng.integers(3, 60, 60),
            rng.lognormal(0, 0.9, 30)[group] * rng.choice([0.1, 1, 1, 1], 60),
        )
        samples = [rng.gamma(0.3, each / 0.3, n) for each, n in zip(mean, size, strict=True)]
        fit = sw.shrink(sw.Grouped(np.concatenate(samples), unit=np.repeat(np.arange(60), size)))
        draws, lift = fit.draws(10_000), fit.lift(np.arange(60) % 2 == 0, within=group, relative=True)
        shares = draws[:, 1::2] / draws[:, ::2] - 1
        assert_allclose((shares < lift.lower[1::2]).mean(axis=0), 0.025, atol=0.016)
        assert_allclose((shares > lift.upper[1::2]).mean(axis=0), 0.025, atol=0.016)


def test_a_share_of_a_control_that_is_often_drawn_as_nil_has_no_upper_limit():
    means = sw.Quadratic([1.0, 4.0], n=[1, 9], coefficients=(0, 1, 0.3))
    lift = sw.shrink(means, method="naive").lift([True, False], relative=True)
    assert lift.upper[1] == np.inf
    assert "to inf)" in str(lift)
