import numpy as np
import pytest
from scipy import optimize

import shrinkwise as sw

SPREADS = np.append(0, np.geomspace(1e-4, 1e5, 1500))


def draw(rng, p=20):
    x, se = rng.normal(size=(p, 2)), np.exp(rng.normal(0, 0.7, p))
    truth = 2 + 0.5 * x[:, 0] + 0.5 * se + rng.normal(0, 0.7, p)
    return x, rng.normal(truth, se), se, truth


def loss(fit, truth, weights=1):
    return np.sum(weights * (fit.estimate - truth) ** 2)


def loss_at_best_target(shrinkage, y, truth, design, weights=1):
    root = np.sqrt(weights * np.ones(len(y)))
    columns, wanted = design * (root * shrinkage)[:, None], root * (truth - (1 - shrinkage) * y)
    return np.sum((columns @ np.linalg.lstsq(columns, wanted)[0] - wanted) ** 2)


@pytest.mark.parametrize("toward", [0, 2.5, "ols", "wls"])
def test_a_fixed_target_gets_the_best_spread_and_the_best_rising_shrinkage(rng, toward):
    _, y, se, truth = draw(rng)
    residual = y - {"ols": y.mean(), "wls": np.average(y, weights=se**-2)}.get(toward, toward)
    least = min(np.sum((y - se**2 / (se**2 + spread) * residual - truth) ** 2) for spread in SPREADS)
    assert loss(sw.oracle(sw.Normal(y, se), truth, toward=toward), truth) == pytest.approx(least, rel=1e-4)

    rising = {"type": "ineq", "fun": lambda b: np.diff(b[np.argsort(se)], prepend=0, append=1)}
    best = optimize.minimize(lambda b: np.sum((y - b * residual - truth) ** 2), 0 * y, constraints=rising)
    fit = sw.oracle(sw.Normal(y, se), truth, toward=toward, method="ure-monotone")
    assert loss(fit, truth) == pytest.approx(best.fun, rel=1e-5)


@pytest.mark.parametrize("k", [0, 2])
def test_a_fitted_target_is_chosen_with_the_spread(rng, k):
    for _ in range(3):
        (x, y, se, truth), weights = draw(rng), rng.random(20)
        design = np.c_[np.ones(len(y)), x[:, :k]]
        least = min(loss_at_best_target(se**2 / (se**2 + s), y, truth, design, weights) for s in SPREADS)
        fit = sw.oracle(sw.Normal(y, se), truth, covariates=x[:, :k], loss_weights=weights)
        assert loss(fit, truth, weights) == pytest.approx(least, rel=1e-4)


def test_no_centre_gives_a_better_monotone_rule(rng):
    for _ in range(5):
        _, y, se, truth = draw(rng)
        best = loss(sw.oracle(sw.Normal(y, se), truth, method="ure-monotone"), truth)
        for centre in np.linspace(y.min(), y.max(), 25):
            fixed = sw.oracle(sw.Normal(y, se), truth, toward=centre, method="ure-monotone")
            assert best <= loss(fixed, truth) * (1 + 1e-6)


@pytest.mark.parametrize("k", [0, 1])
@pytest.mark.parametrize("kind", [sw.Binomial, sw.Poisson])
def test_each_oracle_of_counts_beats_its_class_and_stays_in_range(rng, kind, k):
    for _ in range(10):
        x, trials = rng.random((25, 1)), rng.integers(1, 30, 25)
        truth = rng.beta(1, 6, 25) * x[:, 0]
        observed, options = kind(rng.binomial(trials, truth), trials), {"covariates": x[:, :k]}
        least = {}
        for method in ("ure", "ure-monotone"):
            fit = sw.oracle(observed, truth, method=method, **options)
            least[method] = loss(fit, truth)
            assert least[method] <= loss(sw.shrink(observed, method=method, **options), truth)
            assert np.all((fit.estimate >= 0) & (fit.estimate <= 1))
        assert least["ure-monotone"] <= least["ure"]


def test_a_target_that_leaves_the_range_is_fitted_as_clipped(rng):
    x, trials = np.linspace(0, 1, 60), rng.integers(5, 40, 60)
    truth = np.maximum(x - 0.5, 0)
    fit = sw.oracle(sw.Binomial(rng.binomial(trials, truth), trials), truth, covariates={"x": x})
    assert fit.estimate == pytest.approx(truth, abs=0.002)


def test_the_oracle_of_a_regression_is_the_best_ridge(rng):
    x, y, se, truth = draw(rng)
    ridges = (x @ np.linalg.solve(s * x.T / se**2 @ x + np.eye(2), s * x.T / se**2 @ y) for s in SPREADS)
    least = min(np.sum((estimate - truth) ** 2) for estimate in ridges)
    options = {"covariates": x, "prior_covariance": 1, "intercept": False}
    assert loss(sw.oracle(sw.Normal(y, se), truth, method="regress", **options), truth) == pytest.approx(
        least, rel=1e-5
    )
    wider = loss(sw.oracle(sw.Normal(y, se), truth, method="regress-monotone", **options), truth)
    assert wider <= min(least, loss(sw.regress(sw.Normal(y, se), method="ure-monotone", **options), truth))


@pytest.mark.parametrize("method", ["ure", "ure-monotone"])
@pytest.mark.parametrize("scale", [1, 1e100, 1e-100])
def test_values_that_are_already_true_are_left_alone(rng, method, scale):
    _, y, se, _ = draw(rng)
    fit = sw.oracle(sw.Normal(y * scale, se * scale), y * scale, method=method)
    assert fit.estimate / scale == pytest.approx(y)
    assert np.isfinite([fit.se, fit.lower, fit.upper, fit.target]).all()


def test_an_oracle_can_be_saved(rng, tmp_path):
    _, y, se, truth = draw(rng)
    fit = sw.oracle(sw.Normal(y, se), truth, method="ure-monotone")
    fit.model.save(tmp_path / "model.json")
    assert np.array_equal(sw.load(tmp_path / "model.json").apply(sw.Normal(y, se)).estimate, fit.estimate)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"truth": [1, np.nan, 2]}, "truth is missing in 1"),
        ({"truth": [1, 2]}, "unequal lengths"),
        ({"method": "reml"}, "unknown class"),
        ({"method": "regress", "toward": 0}, "prior_mean"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(sw.InputError, match=message):
        sw.oracle(sw.Normal([1, 2, 4], 1), **{"truth": [1, 2, 3]} | options)
