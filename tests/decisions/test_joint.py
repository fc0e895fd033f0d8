"""Intervals, probabilities, totals, lifts and ranks are read from the posterior that `draws` samples."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import shrinkwise as sw
from tests.drawn import FAMILIES, awkward, draw

ROWS = 80
GROUP, CONTROL = np.arange(ROWS) // 4, np.arange(ROWS) % 4 == 0


def sparse(rng):
    return rng.normal(0, 4, ROWS) * (rng.random(ROWS) < 0.15)


def rare_events(rng):
    exposure = rng.uniform(0.2, 3, ROWS)
    return sw.shrink(sw.Poisson(rng.poisson(exposure * rng.gamma(0.7, 0.6, ROWS)), exposure), per=1000)


def series(rng):
    truth = rng.normal(size=(4, ROWS // 4)).cumsum(axis=1).ravel()
    unit, time = np.divmod(np.arange(ROWS), ROWS // 4)
    return sw.shrink(sw.Normal(rng.normal(truth, 2), 2), within=unit, over=time, method="reml")


FITS = {
    **{name: lambda rng, name=name: sw.shrink(draw(name, ROWS, rng)[1]) for name in FAMILIES},
    "heavy tails": lambda rng: sw.shrink(sw.Normal(rng.normal(sparse(rng)), 1)),
    "rare events": rare_events,
    "groups": lambda rng: sw.shrink(
        sw.Normal(rng.normal(rng.normal(0, 2, ROWS)[GROUP] + rng.normal(size=ROWS)), 1), within=GROUP
    ),
    "series": series,
    "by": lambda rng: sw.shrink(draw("normal", ROWS, rng)[1], by=np.arange(ROWS) % 2, method="reml"),
    "known total": lambda rng: sw.shrink(sw.Binomial(rng.binomial(20, rng.beta(2, 8, ROWS)), 20), total=18),
    "bounds": lambda rng: sw.shrink(sw.Normal(rng.normal(rng.uniform(0, 5, ROWS)), 1), bounds=(0, 5)),
}


@pytest.fixture(scope="module", params=FITS)
def drawn(request):
    fit = FITS[request.param](np.random.default_rng(1))
    return fit, fit.draws(20_000), request.param


def held(draws, answer):
    return ((answer.lower <= draws) & (draws <= answer.upper)).mean(axis=0)


def test_an_interval_holds_its_level_of_the_probability_and_of_the_draws(drawn):
    fit, draws, _ = drawn
    assert_allclose(fit.probability(above=fit.lower, below=fit.upper), 0.95, atol=0.005)
    assert_allclose(held(draws, fit), 0.95, atol=0.012)
    assert_allclose(np.mean((draws - fit.estimate) ** 2, axis=0) ** 0.5, fit.se, rtol=0.12)


def test_means_agree_with_the_draws(drawn):
    fit, draws, name = drawn
    for rows in (np.arange(ROWS), np.argsort(-fit.raw)[:12], np.arange(2)):
        means = (
            np.exp(np.log(draws[:, rows]).mean(axis=1)) if name == "ratio" else draws[:, rows].mean(axis=1)
        )
        found = fit.mean(rows)
        assert held(means, found) == pytest.approx(0.95, abs=0.015)
        assert np.mean((means - found.estimate) ** 2) ** 0.5 == pytest.approx(found.se, rel=0.08)


def test_lifts_agree_with_the_draws(drawn):
    fit, draws, name = drawn
    lift, base = fit.lift(CONTROL, within=GROUP), draws[:, GROUP * 4]
    assert_allclose(held(draws / base if name == "ratio" else draws - base, lift)[~CONTROL], 0.95, atol=0.025)
    assert_allclose((draws > base).mean(axis=0), lift.probability, atol=0.035)


@pytest.mark.parametrize("drawn", ["binomial", "poisson", "gamma", "ratio", "known total"], indirect=True)
def test_relative_lifts_agree_with_the_draws(drawn):
    fit, draws, _ = drawn
    lift = fit.lift(CONTROL, within=GROUP, relative=True)
    assert_allclose(lift.estimate, fit.estimate / fit.estimate[GROUP * 4] - 1, atol=1e-12)
    assert_allclose(held(draws / draws[:, GROUP * 4] - 1, lift)[~CONTROL], 0.95, atol=0.015)


@pytest.mark.parametrize("sign", [1, -1])
def test_contests_and_ranks_in_groups_agree_with_the_draws(drawn, sign):
    fit, draws, _ = drawn
    values, asked = sign * draws.reshape(len(draws), -1, 4), {"within": GROUP, "lowest": sign < 0}
    loss = (values.max(axis=2, keepdims=True) - values).reshape(draws.shape)
    assert_allclose(fit.chance_best(**asked), (loss == 0).mean(axis=0), atol=0.03)
    assert (np.abs(fit.expected_loss(**asked) - loss.mean(axis=0)) < 0.03 * (loss.std(axis=0) + fit.se)).all()
    if sign > 0:
        ranks = 1 + (-values).argsort().argsort().mean(axis=0).ravel()
        assert_allclose(fit.ranks(**asked)["expected_rank"], ranks, atol=0.05)


def test_draws_of_a_regression_have_its_covariance(rng):
    x = rng.normal(size=(30, 2))
    fit = sw.shrink(sw.Normal(rng.normal(x @ [1, 2], 0.3), 1), covariates=x, method="pooled")
    design = np.column_stack([np.ones(30), x])
    apart = ~np.eye(30, dtype=bool)
    exact = design @ np.linalg.inv(design.T @ design) @ design.T
    # A row leans a little on its own value, as the true values may not lie on the regression.
    assert_allclose(np.cov(fit.draws(50_000).T)[apart], exact[apart], rtol=0.2, atol=0.01)


def test_draws_repeat_with_their_seed_and_cover_every_kind_of_row(rng):
    fit = awkward(rng, method="ure")
    draws = fit.draws(50)
    assert_array_equal(draws, fit.draws(50, seed=0))
    assert (draws[:, 5] != fit.draws(50, seed=1)[:, 5]).all()
    assert_array_equal(draws[:, 0], fit.estimate[0])
    assert_array_equal(np.isnan(draws), np.broadcast_to(np.isnan(fit.se), (50, 60)))


@pytest.mark.parametrize("count", [1, 500])
def test_draws_stay_within_the_bounds(count, rng):
    draws = sw.shrink(sw.Binomial(rng.binomial(9, rng.random(40)), 9), per=100, bounds=(20, 70)).draws(count)
    assert 20 <= draws.min() < draws.max() <= 70


@pytest.mark.parametrize("arguments", [(0,), (2.5,), (True,), (5, -1), (5, None)])
def test_a_count_and_a_seed_are_whole_numbers(arguments):
    with pytest.raises(sw.InputError, match="whole number"):
        sw.shrink(sw.Normal([1, 2, 3], 1)).draws(*arguments)


def test_new_by_groups_share_the_error_of_the_fit_to_all_rows(rng):
    model = sw.fit_model(sw.Normal(rng.normal(0, 2, 12), 1), by=np.arange(12) % 2, method="reml")
    one_group, many_groups = (model.predict(by=by).mean() for by in (np.full(400, 7), 7 + np.arange(400)))
    assert many_groups.se == pytest.approx(one_group.se)


def test_a_row_with_no_by_group_is_not_taken_for_one_whose_label_is_empty():
    fit = sw.shrink(sw.Normal([0, 2, 5, 3, 1], 1), by=["a", "a", "a", None, ""], method="reml")
    assert list(fit.status[3:]) == ["unseen group", "too few"]
    assert_allclose(fit.draws(20_000)[:, 3].mean(), fit.estimate[3], atol=0.15)
