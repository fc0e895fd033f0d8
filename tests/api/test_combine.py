from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import shrinkwise as sw

P = 25


@pytest.fixture
def pair(rng):
    truth = rng.normal(10, 5, P)
    return rng.normal(truth, 2), rng.normal(truth + 1, 1)


def test_james_stein_follows_green_and_strawderman(pair):
    x, y = pair
    d = x - y
    found = sw.combine(sw.Normal(x, 2), y, method="james-stein-unclipped")
    assert_allclose(found.estimate, x - (P - 2) * 4 / (d @ d) * d)


def test_an_unknown_common_scale_uses_sse_over_df_plus_two(pair):
    x, y = pair
    d, sse, df = x - y, 36.0, 10
    found = sw.combine(sw.Normal(x, variance=sse / df, df=df), y, method="james-stein-unclipped")
    assert_allclose(found.estimate, x - (P - 2) * sse / (df + 2) / (d @ d) * d)


def test_inverse_variance_weights_every_estimate_by_its_precision(pair):
    x, y = pair
    one = sw.combine(sw.Normal(x, 2), y, method="inverse-variance", biased_se=1)
    assert_allclose(one.estimate, (x + 4 * y) / 5)
    two = sw.combine(sw.Normal(x, 2), {"a": y, "b": y + 3}, method="inverse-variance", biased_se=[1, 4])
    assert_allclose(two.estimate, (x / 4 + y + (y + 3) / 16) / (1 / 4 + 1 + 1 / 16))


@pytest.mark.parametrize("closeness", [0.3, 1, 2])
@pytest.mark.parametrize("clipped", [True, False])
def test_multiple_shrinkage_follows_george(rng, closeness, clipped):
    x = rng.normal(size=P)
    biased = x + closeness * rng.normal(size=(3, P))
    s = ((x - biased) ** 2).sum(axis=1)
    weights, factors = s ** (-(P - 2) / 2), (P - 2) / s
    if clipped:
        weights = np.where(s < P - 2, np.exp(-s / 2), ((P - 2) / (np.e * s)) ** ((P - 2) / 2))
        factors = np.minimum(factors, 1)
    method = "james-stein" if clipped else "james-stein-unclipped"
    found = sw.combine(sw.Normal(x, 1), dict(zip("abc", biased, strict=True)), method=method)
    assert_allclose(found.estimate, x - (weights * factors / weights.sum()) @ (x - biased), atol=1e-10)


def test_ure_finds_the_useful_one_of_several_estimates(rng):
    truth = rng.normal(0, 5, 500)
    table = {"x": rng.normal(truth), "good": rng.normal(truth, 0.2), "junk": rng.normal(0, 5, 500)}
    fit = sw.combine(sw.Normal("x", 1), ["junk", "good"], table, method="ure")
    assert np.mean((fit.estimate - truth) ** 2) < 0.07


@pytest.mark.parametrize("method", ["ure", "james-stein", "auto"])
def test_shared_errors_are_allowed_for_in_estimates_and_intervals(rng, method):
    truth, common = rng.normal(0, 5, 4000), rng.normal(0, 0.8, 4000)
    x, y = rng.normal(truth + common, 0.6), rng.normal(truth + common, 0.9)
    aware, unaware = (sw.combine(sw.Normal(x, 1), y, method=method, error_covariance=c) for c in (0.64, None))
    error = np.mean((aware.estimate - truth) ** 2)
    assert error < 0.95 < 1.1 < np.mean((unaware.estimate - truth) ** 2)
    assert np.mean((aware.lower < truth) & (truth < aware.upper)) == pytest.approx(0.95, abs=0.015)
    assert (aware.risk, aware.naive_risk) == pytest.approx((error, 1), rel=0.1)


def test_a_row_with_no_biased_estimate_keeps_its_value(pair):
    x, y = pair
    y[3] = np.nan
    fit = sw.combine(sw.Normal(x, 2), y, method="james-stein")
    assert (fit.status[3], fit.estimate[3], fit.se[3]) == ("no target", x[3], 2)
    rest = sw.combine(sw.Normal(np.delete(x, 3), 2), np.delete(y, 3), method="james-stein")
    assert_allclose(np.delete(fit.estimate, 3), rest.estimate)


@pytest.mark.parametrize("unit", [1e-100, 1e100])
@pytest.mark.parametrize("method", ["ure", "reml"])
def test_blends_and_shared_errors_scale_with_the_data(rng, pair, method, unit):
    x, y = pair
    other = rng.normal(y)

    def upper(unit):
        biased = {"y": y * unit, "other": other * unit}
        return sw.combine(
            sw.Normal(x * unit, 2 * unit), biased, method=method, error_covariance=unit**2
        ).upper

    assert_allclose(upper(unit) / unit, upper(1), rtol=1e-6)


@pytest.mark.parametrize("method", ["james-stein", "ure"])
def test_a_blend_is_the_same_with_or_without_the_errors_of_the_biased_estimates(rng, pair, method):
    x, y = pair
    blend = partial(sw.combine, sw.Normal(x, 2), {"y": y, "other": rng.normal(y)}, method=method)
    assert_allclose(blend(biased_se=[1, rng.uniform(1, 9, P)]).estimate, blend().estimate)


def test_auto_corrects_a_low_prediction_from_skewed_plots(rng):
    shares = []
    for _ in range(20):
        truth, stand = rng.gamma(2, 50, 36), np.repeat(np.arange(36), 5)
        stands = {"stand": np.arange(36), "predicted": rng.normal(0.7 * truth, 8)}
        plots = {"stand": stand, "value": rng.gamma(6, truth[stand] / 6)}
        fit = sw.combine(sw.Grouped("value", unit="stand", units=stands), "predicted", plots)
        shares.append(fit.estimate.sum() / truth.sum())
    assert np.mean(shares) > 0.96
