import numpy as np
import pytest
from scipy import stats

import shrinkwise as sw
from shrinkwise import families
from shrinkwise.prior.conjugate import conjugate_parameters

TEXTBOOK = [
    (families.NormalFamily(), lambda mean, sd: stats.norm(mean, sd)),
    (families.BinomialFamily(), lambda alpha, beta: stats.beta(alpha, beta)),
    (families.PoissonFamily(), lambda shape, rate: stats.gamma(shape, scale=1 / rate)),
    (families.GammaFamily(2), lambda shape, scale: stats.invgamma(shape, scale=scale)),
    (
        families.NegativeBinomialFamily(0.4),
        lambda alpha, beta, scale: stats.betaprime(alpha, beta, scale=scale),
    ),
]


@pytest.mark.parametrize(("family", "distribution"), TEXTBOOK)
def test_the_parameters_give_the_priors_mean_and_variance(family, distribution):
    prior = distribution(**conjugate_parameters(family, 0.3, 0.1))
    assert prior.stats() == pytest.approx((0.3, family.prior_variance(0.3, 0.1)))


@pytest.mark.parametrize("method", ["ml", "ure", "moments"])
def test_the_parameters_typed_into_the_usual_formula_give_the_estimates(rng, method):
    trials = rng.integers(5, 80, 200)
    hits = rng.binomial(trials, rng.beta(3, 9, 200))
    fit = sw.shrink(sw.Binomial(hits, trials), method=method)
    alpha, beta = fit.model.prior_parameters.values()
    assert fit.estimate == pytest.approx((hits + alpha) / (trials + alpha + beta))
    fit = sw.shrink(sw.Poisson(hits, trials), method=method, per=1000)
    shape, rate = fit.model.prior_parameters.values()
    assert fit.estimate == pytest.approx(1000 * (hits + shape) / (trials + rate))
    fit = sw.shrink(sw.NegativeBinomial(hits, trials, dispersion=0.5), method=method)
    alpha, beta, scale = fit.model.prior_parameters.values()
    assert fit.estimate == pytest.approx(scale * (hits + alpha) / (scale * trials + beta - 1))
    mean = rng.gamma(2 * trials, rng.lognormal(0, 0.5, 200) / trials)
    fit = sw.shrink(sw.Gamma(mean, trials, shape=2), method=method)
    shape, scale = fit.model.prior_parameters.values()
    assert fit.estimate == pytest.approx((2 * trials * mean + scale) / (2 * trials + shape - 1))


def test_only_what_all_rows_share_is_given(rng):
    observed = sw.Binomial(rng.binomial(50, rng.beta(3, 9, 200)), 50)
    fit = sw.shrink(observed, covariates=np.arange(200.0), method="ml")
    assert fit.model.prior_parameters == pytest.approx({"alpha + beta": 50 / (1 / fit.shrinkage[0] - 1)})
    assert sw.shrink(observed, method="ure-monotone").model.prior_parameters == {}
