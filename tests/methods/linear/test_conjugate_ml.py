import numpy as np
from numpy.testing import assert_allclose

import shrinkwise as sw


def test_a_biased_rate_is_an_offset_on_the_link_scale(rng):
    biased, x = rng.lognormal(2, 1, 3000), rng.normal(size=3000)
    count = rng.poisson(rng.gamma(20, biased * np.exp(0.3 - 0.5 * x) / 20))
    fit = sw.combine(sw.Poisson(count), biased, covariates=x, method="ml")
    intercept, slope = fit.coefficients.values()
    assert_allclose([intercept, slope], [0.3, -0.5], atol=0.04)
    assert_allclose(fit.target, biased * np.exp(intercept + slope * x))


def test_a_blend_of_biased_rates_finds_the_good_one(rng):
    truth, junk = rng.beta(3, 9, (2, 3000))
    fit = sw.combine(sw.Binomial(rng.binomial(30, truth), 30), {"junk": junk, "good": truth}, method="ml")
    assert_allclose(fit.target, truth, atol=0.02)


def test_single_trials_show_no_spread_so_they_are_pooled():
    fit = sw.shrink(sw.Binomial([1, 0, 1, 1], 1), method="ml")
    assert_allclose(fit.estimate, 0.75, atol=1e-4)
