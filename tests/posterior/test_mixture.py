import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from shrinkwise import families
from shrinkwise.posterior import Posterior
from shrinkwise.posterior.truncated import Truncated

CONJUGATE = [
    families.NormalFamily(),
    families.BinomialFamily(),
    families.PoissonFamily(),
    families.GammaFamily(2),
    families.NegativeBinomialFamily(0.5),
    families.ScaledFamily(families.PoissonFamily(), -1, 3),
    families.ScaledFamily(families.GammaFamily(1), 2, -4),
]


def mixtures(family, noise, rng, rows=200):
    """Posteriors under a prior of twelve parts, from a spike to a slab."""
    noises, spreads = noise * rng.lognormal(0, 0.5, (rows, 1)), noise * np.geomspace(0.01, 10, 12)
    values, means = np.clip(0.3 + rng.normal(size=(rows, 1)) * noises**0.5, 0.01, 0.8), 0.3
    fits = family.log_marginal(values, noises, means, spreads)
    weights = np.exp(fits - fits.max(axis=1, keepdims=True))
    cells = weights / weights.sum(axis=1, keepdims=True), *family.update(values, noises, means, spreads)
    return Posterior(family, *map(np.transpose, cells))


def normal(mean, variance):
    return Posterior.single(
        families.NormalFamily(), *np.broadcast_arrays(np.array(mean, float), variance * 1.0)
    )


@pytest.mark.parametrize("noise", [1e-12, 1e-4, 0.02, 0.3])
@pytest.mark.parametrize("family", CONJUGATE, ids=repr)
def test_quantiles_invert_the_exact_distribution_function(family, noise, rng):
    posterior = mixtures(family, noise, rng)
    for probability, error in [(1e-5, 1e-6), (0.025, 0.0025), (0.5, 0.004), (0.975, 0.0025)]:
        assert_allclose(posterior.cdf(posterior.quantile(probability)), probability, atol=error)


@pytest.mark.parametrize("noise", [1e-12, 1e-4, 0.002, 0.3])
@pytest.mark.parametrize("family", CONJUGATE, ids=repr)
def test_many_rows_get_nearly_the_exact_probabilities(family, noise, rng):
    posterior = mixtures(family, noise, rng, rows=2000)
    x = posterior.mean + np.sqrt(posterior.variance) * rng.normal(0, 2, 2000)
    x[:3] = -np.inf, np.inf, np.nan
    exact = (posterior.weights * family.cdf(x, posterior.means, posterior.variances)).sum(axis=0)
    assert_allclose(posterior.cdf(x), exact, rtol=0, atol=4e-4)


def test_quantiles_are_found_in_a_needle_and_across_a_gap():
    weights, means = np.array([[0.9, 0.1], [0.5, 0.5], [0.97, 0.03]]), np.array([[0, 5], [-50, 50], [0, 1e4]])
    posterior = Posterior(families.NormalFamily(), weights.T, means.T, np.array([[1e-16, 1, 1], [1, 1, 1]]))
    for probability in (0.025, 0.4, 0.975):
        assert_allclose(posterior.cdf(posterior.quantile(probability)), probability, atol=1e-3)


@pytest.mark.parametrize("share", [0, 0.5])
@pytest.mark.parametrize("noise", [0.01, 0.5])
@pytest.mark.parametrize("family", CONJUGATE, ids=repr)
def test_draws_keep_each_rows_posterior_whatever_they_share(family, noise, share, rng):
    posterior = mixtures(family, noise, rng, rows=5)
    variance = share * posterior.variances.min(axis=0)
    drawn = posterior.draw(rng, 40_000, (rng.normal(size=(40_000, 1)) * variance**0.5, variance))
    for probability in (0.05, 0.5, 0.95):
        assert_allclose((drawn < posterior.quantile(probability)).mean(axis=0), probability, atol=0.015)


def test_an_estimated_variance_gives_students_interval():
    df = np.array([1, 2, 5, 30, np.inf])
    posterior = normal(np.zeros(5), 1).with_student_tails(df)
    assert_allclose(posterior.interval(0.95)[1], stats.t.ppf(0.975, df), rtol=2e-3)
    assert_allclose(stats.t.cdf(posterior.quantile(0.95), df)[2:], 0.95, atol=0.005)


def test_a_truncated_normal_has_scipys_moments_and_quantiles():
    means = np.array([-3, 0, 1, 4.5])
    posterior, exact = Truncated.of(normal(means, 1), 0, 5), stats.truncnorm(-means, 5 - means, means)
    assert_allclose([posterior.mean, posterior.variance], exact.stats(), rtol=0.01)
    assert_allclose(posterior.quantile(0.3), exact.ppf(0.3), rtol=1e-6)


def test_a_row_far_beyond_a_bound_lies_just_inside_it():
    lower, upper = Truncated.of(normal([-60], 1), 0, np.inf).interval(0.95)
    assert (lower[0], upper[0]) == pytest.approx((0, stats.truncnorm(60, np.inf, -60).ppf(0.95)), rel=0.1)


def test_coarsening_keeps_the_moments_and_nearly_the_interval(rng):
    whole = mixtures(families.PoissonFamily(), 0.01, rng)
    coarse = whole.skewed().coarsened()
    assert len(coarse.weights) < 12
    assert_allclose([coarse.mean, coarse.sd**2], [whole.mean, whole.variance])
    assert_allclose(whole.cdf(coarse.quantile(0.975)), 0.975, atol=0.01)


def test_students_tails_stay_within_what_a_bounded_range_allows():
    rate = Posterior.single(families.BinomialFamily(), np.array([0.9]), np.array([0.003]))
    widened = rate.with_student_tails(np.array([1.0]))
    assert 0.003 < widened.variance[0] < 0.9 * 0.1
    assert_allclose(np.diff([widened.cdf(each)[0] for each in widened.interval(0.95)]), 0.95, atol=0.005)


@pytest.mark.parametrize("mean", [0.003, 99.997])
def test_an_interval_holds_the_probability_that_rounding_puts_at_an_end(mean):
    percent = families.ScaledFamily(families.BinomialFamily(), 0, 100)
    pressed = Posterior(percent, np.full((2, 1), 0.5), np.full((2, 1), mean), np.array([[0.05], [0.2]]))
    lower, upper = pressed.interval(0.95)
    assert pressed.cdf(upper) - pressed.cdf(lower) >= 0.945
