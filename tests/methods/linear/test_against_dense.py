import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit

import shrinkwise as sw
from tests import dense


def problem(seed, covariates=0, p=15):
    rng = np.random.default_rng(seed)
    noise, x = np.exp(rng.uniform(-3, 3, p)), rng.normal(size=(p, covariates))
    y = rng.normal(x.sum(axis=1) + rng.standard_t(3, p) * rng.choice([0.1, 1, 3]), np.sqrt(noise))
    return y, noise, x if covariates else None, np.column_stack([np.ones(p), x])


def estimates(y, noise, **options):
    return sw.shrink(sw.Normal(y, variance=noise), **options).estimate


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("covariates", [0, 2])
@pytest.mark.parametrize("toward", ["fitted", "ols", "wls"])
def test_ure_matches_brute_force_with_loss_weights(seed, covariates, toward):
    y, noise, x, X = problem(seed, covariates)
    weights = np.random.default_rng(seed).uniform(0.1, 3, len(y)) if seed % 2 else None
    found = estimates(y, noise, method="ure", toward=toward, covariates=x, loss_weights=weights)
    assert_allclose(found, dense.ure(y, noise, X, toward, 1 if weights is None else weights), atol=1e-5)


def test_ure_finds_the_deepest_of_several_minima():
    spreads, tried = np.geomspace(1e-3, 1e4, 200)[:, None], 0
    for seed in range(1500):
        y, noise, _, X = problem(seed)
        b = noise / (noise + spreads)
        curve = (b**2 * y**2 - 2 * b * noise).sum(axis=1)
        if np.sum((curve[1:-1] < curve[:-2]) & (curve[1:-1] < curve[2:])) + (curve[0] < curve[1]) > 1:
            tried += 1
            assert_allclose(estimates(y, noise, method="ure", toward=0), dense.ure(y, noise, X, 0), atol=1e-5)
    assert tried >= 20


def test_ure_shrinks_all_the_way_when_the_minimum_is_at_zero():
    fit = sw.shrink(sw.Normal([0.1, -0.2, 0.05, 0.1], se=[1, 2, 1, 3]), method="ure", toward=0)
    assert fit.model.spread == 0
    assert_allclose(fit.estimate, 0)


def test_ure_does_not_shrink_when_the_minimum_is_at_infinity():
    """Rates of exactly 0 and 1 show no variance, so any move looks like pure loss."""
    fit = sw.shrink(sw.Binomial([0, 5, 0, 4], [3, 5, 6, 4]), method="ure")
    assert_allclose(fit.estimate, [0, 1, 0, 1])
    assert (fit.upper > fit.lower).all()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("toward", ["ols", "wls", 0.5])
def test_monotone_matches_a_constrained_search_with_ties(seed, toward):
    y, noise, x, X = problem(seed, 1 if isinstance(toward, str) else 0, p=20)
    noise, weights = np.ceil(np.sqrt(noise) * 2) / 2, np.linspace(0.5, 2, 20)
    found = estimates(y, noise, method="ure-monotone", toward=toward, covariates=x, loss_weights=weights)
    assert_allclose(found, dense.monotone(y, noise, X, toward, weights), atol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_monotone_with_a_fitted_target_is_a_fixed_point_below_the_parametric_risk(seed):
    y, noise, x, X = problem(seed, 1)
    free, tied = (
        sw.shrink(sw.Normal(y, variance=noise), method=m, covariates=x) for m in ("ure-monotone", "ure")
    )
    risk, refitted = dense.risk(y, noise, X, "fitted", free.shrinkage)
    assert risk <= dense.risk(y, noise, X, "fitted", tied.shrinkage)[0] + 1e-9
    assert_allclose(free.estimate, refitted, atol=1e-6)
    assert_allclose(free.estimate, dense.monotone(y, noise, X, free.target), atol=1e-4)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("covariates", [0, 3])
def test_classical_rules_match_their_formulas(seed, covariates):
    y, noise, x, X = problem(seed, covariates)
    wls = dense.hat(X, 1 / noise) @ y
    expected = {
        "ml": dense.likelihood(y, noise, X, restricted=False),
        "reml": dense.likelihood(y, noise, X, restricted=True),
        "moments": dense.moments(y, noise, X),
        "james-stein": dense.james_stein(y, noise, wls, X.shape[1]),
        "james-stein-unclipped": dense.james_stein(y, noise, wls, X.shape[1], np.inf),
        "pooled": dense.hat(X, np.ones(len(y))) @ y,
        "naive": y,
    }
    for method, values in expected.items():
        assert_allclose(estimates(y, noise, method=method, covariates=x), values, atol=1e-5, err_msg=method)


def test_rules_toward_a_column_match_their_formulas():
    y, noise, _, X = problem(1)
    target = np.linspace(-1, 1, len(y))
    assert_allclose(estimates(y, noise, method="minimax", toward=target), dense.minimax(y, noise, target))
    assert_allclose(
        estimates(y, noise, method="james-stein", toward=target), dense.james_stein(y, noise, target)
    )
    assert_allclose(
        estimates(y, noise, method="ure", toward=target), dense.ure(y, noise, X, target), atol=1e-6
    )


def test_a_wide_design_with_categories_matches_the_dense_one(rng):
    p = 400
    group, x, noise = rng.integers(0, 70, p), rng.normal(size=p), rng.uniform(0.2, 2, p)
    y = rng.normal(rng.normal(size=70)[group] + x + rng.normal(size=p), np.sqrt(noise))
    X = np.column_stack([x, group[:, None] == np.unique(group)])
    fit = sw.shrink(
        sw.Normal(y, variance=noise),
        {"x": x, "g": group},
        method="moments",
        covariates=["x"],
        categories=["g"],
    )
    assert_allclose(fit.estimate, dense.moments(y, noise, X), atol=1e-6)


def quadratic_cases(rng, p=40):
    n = rng.integers(2, 30, p)
    theta = rng.gamma(8, 0.25, p)
    rate, mean = rng.binomial(n, theta / 8) / n, rng.gamma(2 * n, theta / (2 * n))
    count = rng.poisson(rng.gamma(n / 0.5, 0.5 * theta))
    return n, [
        (sw.Binomial(rate * n, n), rate, (0, 1, -1)),
        (sw.Poisson(count, n), count / n, (0, 1, 0)),
        (sw.NegativeBinomial(count, n, dispersion=0.5), count / n, (0, 1, 0.5)),
        (sw.Gamma(mean, n, shape=2), mean, (0, 0, 0.5)),
        (sw.LocationScale(mean, n, noise=stats.laplace()), mean, (2, 0, 0)),
        (sw.Quadratic(mean, n, coefficients=(1, 0.5, 0.2)), mean, (1, 0.5, 0.2)),
    ]


@pytest.mark.parametrize("toward", ["fitted", "ols", "wls", 0.4])
def test_ure_uses_each_family_s_unbiased_variance(rng, toward):
    n, cases = quadratic_cases(rng)
    for observed, y, (v0, v1, v2) in cases:
        expected = dense.ure(
            y, 1 / n, np.ones((len(y), 1)), toward, variance=(v0 + v1 * y + v2 * y**2) / (n + v2)
        )
        assert_allclose(sw.shrink(observed, method="ure", toward=toward).estimate, expected, atol=1e-6)


def test_moments_turns_the_excess_variance_into_a_prior_strength(rng):
    n, cases = quadratic_cases(rng)
    for observed, y, (v0, v1, v2) in cases:
        fit = sw.shrink(observed, method="moments")
        m = fit.target[0]
        spread = np.sum((y - m) ** 2) / (len(y) - 1) - np.mean((v0 + v1 * y + v2 * y**2) / (n + v2))
        strength = (v0 + v1 * m + v2 * m**2 + v2 * spread) / spread
        assert fit.model.spread == pytest.approx(spread, rel=1e-6)
        assert_allclose(fit.shrinkage, strength / (strength + n), rtol=1e-6)
        assert m == pytest.approx(np.average(y, weights=1 / (1 / n + 1 / strength)))


def test_single_trials_stay_out_of_the_risk_but_are_shrunk_by_its_rule(rng):
    trials = np.append(rng.integers(2, 30, 50), [1, 1, 1])
    successes = rng.binomial(trials, rng.beta(3, 3, 53))
    without = sw.shrink(sw.Binomial(successes[:50], trials[:50]), method="ure")
    fit = sw.shrink(sw.Binomial(successes, trials), method="ure")
    assert_allclose(fit.estimate, without.model.apply(sw.Binomial(successes, trials)).estimate, atol=1e-7)


@pytest.mark.parametrize("family", ["binomial", "poisson", "negative binomial", "gamma"])
def test_conjugate_ml_matches_a_general_optimiser_on_scipy_s_distributions(rng, family):
    p = 150
    n, x = rng.integers(3, 60, p), rng.normal(size=p)
    theta = np.exp(0.4 * x - 1) * rng.gamma(5, 0.2, p)
    k, y = rng.binomial(n, theta / (1 + theta)), rng.gamma(2 * n, theta / (2 * n))
    observed, value, inverse_link, log_likelihood = {
        "binomial": (
            sw.Binomial(k, n),
            k / n,
            expit,
            lambda m, g: stats.betabinom.logpmf(k, n, g * m, g - g * m),
        ),
        "poisson": (sw.Poisson(k, n), k / n, np.exp, lambda m, g: stats.nbinom.logpmf(k, g * m, g / (g + n))),
        "negative binomial": (
            sw.NegativeBinomial(k, n, dispersion=0.5),
            k / n,
            np.exp,
            lambda m, g: stats.betanbinom.logpmf(k, 2 * n, 2 * g + 1, g * m),
        ),
        "gamma": (
            sw.Gamma(y, n, shape=2),
            y,
            np.exp,
            lambda m, g: stats.betaprime.logpdf(y, 2 * n, 2 * g + 1, scale=g * m / n),
        ),
    }[family]
    best = minimize(
        lambda v: -log_likelihood(inverse_link(v[0] + v[1] * x), np.exp(v[2])).sum(),
        [-1, 0, 2],
        method="Nelder-Mead",
        options={"xatol": 1e-7, "fatol": 1e-10},
    ).x
    strength = np.exp(best[2])
    expected = (strength * inverse_link(best[0] + best[1] * x) + n * value) / (strength + n)
    fit = sw.shrink(observed, method="ml", covariates=x[:, None])
    assert_allclose(fit.estimate, expected, rtol=3e-4)
    assert_allclose(list(fit.coefficients.values()), best[:2], atol=3e-4)
