import numpy as np
import pytest

import shrinkwise as sw
from benchmarks.accuracy import problems
from benchmarks.accuracy.scores import draws_of, score


@pytest.mark.parametrize("method", ["auto", "reml"])
def test_very_noisy_rows_do_not_swamp_the_risk(method):
    for draw in draws_of(
        lambda rng: problems.normal(rng, rng.normal(0, 2, 120), rng.lognormal(0, 14, 120)), 20
    ):
        fit = draw.fit(method)
        assert 0.4 < fit.risk / np.mean((fit.estimate - draw.truth) ** 2) < 2.5


def test_the_risk_is_right_for_rates_near_0_and_1():
    found = score(
        draws_of(lambda rng: problems.binomial(rng, rng.beta(0.3, 0.3, 500), rng.integers(1, 12, 500)), 4)
    )
    assert found.risk == pytest.approx(found.error, rel=0.2)


def test_steins_estimate_corrects_a_rule_that_trusts_its_prior_too_much(rng):
    model = sw.fit_model(sw.Normal(rng.normal(0, 2**0.5, 2000), se=1), method="reml")
    truth = rng.normal(0, 3, 2000)
    fit = model.apply(sw.Normal(rng.normal(truth), se=1))
    assert np.mean(fit.se**2) < 0.6
    assert fit.risk == pytest.approx(np.mean((fit.estimate - truth) ** 2), rel=0.1)


def test_the_risk_is_right_when_most_true_values_are_0():
    def sparse(rng):
        return problems.normal(rng, rng.normal(0, 3, 500) * (rng.random(500) < 0.1), rng.uniform(0.1, 1, 500))

    found = score(draws_of(sparse, 20))
    assert found.risk == pytest.approx(found.error, rel=0.25)


def test_the_risk_of_raw_rare_rates_is_their_variance(rng):
    draw = problems.binomial(rng, rng.beta(2, 400, 20_000), rng.integers(2, 60, 20_000))
    fit = draw.fit("naive")
    assert fit.risk == pytest.approx(np.mean((fit.estimate - draw.truth) ** 2), rel=0.2)
