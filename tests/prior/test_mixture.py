from dataclasses import replace

import numpy as np
import pytest

from shrinkwise.core.design import Design
from shrinkwise.core.rows import Rows
from shrinkwise.families import BinomialFamily, GammaFamily, NormalFamily, PoissonFamily, ScaledFamily
from shrinkwise.prior.mean_table import TableAxes
from shrinkwise.prior.mixture import Component, Prior
from shrinkwise.prior.predictor import Predictor
from shrinkwise.prior.shape import Shape, Tail
from shrinkwise.rules.bayes import BayesRule

SHAPE = Shape.of([0.6, 0.3, 0.1], [0, 1, -2], [0.05, 0.5, 1])


def rule_of(family, mean, tail=None, shape=SHAPE, **more):
    intercept = np.array([family.link.forward(mean)])
    predictor = Predictor(family, 1e-9, "none", Design(), (), True, intercept, np.zeros((1, 1)))
    prior = Prior((Component(predictor, 0.1, shape, tail=tail),))
    return BayesRule((prior,), (1.0,), np.ones(1), mean, **more)


@pytest.mark.parametrize(
    ("family", "mean", "log_likelihood"),
    [
        (NormalFamily(), 0.3, lambda y, t: -20 * (y - t) ** 2 / 2),
        (BinomialFamily(), 0.3, lambda y, t: 20 * (y * np.log(t) + (1 - y) * np.log1p(-t))),
        (PoissonFamily(), 0.3, lambda y, t: 20 * (y * np.log(t) - t)),
        (GammaFamily(2.0), 0.3, lambda y, t: -40 * (y / t + np.log(t))),
        (ScaledFamily(PoissonFamily(), -1, 3), 0.3, lambda y, t: 20 * ((y + 1) * np.log(t + 1) - t) / 3),
    ],
)
def test_the_posterior_is_bayes_rule_by_brute_force(rng, family, mean, log_likelihood):
    rule, rows = rule_of(family, mean), Rows(np.array([0.1, 0.3, 0.6]), np.full(3, 1 / 20))
    truths = rule.prior(rows[:1]).draw(rng, 400_000)
    logs = log_likelihood(rows.value, truths)
    weights = np.exp(logs - logs.max(axis=0))
    weights /= weights.sum(axis=0)
    expected = (weights * truths).sum(axis=0)
    sd = np.sqrt((weights * (truths - expected) ** 2).sum(axis=0))
    np.testing.assert_allclose((rule.estimate(rows) - expected) / sd, 0, atol=0.03)
    np.testing.assert_allclose(np.sqrt(rule.infer(rows).posterior.variance), sd, rtol=0.03)


ATOMS = Shape.of([0.5, 0.3, 0.19, 0.01], [0, 0.3, -2, 30], 1e-6)
NEEDLES = Shape.of([0.4, 0.3, 0.3], [0, 1.3, -0.7], [1, 1e-12, 1e-7])
COMB = Shape.of(np.full(20, 0.05), np.linspace(-3, 3, 20), 0.002)


@pytest.mark.parametrize("shape", [SHAPE, ATOMS, COMB, NEEDLES], ids=["smooth", "atoms", "comb", "needles"])
@pytest.mark.parametrize("family", [NormalFamily(), PoissonFamily(), GammaFamily(2.0)], ids=repr)
def test_the_table_of_means_is_within_a_hundredth_of_an_sd_under_any_prior(family, shape, rng):
    exact, tabled = (rule_of(family, 1.0, Tail(1e-4, 10), shape, table=each) for each in (None, TableAxes()))
    noise, own = rng.lognormal(-8, 5, 30_000), exact.prior(Rows(np.ones(1), np.ones(1))).draw(rng, 15_000)
    values = rng.normal(np.append(own, 1 + 0.3 * rng.standard_t(2, 15_000)), np.sqrt(noise))
    rows = Rows(np.clip(values, family.range[0] + 1e-6, None), noise)
    estimate = tabled.estimate(rows)
    error = (estimate - exact.estimate(rows)) / np.sqrt(exact.infer(rows).posterior.variance)
    assert np.abs(error).max() < 0.01
    assert (error != 0).mean() > 0.1
    # A table that starts empty gives each row the same answer.
    np.testing.assert_allclose(replace(tabled).estimate(rows[:50]), estimate[:50], rtol=1e-12)


def test_the_far_tail_frees_a_row_that_is_plainly_apart_but_no_merely_noisy_one():
    rows = Rows(np.array([40.0, 3e4]), np.array([9.0, 1e8]))
    far, noisy = rule_of(NormalFamily(), 0.0, Tail(1e-4, 10)).estimate(rows)
    assert far > 39
    assert abs(noisy) < 0.2


def test_thinning_keeps_the_mean_and_variance(rng):
    shape = Shape.of(rng.random(200), rng.normal(size=200), rng.lognormal(-2, 1, 200))
    thin = shape.thinned(0.01, 20)
    assert len(thin.weights) <= 20
    assert (thin.mean, thin.variance) == pytest.approx((shape.mean, shape.variance))
