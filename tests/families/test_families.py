import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from shrinkwise import families
from shrinkwise.families.special import log_rising

CONJUGATE = [
    families.NormalFamily(),
    families.BinomialFamily(),
    families.PoissonFamily(),
    families.NegativeBinomialFamily(0.5),
    families.GammaFamily(2),
]
each_family = pytest.mark.parametrize("family", CONJUGATE, ids=lambda family: family.name)


@each_family
def test_draws_quantiles_and_cdf_describe_one_distribution(rng, family):
    draws = family.draw(rng, np.full(100_000, 0.3), np.full(100_000, 0.01))
    assert (draws.mean(), draws.var()) == pytest.approx((0.3, 0.01), rel=0.04)
    for probability in 0.05, 0.5, 0.9:
        quantile = family.quantile(probability, np.array([0.3]), np.array([0.01]))
        assert np.mean(draws < quantile) == pytest.approx(probability, abs=0.005)
        assert family.cdf(quantile, 0.3, 0.01) == pytest.approx(probability, abs=1e-5)


@each_family
def test_the_update_and_the_marginal_follow_from_bayes_rule(family):
    """A prior of nearly no spread turns the marginal into the likelihood, which is then integrated."""
    value, noise, mean, spread = 0.5, 1 / 8, 0.3, 0.05
    theta = family.quantile((np.arange(20_000) + 0.5) / 20_000, mean, family.prior_variance(mean, spread))
    likelihood = np.exp(family.log_marginal(value, noise, theta, 1e-9))
    posterior_mean = np.average(theta, weights=likelihood)
    posterior_variance = np.average((theta - posterior_mean) ** 2, weights=likelihood)
    assert_allclose(
        family.update(value, noise, mean, spread), (posterior_mean, posterior_variance), rtol=3e-3
    )
    assert family.log_marginal(value, noise, mean, spread) == pytest.approx(
        np.log(likelihood.mean()), abs=1e-3
    )


def test_log_rising_is_accurate_where_log_gamma_cancels():
    start = np.array([0.1, 5, 29.9, 30, 1e3, 1e13])
    assert_allclose(log_rising(start, 3.0), np.log(start * (start + 1) * (start + 2)), rtol=1e-12)
    assert log_rising(40.0, 2.5) == pytest.approx(special.gammaln(42.5) - special.gammaln(40))


@pytest.mark.parametrize(
    ("coefficients", "expected"),
    [
        ((0, 1, -1), (0, 1)),
        ((0, 1, 2), (0, np.inf)),
        ((1, 0, 1), (-np.inf, np.inf)),
        ((2, -1, 0), (-np.inf, 2)),
    ],
)
def test_a_quadratic_family_lives_where_its_variance_is_positive(coefficients, expected):
    assert families.QuadraticFamily(*coefficients).range == expected
