import numpy as np
import polars as pl
import pytest
from scipy import optimize

import shrinkwise as sw

METHODS = ["ure", "ure-monotone"]


def draw(rng, p=60, k=4, size=0.4):
    x = rng.normal(size=(p, k)) @ (np.eye(k) + 0.5 * rng.normal(size=(k, k))) + rng.normal(size=k)
    se = np.exp(rng.normal(0, 0.6, p))
    truth = 1 + x @ rng.normal(0, size, k)
    return x, rng.normal(truth, se), se, truth


def unbiased_risk(x, y, se, mean, gain):
    """For coefficients = mean + gain·(y − x·mean)."""
    estimate = x @ (mean + gain @ (y - x @ mean))
    return np.sum((estimate - y) ** 2) + 2 * np.diag(x @ gain) @ se**2, estimate


def dense_parametric(x, y, se, mean, covariance, flat=0):
    """Generalised ridge regression. The first `flat` coefficients have no prior."""
    penalty = np.pad(np.linalg.inv(covariance), (flat, 0))

    def risk(log_spread):
        gain = np.linalg.solve(x.T / se**2 @ x + penalty * np.exp(-log_spread), x.T / se**2)
        return unbiased_risk(x, y, se, mean, gain)

    start = min(np.arange(-30, 20, 0.2), key=lambda u: risk(u)[0])
    best = optimize.minimize_scalar(lambda u: risk(u)[0], bounds=(start - 0.2, start + 0.2))
    return risk(best.x)[1]


def dense_monotone(x, y, se, mean, covariance):
    root, wls = np.linalg.cholesky(covariance), np.linalg.inv(x.T / se**2 @ x)
    _, turn = np.linalg.eigh(np.linalg.solve(root, np.linalg.solve(root, wls).T))
    axes = root @ turn

    def risk(b):
        return unbiased_risk(x, y, se, mean, axes * (1 - b) @ np.linalg.solve(axes, wls @ x.T / se**2))

    rising = {"type": "ineq", "fun": lambda b: np.diff(b, prepend=0, append=1)}
    best = optimize.minimize(lambda b: risk(b)[0], np.full(len(mean), 0.5), constraints=rising, tol=1e-12)
    return risk(best.x)[1]


@pytest.mark.parametrize("size", [0, 0.1, 0.5, 3])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("method", "dense"), [("ure", dense_parametric), ("ure-monotone", dense_monotone)])
def test_any_prior_gives_the_dense_answer(rng, method, dense, intercept, size):
    x, y, se, _ = draw(rng, size=size)
    design = np.column_stack([np.ones(len(y)), x]) if intercept else x
    root = rng.normal(size=(design.shape[1], 8))
    mean, covariance = rng.normal(0, 0.2, design.shape[1]), root @ root.T
    prior = {"prior_mean": mean, "prior_covariance": covariance, "intercept": intercept}
    fit = sw.regress(sw.Normal(y, se), covariates=x, method=method, **prior)
    assert fit.estimate == pytest.approx(dense(design, y, se, mean, covariance), abs=1e-4)
    assert design @ list(fit.coefficients.values()) == pytest.approx(fit.estimate)


def test_by_default_the_intercept_is_free_and_slopes_are_standardised(rng):
    x, y, se, _ = draw(rng)
    design = np.column_stack([np.ones(len(y)), x])
    expected = dense_parametric(design, y, se, np.zeros(5), np.diag(1 / x.var(axis=0)), flat=1)
    assert sw.regress(sw.Normal(y, se), covariates=x).estimate == pytest.approx(expected, abs=1e-4)


def test_more_covariates_than_rows_all_count(rng):
    x, y, se, _ = draw(rng, p=15, k=25, size=0.1)
    design = np.column_stack([np.ones(len(y)), x])
    expected = dense_parametric(design, y, se, np.zeros(26), np.diag(1 / x.var(axis=0)), flat=1)
    assert sw.regress(sw.Normal(y, se), covariates=x).estimate == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_a_fitted_prior_mean_gives_ordinary_least_squares(rng, method):
    x, y, se, _ = draw(rng)
    fit = sw.regress(sw.Normal(y, se), covariates=x, method=method, prior_mean="fitted")
    inverse = np.linalg.pinv(np.column_stack([np.ones(len(y)), x]))
    assert list(fit.coefficients.values()) == pytest.approx(inverse @ y)
    variances = se**2 + fit.model.spread
    assert list(fit.model.coefficient_se.values()) == pytest.approx(np.sqrt(inverse**2 @ variances))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("scale", "shift"), [(1e100, 0), (1e-100, 0), (1, 1e9)])
def test_units_and_row_order_do_not_matter(rng, method, scale, shift):
    x, y, se, _ = draw(rng)
    plain = sw.regress(sw.Normal(y, se), covariates=x, method=method)
    observed = sw.Normal(y[::-1] * scale + shift, se[::-1] * scale)
    moved = sw.regress(observed, covariates=x[::-1] * [1e8, 1e-8, -1, 1] + [0, 0, 0, 1e7], method=method)
    assert (moved.estimate[::-1] - shift) / scale == pytest.approx(plain.estimate, abs=1e-5)
    assert moved.se[::-1] / scale == pytest.approx(plain.se, rel=1e-4)


def test_constant_and_repeated_covariates_change_nothing(rng):
    x, y, se, _ = draw(rng)
    padded = np.column_stack([x, np.full(len(y), 3), x[:, 0] - x[:, 1]])
    clean = sw.regress(sw.Normal(y, se), covariates=x)
    assert sw.regress(sw.Normal(y, se), covariates=padded).estimate == pytest.approx(clean.estimate)


def test_a_column_of_ones_can_stand_in_for_the_intercept(rng):
    x, y, se, _ = draw(rng)
    own = sw.regress(sw.Normal(y, se), covariates=np.c_[np.ones(60), x], intercept=False, prior_covariance=1)
    added = sw.regress(sw.Normal(y, se), covariates=x, prior_covariance=np.eye(5))
    assert own.estimate == pytest.approx(added.estimate)


def test_no_level_of_a_category_is_special(rng):
    level = rng.integers(0, 4, 40)
    observed = sw.Normal(rng.normal(level / 2), 1)
    first, second = (
        sw.regress(observed, covariates={"g": np.array([*names])[level]}) for names in ("abcd", "zbcd")
    )
    assert first.estimate == pytest.approx(second.estimate)
    assert list(first.coefficients) == ["intercept", "g[a]", "g[b]", "g[c]", "g[d]"]


def test_precise_rows_do_not_drown_a_category_of_noisy_ones(rng):
    group, se = np.repeat(["a", "b"], 20), np.repeat([1e6, 1e-6], 20)
    y = rng.normal(np.repeat([1e7, 0], 20), se)
    fit = sw.regress(sw.Normal(y, se), covariates={"group": group})
    assert np.all(np.abs(fit.estimate - np.repeat([y[:20].mean(), y[20:].mean()], 20)) < 0.3 * se)
    assert np.all(fit.se > se / 100)


def test_a_prior_variance_of_zero_fixes_a_coefficient(rng):
    x, y, se, _ = draw(rng, k=2)
    prior = {"prior_mean": {"x2": 0.25}, "prior_covariance": {"x1": 1, "x2": 0}}
    fit = sw.regress(sw.Normal(y, se), covariates=x, **prior)
    offset = sw.regress(sw.Normal(y - 0.25 * x[:, 1], se), covariates=x[:, :1])
    assert fit.coefficients == pytest.approx(offset.coefficients | {"x2": 0.25})


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("size", "misfit"), [(0, 0), (0.1, 0), (1, 0), (0.2, 0.4), (0.2, 0.8), (0.5, 2)])
def test_intervals_cover_and_the_risk_is_honest(rng, method, size, misfit):
    covered, risks, losses = [], [], []
    for _ in range(100):
        x, _, se, truth = draw(rng, size=size)
        truth = rng.normal(truth, misfit)
        fit = sw.regress(sw.Normal(rng.normal(truth, se), se), covariates=x, method=method)
        covered.append(np.mean((fit.lower < truth) & (truth < fit.upper)))
        risks.append(np.mean(fit.se**2))
        losses.append(np.mean((fit.estimate - truth) ** 2))
    assert np.mean(covered) > 0.91
    # Sixty rows can't rule out a misfit of about 0.1 in variance, so that much is allowed for.
    assert 0.75 * np.mean(losses) < np.mean(risks) < 1.5 * np.mean(losses) + 0.1


def test_counts_stay_in_range_and_are_covered(rng):
    x, trials = rng.random((2000, 1)), rng.integers(1, 30, 2000)
    truth = 0.01 + 0.3 * x[:, 0]
    fit = sw.regress(sw.Binomial(rng.binomial(trials, truth), trials), covariates=x, level=0.999)
    assert np.all((fit.lower >= 0) & (fit.lower < truth) & (truth < fit.upper) & (fit.se < 0.025))


@pytest.mark.parametrize("method", METHODS)
def test_a_saved_model_predicts_new_rows(rng, method, tmp_path):
    x, y, se, _ = draw(rng, k=2)
    table = pl.DataFrame({"y": y, "se": se, "age": x[:, 0], "dose": x[:, 1]})
    fit = sw.regress(sw.Normal("y", "se"), table, covariates=["age", "dose"], method=method)
    fit.model.save(tmp_path / "model.json")
    model, named = sw.load(tmp_path / "model.json"), fit.coefficients
    assert np.array_equal(model.apply(data=table).estimate, fit.estimate)
    new = model.predict(pl.DataFrame({"age": [0, 50], "dose": [0, 2]}))
    assert new.estimate == pytest.approx(
        named["intercept"] + np.array([0, 50 * named["age"] + 2 * named["dose"]])
    )
    assert new.se[1] > 10 * new.se[0] > 0


@pytest.mark.parametrize("spread_of_se", [1, 1e7])
def test_batches_give_the_model_of_the_whole_table(rng, spread_of_se):
    x, y, se, _ = draw(rng, p=300, k=1)
    se[::7] *= spread_of_se
    table = pl.DataFrame({"y": y, "se": se, "x": x[:, 0], "g": sorted(rng.choice([*"abc"], 300))})
    observed, batches = sw.Normal("y", "se"), sw.Batches(lambda: table.iter_slices(70))
    streamed = sw.fit_model(observed, batches, covariates=["x", "g"], method="regress")
    whole = sw.regress(observed, table, covariates=["x", "g"])
    assert streamed.coefficients == pytest.approx(whole.coefficients, rel=1e-5)


def test_a_model_fitted_on_arrays_predicts_from_an_array(rng):
    x, y, se, _ = draw(rng)
    fit = sw.regress(sw.Normal(y, se), covariates=x)
    assert fit.model.predict(covariates=x[:3]).estimate == pytest.approx(fit.estimate[:3])


@pytest.mark.parametrize("method", METHODS)
def test_awkward_rows_are_all_answered(rng, method):
    x, y, se, _ = draw(rng)
    y[0], se[1], x[2, 0] = np.nan, 0, np.nan
    fit = sw.regress(sw.Normal(y, se), covariates=x, method=method)
    clean = sw.regress(sw.Normal(y[3:], se[3:]), covariates=x[3:], method=method)
    assert list(fit.status[:4]) == ["predicted", "exact", "missing covariate", "ok"]
    assert np.isfinite([fit.estimate, fit.lower, fit.upper]).all()
    assert fit.estimate[3:] == pytest.approx(clean.estimate)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("x", [[1, 2, 3, 5], [7, 7, 7, 7]])
def test_equal_estimates_stay_as_they_are(method, x):
    fit = sw.regress(sw.Normal([2, 2, 2, 2], 1), covariates={"x": x}, method=method)
    assert fit.estimate == pytest.approx(2)
    assert np.all(fit.upper - fit.lower > 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": None}, "needs covariates"),
        ({"method": "reml"}, 'unknown method for regress "reml"'),
        ({"prior_mean": [1, 2, 3, 4]}, "prior_mean has shape .* 2 slopes"),
        ({"prior_mean": "fit"}, "prior_mean is 'fit'"),
        ({"prior_mean": {"x11": 1}}, 'did you mean "x1"'),
        ({"prior_mean": np.nan}, "must be finite"),
        ({"prior_covariance": {"x1": 1}}, 'no entry for "x2"'),
        ({"prior_covariance": [1, -1]}, "variance -1"),
        ({"prior_covariance": [[1, 2], [2, 1]]}, "positive semi-definite"),
        ({"prior_covariance": [[1, 0.5], [0, 1]]}, "symmetric"),
    ],
)
def test_bad_options_are_explained(rng, options, message):
    x, y, se, _ = draw(rng, k=2)
    with pytest.raises(sw.InputError, match=message):
        sw.regress(sw.Normal(y, se), **{"covariates": x} | options)


def test_the_prior_mean_is_in_the_units_of_the_results(rng):
    x = rng.normal(size=40)
    observed = sw.Binomial(rng.binomial(20, 0.4 + 0.05 * x), 20)
    plain, percent = (sw.regress(observed, covariates=x, prior_mean=0.05 * per, per=per) for per in (1, 100))
    np.testing.assert_allclose(percent.estimate, 100 * plain.estimate)


def test_an_option_of_shrink_that_regress_lacks_is_named():
    with pytest.raises(sw.InputError, match='no option "loss_weights"'):
        sw.fit_model(sw.Normal([1, 2, 3], 1), covariates=[1, 2, 4], method="regress", loss_weights=1)
